"""NIST's certified problems, and the field cases, with no starts or bounds."""

import pytest

import fitmill
from tests.data import SHARED, shared_cases


@pytest.mark.parametrize("problem", shared_cases("nist/problems.json", kind="nonlinear"))
def test_nist_nonlinear(problem):
    fit = fitmill.fit(SHARED / "nist" / f"{problem['name']}.csv", problem["formula"])
    assert fit.rss <= max(problem["rss"] * (1 + 1e-6), 1e-19)


@pytest.mark.parametrize("case", shared_cases("field/cases.json"))
def test_field(case):
    data = SHARED / "field" / f"{case['name']}.csv"
    fit = fitmill.fit(data, case["formula"], sigma=case.get("sigma_column"))
    assert fit.rss == pytest.approx(case["best_rss"], rel=1e-6, abs=0)
    assert fit.rows == case["rows_used"]
