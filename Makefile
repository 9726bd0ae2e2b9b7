PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
COMPILE := $(BIN)/python -m compileall -q pipeline workers migrations
export PYTHON

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/fitmill fit examples/copper_rod.csv 'length = y0*(1 + a*t)'

test: .venv/installed-dev
	@sh scripts/ensure redis postgres chromium
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev .venv-gmdh/installed .venv-statsforecast/installed
	$(INSTALL) --editable '.[bench]'
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	@sh scripts/ensure venv
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[ode]'
	@$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@$(COMPILE)
	@touch $@ .venv/installed

# The gmdh package, a peer in the benchmarks, crashes on NumPy 2.
.venv-gmdh/installed:
	$(PYTHON) -m venv .venv-gmdh
	.venv-gmdh/bin/pip install --quiet numpy==1.26.4 gmdh==1.0.3
	@touch $@

# statsforecast, another peer, needs pandas 2.
.venv-statsforecast/installed:
	$(PYTHON) -m venv .venv-statsforecast
	.venv-statsforecast/bin/pip install --quiet statsforecast==2.1.1
	@touch $@
