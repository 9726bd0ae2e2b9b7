"""Example, reference and synthetic data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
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


def uniform_inputs(rows, count, seed=0, low=0.0, high=1.0):
    values = np.random.default_rng(seed).uniform(low, high, (count, rows))
    return {f"x{index + 1}": each for index, each in enumerate(values)}


def friedman(rows, count, seed=0):
    data = uniform_inputs(rows, count, seed)
    x1, x2, x3, x4, x5, *_ = data.values()
    noise = np.random.default_rng(seed + 1).normal(size=rows)
    return data | {
        "y": 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5 + noise
    }


def seasonal(rows, seed=0):
    time = np.arange(rows)
    return (
        50
        + 0.2 * time
        + 5 * np.sin(time * np.pi / 6)
        + np.random.default_rng(seed).normal(0, 0.3, rows)
    )


def r2(predicted, actual):
    return 1 - np.mean((predicted - actual) ** 2) / np.var(actual)


def wells(sizes, spread=0.5):
    """A decay curve for each of some groups, with their own rates and numbers of rows."""
    rng = np.random.default_rng(0)
    curves = []
    for number, rows in enumerate(sizes):
        x, (a, k, c) = (
            np.linspace(0, 10, rows),
            [3, 0.7, 1] * rng.uniform(1 - spread, 1 + spread, 3),
        )
        curves.append(
            pd.DataFrame(
                {
                    "well": f"w{number}",
                    "x": x,
                    "y": a * np.exp(-k * x) + c + rng.normal(0, 0.05, rows),
                }
            )
        )
    return pd.concat(curves, ignore_index=True)
