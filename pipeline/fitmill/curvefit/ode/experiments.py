"""What drives each experiment: its columns, as straight lines between knots in time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fitmill.formula.nodes import Node
from fitmill.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Experiments:
    first_knots: Array  # Of each experiment, and then their number. Its first is at the start.
    knots: Array  # (knots, 1 + 2 × drivers): the time, the drivers, and their gradients from there.
    varying: frozenset[Node]  # The drivers that change within some experiment.

    @classmethod
    def of(
        cls, count: int, numbers: Array, times: Array, drivers: Mapping[Node, Array], start: float
    ) -> Experiments:
        """From each row's experiment, time and drivers, which may be NaN.

        A driver keeps its first value before that is given, and its last one after.
        """
        given = np.column_stack([times, *drivers.values()])
        has_driver = np.isfinite(times) & np.isfinite(given[:, 1:]).any(axis=1)
        starts = np.full((count, given.shape[1]), np.nan)
        starts[:, 0] = start
        numbers = np.concatenate([np.arange(count), numbers[has_driver]])
        knots = np.vstack([starts, given[has_driver]])
        order = np.lexsort([knots[:, 0], numbers])
        numbers = numbers[order]
        knots = knots[order]
        for values in knots.T[1:]:
            values[:] = _filled(numbers, knots[:, 0], values)
        is_kept = (knots[:, 0] >= start) & _is_first(numbers, knots[:, 0])
        numbers = numbers[is_kept]
        knots = knots[is_kept]
        gradients = np.zeros((len(knots), len(drivers)))
        inner = np.flatnonzero(numbers[:-1] == numbers[1:])
        changes = knots[inner + 1] - knots[inner]
        gradients[inner] = np.nan_to_num(changes[:, 1:] / changes[:, :1])
        is_corner = _is_first(numbers, *gradients.T)
        return cls(
            np.searchsorted(numbers[is_corner], np.arange(count + 1)),
            np.hstack([knots, gradients])[is_corner],
            frozenset(leaf for leaf, own in zip(drivers, gradients.T, strict=True) if own.any()),
        )

    @property
    def at_start(self) -> Array:
        """The drivers, (experiments, drivers): NaN where an experiment never has one."""
        return self.knots[self.first_knots[:-1], 1 : 1 + self.knots.shape[1] // 2]


def _is_first(*keys: Array) -> Array:
    """Whether each row differs from the one before in any key."""
    is_first = np.ones(len(keys[0]), bool)
    is_first[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return is_first


def _filled(numbers: Array, times: Array, values: Array) -> Array:
    """Interpolate the blanks within each experiment. The rows are sorted."""
    given = np.flatnonzero(np.isfinite(values))
    if not len(given):
        return values
    rows = np.arange(len(values))
    before = given[np.maximum(np.searchsorted(given, rows, side="right") - 1, 0)]
    after = given[np.minimum(np.searchsorted(given, rows), len(given) - 1)]
    before = np.where(numbers[before] == numbers, before, after)
    after = np.where(numbers[after] == numbers, after, before)
    gaps = times[after] - times[before]
    shares = (times - times[before]) / np.where(gaps > 0, gaps, np.inf)
    filled = values[before] + shares * (values[after] - values[before])
    filled = np.where(shares == 1, values[after], filled)
    return np.where(numbers[before] == numbers, filled, np.nan)
