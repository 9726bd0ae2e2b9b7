"""The integrator's solutions, and its sensitivities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.special import j0

from benchmarks.ode_families import TUNED_ON, model_of, simulated
from fitmill.curvefit.model.ode import FINEST
from tests.odes import radau

KNOTS = np.array([0, 1, 1.5, 4, 10])
FEED = np.array([0, 3, 0.5, 2, 0])
SYSTEMS = {
    "stiff": (
        "a' = -k*a + 1e4*b*c; b' = k*a - 1e4*b*c - 3e7*b^2; c' = 3e7*b^2; a(0) = 1; b(0) = 0;"
        "c(0) = 0",
        lambda t, y, _: [
            -0.04 * y[0] + 1e4 * y[1] * y[2],
            0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
            3e7 * y[1] ** 2,
        ],
        {"a": 1, "b": 0, "c": 0},
        np.geomspace(1e-5, 1e5, 30),
        (),
    ),
    "second order, forced": (
        "a'' = -k*a' - sin(a) + 0.3*cos(2*t); a(0) = 1; a'(0) = 0; b = a'",
        lambda t, y, _: [y[1], -0.04 * y[1] - np.sin(y[0]) + 0.3 * np.cos(2 * t)],
        {"a": 1, "b": 0},
        np.linspace(0, 20, 700),
        (),
    ),
    "a brief pulse between readings": (
        "da/dt = where(t > 3 and t < 3.01, 100, 0) - k*a; a(0) = 0",
        lambda t, y, middle: [100 * (3 < middle < 3.01) - 0.04 * y[0]],
        {"a": 0},
        np.array([10, 1, 3.005, 50, 10]),
        (3, 3.01),
    ),
    "a function that C lacks": (
        "a' = j0(t) - k*a; a(0) = 2",
        lambda t, y, _: [j0(t) - 0.04 * y[0]],
        {"a": 2},
        np.linspace(0, 5, 6),
        (),
    ),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_solutions_are_radaus(name):
    formula, rates, initials, times, breaks = SYSTEMS[name]
    found = simulated(formula, {"k": 0.04}, {"t": times}, list(initials))
    expected = radau(rates, list(initials.values()), times, breaks)
    assert (np.abs(found - expected) < 1e-6 * np.abs(expected).max(axis=1)[:, None]).all()


def test_a_column_in_a_rate_is_interpolated_across_its_blanks():
    times = np.array([*KNOTS, 0.4, 2, 7])
    data = {"t": times, "feed": np.array([*FEED, np.nan, np.nan, np.nan])}
    found = simulated("a' = feed - k*a^2; a(0) = 0", {"k": 0.3}, data, ["a"])
    expected = radau(
        lambda t, y, _: np.interp(t, KNOTS, FEED) - 0.3 * y**2, [0], times, KNOTS[1:-1]
    )
    assert found == pytest.approx(expected, rel=1e-7)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1e-9, 1, 1e12]), st.sampled_from([1e-6, 1, 1e6]))
def test_a_linear_system_follows_its_matrix_exponential_in_any_units(seed, amount, hour):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(2, 2)) / hour
    initials = rng.normal(size=2) * amount
    times = rng.uniform(0, 3, 12) * hour
    truth = dict(zip(["a", "b", "c", "d", "x0", "y0"], [*matrix.flat, *initials], strict=True))
    formula = "x' = a*x + b*y; y' = c*x + d*y; x(0) = x0; y(0) = y0"
    found = simulated(formula, truth, {"t": times}, ["x", "y"])
    expected = np.array([expm(matrix * time) @ initials for time in times]).T
    assert np.abs(found - expected).max() < 1e-6 * np.abs(expected).max()


def assert_slopes_are_differences(model, observations, values):
    *slopes, _ = model.jacobian(values[None], observations)
    steps = np.diag(1e-6 * values)
    finest = model.at(FINEST)
    [below], [above] = (finest.residual(values + own, observations) for own in (-steps, steps))
    expected = (below - above) / (2 * steps.diagonal()[:, None])
    errors = np.linalg.norm(np.vstack(slopes) - expected, axis=1)
    assert (errors < 1e-4 * np.linalg.norm(expected, axis=1)).all()


@pytest.mark.parametrize("name", [name for name in TUNED_ON if name != "Oregonator"])
def test_sensitivities_are_differences(name):
    system = TUNED_ON[name]
    data, options, _ = system.readings(np.random.default_rng(0))
    assert_slopes_are_differences(*model_of(system.formula, system.truth, data, **options))


def test_sensitivities_pass_through_a_switch_that_a_state_throws():
    formula = "x' = where(x < level, fast, slow) - k*x; x(0) = x0"
    truth = {"level": 1.3, "fast": 2, "slow": 0.9, "k": 0.2, "x0": 0.1}
    data = {"t": np.linspace(0, 5, 11), "x": np.zeros(11)}
    assert_slopes_are_differences(*model_of(formula, truth, data))


def test_a_candidate_that_blows_up_is_undefined_from_there_on():
    [found] = simulated("x' = k*x^2; x(0) = 1", {"k": 1}, {"t": np.array([0.5, 0.9, 2])}, ["x"])
    assert found == pytest.approx([2, 10, np.nan], rel=1e-6, nan_ok=True)
