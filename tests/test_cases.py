"""One small input for each kind of misreading and of wrong fit, through the command line."""

import json
import statistics
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())


def estimates(fit, names):
    return {name: fit["parameters"][name]["value"] for name in names}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, cli, monkeypatch):
    monkeypatch.chdir(FOLDER)
    outcome = cli(*case["args"], "--json")
    expected = case["expected"]
    if "refused_naming" in expected:
        assert outcome.status == 2
        assert expected["refused_naming"] in " ".join(outcome.err.split())
        return
    result = outcome.json["result"]
    if "rows" in expected:
        assert result["rows"] == expected["rows"]
    if "inputs" in expected:
        assert result["inputs"] == expected["inputs"]
    if "equation_at_most" in expected:
        assert len(result["equation"]) <= expected["equation_at_most"]
    tolerance = expected.get("rtol", 1e-4)
    if "rss" in expected:
        assert result["rss"] <= expected["rss"] * (1 + tolerance)
    if "warns" in expected:
        assert expected["warns"] in [notice["code"] for notice in result["warnings"]]
    if pair := expected.get("same_order"):
        found = (estimates(group, pair).values() for group in result["groups"].values())
        [is_larger] = {first > second for first, second in found}
        assert is_larger == expected.get("first_is_larger", is_larger)
    if wanted := expected.get("parameters"):
        assert estimates(result, wanted) == pytest.approx(wanted, rel=tolerance)
    for label, wanted in expected.get("groups", {}).items():
        assert estimates(result["groups"][label], wanted) == pytest.approx(wanted, rel=1e-4)
    if limits := expected.get("first_value_between"):
        assert limits[0] <= result["values"][0] <= limits[1]
    if limits := expected.get("values_between"):
        assert limits[0] <= min(result["values"]) <= max(result["values"]) <= limits[1]
    if limits := expected.get("mean_between"):
        assert limits[0] <= statistics.mean(result["values"]) <= limits[1]
    if "lower_at_least" in expected:
        assert min(result["lower"]) >= expected["lower_at_least"]
