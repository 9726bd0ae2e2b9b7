"""Counts, shares and proportional noise, against statsmodels' GLM."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import fitmill
from fitmill import FitJob, InputError
from fitmill.curvefit.noise.counts import Poisson
from fitmill.curvefit.noise.registry import NOISES
from tests.data import DECAY, codes, decay, values
from tests.test_groups import stacked

X = np.linspace(0, 5, 40)
DESIGN = sm.add_constant(X)
MEAN = 80 * np.exp(-0.7 * X)
SHARE = 1 / (1 + np.exp(3 - 1.4 * X))
TRIALS = 10 + np.arange(40) % 7
LOG_LINEAR = "y = exp(a + b*x)"
LOGISTIC = "1/(1 + exp(-a - b*x))"
GAMMA = sm.families.Gamma(sm.families.links.Log())


def counts(seed=0):
    return np.random.default_rng(seed).poisson(MEAN)


def successes(seed=0):
    return np.random.default_rng(seed).binomial(TRIALS, SHARE)


def positives(seed=0):
    return np.random.default_rng(seed).gamma(25, MEAN / 25)


def glm(y, family, design=DESIGN, **options):
    return sm.GLM(y, design, family).fit(tol=1e-13, **options)


def assert_as(fit, peer):
    assert list(values(fit).values()) == pytest.approx(peer.params, rel=1e-6)
    assert [each.stderr for each in fit.parameters.values()] == pytest.approx(peer.bse, rel=1e-5)
    assert fit.deviance == pytest.approx(peer.deviance)


def test_poisson(client):
    fit = client.run({"x": X, "y": counts()}, FitJob(formula=LOG_LINEAR, noise="poisson")).result
    peer = glm(counts(), sm.families.Poisson())
    assert_as(fit, peer)
    assert (fit.aic, codes(fit)) == (pytest.approx(peer.aic), [])
    _, *band = fit.predict({"x": X}, "confidence")
    assert np.transpose(band) == pytest.approx(peer.get_prediction(DESIGN).conf_int(), rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "unit"),
    [
        (f"k = {LOGISTIC}", 1),
        (f"k/n = {LOGISTIC}", 1),
        (f"p = {LOGISTIC}", 1),
        (f"k = n*{LOGISTIC}", TRIALS),
    ],
    ids=["count", "quotient", "share", "expected count"],
)
def test_binomial_however_it_is_written(formula, unit):
    data = {"x": X, "k": successes(), "n": TRIALS, "p": successes() / TRIALS}
    fit = fitmill.fit(data, formula, noise="binomial", trials="n")
    peer = glm(np.c_[successes(), TRIALS - successes()], sm.families.Binomial())
    assert_as(fit, peer)
    assert (fit.aic, codes(fit)) == (pytest.approx(peer.aic), [])
    assert fit.predict(data) == pytest.approx(peer.fittedvalues * unit, rel=1e-6)
    _, *band = fit.predict(data, "confidence")
    expected = peer.get_prediction(DESIGN).conf_int()
    assert np.transpose(band / np.asarray(unit)) == pytest.approx(expected, rel=1e-4)
    assert fit.accuracy(data)[0].covered > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_single_trials(seed):
    y = np.random.default_rng(seed).binomial(1, SHARE)
    fit = fitmill.fit({"x": X, "y": y}, f"y = {LOGISTIC}", noise="binomial", trials=1)
    assert_as(fit, glm(y, sm.families.Binomial()))


def test_proportional():
    fit = fitmill.fit({"x": X, "y": positives()}, LOG_LINEAR, noise="proportional")
    peer = glm(positives(), GAMMA)
    assert_as(fit, peer)
    assert (fit.residual_sd**2, codes(fit)) == (pytest.approx(peer.scale), [])
    assert fit.aic == pytest.approx(peer.aic + 2, abs=0.5)


def test_overdispersed_counts_get_wider_errors_and_bands_and_say_so():
    y = np.random.default_rng(0).negative_binomial(MEAN / 4, 0.2)
    fit = fitmill.fit({"x": X, "y": y}, LOG_LINEAR, noise="poisson")
    peer = glm(y, sm.families.Poisson(), scale="X2")
    assert [each.stderr for each in fit.parameters.values()] == pytest.approx(peer.bse, rel=1e-5)
    assert codes(fit) == ["overdispersion"]
    assert fit.accuracy({"x": X, "y": y})[0].covered > 0.9


def test_rates_are_counts_over_their_weights():
    data = {"x": X, "y": counts() / TRIALS, "exposure": TRIALS}
    fit = fitmill.fit(data, LOG_LINEAR, noise="poisson", weights="exposure")
    assert_as(fit, sm.GLM(counts(), DESIGN, sm.families.Poisson(), exposure=TRIALS).fit(tol=1e-13))


def test_a_profile_ends_where_the_likelihood_ratio_rejects():
    data = {"x": X, "y": np.random.default_rng(1).poisson(MEAN / 20 + 0.5)}
    fit = fitmill.fit(data, DECAY, noise="poisson", interval="profile")
    for name in "ak":
        for end in fit.parameters[name].interval:
            held = fitmill.fit(data, DECAY, noise="poisson", fix={name: end})
            assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_sparse_counts_reach_the_likelihoods_optimum(seed):
    x = np.linspace(0, 20, 60)
    y = np.random.default_rng(seed).poisson(12 * np.exp(-0.5 * x) + 0.02 * seed)
    fit = fitmill.fit({"x": x, "y": y}, DECAY, noise="poisson")

    def misfit(p):
        mean = p[0] * np.exp(-p[1] * x) + p[2]
        return -stats.poisson.logpmf(y, mean).sum() if mean.min() > 0 else np.inf

    peer = optimize.minimize(misfit, [12, 0.5, 0.1], method="Nelder-Mead", tol=1e-9)
    assert fit.aic <= 2 * peer.fun + 6 + 0.01
    assert fit.predict({"x": x}).min() > -1e-3


def test_a_prediction_band_of_counts_is_whole_and_never_negative():
    fit = fitmill.fit({"x": X, "y": counts()}, LOG_LINEAR, noise="poisson")
    mean, lower, upper = fit.predict({"x": [4, 5, 7, 30]}, "prediction")
    assert lower == pytest.approx(stats.poisson.ppf(0.025, mean), abs=1)
    assert upper == pytest.approx(stats.poisson.ppf(0.975, mean), abs=1)
    assert list(lower[2:]) == [0, 0]


@pytest.mark.parametrize(
    ("noise", "draw"), [("poisson", counts), ("proportional", positives)], ids=["poisson", "gamma"]
)
def test_groups_and_the_bootstrap(noise, draw):
    readings = [draw(seed) for seed in range(3)]
    alone = [fitmill.fit({"x": X, "y": y}, LOG_LINEAR, noise=noise) for y in readings]
    for group, fit in fitmill.fit(stacked(X, readings), LOG_LINEAR, by="g", noise=noise).items():
        assert values(fit) == pytest.approx(values(alone[group]), rel=1e-6)
    data = {"x": X, "y": readings[0]}
    resampled = fitmill.fit(data, LOG_LINEAR, noise=noise, interval="bootstrap")
    rate = alone[0].parameters["b"]
    assert resampled.parameters["b"].interval == pytest.approx(rate.interval, abs=rate.stderr / 2)


@pytest.mark.parametrize(
    ("noise", "draw", "family"),
    [("poisson", counts, sm.families.Poisson()), ("proportional", positives, GAMMA)],
    ids=["poisson", "gamma"],
)
def test_shared_parameters(noise, draw, family):
    data = stacked(X, [draw(seed) for seed in range(3)])
    fits = fitmill.fit(data, LOG_LINEAR, by="g", shared="b", noise=noise)
    peer = glm(data["y"], family, np.c_[np.eye(3)[data["g"]], data["x"]])
    for group, fit in fits.items():
        assert list(values(fit).values()) == pytest.approx(peer.params[[group, 3]], rel=1e-5)
        errors = [each.stderr for each in fit.parameters.values()]
        assert errors == pytest.approx(peer.bse[[group, 3]], rel=1e-4)
    assert (fits.deviance, codes(fits)) == (pytest.approx(peer.deviance), [])


def test_a_missing_term_shows_in_counts():
    y = np.random.default_rng(0).poisson(20 * MEAN + 200)
    assert "lack_of_fit" in codes(fitmill.fit({"x": X, "y": y}, LOG_LINEAR, noise="poisson"))


@pytest.mark.parametrize("options", [{"sigma": "sqrt(y + 1)"}, {"weights": "1/(y + 1)"}], ids=str)
def test_weights_from_the_response_point_to_the_noise_models(options):
    fit = fitmill.fit({"x": X, "y": counts()}, LOG_LINEAR, **options)
    [notice] = (each for each in fit.warnings if each.code == "weights_from_response")
    assert "--noise poisson" in notice.message


def test_a_new_noise_model_needs_only_its_class_and_its_line(monkeypatch):
    class Pairs(Poisson):
        def scale(self, scatter, dof):
            return np.full(len(scatter), np.sqrt(2))

    monkeypatch.setitem(NOISES, "pairs", Pairs)
    single, paired = (
        fitmill.fit({"x": X, "y": counts()}, LOG_LINEAR, noise=own) for own in ("poisson", "pairs")
    )
    assert paired.parameters["b"].stderr == pytest.approx(2**0.5 * single.parameters["b"].stderr)


@pytest.mark.parametrize(
    ("cell", "options", "complaint"),
    [
        (-1, {"noise": "poisson"}, "negative count on line 4"),
        (0, {"noise": "proportional"}, "not above zero.* on line 4"),
        (11, {"noise": "binomial", "trials": "10"}, "more than its --trials on line 4"),
    ],
)
def test_an_impossible_reading_is_refused_by_its_line(cell, options, complaint, tmp_path):
    (tmp_path / "data.csv").write_text(f"x,y\n1,9\n2,5\n3,{cell}\n4,2\n5,1\n")
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(tmp_path / "data.csv", LOG_LINEAR, **options)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"noise": "gausian"}, "Did you mean 'gaussian'"),
        ({"noise": "poisson", "loss": "huber"}, "needs --noise gaussian"),
        ({"noise": "poisson", "method": "es"}, "--noise poisson needs --method auto"),
        ({"noise": "poisson", "sigma": "1"}, "--sigma is for --noise gaussian"),
        ({"noise": "binomial"}, "needs --trials"),
        ({"trials": "10"}, "is for --noise binomial"),
        ({"loss": "huber", "interval": "profile"}, "--interval bootstrap"),
        ({"loss": "huber", "by": "x", "shared": "k"}, "can't be used with --shared"),
    ],
)
def test_refusals(options, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(decay(), DECAY, **options)
