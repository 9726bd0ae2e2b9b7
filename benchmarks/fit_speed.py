"""Long tables, many groups and small fits, on one thread, against peers from good starts."""

import lmfit
import numpy as np
from lmfit.models import ConstantModel, VoigtModel
from scipy.optimize import curve_fit, least_squares
from scipy.special import kl_div, voigt_profile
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


def against_lmfit(name, ours, peer, target=1):
    ours(), peer()
    time = seconds(ours, 7)
    note = f"{time * 1e3:.0f} ms"
    report(f"{name}: time over lmfit's", time / seconds(peer, 7), "x", at_most=target, note=note)


def poisson_decay():
    t = np.linspace(0, 20, 200)
    y = np.random.default_rng(0).poisson(200 * np.exp(-t / 2.5) + 3)

    def mean(p):
        return p["c"] + p["a"] * np.exp(-t / p["tau"])

    def ours():
        return fitmill.fit({"t": t, "y": y}, "y = c + a*decay(t, tau)", noise="poisson", threads=1)

    def peer(objective, method):
        starts = lmfit.create_params(a=180, tau=2.7, c=3.3)
        return lambda: lmfit.minimize(objective, starts, method=method)

    against_lmfit("a Poisson decay", ours, peer(lambda p: kl_div(y, mean(p)).sum(), "nelder"))
    signed = peer(lambda p: np.sign(y - mean(p)) * np.sqrt(2 * kl_div(y, mean(p))), "leastsq")
    against_lmfit("  given deviance residuals", ours, signed, None)


def voigt_peaks():
    x = np.linspace(0, 20, 400)
    y = 1 + 2 * voigt_profile(x - 7, 0.5, 0.4) + 1.5 * voigt_profile(x - 11, 0.4, 0.6)
    y += np.random.default_rng(0).normal(0, 0.01, len(x))
    model = VoigtModel(prefix="a_") + VoigtModel(prefix="b_") + ConstantModel()
    starts = model.make_params(a_amplitude=2.2, a_center=7.1, a_sigma=0.55, c=1)
    for name, value in {"b_amplitude": 1.4, "b_center": 11.1, "b_sigma": 0.45}.items():
        starts[name].set(value=value)
    for name in ("a_gamma", "b_gamma"):
        starts[name].set(value=0.5, vary=True, expr="")
    formula = "y = c + a*voigt(x, m, s, g) + b*voigt(x, n, t, h)"
    against_lmfit(
        "two Voigt peaks",
        lambda: fitmill.fit({"x": x, "y": y}, formula, threads=1),
        lambda: model.fit(y, starts, x=x),
    )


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
        poisson_decay()
        voigt_peaks()
