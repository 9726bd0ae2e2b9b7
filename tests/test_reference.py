"""NIST's certified problems, and ten fits that go wrong in other tools, all unaided."""

import json

import pytest

import fitmill
from tests.data import ROOT, SHARED, codes, shared_cases, values

FIELD = ROOT / "tests" / "field"
WARNINGS = {
    "non_identifiable": ["not_identifiable"],
    "step_location": ["not_identifiable"],
    "nan_rows": ["rows_dropped"],
    "weights_meaning": ["sigma_mismatch"],
}
# The certified residuals of these sets do have a pattern, or scatter unevenly.
UNEVEN = ("Chwirut1", "Chwirut2", "MGH17", "Lanczos2", "Eckerle4", "Norris")
NIST = {name: ["lack_of_fit"] for name in ("Kirby2", "Bennett5", "Nelson")}
NIST |= {name: ["uneven_scatter"] for name in UNEVEN}


def fit_nist(problem):
    return fitmill.fit(SHARED / "nist" / f"{problem['name']}.csv", problem["formula"])


def assert_certified(problem, fit, ours, theirs, digits):
    """In sorted order, since like terms may be swapped."""
    found = sorted(getattr(each, ours) for each in fit.parameters.values())
    certified = sorted(each[theirs] for each in problem["parameters"].values())
    assert found == pytest.approx(certified, rel=10**-digits, abs=0)


@pytest.mark.parametrize("problem", shared_cases("nist/problems.json", kind="nonlinear"))
def test_nist_nonlinear(problem):
    fit = fit_nist(problem)
    assert fit.rss <= max(problem["rss"] * (1 + 1e-6), 1e-19)
    assert [code for code in codes(fit) if code != "rival_optima"] == NIST.get(problem["name"], [])
    assert_certified(problem, fit, "value", "certified", 7)
    if problem["name"] != "Lanczos1":  # Its residuals are rounding errors.
        assert_certified(problem, fit, "stderr", "certified_stderr", 5)


@pytest.mark.parametrize("problem", shared_cases("nist/problems.json", kind="linear"))
def test_nist_linear(problem):
    fit = fit_nist(problem)
    assert codes(fit) == NIST.get(problem["name"], [])
    assert_certified(problem, fit, "value", "certified", 5 if problem["name"] == "Wampler5" else 7)


@pytest.mark.parametrize(
    "case", json.loads((FIELD / "cases.json").read_text()), ids=lambda case: case["name"]
)
def test_field(case):
    name, data = case["name"], FIELD / f"{case['name']}.csv"
    fit = fitmill.fit(data, case["formula"], sigma=case.get("sigma_column"))
    assert fit.rss == pytest.approx(case["best_rss"], rel=1e-6, abs=0)
    assert (fit.rows, codes(fit)) == (case["rows_used"], WARNINGS.get(name, []))
    undetermined = {"non_identifiable": {"a", "x0"}, "step_location": {"x0"}}.get(name, set())
    assert {each for each, found in fit.parameters.items() if found.stderr is None} == undetermined
    for each in case["best_parameters"].keys() - undetermined:
        assert values(fit)[each] == pytest.approx(case["best_parameters"][each], rel=1e-5, abs=0)
    if "sigma_column" in case:
        relative = fitmill.fit(data, case["formula"], weights="1/sigma**2")
        for found, expected in ((fit, "stderr_absolute"), (relative, "stderr_scaled")):
            assert {key: each.stderr for key, each in found.parameters.items()} == pytest.approx(
                case[expected], rel=1e-5
            )
