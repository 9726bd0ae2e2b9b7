"""One form of forecasting model: a polynomial in past values, whose terms are chosen stepwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.series.batch import Batch
from fitmill.series.stepwise import selected

MOST_LAGS = 13  # A year of months, and one more.
_QUADRATIC_LAGS = 3
_MOST_HARMONICS = 12
_MEAN_SPANS = (3, 6, 12, 24, 48)
_SEASONS_AVERAGED = 8
_TERM_PRICE = 5.0  # In rows × log(RSS); about the BIC's for a few hundred values.
_SPARE_ROWS = 3  # That a form needs beyond its fixed terms.
_MOST_GROWTH = 1.1  # Of a disturbance over the horizon, in a recursion that counts as stable.


@dataclass(frozen=True)
class Form:
    differences: tuple[int, ...] = ()
    seasonal: bool = False  # Whether it has a fixed seasonal pattern.
    trend: bool = False
    quadratic: bool = False

    @property
    def features(self) -> list[str]:
        extras = {
            "seasonal pattern": self.seasonal,
            "trend": self.trend,
            "products": self.quadratic,
        }
        return [
            *(f"differenced at lag {lag}" for lag in self.differences),
            *(f"with {name}" for name, has in extras.items() if has),
        ]


def forms(season: int) -> Iterator[Form]:
    """The ways to cope with trend and season, of which a backtest picks the best."""
    for seasonal in (False, True) if season > 1 else (False,):
        yield Form(seasonal=seasonal)
        yield Form(seasonal=seasonal, quadratic=True)
        yield Form(seasonal=seasonal, trend=True)
        yield Form((1,), seasonal=seasonal)
    if season > 1:
        yield Form((season,))
        yield Form((1, season))


def fixed_terms(times: Array, season: int, has_trend: bool) -> Array:
    """A constant, the season's harmonics, and perhaps a trend: (times, terms)."""
    harmonics = np.arange(1, min(season // 2, _MOST_HARMONICS) + 1)
    angles = 2 * np.pi / season * (times[:, None] * harmonics % season)
    sines = np.sin(angles[:, 2 * harmonics != season])
    trend = [times / times[-1]] if has_trend else []
    return np.column_stack([np.ones(len(times)), np.cos(angles), sines, *trend])


class Autoregression:
    def __init__(self, form: Form, batch: Batch) -> None:
        self._batch = batch
        self._operator = np.ones(1)  # The differences, as a polynomial in the lag.
        changes = batch.values
        for lag in form.differences:
            self._operator = np.convolve(self._operator, [1, *[0] * (lag - 1), -1])
            changes = changes[:, lag:] - changes[:, :-lag]
        self._lost = len(self._operator) - 1  # The first values, which have no difference.
        self._centre = changes.mean(axis=1, keepdims=True)
        self._changes = np.pad(changes - self._centre, [(0, 0), (self._lost, 0)])
        averaged = _averaged_lags(changes.shape[1], batch.season)
        self._lags = np.unique(np.concatenate(list(averaged.values())))
        # Takes the values at the lags to the terms: (lags, terms).
        self._averager = np.zeros((len(self._lags), len(averaged)))
        for column, lags in zip(self._averager.T, averaged.values(), strict=True):
            column[np.searchsorted(self._lags, lags)] = 1 / len(lags)
        recent = range(np.count_nonzero(self._lags <= _QUADRATIC_LAGS) if form.quadratic else 0)
        self._pairs = np.array([*combinations_with_replacement(recent, 2)], int).reshape(-1, 2)
        self._fixed = fixed_terms(
            np.arange(batch.length + batch.horizon),
            batch.season if form.seasonal else 1,
            form.trend,
        )
        self.names = [*averaged, *(f"lag {a + 1} × lag {b + 1}" for a, b in self._pairs)]

    def forecasts(self) -> tuple[Array, Array]:
        """Choose and fit terms at each origin, and forecast, or give NaN if they are unstable.

        Also returns which of `names` each series uses at the last origin.
        """
        on_fixed, on_terms, is_fitted = self._fitted()
        linear = self._averager.shape[1]
        on_lags = on_terms[..., :linear] @ self._averager.T
        forecasts = self._iterated(on_fixed, on_lags, on_terms[..., linear:])
        forecasts[~(is_fitted & _is_stable(on_lags, self._lags, self._batch.horizon))] = np.nan
        return forecasts, on_terms[:, -1] != 0

    def _products(self, past: Array) -> Array:
        return np.asarray(past[..., self._pairs[:, 0]] * past[..., self._pairs[:, 1]])

    def _grams(self, first: int) -> Array:
        """Of the fixed terms, the candidates and the target, from `first` up to each origin."""
        grams: list[Array] = []
        for start, end in pairwise([first, *np.maximum(self._batch.origins, first).tolist()]):
            past = self._changes[:, np.arange(start, end)[:, None] - self._lags]
            fixed = np.broadcast_to(self._fixed[start:end], (*past.shape[:2], self._fixed.shape[1]))
            target = self._changes[:, start:end, None]
            design = np.concatenate([fixed, past @ self._averager, self._products(past), target], 2)
            grams.append(design.mT @ design + (grams[-1] if grams else 0))
        return np.stack(grams, axis=1)

    def _fitted(self) -> tuple[Array, Array, Array]:
        """The coefficients of the fixed terms and the others, and which origins have the rows."""
        first = self._lost + int(self._lags[-1])
        fixed = self._fixed.shape[1]
        grams = self._grams(first)
        shape = grams.shape[:2]
        rows = self._batch.origins - first
        # How each candidate and the target go with the fixed terms, which every series shares.
        slopes = (
            np.linalg.pinv(grams[0, :, :fixed, :fixed], 1e-10, True) @ grams[..., :fixed, fixed:]
        )
        left = grams[..., fixed:, fixed:] - grams[..., fixed:, :fixed] @ slopes
        found = selected(
            left.reshape(-1, *left.shape[2:]),
            np.einsum("soii->soi", grams)[..., fixed:].reshape(-1, left.shape[2]),
            np.tile(rows.clip(0), shape[0]),
            np.full(shape, fixed).ravel(),
            np.full(len(self.names), _TERM_PRICE),
        )
        on_terms = found.coefficients.reshape(*shape, -1)
        on_fixed = slopes[..., -1] - np.vecdot(slopes[..., :-1], on_terms[..., None, :])
        return on_fixed, on_terms, rows >= fixed + _SPARE_ROWS

    def _iterated(self, on_fixed: Array, on_lags: Array, on_products: Array) -> Array:
        """Step forward from every origin at once, feeding each forecast back as a value."""
        batch = self._batch
        memory = max(int(self._lags[-1]), self._lost)
        window = batch.origins[:, None] + np.arange(-memory, batch.horizon)
        window = window.clip(0, batch.length - 1)
        changes = self._changes[:, window]
        levels = batch.values[:, window]
        changes[..., memory:] = np.vecdot(on_fixed[..., None, :], self._fixed[batch.targets])
        # Products see nothing beyond what the past has shown, so they can't explode.
        least = np.minimum.accumulate(self._changes, axis=1)[:, batch.origins - 1, None]
        most = np.maximum.accumulate(self._changes, axis=1)[:, batch.origins - 1, None]
        carried = np.flatnonzero(self._operator)[1:]
        for now in range(memory, memory + batch.horizon):
            past = changes[..., now - self._lags]
            changes[..., now] += (past * on_lags).sum(axis=2)
            if self._pairs.size:
                changes[..., now] += (self._products(past.clip(least, most)) * on_products).sum(
                    axis=2
                )
            undone = (levels[..., now - carried] * self._operator[carried]).sum(axis=2)
            levels[..., now] = self._centre + changes[..., now] - undone
        return np.asarray(levels[..., memory:])


def _is_stable(on_lags: Array, lags: Array, horizon: int) -> Array:
    """Whether 1 − Σ coefficient·z^lag has no root inside a circle just within the unit one.

    By the argument principle, it has none if its values on that circle don't wind around zero.
    """
    weights = on_lags * _MOST_GROWTH ** (-lags / horizon)
    is_stable: Array = np.abs(weights).sum(axis=-1) < 1  # Then they can't reach zero.
    doubtful = np.nonzero(~is_stable)
    polynomials = np.zeros((len(doubtful[0]), lags[-1] + 1))
    polynomials[:, 0] = 1
    polynomials[:, lags] = -weights[doubtful]
    values = np.fft.rfft(polynomials, max(128, 8 << int(lags[-1]).bit_length()))
    winding = np.angle(values[:, 1:] * values[:, :-1].conj()).sum(axis=1)
    is_stable[doubtful] = np.abs(winding) < np.pi / 2
    return is_stable


def _averaged_lags(length: int, season: int) -> dict[str, Array]:
    """The candidate terms, each the mean of the values at some lags."""
    recent = max(1, min(MOST_LAGS, (length - season) // 6))
    lags = [
        *range(1, recent + 1),
        *([season, season + 1] if season > 1 and length >= 5 * season else []),
    ]
    terms = {f"lag {lag}": np.array([lag]) for lag in lags}
    seasons = min(_SEASONS_AVERAGED, length // (4 * season)) if season > 1 else 0
    for span in _MEAN_SPANS:
        if span <= max(*lags, seasons * season):
            terms[f"mean of the last {span}"] = np.arange(1, span + 1)
    if seasons > 1:
        same = season * np.arange(1, seasons + 1)
        terms[f"mean at this point in {seasons} seasons"] = same
        terms[f"mean at the point before in {seasons} seasons"] = same + 1
    return terms
