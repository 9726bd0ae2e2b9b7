"""Long tables and many groups, on one thread, against SciPy from good starts."""

import numpy as np
from scipy.optimize import curve_fit, least_squares
from threadpoolctl import threadpool_limits

import fitmill
from benchmarks.measure import report, seconds, timed
from benchmarks.population import FORMULA, TRUTH, gauss1, gauss1_data

GROUPS, ROWS = 10_000, 40
CURVES = {
    "y = a*exp(-k*x) + c": (
        lambda x, a, k, c: a * np.exp(-k * x) + c,
        [(1, 5), (0.2, 1.5), (0, 2)],
    ),
    "y = a*gaussian(x, m, w) + c": (
        lambda x, a, m, w, c: a * np.exp(-(((x - m) / w) ** 2) / 2) + c,
        [(1, 5), (2, 8), (0.4, 1.5), (0, 2)],
    ),
    "y = b + (t - b)*hill(x, e, n)": (
        lambda x, b, t, e, n: b + (t - b) / (1 + (e / x) ** n),
        [(0, 1), (3, 5), (1, 5), (1, 4)],
    ),
    "y = michaelis_menten(x, v, k)": (lambda x, v, k: v * x / (k + x), [(2, 5), (0.5, 5)]),
}


def million_rows():
    data = gauss1_data(1_000_000)
    peer, best = timed(
        lambda: least_squares(lambda p: gauss1(data["x"], *p) - data["y"], TRUTH * 1.03)
    )
    ours, fit = timed(lambda: fitmill.fit(data, FORMULA, threads=1))
    assert fit.rss <= 2 * best.cost * (1 + 1e-9)
    report(
        "Gauss1 on a million rows: time over least_squares'",
        ours / peer,
        "x",
        at_most=1,
        note=f"{ours:.2f} s",
    )


def narrow_peak(seed):
    """A peak 200 rows wide at half its height, and three deviations high."""
    rng, x = np.random.default_rng(seed), np.arange(1e6)
    centre = rng.uniform(1e4, 99e4)
    y = (
        10 * np.exp(-x / 3e5)
        + 3 * np.exp(-(((x - centre) / 85) ** 2) / 2)
        + rng.normal(size=len(x))
    )
    fit = fitmill.fit({"x": x, "y": y}, "y = a*exp(-k*x) + b*gaussian(x, m, w)", threads=1)
    return abs(fit.parameters["m"].value - centre) < 30


def many_groups(formula):
    (curve, ranges), rng = CURVES[formula], np.random.default_rng(0)
    x, truths = (
        np.linspace(0.1, 10, ROWS),
        rng.uniform(*np.transpose(ranges), (GROUPS, len(ranges))),
    )
    y = curve(x, *truths.T[:, :, None]) + rng.normal(0, 0.05, (GROUPS, ROWS))
    data = {"well": np.repeat(np.arange(GROUPS), ROWS), "x": np.tile(x, GROUPS), "y": y.ravel()}
    peer, found = timed(
        lambda: [
            curve_fit(curve, x, row, 1.1 * truth)[0] for row, truth in zip(y, truths, strict=True)
        ]
    )
    optimum = ((curve(x, *np.transpose(found)[:, :, None]) - y) ** 2).sum(axis=1)
    rss = [each["rss"] for each in fitmill.fit_each(data, formula, by="well", threads=1).table()]
    ours = seconds(lambda: fitmill.fit_each(data, formula, by="well", threads=1), 3)
    report(
        f"10,000 groups, {formula[4:]}: time over curve_fit's",
        ours / peer,
        "x",
        at_most=0.5,
        note=f"{ours:.2f} s",
    )
    report("  at the optimum", 100 * np.mean(rss <= optimum * (1 + 1e-6)), "%", at_least=99.9)


def run():
    with threadpool_limits(1), np.errstate(all="ignore"):
        fitmill.fit(gauss1_data(100), FORMULA)  # Loads the code, and warms the allocator for both.
        million_rows()
        time, found = timed(lambda: sum(map(narrow_peak, range(10))))
        report(
            "a peak 200 rows wide in a million is found",
            found,
            "/10",
            at_least=10,
            note=f"{time / 10:.2f} s",
        )
        for formula in CURVES:
            many_groups(formula)
