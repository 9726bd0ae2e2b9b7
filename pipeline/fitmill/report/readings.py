"""A response's readings beside a model's values, with the part that each row played."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.kinds.trace import Role
from fitmill.numerics.arrays import Array, Rows
from fitmill.report.scales import Frame

_EXPLAINED = 0.25  # The most of an outlier's distance from the others that may be its residual.


@dataclass
class Readings(Rows):
    groups: Array  # Numbered from 0.
    observed: Array
    predicted: Array
    deviations: Array  # NaN unless they were given, or differ by row.
    roles: Array

    @property
    def is_used(self) -> Array:
        return np.asarray(self.roles != Role.LEFT_OUT)

    @property
    def has_deviations(self) -> bool:
        return bool(np.isfinite(self.deviations).any())

    @property
    def residuals(self) -> Array:
        residuals = np.where(self.is_used, self.observed - self.predicted, np.nan)
        return residuals / self.deviations if self.has_deviations else residuals

    @property
    def residual_label(self) -> str:
        return "(observed − predicted)/σ" if self.has_deviations else "observed − predicted"

    def frame(self, count: int) -> Frame:
        """For the response, in `count` groups. A wild reading or curve doesn't flatten the rest."""
        groups = self.groups
        core = Frame.around(self._ordinary(self.observed), groups, count)
        distances = np.abs(self.observed - ((core.low + core.high) / 2)[groups])
        is_explained = self.is_used & (
            np.abs(self.observed - self.predicted) < _EXPLAINED * distances
        )
        core = core.including(np.where(is_explained, self.observed, np.nan), groups)
        predicted = np.where(self.is_used, self.predicted, np.nan)
        bars = self.observed - self.deviations, self.observed + self.deviations
        rest = np.concatenate([self.observed, predicted, *bars])
        return core.stretched(rest, np.tile(groups, 4)).reaching(predicted, groups)

    def residual_frame(self, count: int) -> Frame:
        residuals = self.residuals
        core = Frame.around(self._ordinary(np.abs(residuals)), self.groups, count)
        sizes = Frame(-core.high, core.high).stretched(np.abs(residuals), self.groups).high
        return Frame(-sizes, sizes)

    def frame_along(self, places: Array, count: int) -> Frame:
        core = Frame.around(np.where(self.is_used, places, np.nan), self.groups, count)
        return core.stretched(places, self.groups)

    def _ordinary(self, values: Array) -> Array:
        return np.where(self.roles < Role.OUTLIER, values, np.nan)


class Lines(NamedTuple):
    """Curves with their 95% bands, one after another, each from left to right."""

    rows: Array  # For each point, a reading that belongs to its curve.
    x: Array
    value: Array
    lower: Array
    upper: Array
