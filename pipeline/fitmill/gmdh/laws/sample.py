"""The rows on which laws are tuned and judged, and the scales on which their errors count."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.numerics.arrays import Array

_LOG_OF_ZERO = -1e4  # Any power that matters then gives zero, and a slope of zero.
_LEAST_POWER_OF_ZERO = 0.2
_RESOLUTION = 1e-10  # Of a typical reading. A smaller error is no better.


class Link(NamedTuple):
    """Errors are measured in asinh(y / knee): relative above the knee, and absolute below it."""

    knee: float
    target: Array  # On that scale, and weighted.
    slopes: Array  # Of that by the target.
    unit: float  # Turns a mean square into one that other links' can be compared with.


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: Array  # (inputs, rows)
    target: Array
    root_weights: Array
    knees: tuple[float, ...]  # The first is so high that errors are absolute.
    # Each input's least value in the whole table, which says what powers it may take.
    lowest: Array

    @classmethod
    def of(cls, inputs: Array, target: Array, root_weights: Array, lowest: Array) -> Sample:
        sizes = np.abs(target[target != 0]) if target.any() else np.ones(1)
        least, typical, most = np.quantile(sizes, [0, 0.5, 1]).tolist()
        knees = [100 * most, typical / 2]
        if target.min() >= 0 or target.max() <= 0:
            knees.append(least)
        return cls(inputs, target, root_weights, tuple(knees), lowest)

    def first(self, rows: int) -> Sample:
        parts = (
            np.ascontiguousarray(self.inputs[:, :rows]),
            self.target[:rows],
            self.root_weights[:rows],
        )
        return Sample(*parts, self.knees, self.lowest)

    @property
    def rows(self) -> int:
        return len(self.target)

    @cached_property
    def ones(self) -> Array:
        return np.ones(self.rows)

    @cached_property
    def links(self) -> list[Link]:
        found = []
        for knee in self.knees:
            slopes = 1 / np.hypot(self.target, knee)
            unit = float(np.exp(-2 * np.log(slopes * self.knees[1]).mean()))
            target = np.arcsinh(self.target / knee) * self.root_weights
            found.append(Link(knee, target, slopes * self.root_weights, unit))
        return found

    def residual(self, values: Array, link: int) -> Array:
        own = self.links[link]
        return np.asarray(own.target - np.arcsinh(values / own.knee) * self.root_weights)

    def variance(self, values: Array, link: int) -> float:
        """Of the errors, in units of about a typical reading. Infinite if any is undefined."""
        residual = self.residual(values, link)
        variance = float(residual @ residual) / self.rows * self.links[link].unit
        return variance + _RESOLUTION**2 if variance < np.inf else np.inf

    @cached_property
    def logs(self) -> Array:
        """Of each input's size, for powers."""
        return np.asarray(np.maximum(np.log(np.abs(self.inputs)), _LOG_OF_ZERO))

    @cached_property
    def soft_logs(self) -> Array:
        """The same for regressions: centred, and with zero just below the other values."""
        least = np.where(self.inputs == 0, np.inf, self.logs).min(axis=1, keepdims=True)
        logs = np.maximum(self.logs, np.nan_to_num(least, posinf=0) - 1)
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    @cached_property
    def is_flag(self) -> Array:
        """Of an input that is 0 or 1, no power differs from the first."""
        return np.asarray(((self.inputs == 0) | (self.inputs == 1)).all(axis=1))

    def allowed(self, powers: Array) -> Array:
        """Negative values need whole powers, and zero needs positive ones."""
        powers = np.where(self.lowest < 0, np.round(powers), powers)
        powers = np.where((self.lowest == 0) & (powers < _LEAST_POWER_OF_ZERO), 0, powers)
        return np.where(self.is_flag, powers > 0.5, powers)

    def product(self, powers: Array) -> Array:
        """Of the inputs to some powers, (…, inputs), which are whole for negative values."""
        negatives = powers @ (self.inputs < 0) if (self.lowest < 0).any() else 0
        return np.asarray(np.exp(powers @ self.logs) * (1 - 2 * (negatives % 2)))
