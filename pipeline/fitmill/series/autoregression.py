"""One form of forecasting model: a polynomial in past values, whose terms are chosen stepwise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.numerics.sweep_operator import Sweep

_MOST_LAGS = 13  # A year of months, and one more.
_QUADRATIC_LAGS = 3
_MOST_HARMONICS = 12
_MEAN_SPANS = (3, 6, 12, 24, 48)
_SEASONS_AVERAGED = 8
_TERM_PRICE = 6.0  # In rows × log(RSS); about the BIC's for a few hundred values.
_ORIGINS_A_SELECTION = 6  # Between selections, the same terms are only refitted.
_SCALES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "plain": (np.asarray, np.asarray),
    "log": (np.log, np.exp),
    "root": (np.sqrt, lambda roots: np.maximum(roots, 0) ** 2),
}


@dataclass(frozen=True)
class Form:
    scale: str
    differences: tuple[int, ...] = ()
    seasonal: bool = False  # Whether it has a fixed seasonal pattern.
    trend: bool = False
    quadratic: bool = False

    def __str__(self) -> str:
        parts = [f"{self.scale} values", *(f"differenced at lag {lag}" for lag in self.differences)]
        extras = {
            "seasonal pattern": self.seasonal,
            "trend": self.trend,
            "products": self.quadratic,
        }
        return ", ".join([*parts, *(f"with {name}" for name, has in extras.items() if has)])


def forms(series: Array, season: int) -> Iterator[Form]:
    """The ways to cope with trend and season, of which a backtest picks the best."""
    scales = ["plain"]
    if series.min() >= 0 and series.max() > 2 * series.min():
        scales.append("log" if series.min() > 0 else "root")
    for scale, seasonal in product(scales, (False, True) if season > 1 else (False,)):
        yield Form(scale, seasonal=seasonal)
        yield Form(scale, seasonal=seasonal, quadratic=True)
        yield Form(scale, seasonal=seasonal, trend=True)
        yield Form(scale, (1,), seasonal=seasonal)
        if seasonal:
            yield Form(scale, (season,))
            yield Form(scale, (1, season))


class Autoregression:
    def __init__(self, form: Form, series: Array, season: int) -> None:
        self.form = form
        self.season = season
        forward, self._back = _SCALES[form.scale]
        self._levels: Array = forward(series)
        self._operator = np.ones(1)  # The differences, as a polynomial in the lag.
        for lag in form.differences:
            self._operator = np.convolve(self._operator, [1, *[0] * (lag - 1), -1])
        self._lost = len(self._operator) - 1  # The first values, which have no difference.
        changes = np.convolve(self._levels, self._operator, "valid")
        self._centre = changes.mean()
        self._scale = changes.std() or 1.0
        self._changes = np.concatenate(
            [np.zeros(self._lost), (changes - self._centre) / self._scale]
        )
        self._averaged = _averaged_lags(len(changes), season)
        self._lags = np.unique(np.concatenate(list(self._averaged.values())))
        # Takes the values at the lags to the terms: (lags, terms).
        self._averager = np.array(
            [np.isin(self._lags, lags) / len(lags) for lags in self._averaged.values()]
        ).T
        recent = range(1, 1 + sum(lag <= _QUADRATIC_LAGS for lag in self._lags))
        self._products = list(combinations_with_replacement(recent, 2)) if form.quadratic else []

    def forecasts(self, origins: Array, horizon: int) -> tuple[Array, list[str]]:
        """Forecast from each origin, choosing and fitting terms only on the values before it.

        Returns (origins, horizon), and the names of the last origin's terms.
        """
        first = self._lost + self._lags[-1]
        times = np.arange(first, len(self._changes))
        past = self._changes[times[:, None] - self._lags]
        design = np.column_stack([self._terms(times, past, np.inf), self._changes[times]])
        names = [*self._averaged, *(f"lag {a} × lag {b}" for a, b in self._products)]
        fixed = design.shape[1] - 1 - len(names)  # The constant, season and trend, which stay.
        prices = np.array([0] * fixed + [_TERM_PRICE] * len(names))
        gram = np.zeros((design.shape[1],) * 2)
        summed = 0
        fits = []
        chosen = np.empty(0, int)
        for index, rows in enumerate(np.maximum(origins - first, 0).tolist()):
            gram += design[summed:rows].T @ design[summed:rows]
            summed = rows
            sweep = Sweep(gram)
            sweep.include(range(fixed))
            if index and (len(origins) - 1 - index) % _ORIGINS_A_SELECTION:
                sweep.include(chosen)
            elif rows > fixed + 3:
                sweep.select(rows, prices, len(prices))
                chosen = np.flatnonzero(sweep.chosen)
            fits.append(sweep.coefficients())
        used = [
            name for name, coefficient in zip(names, fits[-1][fixed:], strict=True) if coefficient
        ]
        return self._iterated(origins, np.array(fits), horizon), used

    def _terms(self, times: Array, past: Array, reach: Array | float) -> Array:
        """`past` holds the values at each lag. Products see them clipped, so they can't explode."""
        columns = [np.ones(len(times))]
        if self.form.seasonal:
            harmonics = np.arange(1, min(self.season // 2, _MOST_HARMONICS) + 1)
            angles = 2 * np.pi / self.season * (times[:, None] * harmonics % self.season)
            columns += [np.cos(angles), np.sin(angles[:, 2 * harmonics != self.season])]
        if self.form.trend:
            columns.append(times / len(self._changes))
        bounded = np.clip(past[:, :_QUADRATIC_LAGS], -reach, reach)
        products = (bounded[:, a - 1] * bounded[:, b - 1] for a, b in self._products)
        return np.column_stack([*columns, past @ self._averager, *products])

    def _iterated(self, origins: Array, coefficients: Array, horizon: int) -> Array:
        """Step forward from every origin at once, feeding each forecast back as a value."""
        memory = max(self._lags[-1], self._lost)
        window = np.clip(origins[:, None] + np.arange(-memory, horizon), 0, len(self._changes) - 1)
        changes = self._changes[window]
        levels = self._levels[window]
        reach = np.maximum.accumulate(np.abs(self._changes))[origins - 1, None]
        carried = np.flatnonzero(self._operator)[1:]
        for step, now in enumerate(range(memory, memory + horizon)):
            terms = self._terms(origins + step, changes[:, now - self._lags], reach)
            changes[:, now] = np.vecdot(terms, coefficients)
            undone = levels[:, now - carried] @ self._operator[carried]
            levels[:, now] = self._centre + self._scale * changes[:, now] - undone
        return np.asarray(self._back(levels[:, memory:]))


def _averaged_lags(length: int, season: int) -> dict[str, Array]:
    """The candidate terms, each the mean of the values at some lags."""
    recent = max(1, min(_MOST_LAGS, (length - season) // 6))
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
