"""Start-up is most of a small job's time, so a command loads only what it uses."""

import inspect
import subprocess
import sys

import pytest

import fitmill
from tests.data import ROD, ROD_FORMULA

LISTING = """
import sys
from fitmill.cli.app import run
assert run(sys.argv[1:]) == 0
print(*sys.modules)
"""
SLOW = {"alembic", "celery", "matplotlib", "numba", "polars", "scipy.optimize", "uvicorn"}


def loaded_by(*arguments):
    printed = subprocess.check_output([sys.executable, "-c", LISTING, *arguments], text=True)
    return set(printed.splitlines()[-1].split())


def test_help_loads_no_arithmetic_and_no_database():
    assert not loaded_by("--help") & {"numpy", "sqlalchemy", *SLOW}


def test_a_small_fit_loads_no_slow_library_and_no_other_kind(cli):
    assert cli("migrate").status == 0  # A new database needs Alembic.
    loaded = loaded_by("fit", ROD, ROD_FORMULA)
    assert "fitmill.kinds.fitting.task" in loaded
    assert not loaded & {"fitmill.gmdh", "fitmill.series", "fitmill.curvefit.ode.search", *SLOW}


@pytest.mark.parametrize("name", fitmill.__all__)
def test_notebooks_can_show_every_public_signature(name):
    public = getattr(fitmill, name)
    members = inspect.getmembers_static(public, inspect.isfunction)
    functions = [public, *(own for key, own in members if not key.startswith("_"))]
    for function in filter(inspect.isfunction, functions):
        assert isinstance(inspect.signature(function), inspect.Signature)
