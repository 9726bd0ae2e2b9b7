"""A seasonal pattern by classical decomposition, shrunk as far as noise could explain it.

See Miller and Williams, Shrinkage estimators of time series seasonal factors (International
Journal of Forecasting 19, 2003).
"""

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.series.batch import Batch

_DISCOUNT = 0.85  # The weight of a season, over that of the next.
_SHRINKAGE = 1.25  # A little more than James and Stein's did best on M3.
_PRIOR_ROWS = 2  # The weight of a rough noise, for when each phase has been seen only once.


def pattern(batch: Batch, is_relative: Array) -> Array:
    """Each phase's distance from the trend: (series, origins, season).

    For the series in the mask `is_relative`, it is a share of the trend.
    """
    season = batch.season
    values = batch.values
    if season == 1:
        return np.zeros((len(values), len(batch.origins), 1))
    origins = batch.origins
    cycles = -(-batch.length // season)
    times = np.arange(cycles * season)
    trend = _trend(batch, times)
    distances = values[:, None, times.clip(max=batch.length - 1)] - trend
    changes = np.diff(values[:, season:] - values[:, :-season])
    distances[is_relative] /= trend[is_relative]
    changes[is_relative] /= values[is_relative].mean(axis=1, keepdims=True)
    ages = (origins[:, None] - 1 - times) // season
    weights = np.where(ages >= 0, _DISCOUNT ** ages.clip(0), 0)
    weights = weights.reshape(len(origins), cycles, season)
    distances = distances.reshape(len(values), *weights.shape)
    totals = weights.sum(axis=1)
    weights /= totals[:, None]
    means = (distances * weights).sum(axis=2)
    scatter = (distances**2 * weights).sum(axis=2) - means**2
    shares = (weights**2).sum(axis=1)  # Of the noise's variance, that is left in each mean.
    known = np.maximum(batch.origins - season - 1, 1)
    rough = np.cumsum(changes**2, axis=1)[:, known - 1] / known / 4
    noise = ((scatter * totals).sum(axis=2) + _PRIOR_ROWS * rough) / (
        (totals * (1 - shares)).sum(axis=1) + _PRIOR_ROWS
    )
    means -= means.mean(axis=2, keepdims=True)
    variance = (means**2).sum(axis=2) / (season - 1)
    chance = np.nan_to_num(noise * shares.mean(axis=1) / variance, nan=1)
    return np.asarray(means * np.maximum(1 - _SHRINKAGE * chance, 0)[..., None])


def _trend(batch: Batch, times: Array) -> Array:
    """A centred mean over one season, as each origin knows it: (series, origins, times).

    It is extended to the ends by the mean slope.
    """
    season = batch.season
    half = season // 2
    sums = np.cumsum(np.insert(batch.values, 0, 0, axis=1), axis=1)
    means = (sums[:, season:] - sums[:, :-season]) / season  # Of each run of one season.
    centred = means if season % 2 else (means[:, 1:] + means[:, :-1]) / 2
    slopes = (means[:, batch.origins - season] - means[:, :1]) / (batch.origins - season)
    nearest = times.clip(half, batch.origins[:, None] - half - 1)
    level = centred[:, nearest - half]
    # So that a positive trend stays positive.
    change = (slopes[..., None] * (times - nearest)).clip(-np.abs(level) / 2)
    return np.asarray(level + change)
