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

bench: .venv/installed-dev .venv-gmdh/installed .venv-peers/installed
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

# The gmdh package, a peer in the benchmarks, crashes on NumPy 2 and has no build after Python 3.11.
.venv-gmdh/installed:
	python3.11 -m venv .venv-gmdh
	.venv-gmdh/bin/pip install --quiet numpy==1.26.4 gmdh==1.0.3
	@touch $@

# Two more peers have no build for Python 3.15, and statsforecast needs pandas 2.
.venv-peers/installed:
	python3.14 -m venv .venv-peers
	.venv-peers/bin/pip install --quiet pyoperon==0.6.2 scikit-learn==1.10.0 statsforecast==2.1.1
	@touch $@
