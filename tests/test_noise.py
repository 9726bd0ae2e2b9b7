"""A new noise model needs only its class, and one line of registration."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import fitmill
from fitmill import FitJob, InputError
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.registry import NOISES
from tests.data import DECAY, decay, values

FORMULA = "y = a*exp(-k*x)"
X = np.linspace(0, 5, 40)


def fitted(problem, estimates):
    return problem.response - problem.residuals(estimates)


class Counts(Noise):
    is_scale_known = True

    def working_weights(self, problem, values):
        return 1 / fitted(problem, values)

    def deviances(self, problem, rivals):
        return [special.kl_div(problem.response, fitted(problem, each)).sum(1) for each in rivals]

    def scale(self, problem, values, rss, dof):
        return np.ones(len(values))

    def log_likelihood(self, problem, values, rss):
        return stats.poisson.logpmf(problem.response, fitted(problem, values)).sum(axis=1)

    def simulate(self, problem, values, dof, rng, count):
        return rng.poisson(fitted(problem, values), (count, problem.rows)).astype(float)

    def relative_deviation(self, fitted):
        return np.sqrt(fitted)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(NOISES, "counts", Counts)


def counts(seed):
    return {"x": X, "y": np.random.default_rng(seed).poisson(80 * np.exp(-0.7 * X))}


def test_it_gets_the_maximum_likelihood_with_its_errors_and_bands(client):
    data = counts(0)
    fit = client.run(data, FitJob(formula=FORMULA, noise="counts")).result
    peer = optimize.minimize(
        lambda p: -stats.poisson.logpmf(data["y"], p[0] * np.exp(-p[1] * X)).sum(),
        [80, 0.7],
        method="Nelder-Mead",
        tol=1e-10,
    )
    assert list(values(fit).values()) == pytest.approx(peer.x, rel=1e-6)
    assert (fit.aic, fit.warnings) == (pytest.approx(2 * peer.fun + 4), [])
    mean = fit.predict(data)
    slopes = np.array([mean / peer.x[0], -X * mean])
    errors = np.sqrt(np.diag(np.linalg.inv(slopes / mean @ slopes.T)))
    assert [each.stderr for each in fit.parameters.values()] == pytest.approx(errors, rel=1e-5)
    reach = fit.predict({"x": [0]}, "prediction").upper - mean[0]
    assert reach == pytest.approx(1.96 * np.sqrt(mean[0] + errors[0] ** 2), rel=1e-3)


def test_it_serves_groups_and_the_bootstrap():
    alone = [fitmill.fit(counts(seed), FORMULA, noise="counts") for seed in range(3)]
    y = np.concatenate([counts(seed)["y"] for seed in range(3)])
    data = {"g": np.repeat(range(3), len(X)), "x": np.tile(X, 3), "y": y}
    for group, fit in fitmill.fit_each(data, FORMULA, by="g", noise="counts").items():
        assert values(fit) == pytest.approx(values(alone[group]), rel=1e-6)
    resampled = fitmill.fit(counts(0), FORMULA, noise="counts", interval="bootstrap")
    rate = alone[0].parameters["k"]
    assert resampled.parameters["k"].interval == pytest.approx(rate.interval, abs=rate.stderr / 2)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"noise": "gausian"}, "Did you mean 'gaussian'"),
        ({"noise": "counts", "loss": "huber"}, "needs --noise gaussian"),
        ({"noise": "counts", "method": "es"}, "--noise counts needs --method auto"),
        ({"loss": "huber", "interval": "profile"}, "--interval bootstrap"),
        ({"loss": "huber", "by": "x", "shared": "k"}, "can't be used with --shared"),
    ],
)
def test_refusals(options, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(decay(), DECAY, **options)
