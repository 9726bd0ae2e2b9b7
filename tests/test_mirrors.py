"""Parameters whose sign doesn't matter, with their optimum at zero."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import voigt_profile

import fitmill
from fitmill.formula.nodes import make, parameter, replace
from fitmill.formula.operations import FUNCTIONS
from fitmill.formula.parity import is_even
from fitmill.formula.parser import parse_expression
from fitmill.formula.program import evaluate

VOIGT = "y = c + a*voigt(x, m, s, h)"
# The formula, what it is where `s` is zero, and a curve that would want s² below zero.
AT_ZERO = {
    "all Lorentzian": (
        VOIGT,
        "y = c + a*lorentzian(x, m, h)",
        lambda x: 4 / (1 + (x - 6) ** 2) + np.exp(-4 * (x - 6) ** 2),
    ),
    "all Gaussian": (
        "y = c + a*voigt(x, m, h, s)",
        "y = c + a*gaussian(x, m, h)",
        lambda x: 4 * np.exp(-(np.abs(x - 6) ** 2.05) / 2),
    ),
    "no second order": (
        "y = a*exp(-k*x - (s*x)**2)",
        "y = a*exp(-k*x)",
        lambda x: 3 * np.exp(-0.3 * x + 0.002 * x**2),
    ),
    "no beat": (
        "y = a*exp(-k*x)*cos(s*x)",
        "y = a*exp(-k*x)",
        lambda x: 3 * np.exp(-0.3 * x + 0.002 * x**2),
    ),
}


def readings(curve, rows, noise=0.05):
    x = np.linspace(0, 10, rows)
    return {"x": x, "y": curve(x) + np.random.default_rng(0).normal(0, noise, rows)}


@pytest.mark.parametrize("name", AT_ZERO)
def test_the_other_parameters_reach_their_optimum(name):
    formula, simpler, curve = AT_ZERO[name]
    data = readings(curve, 5_000)
    fit, best = (fitmill.fit(data, each, interval="t") for each in (formula, simpler))
    assert fit.rss == pytest.approx(best.rss, rel=1e-7)
    assert fit.parameters["a"].value == pytest.approx(best.parameters["a"].value, rel=1e-5)
    assert not {"not_converged", "unconfirmed"} & {each.code for each in fit.warnings}


def test_groups_share_a_parameter_at_zero():
    formula, simpler, curve = AT_ZERO["no second order"]
    data = readings(curve, 2_000) | {"g": np.arange(2_000) % 4}
    fits = fitmill.fit(data, formula, by="g", shared=["s", "k"])
    best = fitmill.fit(data, simpler, by="g", shared="k")
    assert [each.rss for each in fits.values()] == pytest.approx(
        [each.rss for each in best.values()], rel=1e-5
    )
    assert not any(
        notice.code == "not_converged" for fit in fits.values() for notice in fit.warnings
    )


@pytest.mark.parametrize("noise", [0.1, 1e-4])
def test_an_interval_does_not_leap_to_the_mirror_image(noise):
    x = np.linspace(0, 10, 400)

    # The errors are those of a model that is linear in the variance s², through SciPy's peak.
    def peak(p):
        return p[0] + p[1] * voigt_profile(x - p[2], p[3] ** 0.5, p[4]) / voigt_profile(
            0, p[3] ** 0.5, p[4]
        )

    slopes = approx_fprime([0, 4, 6, 0, 1], peak, 1e-6)
    error = noise * np.linalg.inv(slopes.T @ slopes)[4, 4] ** 0.5
    for seed in range(5):
        y = 4 / (1 + (x - 6) ** 2) + np.random.default_rng(seed).normal(0, noise, len(x))
        width = fitmill.fit({"x": x, "y": y}, VOIGT).parameters["h"]
        assert width.stderr == pytest.approx(error, rel=0.1)
        lower, upper = width.interval
        assert 1 - noise < lower < width.value < upper < 1 + noise


@pytest.mark.parametrize("sd", [0, 1e-6, 0.00199, 0.00201])
def test_a_voigt_peak_is_exact_near_a_lorentzian(sd):
    x = np.linspace(-20, 20, 41)
    data = {"x": x, "y": voigt_profile(x, sd, 2) / voigt_profile(0, sd, 2)}
    assert fitmill.fit(data, "y = a*voigt(x, 0, s, 2)", fix={"s": sd}).rss < 1e-21


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_is_called_even_is_so(name):
    s = parameter("s")
    others = ", 0.6" * (len(FUNCTIONS[name].partials) - 1)
    for template in ("{}", "s*{}", "(s + {})**2", "{}**3"):
        typed = parse_expression(template.format(f"{name}(s{others})"))
        root = replace(typed, {make("name", value="s"): s})
        if is_even(root, s):
            with np.errstate(all="ignore"):
                assert evaluate(root, {s: 0.4}) == pytest.approx(evaluate(root, {s: -0.4}))


@pytest.mark.parametrize("unit", [1e-7, 1, 1e5])
def test_the_guard_at_zero_does_not_steer_the_starts(unit):
    x = np.linspace(0, 20, 150)
    y = 2 * voigt_profile(x - 6, 0.6, 0.3) + voigt_profile(x - 13, 0.3, 0.5)
    table = {"x": x * unit, "y": y + np.random.default_rng(1).normal(0, 0.01, len(x))}
    job = fitmill.FitJob(formula="y = a*voigt(x, m, s, h) + b*voigt(x, n, t, g)")
    with fitmill.Client() as client:
        run = client.run(table, job)
        first_generation = client.history(run)[0]
    assert run.result.rss < 1.2 * len(x) * 0.01**2
    assert first_generation["best"] == pytest.approx(run.result.rss)
