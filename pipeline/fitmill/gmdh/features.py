"""A search's inputs as numbers, and how they are standardised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.numerics.arrays import Array

_SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class Features:
    """The inputs as numbers: one array for each numeric column, and for each category."""

    columns: list[Array]
    lowest: Array
    highest: Array
    owners: Array  # The position, among the table's input columns, that each came from.
    # By owner, a mask of the rows on which it is blank. Its features have a stand-in there.
    blanks: Mapping[int, Array]

    def __len__(self) -> int:
        return len(self.columns)

    def of_rows(self, kept: Array) -> Features:
        columns = [own[kept] for own in self.columns]
        lowest, highest = np.array([(own.min(), own.max()) for own in columns], float).T
        blanks = {owner: mask[kept] for owner, mask in self.blanks.items()}
        return Features(columns, lowest, highest, self.owners, blanks)

    def is_level_of_same(self, first: Array | int, second: Array | int) -> Array:
        """Whether two features are 0 or 1 for one column, so that their product is idle."""
        return np.asarray(
            (self.owners[first] == self.owners[second])
            & self._is_level[first]
            & self._is_level[second]
        )

    @cached_property
    def _is_level(self) -> Array:
        return np.array([own.dtype == bool for own in self.columns])

    @cached_property
    def is_flag(self) -> Array:
        """Which are only ever 0 or 1."""
        return np.isin(self.sample, (0, 1)).all(axis=1) & (self.lowest >= 0) & (self.highest <= 1)

    def raw(self, rows: Array, which: Sequence[int] | Array) -> Array:
        """Some features on some rows, in their own units: (features, rows)."""
        values = np.empty((len(which), len(rows)))
        for row, index in zip(values, which, strict=True):
            if (column := self.columns[index]).dtype == row.dtype:
                column.take(rows, out=row, mode="clip")  # The default mode makes a copy first.
            else:
                row[:] = column.take(rows)
        return values

    @cached_property
    def sample_rows(self) -> Array:
        rows = len(self.columns[0])
        return np.linspace(0, rows - 1, min(rows, _SAMPLE_ROWS), dtype=int)

    @cached_property
    def sample(self) -> Array:
        return self.raw(self.sample_rows, range(len(self)))


@dataclass(frozen=True)
class Scaling:
    """Standardises inputs. Any centre and scale near the true ones will do, so a sample's do."""

    centres: Array
    scales: Array
    logged: Array
    lowest: Array | None = None  # With `highest`, the range to which inputs are first clipped.
    highest: Array | None = None

    @classmethod
    def of(cls, features: Features, is_tamed: bool) -> Scaling:
        """If `is_tamed`, clip inputs to their range, and log those that are positive and skewed."""
        sample = features.sample
        lowest = features.lowest
        highest = features.highest
        logged = np.zeros(len(sample), bool)
        if is_tamed:
            low, middle, high = np.quantile(sample, [0.05, 0.5, 0.95], axis=1)
            is_skewed = (high - middle > 2 * (middle - low)) & (high > 3 * low)
            logged = (lowest > 0) & is_skewed
            sample = np.where(logged[:, None], np.log(sample), sample)
        spans = np.where(logged, np.log(highest / lowest), highest - lowest)
        spans[spans == 0] = 1  # It varied only on rows that were dropped.
        centres = sample.mean(axis=1)
        # In units of the span, so that no square overflows, and never so small that a rare value
        # which the sample missed becomes huge.
        scales = spans * np.maximum(
            ((sample - centres[:, None]) / spans[:, None]).std(axis=1), 1e-3
        )
        if is_tamed:
            return cls(centres, scales, logged, lowest, highest)
        return cls(centres, scales, logged)

    def apply(self, values: Array, which: Sequence[int] | Array) -> Array:
        """Standardise in place the values of the inputs `which`."""
        if self.lowest is not None and self.highest is not None:
            np.clip(values, self.lowest[which, None], self.highest[which, None], out=values)
            for index in np.flatnonzero(self.logged[which]):
                np.log(values[index], out=values[index])
        values -= self.centres[which, None]
        values *= 1 / self.scales[which, None]
        return values
