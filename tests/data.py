"""Example, reference and synthetic data."""

import json
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared" / "data"
ROD = EXAMPLES / "copper_rod.csv"
ROD_FORMULA = "length = y0*(1 + a*t)"
DECAY = "y = a*exp(-k*x) + c"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")


def shared_cases(index, **wanted):
    cases = (
        json.loads((SHARED / index).read_text())
        if SHARED.is_dir()
        else [{"name": "absent", **wanted}]
    )
    return [
        pytest.param(case, id=case["name"], marks=needs_shared)
        for case in cases
        if wanted.items() <= case.items()
    ]


def decay(rows=40, seed=0, noise=0.05):
    x = np.linspace(0, 10, rows)
    return {
        "x": x,
        "y": 3 * np.exp(-0.7 * x) + 1 + np.random.default_rng(seed).normal(0, noise, rows),
    }


def write_csv(path, columns):
    rows = zip(*(np.asarray(each).tolist() for each in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return path


def codes(result):
    return [notice.code for notice in result.warnings]


def values(fit):
    return {name: each.value for name, each in fit.parameters.items()}
