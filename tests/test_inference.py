import numpy as np
import pytest
from scipy import stats
from scipy.optimize import least_squares

import fitmill
from fitmill.curvefit.noise.gaussian import Gaussian
from tests.data import DECAY, codes, decay, values, wells


def curve(x, a, k, c):
    return a * np.exp(-k * x) + c


def test_a_line_has_the_textbook_statistics_and_bands():
    x, y = decay(15).values()
    fit, peer = fitmill.fit({"x": x, "y": y}, "y = a + b*x"), stats.linregress(x, y)
    t, sd = stats.t.ppf(0.975, 13), np.sqrt(fit.rss / 13)
    assert (fit.r2, fit.residual_sd) == pytest.approx((peer.rvalue**2, sd))
    assert fit.parameters["b"].interval == pytest.approx(
        (peer.slope - t * peer.stderr, peer.slope + t * peer.stderr)
    )
    likelihood = stats.norm.logpdf(y, fit.predict({"x": x}), np.sqrt(fit.rss / 15)).sum()
    assert (fit.aic, fit.bic) == pytest.approx(
        (6 - 2 * likelihood, 3 * np.log(15) - 2 * likelihood)
    )
    leverage = 1 / 15 + (12 - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    for band, variance in (("confidence", leverage), ("prediction", 1 + leverage)):
        value, lower, upper = fit.predict({"x": [12]}, band=band)
        assert (value - lower, upper - value) == pytest.approx((t * sd * np.sqrt(variance),) * 2)
    profiled = fitmill.fit({"x": x, "y": y}, "y = a + b*x", interval="profile")
    assert profiled.parameters["b"].interval == pytest.approx(fit.parameters["b"].interval)


def test_a_prediction_band_follows_sigma_and_needs_its_column():
    fit = fitmill.fit(decay() | {"err": 0.05}, DECAY, sigma="err")
    value, _, upper = fit.predict({"x": 5, "err": [10, 20]}, band="prediction")
    assert upper - value == pytest.approx([19.6, 39.2], rel=1e-3)
    assert np.isnan(fit.predict({"x": [5]}, band="prediction").upper)


def test_bands_survive_parameters_that_cannot_be_told_apart():
    plain, redundant = (fitmill.fit(decay(), each) for each in (DECAY, "y = a*b*exp(-k*x) + c"))
    assert redundant.predict({"x": [2]}, "confidence").upper == pytest.approx(
        plain.predict({"x": [2]}, "confidence").upper
    )


def test_a_profile_interval_ends_where_the_f_test_rejects():
    data = decay(12, noise=0.3)
    fit = fitmill.fit(data, DECAY, interval="profile")
    low, high = fit.parameters["k"].interval
    assert high - values(fit)["k"] > 1.2 * (values(fit)["k"] - low)
    for end in (low, high):
        rise = fitmill.fit(data, DECAY, fix={"k": end}).rss / fit.rss - 1
        assert rise * 9 == pytest.approx(stats.f.ppf(0.95, 1, 9), rel=1e-5)


def test_a_profile_interval_may_be_open_or_end_at_a_bound():
    x = np.linspace(0.1, 1, 8)
    data = {"x": x, "y": 20 * x / (8 + x) + np.random.default_rng(3).normal(0, 0.1, 8)}
    formula = "y = michaelis_menten(x, v, k)"
    assert fitmill.fit(data, formula, interval="profile").parameters["k"].interval[1] is None
    assert (
        fitmill.fit(data, formula, interval="profile", bounds={"k": (0, 500)})
        .parameters["k"]
        .interval[1]
        == 500
    )


@pytest.mark.parametrize("options", [{}, {"sigma": "0.05"}, {"loss": "huber"}])
def test_the_bootstrap_agrees_with_t_where_the_model_is_nearly_linear(options):
    plain, resampled = (
        fitmill.fit(decay(200), DECAY, interval=each, **options) for each in ("t", "bootstrap")
    )
    for name, each in plain.parameters.items():
        assert resampled.parameters[name].interval == pytest.approx(
            each.interval, abs=0.35 * each.stderr
        )


def test_resamples_of_a_phase_near_pi_do_not_wrap():
    x = np.linspace(0, 10, 50)
    data = {"x": x, "y": np.sin(2 * x + np.pi) + np.random.default_rng(0).normal(0, 0.1, 50)}
    assert (
        np.ptp(
            fitmill.fit(data, "y = a*sin(w*x + p)", interval="bootstrap").parameters["p"].interval
        )
        < 0.3
    )


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_robust_losses(loss):
    data = decay(60)
    clean = fitmill.fit(data, DECAY)
    data["y"][[3, 20, 41]] += [4, -3, 50]
    peer = least_squares(
        lambda p: curve(data["x"], *p) - data["y"],
        [3, 0.7, 1],
        loss=loss,
        f_scale=0.1,
        ftol=1e-15,
        xtol=1e-15,
    )
    assert list(
        values(fitmill.fit(data, DECAY, loss=loss, loss_scale=0.1)).values()
    ) == pytest.approx(peer.x, rel=1e-6)
    fit = fitmill.fit(data, DECAY, loss=loss)
    assert codes(fit) == []
    for name, each in clean.parameters.items():
        assert values(fit)[name] == pytest.approx(each.value, abs=2 * each.stderr)
        assert fit.parameters[name].stderr == pytest.approx(each.stderr, rel=0.5)


def test_a_robust_peak_ignores_a_spike_that_least_squares_follows():
    x = np.linspace(0, 10, 100)
    y = (
        np.exp(-((x - 3) ** 2))
        + np.random.default_rng(0).normal(0, 0.02, 100)
        + 30 * (np.arange(100) == 80)
    )
    found = [
        values(fitmill.fit({"x": x, "y": y}, "y = a*gaussian(x, m, w)", loss=each))["m"]
        for each in ("linear", "cauchy")
    ]
    assert found == pytest.approx([8.08, 3], abs=0.06)


def test_critical_values_are_those_of_t_or_of_a_known_scale():
    dof = np.array([*range(1, 40), 2.5, 100, 499, 500, 10**6, np.inf])
    assert Gaussian().critical_value(dof, 1) == pytest.approx(stats.t.ppf(0.975, dof), rel=1e-10)
    assert np.isnan(Gaussian().critical_value(0, 1))
    assert Gaussian(is_absolute=True).critical_value(dof, 1) == pytest.approx(1.959963984540054)


def test_a_robust_band_follows_the_scatter_where_sigma_is_understated():
    fit = fitmill.fit(decay(400), DECAY, sigma="0.01", loss="huber")
    new = decay(4000, seed=1)
    _, lower, upper = fit.predict(new, "prediction")
    assert np.mean((lower < new["y"]) & (new["y"] < upper)) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("level", [3.0, 0.1, -7e9])
@pytest.mark.parametrize(
    ("term", "idle"), [("exp(-k*x)", "k"), ("gaussian(x, m, w)", "mw"), ("sin(w*x + p)", "wp")]
)
def test_a_constant_response_leaves_a_rate_undetermined(term, idle, level):
    data = {"x": np.linspace(0, 5, 20), "y": np.full(20, level), "g": np.arange(20) % 2}
    alone = fitmill.fit(data, f"y = c + a*{term}")
    for fit in (alone, *fitmill.fit(data, f"y = c + a*{term}", by="g").values()):
        assert "not_identifiable" in codes(fit)
        assert [fit.parameters[name].stderr for name in idle] == [None] * len(idle)


def share_lacking_fit(x, mean, noise):
    groups = 400
    data = {"g": np.repeat(np.arange(groups), len(x)), "x": np.tile(x, groups)}
    data["y"] = np.tile(mean, groups) + noise(np.random.default_rng(0), (groups, len(x))).ravel()
    fits = fitmill.fit(data, "y = a + b*x", by="g")
    return np.mean(["follow a pattern" in str(fit.warnings) for fit in fits.values()])


DESIGNS = [np.linspace(0, 5, 25), np.linspace(0, 5, 300), np.repeat(np.arange(6.0), 8)]


@pytest.mark.parametrize("x", DESIGNS, ids=len)
def test_a_missing_term_is_lack_of_fit(x):
    assert share_lacking_fit(x, x + 0.1 * x**2, lambda rng, size: rng.normal(0, 0.05, size)) > 0.95


@pytest.mark.parametrize("x", DESIGNS, ids=len)
def test_noise_alone_is_not(x):
    assert share_lacking_fit(x, x, lambda rng, size: rng.normal(0, 0.05, size)) <= 0.01
    assert share_lacking_fit(x, x, lambda rng, size: rng.normal(0, 0.1 + x, size)) <= 0.01
    assert share_lacking_fit(x, x, lambda rng, size: rng.standard_t(2, size)) <= 0.01


def test_a_function_on_shuffled_rows_shows_its_lack_of_fit():
    x = np.random.default_rng(0).uniform(0, 5, 60)
    fit = fitmill.fit({"x": x, "y": np.sin(2 * x) + x}, lambda x, a, b: a + b * x)
    assert "lack_of_fit" in codes(fit)


def test_exact_data_has_no_lack_of_fit():
    x = np.linspace(0, 5, 200)
    assert codes(fitmill.fit({"x": x, "y": curve(x, 3, 0.7, 1)}, DECAY)) == codes(
        fitmill.fit(decay(), DECAY)
    )


@pytest.mark.parametrize(("rows", "wild"), [(40, [12]), (12, [3]), (3000, [5, 700, 2000])])
def test_wild_readings_are_named(rows, wild):
    data = decay(rows)
    data["y"][wild] = 300
    notice = fitmill.fit(data, DECAY).warnings[0]
    assert notice.code == "wild_values"
    assert f"{len(wild)} reading(s), such as 300," in notice.message
    assert codes(fitmill.fit(data, DECAY, loss="cauchy")) == []


def test_of_many_groups_only_those_with_a_wild_reading_are_warned_of_it():
    data = wells([15, 20, 30] * 100)
    data.loc[data.index[data["well"] == "w7"][9], "y"] = -2
    fits = fitmill.fit_each(data, DECAY, by="well")
    assert [well for well in fits if "wild_values" in codes(fits[well])] == ["w7"]
