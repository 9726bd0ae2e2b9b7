"""The default intervals: t, the profile where that would mislead, and uneven scatter."""

import numpy as np
import pytest
from scipy import stats

import fitmill
from tests.data import DECAY, codes, decay, values
from tests.test_groups import stacked

HILL = "y = b + (t - b)*hill(x, e, n)"
DOSES = np.repeat(np.geomspace(0.01, 10, 8), 3)
NO_PLATEAU = {"b": 0, "t": 100, "e": 10, "n": 1}
TIMES = np.linspace(0, 20, 60)
COUNTS = {"a": 200, "k": 0.4, "c": 3}


def responses(count, ec50=10, seed=0):
    noise = np.random.default_rng(seed).normal(0, 3, (count, len(DOSES)))
    return 100 / (1 + np.reshape(ec50, (-1, 1)) / DOSES) + noise


def counts(count):
    return np.random.default_rng(0).poisson(200 * np.exp(-0.4 * TIMES) + 3, (count, len(TIMES)))


def intervals(fit):
    return np.array([each.interval or (np.inf, np.inf) for each in fit.parameters.values()], float)


def coverage(fits, truth):
    ends = np.array([intervals(fit) for fit in fits.values()])
    wanted = list(truth.values())
    return np.mean(~(ends[..., 0] > wanted) & ~(ends[..., 1] < wanted), axis=0)


def test_a_nearly_linear_fit_keeps_t():
    plain = fitmill.fit(decay(), DECAY, interval="t")
    assert fitmill.fit(decay(), DECAY).parameters == plain.parameters


def test_a_curved_fit_gets_the_profile_and_keeps_its_standard_errors():
    data = stacked(DOSES, responses(1, ec50=20, seed=2))
    auto, profile, plain = (
        fitmill.fit(data, HILL, interval=way) for way in ("auto", "profile", "t")
    )
    assert plain.parameters["e"].interval[0] < 0 < auto.parameters["e"].interval[0]
    assert intervals(auto) == pytest.approx(intervals(profile), rel=1e-2, nan_ok=True)
    assert auto.parameters["e"].stderr == plain.parameters["e"].stderr


@pytest.mark.parametrize("seed", range(6))
def test_each_end_is_where_the_f_test_rejects(seed):
    data = stacked(DOSES, responses(1, seed=seed))
    fit = fitmill.fit(data, HILL, interval="profile", bounds={"n": (0, None)})
    for name, each in fit.parameters.items():
        for end in filter(None, each.interval):
            held = fitmill.fit(data, HILL, fix={name: end}, bounds={"n": (0, None)}, interval="t")
            assert (held.rss / fit.rss - 1) * 20 == pytest.approx(
                stats.f.ppf(0.95, 1, 20), rel=0.02
            )


def test_a_curve_with_no_plateau_is_covered():
    fits = fitmill.fit(stacked(DOSES, responses(400)), HILL, by="g")
    assert coverage(fits, NO_PLATEAU) == pytest.approx(0.95, abs=0.03)
    assert not any(intervals(fit)[2, 0] < 0 for fit in fits.values())


def test_unweighted_counts_are_covered_and_say_so():
    fits = fitmill.fit(stacked(TIMES, counts(600)), DECAY, by="g")
    assert coverage(fits, COUNTS) == pytest.approx(0.95, abs=0.03)
    [notice] = fits[0].warnings
    assert notice.code == "uneven_scatter"
    assert "--weights" in notice.message


def test_a_robust_loss_does_not_hide_uneven_scatter():
    fits = fitmill.fit(stacked(TIMES, counts(150)), DECAY, by="g", loss="huber")
    assert coverage(fits, COUNTS).min() > 0.9


def test_t_intervals_stay_as_they_are_but_warn():
    fit = fitmill.fit(stacked(TIMES, counts(1)), DECAY, interval="t")
    amplitude = fit.parameters["a"]
    assert np.ptp(amplitude.interval) / 2 == pytest.approx(
        stats.t.ppf(0.975, 57) * amplitude.stderr
    )
    assert codes(fit) == ["uneven_scatter"]


@pytest.mark.parametrize("rows", [8, 25, 300])
def test_even_scatter_is_seldom_called_uneven(rows):
    x = np.linspace(0, 10, rows)
    rng = np.random.default_rng(0)
    for noise in (rng.normal(0, 1, (2000, rows)), rng.laplace(0, 1, (2000, rows))):
        fits = fitmill.fit(stacked(x, 10 * x + noise), "y = a + b*x", by="g")
        assert np.mean(["uneven_scatter" in codes(fit) for fit in fits.values()]) < 0.025


def test_an_interval_stays_within_the_bounds():
    plain = fitmill.fit(decay(), DECAY).parameters["c"]
    bound = plain.value - plain.stderr
    fit = fitmill.fit(decay(), DECAY, bounds={"c": (bound, None)})
    assert fit.parameters["c"].interval == pytest.approx((bound, plain.interval[1]), rel=1e-3)


@pytest.mark.parametrize("way", ["auto", "profile"])
def test_shared_parameters_get_the_intervals_of_one_large_fit(way):
    data = stacked(DOSES, responses(3, ec50=[6, 10, 15]))
    fits = fitmill.fit(data, HILL, by="g", shared="b,t,n", interval=way)
    ec50 = "where(g == 0, e0, where(g == 1, e1, e2))"
    whole = fitmill.fit(data, f"y = b + (t - b)*hill(x, {ec50}, n)", interval="profile")
    for name in "btn":
        expected = whole.parameters[name]
        assert fits[1].parameters[name].interval == pytest.approx(
            expected.interval, abs=0.2 * expected.stderr
        )
    for group, fit in fits.items():
        lower, upper = whole.parameters[f"e{group}"].interval
        assert 0.5 * lower < fit.parameters["e"].interval[0] < 1.05 * lower
        assert fit.parameters["e"].interval[1] > 0.95 * upper


STILL_RISING = 20 * DOSES**0.7 + 0.05 * DOSES**2 + np.random.default_rng(1).normal(0, 3, len(DOSES))


def test_rounding_errors_do_not_pass_for_a_better_fit():
    limit = fitmill.fit({"x": DOSES, "y": STILL_RISING}, "y = b + a*x**n")
    for seed in range(30):
        fit = fitmill.fit({"x": DOSES, "y": STILL_RISING}, HILL, seed=seed, interval="t")
        assert fit.rss == pytest.approx(limit.rss, rel=1e-4)


def test_an_optimum_at_infinity_keeps_its_form_and_has_a_lower_limit():
    for seed in range(5):
        fit = fitmill.fit({"x": DOSES, "y": STILL_RISING}, HILL, seed=seed)
        assert values(fit)["n"] > 0
        assert 100 < fit.parameters["t"].interval[0] < 1000
        assert fit.parameters["t"].interval[1] is None


def test_a_pattern_along_any_input_is_lack_of_fit():
    rng = np.random.default_rng(0)
    u, v = rng.uniform(0, 1, (2, 80))
    data = {"u": u, "v": v, "y": u + 4 * v**2 + rng.normal(0, 0.05, 80)}
    assert codes(fitmill.fit(data, "y = a + b*u + c*v")) == ["lack_of_fit"]
    assert codes(fitmill.fit(data, "y = a + b*u + c*v**2")) == []
