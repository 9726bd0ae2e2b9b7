"""The 95% interval of a forecast, from the backtest's errors."""

import numpy as np
from scipy.special import stdtrit

from fitmill.numerics.arrays import Array, zeroed
from fitmill.series.batch import Batch
from fitmill.series.scales import LOG

# Errors may be of one size, or grow with the level's root or with the level. Each has its price.
_POWERS = np.array([0.0, 0.5, 1.0])
_POWER_PRICES = np.array([2.0, 0.0, 2.0])
_RECENT = 4  # Values that give the level, if a season has fewer.
# The variance grows as a power of the steps. That is guessed from the correlation of successive
# changes: −0.5 in noise, which doesn't grow, and 0 in a random walk, whose power is 1.
_GROWTH_OF_WALKS = 1.3  # Real series do worse.
_GROWTH_A_CORRELATION = 2.0
_GROWTH_PRIOR = 20.0  # The guess counts as much as this many independent errors.
_CURVE_PRIOR = 20.0  # So does the power law, against one step's own errors.
_UNTESTED_GROWTH = 0.5  # Added to the deviation's power, beyond what the backtest reaches.
_EXTRA_FREEDOM = 3.0  # For the t quantile, since the other steps' errors tell something too.
_MARGIN = 1.05  # The future differs from the past in ways that no backtest shows.
_SHORT = 3.0  # And more so after few values: by this many of them.


def half_widths(batch: Batch, forecasts: Array, actual: Array) -> Array:
    """Both arrays are (series, origins, horizon). The widths are for the last origin."""
    errors = actual - forecasts
    sizes, powers = _sizes(batch, forecasts, errors)
    squares = (errors / sizes ** powers[:, None, None]) ** 2
    steps = np.arange(1, batch.horizon + 1)
    counts = np.isfinite(squares).sum(axis=1)
    # Errors far ahead overlap, so fewer of them are independent.
    independent = np.minimum(counts, 2 * (batch.length - batch.origins[0]) / steps)
    measured = np.nansum(squares, axis=1) / np.maximum(counts, 1)
    variances = _smoothed(measured, independent, _likely_growth(batch))
    multiples = (_MARGIN + _SHORT / batch.length) * stdtrit(
        independent[:, :1] + _EXTRA_FREEDOM, 0.975
    )
    deviations = np.sqrt(np.maximum.accumulate(variances, axis=1))
    deviations *= np.maximum(steps / batch.tested_steps, 1) ** _UNTESTED_GROWTH
    return np.asarray(multiples * deviations * sizes[:, -1] ** powers[:, None])


def _sizes(batch: Batch, forecasts: Array, errors: Array) -> tuple[Array, Array]:
    """The level about each forecast, and the power of it that each series' errors grow as."""
    recent = batch.origins[:, None] - 1 - np.arange(max(batch.season, _RECENT))
    sizes = (batch.values[:, recent].mean(axis=2, keepdims=True) + forecasts.clip(0)) / 2
    is_wide = LOG.suits(batch.values)
    sizes[~is_wide] = 1
    first_errors = errors[:, None, :, 0]
    first_sizes = np.where(np.isnan(first_errors), 1, sizes[:, None, :, 0] ** _POWERS[:, None])
    rss = np.nansum((first_errors / first_sizes) ** 2, axis=2) + 1e-300
    costs = np.isfinite(first_errors).sum(axis=2) * np.log(rss) + 2 * np.log(first_sizes).sum(
        axis=2
    )
    return sizes, np.where(is_wide, _POWERS[(costs + _POWER_PRICES).argmin(axis=1)], 0)


def _likely_growth(batch: Batch) -> Array:
    changes = np.diff(batch.values)
    if batch.season > 1:
        changes = changes[:, batch.season :] - changes[:, : -batch.season]
    changes -= changes.mean(axis=1, keepdims=True)
    correlation = np.vecdot(changes[:, 1:], changes[:, :-1]) / np.vecdot(changes, changes)
    return np.asarray(_GROWTH_OF_WALKS + _GROWTH_A_CORRELATION * zeroed(correlation)).clip(0, 2)


def _smoothed(variances: Array, independent: Array, likely_growth: Array) -> Array:
    """Draw each step's variance towards a power of the steps, which also continues them."""
    logs = np.log(variances + 1e-300)
    steps = np.log(np.arange(1, variances.shape[1] + 1))
    weights = independent / np.exp(steps)  # Neighbouring steps far ahead say much the same.
    weights /= weights.sum(axis=1, keepdims=True)
    centred = steps - np.vecdot(weights, steps)[:, None]
    measured = np.vecdot(weights * centred, logs) / (np.vecdot(weights, centred**2) + 1e-300)
    trust = independent[:, 0] / (independent[:, 0] + _GROWTH_PRIOR)
    growth = likely_growth + trust * (measured.clip(0, 2) - likely_growth)
    shape = np.exp(growth[:, None] * steps)
    curve = shape * np.vecdot(weights, variances / shape)[:, None]
    return np.asarray(curve + (variances - curve) * independent / (independent + _CURVE_PRIOR))
