"""NIST's nonlinear problems, with no starts or bounds."""

import json

import fitmill
from benchmarks.measure import SHARED, has_shared_data, report


def run():
    if not has_shared_data():
        return
    problems = json.loads((SHARED / "nist/problems.json").read_text())
    solved = sum(
        fitmill.fit(SHARED / f"nist/{each['name']}.csv", each["formula"]).rss
        <= max(each["rss"] * (1 + 1e-6), 1e-19)
        for each in problems
        if each["kind"] == "nonlinear"
    )
    report("solved, of 27", solved, at_least=24)
