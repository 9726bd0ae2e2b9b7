"""Every model's forecasts from every origin, and their weighted mean.

The weights at an origin come only from errors that were known by then, so the backtest judges the
weighting fairly too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.interrupt import check_interrupt
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.series.autoregression import Autoregression, forms
from fitmill.series.batch import Batch
from fitmill.series.scales import LOG, PLAIN, SCALES, Scale
from fitmill.series.smoothing import smoothed

_JUDGED_STEPS = 24  # Of the horizon, evenly spread.
# The weights before any backtest, tuned on M3. Each smoother has one for plain values, and one for
# logs or roots.
_DAMPED_PRIORS = (0.5, 0.01)
_THETA_PRIORS = (0.2, 0.25)
_AUTOREGRESSION_PRIOR = 0.25
_LONG = 120  # Values, beyond which lags are known so well that autoregressions are soon preferred.
_EVIDENCE = 0.2  # How fast the backtest outweighs those.
_DECISIVE_GAP = 1.0  # Between logs of errors. What lies beyond it is no matter of luck,
_DECISIVENESS = 4.0  # and counts this many times more.
_LEEWAY = 1.5  # In mean steps, by which autoregressions may differ from smoothing with no evidence.
_FREEDOM = 3  # How fast its log grows with their advantage in the backtest.
_AMPLE_BACKTEST = 15  # Values. In fewer, an advantage may be luck.
_LEAST_WEIGHT = 0.15  # Over the greatest.
_TINY = 1e-28  # A squared error of rounding alone, in values near 1.


@portable
@dataclass(frozen=True)
class Share:
    """A model's part in a forecast."""

    form: str
    terms: list[str]
    weight: float


class Combination(NamedTuple):
    forecasts: Array  # (series, origins, horizon)
    members: list[list[Share]]  # Of each series at the last origin, heaviest first.


class _Model(NamedTuple):
    form: str
    forecasts: Array  # NaN where it doesn't compete.
    prior: float = 0.0
    terms: tuple[str, ...] = ()
    is_used: Array = np.empty((0, 0), bool)  # (series, terms)

    def share(self, series: int, weight: float) -> Share:
        used = [term for index, term in enumerate(self.terms) if self.is_used[series, index]]
        return Share(self.form, used, weight)


@dataclass(frozen=True)
class _Judge:
    batch: Batch

    @cached_property
    def _steps(self) -> Array:
        return np.unique(
            np.linspace(0, self.batch.tested_steps - 1, _JUDGED_STEPS).round().astype(int)
        )

    @cached_property
    def _is_seen(self) -> Array:
        """Which forecasts could be checked by each origin: (origins × steps, origins)."""
        return np.asarray(self.batch.targets[:, self._steps].reshape(-1, 1) < self.batch.origins)

    def errors(self, forecasts: Array) -> Array:
        """From (series, models, origins, horizon), the root of the squares known at each origin.

        Where a model didn't compete, it is charged the naive forecast's error.
        """
        competes = ~np.isnan(forecasts[..., 0])
        naive = self.batch.naive()[:, None, :, self._steps]
        actual = self.batch.following(self.batch.values)[:, None, :, self._steps]
        misses = np.where(competes[..., None], forecasts[..., self._steps], naive) - actual
        squares = np.nan_to_num(misses**2).clip(_TINY, 1 / _TINY).reshape(*competes.shape[:2], -1)
        return np.where(competes, np.sqrt(squares @ self._is_seen.astype(float) + _TINY), np.inf)


def combined(batch: Batch) -> Combination:
    """For values of a size near 1."""
    smoothers, autoregressions = _models(batch)
    judge = _Judge(batch)
    lagged = np.stack([model.forecasts for model in autoregressions], axis=1)
    within = _weights(batch, np.ones(len(autoregressions)), judge.errors(lagged))
    families = np.stack([*(model.forecasts for model in smoothers), _mean(within, lagged)], axis=1)
    errors = judge.errors(families)
    priors = np.array([*(model.prior for model in smoothers), _AUTOREGRESSION_PRIOR])
    priors[-1] *= 1 + (batch.length / _LONG) ** 3
    weights = _weights(batch, priors, errors)
    smooth = _mean(_weights(batch, priors[:-1], errors[:, :-1]), families[:, :-1])
    reach = _leeway(batch, errors[:, :-1].min(axis=1) / errors[:, -1])
    families[:, -1] = families[:, -1].clip(smooth - reach, smooth + reach)
    last = np.column_stack([weights[:, :-1, -1], weights[:, -1:, -1] * within[..., -1]])
    models = [*smoothers, *autoregressions]
    members = [
        [models[index].share(series, float(own[index])) for index in _heaviest_first(own)]
        for series, own in enumerate(last)
    ]
    return Combination(_mean(weights, families), members)


def _models(batch: Batch) -> tuple[list[_Model], list[_Model]]:
    smoothers = []
    autoregressions = []
    for scale in SCALES:
        is_suited = scale.suits(batch.values)
        if not is_suited.any():
            continue
        scaled = batch.with_values(scale.forward(batch.values[is_suited]))
        damped, theta = (_spread(own, is_suited) for own in _smoothed(scaled, scale))
        name = f"{scale.name} values"
        smoothers += [
            _Model(f"damped smoothing of {name}", damped, _DAMPED_PRIORS[scale is not PLAIN]),
            _Model(f"Theta on {name}", theta, _THETA_PRIORS[scale is not PLAIN]),
        ]
        for form in forms(batch.season):
            check_interrupt()
            model = Autoregression(form, scaled)
            forecasts, is_used = model.forecasts()
            autoregressions.append(
                _Model(
                    ", ".join([f"autoregression of {name}", *form.features]),
                    _spread(scale.back(forecasts), is_suited),
                    terms=tuple(model.names),
                    is_used=_spread(is_used, is_suited) == 1,
                )
            )
    return smoothers, autoregressions


def _smoothed(scaled: Batch, scale: Scale) -> tuple[Array, Array]:
    damped, theta = smoothed(scaled, (scaled.values.min(axis=1) > 0) & (scale is PLAIN))
    if scale is not LOG:
        return scale.back(damped), scale.back(theta)
    # Theta's drift is never damped. So past the factor that the series has grown by, it is linear.
    early, late = (half.mean(axis=1) for half in np.array_split(scaled.values, 2, axis=1))
    most = (scaled.values.max(axis=1) + 2 * (late - early).clip(0))[:, None, None]
    return np.exp(damped), np.exp(np.minimum(theta, most)) * (1 + (theta - most).clip(0))


def _spread(values: Array, is_present: Array) -> Array:
    """With rows of NaN for the other series."""
    every = np.full((len(is_present), *values.shape[1:]), np.nan)
    every[is_present] = values
    return every


def _weights(batch: Batch, priors: Array, errors: Array) -> Array:
    """The priors, moved further by a longer backtest and by a wider gap between errors."""
    independent = (batch.origins - batch.origins[0]) / np.sqrt(batch.tested_steps)
    gaps = np.log(errors / errors.min(axis=1, keepdims=True))
    gaps += _DECISIVENESS * (gaps - _DECISIVE_GAP).clip(0)
    weights = priors[:, None] * np.exp(-_EVIDENCE * independent * gaps)
    weights[~np.isfinite(errors)] = 0
    weights[weights < _LEAST_WEIGHT * weights.max(axis=1, keepdims=True)] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _leeway(batch: Batch, advantage: Array) -> Array:
    """How far the autoregressions may stray, given how many times smaller their errors were."""
    distances = np.cumsum(np.abs(np.diff(batch.values)), axis=1)[:, batch.origins - 2]
    freedom = _FREEDOM * np.minimum((batch.origins - batch.origins[0]) / _AMPLE_BACKTEST, 1) ** 2
    steps = distances / (batch.origins - 1) + _TINY
    return np.asarray(_LEEWAY * steps * np.exp(freedom * (advantage - 1).clip(0)))[..., None]


def _mean(weights: Array, forecasts: Array) -> Array:
    shares = weights[..., None]
    return np.asarray(np.where(shares == 0, 0, shares * forecasts).sum(axis=1))


def _heaviest_first(weights: Array) -> list[int]:
    used = np.flatnonzero(weights > 0)
    return used[np.argsort(-weights[used], kind="stable")].tolist()  # type: ignore[no-any-return]
