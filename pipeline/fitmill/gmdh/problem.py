"""The rows and settings of a GMDH search. Searches see inputs and target standardised."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fitmill.gmdh.splits import Block, Split
from fitmill.numerics.arrays import Array

_SAMPLE_ROWS = 1024
_LEAST_CACHE_BYTES = 1 << 30
_MARGIN = 0.05  # How far a neuron's output may leave the target's range, as a share of it.


@dataclass(frozen=True)
class Settings:
    method: str
    keep: int
    layers: int
    neuron_terms: int
    degree: int
    criterion: str
    seed: int


@dataclass(frozen=True)
class Features:
    """The inputs as numbers: one array for each numeric column, and for each category."""

    columns: list[Array]
    lowest: Array
    highest: Array
    owners: Array  # The position, among the table's input columns, that each came from.

    def __len__(self) -> int:
        return len(self.columns)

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
    def of(cls, features: Features, is_tamed: bool) -> "Scaling":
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


class Cache:
    """Disposable arrays, up to a limit. Each pass reads all blocks in turn, so evicting the
    oldest would save nothing; what doesn't fit is simply not kept.
    """

    def __init__(self, limit: int) -> None:
        self._entries: dict[Hashable, tuple[Any, Array]] = {}
        self._spare = limit
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> tuple[Any, Array] | None:
        return self._entries.get(key)

    def put(self, key: Hashable, version: Any, values: Array) -> None:
        with self._lock:
            if old := self._entries.pop(key, None):
                self._spare += old[1].nbytes
            if values.nbytes <= self._spare:
                self._entries[key] = (version, values)
                self._spare -= values.nbytes

    def remembered(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        if entry := self.get(key):
            return entry[1]
        self.put(key, None, values := compute())
        return values


@dataclass(frozen=True)
class Problem:
    features: Features
    target: Array
    weights: Array | None
    split: Split
    settings: Settings
    # Makes the split for a second R², where a random one might flatter.
    last_rows_split: Callable[[], Split] | None = None

    @cached_property
    def on_last_rows(self) -> "Problem":
        assert self.last_rows_split
        return replace(self, split=self.last_rows_split(), last_rows_split=None)

    @cached_property
    def cache(self) -> Cache:
        return Cache(max(_LEAST_CACHE_BYTES, 4 * len(self.features) * len(self.target)))

    @cached_property
    def scaling(self) -> Scaling:
        """For networks."""
        return Scaling.of(self.features, is_tamed=self.settings.method == "auto")

    @cached_property
    def plain_scaling(self) -> Scaling:
        return Scaling.of(self.features, is_tamed=False)

    @cached_property
    def _searched_target(self) -> Array:
        """What held-out rows hold must not reach the model, even through its bounds."""
        return np.delete(self.target, self.split.held_out)

    @cached_property
    def centre(self) -> float:
        return float(self._searched_target.mean())

    @cached_property
    def scale(self) -> float:
        return float(self._searched_target.std()) or 1.0

    @cached_property
    def _standardised_target(self) -> Array:
        return (self.target - self.centre) / self.scale

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The standardised target's range."""
        ends = self._searched_target.min(), self._searched_target.max()
        low, high = ((float(end) - self.centre) / self.scale for end in ends)
        return low, high

    def widened_limits(self, margin: float = _MARGIN) -> tuple[float, float]:
        low, high = self.limits
        return low - margin * (high - low), high + margin * (high - low)

    def inputs(self, block: Block, which: Array) -> Array:
        """A block's inputs, as networks see them."""
        # In mia, inputs don't re-enter, so they aren't worth much room.
        room = _LEAST_CACHE_BYTES / (1024 if self.settings.method == "mia" else 2)
        if 8 * len(self.features) * len(self.target) > room:
            return self.scaling.apply(self.features.raw(block.rows, which), which)
        every = np.arange(len(self.features))
        return self.cache.remembered(
            ("inputs", block.number),
            lambda: self.scaling.apply(self.features.raw(block.rows, every), every),
        ).take(which, axis=0)

    def reader(self, block: Block) -> Callable[[Array], Array]:
        return partial(self.inputs, block)

    def standard_target(self, rows: Array) -> Array:
        return self._standardised_target.take(rows)

    def root_weights(self, rows: Array) -> Array | None:
        return None if self.weights is None else np.sqrt(self.weights.take(rows))

    def gram(self, columns: Array, rows: Array) -> Array:
        """The weighted products of columns with one another. Overwrites `columns`."""
        if (roots := self.root_weights(rows)) is not None:
            columns *= roots
        return np.asarray(np.dot(columns, columns.T))
