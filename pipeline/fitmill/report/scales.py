"""Where an axis begins and ends, and whether it is logarithmic."""

from dataclasses import dataclass

import numpy as np

from fitmill.numerics.arrays import Array

_CROWDED = 1 / 50  # Of the greatest value. A linear axis doesn't tell smaller ones apart.
# Of the distinct values: the share that may be crowded, and less if they span decades themselves.
_MANY = 0.15
_SOME = 0.03
_DECADES = 100
_MOST_JUDGED = 20_000
_MARGIN = 0.06


@dataclass(frozen=True)
class Scale:
    """Logarithmic above any `threshold`, and linear below it, so that zero has a place."""

    threshold: float | None = None

    @classmethod
    def of(cls, values: Array) -> Scale:
        """By the distinct values, since replicates of the top dose make the others no clearer."""
        positive = values[values > 0]
        if (values < 0).any() or not len(positive):
            return cls()
        distinct = np.unique(positive[:: len(positive) // _MOST_JUDGED + 1])
        crowded = distinct[distinct < _CROWDED * distinct[-1]]
        if len(crowded) < 2:
            return cls()
        least = _SOME if crowded[-1] >= _DECADES * crowded[0] else _MANY
        if len(crowded) < least * len(distinct):
            return cls()
        return cls(float(10 ** np.floor(np.log10(positive.min()))))

    def places(self, values: Array) -> Array:
        if self.threshold is None:
            return values
        ratios = values / self.threshold
        return np.where(ratios > 1, 1 + np.log10(ratios), ratios)

    def values(self, places: Array) -> Array:
        if self.threshold is None:
            return places
        return self.threshold * np.where(places > 1, 10 ** (places - 1), places)

    def steps(self, low: Array, high: Array, count: int) -> Array:
        """Evenly spaced along the axis, between each pair of ends: (pairs, count)."""
        places = np.linspace(self.places(low), self.places(high), count, axis=1)
        return np.clip(self.values(places), low[:, None], high[:, None])


@dataclass(frozen=True)
class Frame:
    """The ends of an axis for each of some groups. They are NaN for one with no values."""

    low: Array
    high: Array

    @classmethod
    def around(cls, values: Array, groups: Array, count: int) -> Frame:
        nothing = np.full(count, np.nan)
        return cls(nothing, nothing).including(values, groups)

    def including(self, values: Array, groups: Array) -> Frame:
        values = np.where(np.isfinite(values), values, np.nan)
        low = self.low.copy()
        high = self.high.copy()
        np.fmin.at(low, groups, values)
        np.fmax.at(high, groups, values)
        return Frame(low, high)

    def stretched(self, values: Array, groups: Array) -> Frame:
        """To take in those values that lie within its own length of it."""
        middle = ((self.low + self.high) / 2)[groups]
        is_far = np.abs(values - middle) > 1.5 * (self.high - self.low)[groups]
        return self.including(np.where(is_far, np.nan, values), groups)

    def reaching(self, values: Array, groups: Array) -> Frame:
        """To take in at least the nearest of some values."""
        other = Frame.around(values, groups, len(self.low))
        return Frame(np.fmin(self.low, other.high), np.fmax(self.high, other.low))

    def padded(self) -> Frame:
        """With margins, even where all values are one."""
        sizes = np.where(self.low == 0, 1 / _MARGIN, np.abs(self.low))
        pad = _MARGIN * np.where(self.high > self.low, self.high - self.low, sizes)
        return Frame(self.low - pad, self.high + pad)
