"""The rows and settings of a GMDH search. Searches see inputs and target standardised."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from fitmill.gmdh.features import Features, Scaling
from fitmill.gmdh.splits import Block, Split, Splitter
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts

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
    splitter: Splitter
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def on_last_rows(self) -> Problem:
        """For a second R², where a random split might flatter."""
        splitter = replace(self.splitter, order="last", may_flatter=False)
        return replace(self, split=splitter.split(), splitter=splitter)

    @cached_property
    def on_all_rows(self) -> Problem:
        return replace(self, split=self.split.with_all_rows())

    def thinned(self, most_rows: int) -> Problem:
        """With about so many searched rows at most, and the same scales."""
        stride = count_parts(self.split.searched_rows, most_rows)
        folds = [own[::stride] for own in self.split.folds]
        return self if stride == 1 else replace(self, split=replace(self.split, folds=folds))

    def without(self, dropped: Array) -> Problem:
        """The problem of the other rows, split anew."""
        if not len(dropped):
            return self
        return self.kept(("without", dropped.tobytes()), partial(self._without, dropped))

    def _without(self, dropped: Array) -> Problem:
        kept = np.delete(np.arange(len(self.target)), dropped)
        weights = None if self.weights is None else self.weights[kept]
        splitter = self.splitter.of_rows(kept)
        rows = self.features.of_rows(kept), self.target[kept], weights
        return Problem(*rows, splitter.split(), self.settings, splitter)

    def kept[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Something that follows from the problem and the key, and is slow to build."""
        if key not in self._kept:
            self._kept[key] = build()
        return cast(T, self._kept[key])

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
        return self.standard(self.target)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The standardised target's range."""
        ends = self._searched_target.min(), self._searched_target.max()
        low, high = ((float(end) - self.centre) / self.scale for end in ends)
        return low, high

    @cached_property
    def natural_bounds(self) -> tuple[float, float]:
        """In its own units: 0 and 1 if it has no other values, or zero if it is never negative."""
        target = self._searched_target
        low, high = float(target.min()), float(target.max())
        if (low, high) == (0, 1) and not (target % 1).any():
            return low, high
        return 0.0 if low >= 0 else -np.inf, np.inf

    def standard(self, values: Array) -> Array:
        return np.asarray((values - self.centre) / self.scale)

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

    def mean_square(self, errors: Array, rows: Array) -> Array:
        """Weighted, along the last axis."""
        weights = None if self.weights is None else self.weights[rows]
        return np.asarray(np.average(np.square(errors), axis=-1, weights=weights))

    def gram(self, columns: Array, rows: Array) -> Array:
        """The weighted products of columns with one another. Overwrites `columns`."""
        if (roots := self.root_weights(rows)) is not None:
            columns *= roots
        return np.asarray(np.dot(columns, columns.T))
