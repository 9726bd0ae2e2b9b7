"""The forecaster's parts, each against a plain computation."""

import numpy as np
import pytest
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from fitmill.drivers.blas import steady_numerics
from fitmill.series import autoregression, smoothing
from fitmill.series.batch import Batch
from fitmill.series.combination import combined
from fitmill.series.stepwise import selected
from tests.data import seasonal


@pytest.fixture(autouse=True)
def as_in_a_search():
    with steady_numerics():
        yield


def test_selection_finds_the_true_terms_with_their_least_squares_coefficients():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(5, 80, 6))
    truths = [[], [4], [0, 2], [1, 3, 5], [0, 1, 2, 3]]
    targets = [
        x[:, own].sum(axis=1) + rng.normal(0, 0.1, 80)
        for x, own in zip(inputs, truths, strict=True)
    ]
    designs = np.dstack([inputs, targets])
    grams = designs.mT @ designs
    sizes = np.einsum("rii->ri", grams)
    found = selected(grams, sizes, np.full(5, 80), np.zeros(5), np.full(6, 12.0))
    for x, y, own, coefficients in zip(inputs, targets, truths, found.coefficients, strict=True):
        assert np.flatnonzero(coefficients).tolist() == own
        assert coefficients[own] == pytest.approx(np.linalg.lstsq(x[:, own], y)[0])


def test_stability_agrees_with_the_roots():
    lags = np.array([1, 2, 3, 12, 13])
    coefficients = np.random.default_rng(0).normal(0, 0.35, (500, 5))
    polynomials = np.zeros((500, 14))
    polynomials[:, 0], polynomials[:, lags] = 1, -coefficients
    growths = np.array([np.abs(np.roots(own)).max() ** 12 for own in polynomials])
    is_clear = np.abs(growths - 1.1) > 0.06  # The circle is sampled at only so many points.
    is_stable = autoregression._is_stable(coefficients, lags, 12)
    assert (is_stable == (growths < 1.1))[is_clear].all()
    assert 0.2 < is_stable.mean() < 0.8


@pytest.mark.parametrize("setting", [10, 48, 85])
def test_smoothing_agrees_with_statsmodels(setting):
    values = 5 + np.random.default_rng(0).normal(0.3, 1, 40).cumsum()
    level_rate, slope_rate, damping, _ = (own[setting] for own in smoothing._grid())
    fits = smoothing._fitted(values[None, None], np.array([40]))
    theirs = ExponentialSmoothing(values, trend="add", damped_trend=True).fit(
        level_rate, slope_rate / level_rate, damping_trend=damping
    )
    ours = fits.level[0, 0, setting] + damping * fits.slope[0, 0, setting]
    assert ours == pytest.approx(theirs.forecast(1)[0], rel=1e-3)


def test_no_forecast_sees_what_follows_its_origin():
    values = seasonal(60)[None] / 64
    batch = Batch(values, 12, 6)
    changed = batch.with_values(values + 0.05 * (np.arange(60) >= 45))
    is_before = batch.origins <= 45
    ours, theirs = (combined(own).forecasts[0] for own in (batch, changed))
    assert ours[is_before] == pytest.approx(theirs[is_before], rel=2e-3)
    assert ours[-1] != pytest.approx(theirs[-1], rel=2e-2)
