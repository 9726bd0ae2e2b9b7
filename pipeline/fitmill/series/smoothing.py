"""Exponential smoothing with a damped trend, and the Theta method, on seasonally adjusted values.

Rather than tune the smoothing constants, a grid of them is run at once, and their forecasts are
averaged by likelihood. See Gardner and McKenzie, Forecasting trends in time series (Management
Science 31, 1985), and Hyndman and Billah, Unmasking the Theta method (International Journal of
Forecasting 19, 2003).
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.series.batch import Batch
from fitmill.series.decomposition import pattern

_WINDOW = 240  # The latest values, beyond which even slow smoothing remembers little.
_LEVEL_RATES = (0.01, 0.05, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_SLOPE_RATES = (0.0, 0.05, 0.2)  # As shares of the level's rate.
_DAMPINGS = {0.85: 1.0, 0.95: 1.0, 1.0: 3.0}  # Each with its price, in rows × log(RSS).
_SLOPE_PRICE = 1.0  # Of a slope that changes.
_RIDGE = 1e-9  # For the first slope of a setting that has no trend.
_EXACT = 1e-13  # The share of the squares that sums can't resolve.


class _Grid(NamedTuple):
    """Each array has an entry for every setting. Those with no trend come first."""

    level_rate: Array
    slope_rate: Array
    damping: Array
    price: Array


@cache
def _grid() -> _Grid:
    level_only = [(rate, 0.0, 0.0, 0.0) for rate in _LEVEL_RATES]
    trended = [
        (rate, rate * share, damping, price + (_SLOPE_PRICE if share else 0))
        for rate, share, (damping, price) in product(_LEVEL_RATES, _SLOPE_RATES, _DAMPINGS.items())
    ]
    return _Grid(*np.array([*level_only, *trended]).T.copy())


def _step(values: Array, level: Array, slope: Array) -> Array:
    """Take in the next values, updating the states in place, and return the errors."""
    grid = _grid()
    slope *= grid.damping
    level += slope
    errors: Array = values - level
    level += grid.level_rate * errors
    slope += grid.slope_rate * errors
    return errors


@cache
def _start_responses() -> Array:
    """What a first level or slope of 1 adds to each later error, level and slope.

    The shape is (3, times, 2, settings).
    """
    level, slope = np.repeat(np.eye(2)[..., None], len(_grid().price), axis=2)
    steps = [(_step(np.zeros(1), level, slope), level.copy(), slope.copy()) for _ in range(_WINDOW)]
    return np.array(steps).swapaxes(0, 1)


@dataclass(frozen=True)
class _Fits:
    """The last states, and rows × log(RSS) plus the price: (origins, series, settings)."""

    level: Array
    slope: Array
    cost: Array


def _fitted(windows: Array, lengths: Array) -> _Fits:
    """`windows` is (origins, series, times), with zeros past each origin's rising length."""
    grid = _grid()
    level, slope, rss = np.zeros((3, *windows.shape[:2], len(grid.price)))
    on_errors, on_level, on_slope = _start_responses()
    products = np.zeros((2, *rss.shape))  # Of the errors with each start's response.
    for time, first in enumerate(np.searchsorted(lengths, range(lengths[-1]), "right").tolist()):
        errors = _step(windows[first:, :, time, None], level[first:], slope[first:])
        products[:, first:] += errors * on_errors[time, :, None, None]
        rss[first:] += errors * errors
    # The errors are linear in the first states, which are therefore found by least squares.
    gram = np.cumsum(np.einsum("tig,tjg->tgij", on_errors, on_errors)[: lengths[-1]], axis=0)
    inverse = np.linalg.inv(gram[lengths - 1] + np.diag([0, _RIDGE]))
    starts = -np.einsum("ogij,josg->iosg", inverse, products)
    level += np.einsum("iosg,oig->osg", starts, on_level[lengths - 1])
    slope += np.einsum("iosg,oig->osg", starts, on_slope[lengths - 1])
    rss = np.maximum(rss + (starts * products).sum(axis=0), 0) + _EXACT * rss + 1e-300
    return _Fits(level, slope, lengths[:, None, None] * np.log(rss) + grid.price)


def _likelihoods(cost: Array) -> Array:
    weights = np.exp((cost.min(axis=-1, keepdims=True) - cost) / 2)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def smoothed(batch: Batch, is_relative: Array) -> tuple[Array, Array]:
    """The forecasts of damped smoothing and of Theta. A mask says whose season multiplies."""
    lengths = np.minimum(batch.origins, _WINDOW)
    steps = np.arange(lengths[-1])
    times = np.minimum((batch.origins - lengths)[:, None] + steps, batch.origins[:, None] - 1)
    is_known = steps < lengths[:, None]
    seasonal = pattern(batch, is_relative)
    past = np.take_along_axis(seasonal, times[None] % batch.season, axis=2)
    ahead = np.take_along_axis(seasonal, batch.targets[None] % batch.season, axis=2)
    multiplies = is_relative[:, None, None]
    values = batch.values[:, times]
    adjusted = np.where(multiplies, values / (1 + past), values - past)
    first = adjusted[..., :1]
    windows = (adjusted - first) * is_known
    fits = _fitted(windows.swapaxes(0, 1), lengths)
    forecasts = (
        first + _damped(fits, batch.horizon),
        first + _theta(fits, windows, lengths, batch.horizon),
    )
    damped, theta = (own + np.where(multiplies, own, 1) * ahead for own in forecasts)
    return damped, theta


def _damped(fits: _Fits, horizon: int) -> Array:
    weights = _likelihoods(fits.cost)
    reach = np.cumsum(_grid().damping[:, None] ** np.arange(1, horizon + 1), axis=1)
    level = np.vecdot(weights, fits.level).T
    return np.asarray(level[..., None] + (weights * fits.slope).swapaxes(0, 1) @ reach)


def _theta(fits: _Fits, windows: Array, lengths: Array, horizon: int) -> Array:
    """Simple smoothing, with a drift of half the slope of the straight line through the values."""
    settings = slice(len(_LEVEL_RATES))
    rates = _grid().level_rate[settings]
    weights = _likelihoods(fits.cost[..., settings])
    steps = np.arange(windows.shape[2])
    centred = (steps - (lengths[:, None] - 1) / 2) * (steps < lengths[:, None])
    drift = np.vecdot(windows, centred) / np.vecdot(centred, centred) / 2
    delay = (1 - (1 - rates) ** lengths[:, None]) / rates  # Of a smoothed level behind a trend.
    steps_ahead = np.vecdot(weights, delay[:, None]).T[..., None] + np.arange(horizon)
    level = np.vecdot(weights, fits.level[..., settings]).T
    return np.asarray(level[..., None] + drift[..., None] * steps_ahead)
