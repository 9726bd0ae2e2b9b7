"""Series of one length and season, which are forecast together from the same origins."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fitmill.numerics.arrays import Array

_TESTED_SHARE = 0.5  # The backtest covers this much of a series, at its end.
_FEWEST_KNOWN = 6  # Values before the first origin.
_FEWEST_ORIGINS = 16
_MOST_ORIGINS = 60
_VALUES_AN_ORIGIN = 8


@dataclass(frozen=True)
class Batch:
    """Forecasts of a batch are (series, origins, horizon), each from the values before it."""

    values: Array  # (series, times), with no gaps.
    season: int
    horizon: int

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def origins(self) -> Array:
        """The numbers of values known at each forecast, rising. The last is the real one."""
        first = max(self.length * (1 - _TESTED_SHARE), _FEWEST_KNOWN, self.season + 2)
        count = min(max(self.length // _VALUES_AN_ORIGIN, _FEWEST_ORIGINS), _MOST_ORIGINS)
        spread = np.linspace(first, self.length - 1, count).round().astype(int)
        return np.append(np.unique(spread), self.length)

    @property
    def tested_steps(self) -> int:
        """How much of the horizon the backtest reaches."""
        return min(self.horizon, self.length - int(self.origins[0]))

    @cached_property
    def targets(self) -> Array:
        """The time that each forecast is for: (origins, horizon)."""
        return np.asarray(self.origins[:, None] + np.arange(self.horizon))

    def following(self, values: Array) -> Array:
        """What followed each origin in (series, times), or NaN where they have ended."""
        padded = np.pad(values, [(0, 0), (0, self.horizon)], constant_values=np.nan)
        return np.asarray(padded[:, self.targets])

    def naive(self) -> Array:
        """From each origin, the last season repeated."""
        steps = np.arange(self.horizon) % self.season - self.season
        return np.asarray(self.values[:, self.origins[:, None] + steps])

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values)
