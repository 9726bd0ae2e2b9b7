"""What inputs such as price add to a series, by a regression with autocorrelated errors.

The inputs' lags are chosen stepwise, after whitening both sides with each of several
correlations. See Hildreth and Lu's method in any text on econometrics.
"""

from dataclasses import dataclass, replace
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.series.autoregression import MOST_LAGS, fixed_terms
from fitmill.series.scales import LOG, PLAIN, Scale
from fitmill.series.stepwise import selected

_CORRELATIONS = (0.0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_VALUES_A_LAG = 8
# Prices, in rows × log(RSS). An input was named because it should matter, but any of its many lags
# may fit by chance.
_PROMPT_PRICE = 4.0
_DELAYED_PRICE = 11.0
_FIXED_PRICE = 2.0
_LOG_PRICE = 2.0


@portable
@dataclass(frozen=True)
class InputTerm:
    input: int
    lag: int
    carried: float  # The share of its effect that lasts into each next step.
    coefficient: float  # For one unit of the input.


class Effects(NamedTuple):
    scale: Scale  # On which they add.
    total: Array  # At each past and future time, over that of inputs at their means.
    terms: list[InputTerm]

    def removed(self, series: Array) -> Array:
        """With NaN at the start, where a lag reaches before the inputs do."""
        rest = self.scale.back(self.scale.forward(series) - self.total[: len(series)])
        rest[: max((term.lag for term in self.terms), default=0)] = np.nan
        return rest

    def restored(self, values: Array, times: Array) -> Array:
        if self.scale is LOG:
            return np.asarray(values * np.exp(self.total[times]))
        return np.asarray(values + self.total[times])

    def in_units(self, unit: float) -> list[InputTerm]:
        """The terms, for a series that is `unit` times as large."""
        factor = 1 if self.scale is LOG else unit
        return [replace(term, coefficient=factor * term.coefficient) for term in self.terms]


class _Regression(NamedTuple):
    scale: Scale
    correlation: float
    gram: Array  # Of the candidates and the target, after the fixed terms.
    sizes: Array
    fixed: int
    price: float


def effects_of(series: Array, inputs: Array, season: int) -> Effects:
    """`series` may have gaps. `inputs` is (inputs, times), has none, and runs on past it."""
    lags = min(MOST_LAGS, len(series) // _VALUES_A_LAG)
    centred = inputs - inputs[:, : len(series)].mean(axis=1, keepdims=True)
    centred[np.ptp(inputs[:, : len(series)], axis=1) == 0] = 0  # Exactly, despite rounding.
    rows = np.flatnonzero(~np.isnan(series[1:] + series[:-1])) + 1
    rows = rows[rows > lags]
    regressions = []
    for correlation, own_season in product(_CORRELATIONS, {1, season}):
        candidates = _candidates(centred, lags, correlation)
        basis = np.linalg.qr(fixed_terms(rows, own_season, has_trend=True)).Q
        for scale in (PLAIN, LOG) if np.nanmin(series) > 0 else (PLAIN,):
            columns = np.column_stack([candidates[: len(series)], scale.forward(series)])
            whitened = columns[rows] - correlation * columns[rows - 1]
            left = whitened - basis @ (basis.T @ whitened)
            price = _FIXED_PRICE * basis.shape[1]
            if scale is LOG:  # Its errors are relative, so this puts them in the same units.
                price += _LOG_PRICE + 2 * np.log(series[rows]).sum()
            sizes = (whitened**2).sum(axis=0)
            regressions.append(
                _Regression(scale, correlation, left.T @ left, sizes, basis.shape[1], price)
            )
    is_delayed = np.arange(2 * (lags + 1)) > 0  # As `_candidates` orders them.
    found = selected(
        np.array([own.gram for own in regressions]),
        np.array([own.sizes for own in regressions]),
        np.full(len(regressions), len(rows)),
        np.array([own.fixed for own in regressions]),
        np.tile(np.where(is_delayed, _DELAYED_PRICE, _PROMPT_PRICE), len(inputs)),
    )
    index = int(np.argmin(found.cost + [own.price for own in regressions]))
    best, coefficients = regressions[index], found.coefficients[index]
    kinds = product(range(len(inputs)), (0.0, best.correlation), range(lags + 1))
    terms = [
        InputTerm(number, lag, carried, coefficient)
        for (number, carried, lag), coefficient in zip(kinds, coefficients.tolist(), strict=True)
        if coefficient
    ]
    return Effects(best.scale, _candidates(centred, lags, best.correlation) @ coefficients, terms)


def _candidates(inputs: Array, lags: int, carried: float) -> Array:
    """Each input at each lag, as it is and with an effect that fades: (times, candidates)."""
    columns = []
    for values in inputs:
        fading = values
        if 0 < carried < 1:
            fading = np.array(
                [*accumulate(values.tolist(), lambda kept, new: carried * kept + new)]
            )
        for own in (values, fading):
            padded = np.append(np.zeros(lags), own)
            columns += [padded[lags - lag : len(padded) - lag] for lag in range(lags + 1)]
    return np.column_stack(columns)
