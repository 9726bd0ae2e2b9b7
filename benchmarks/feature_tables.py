"""A table of any number of rows for each feature. None of them guided a search."""

import numpy as np

from tests.data import friedman, seasonal
from tests.odes import concentration


def _places(rows):
    """Groups of 50 rows, each of which spans 0 to 10."""
    groups = np.arange(rows) // 50
    return groups, np.tile(np.linspace(0, 10, 50), rows // 50) + groups / rows


def _noise(rows, deviation):
    return np.random.default_rng(0).normal(0, deviation, rows)


def _rise(x):
    return 1 / (1 + np.exp(2 * (4 - x)))


def curves(rows):
    groups, x = _places(rows)
    return {"g": groups, "x": x, "y": 1 + 3 * _rise(x) + 0.1 * x + _noise(rows, 0.1)}


def counts(rows):
    groups, x = _places(rows)
    return {"g": groups, "x": x, "y": np.random.default_rng(0).poisson(4 + 30 * _rise(x) + x)}


def shares(rows):
    _, x = _places(rows)
    return {"x": x, "y": np.random.default_rng(0).binomial(20, _rise(x))}


def relative(rows):
    _, x = _places(rows)
    return {"x": x, "y": (1 + 30 * _rise(x) + x) * (1 + _noise(rows, 0.05))}


def two_responses(rows):
    data = curves(rows)
    return data | {"z": 500 * _rise(data["x"]) + _noise(rows, 8)[::-1]}


def spectrum(rows):
    x = np.linspace(0, 10, rows)
    return {"x": x, "y": 1 + 4 / (1 + (x - 6) ** 2) + np.exp(-4 * (x - 6) ** 2) + _noise(rows, 0.1)}


def subjects(rows):
    groups, x = _places(rows)
    dose = 100.0 + groups
    y = concentration(2 * x, dose) + _noise(rows, 0.05)
    return {"g": groups, "t": 2 * x, "dose": dose, "y": y}


def table(rows):
    return friedman(rows, 14)


def law(rows):
    a, b, c, idle = np.random.default_rng(1).uniform(1, 4, (4, rows))
    y = 2.7 * a * np.exp(-b / 3) / (1.5 + c) * (1 + _noise(rows, 0.01))
    return {"a": a, "b": b, "c": c, "idle": idle, "y": y}


def messy(rows):
    rng = np.random.default_rng(1)
    data = friedman(rows, 6)
    site = rng.integers(8, size=rows)
    data["x4"][rng.random(rows) < 0.1] = np.nan
    return data | {"site": np.array(list("abcdefgh"))[site], "y": np.exp(data["y"] / 8) + site}


def series(rows):
    return {"y": seasonal(rows)}


def promoted(rows):
    promo = np.random.default_rng(1).random(rows) < 0.2
    y = seasonal(rows) + 9 * promo
    y[-24:] = np.nan
    return {"promo": promo.astype(int), "y": y}


def shops(rows):
    return {"g": np.arange(rows) // 50, "y": seasonal(rows)}
