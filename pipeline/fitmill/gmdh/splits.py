"""Which rows are fitted, which check the candidates, and which are held out from both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array, mixed
from fitmill.numerics.parts import count_parts
from fitmill.search.protocol import generator

_BLOCK_ROWS = 4608  # A layer's arrays for so many rows stay in the cache.
_MOST_CHUNKS = 32  # Roughly. Each sends its sums to the coordinator.
_ENOUGH_SETTINGS = 40  # Distinct inputs, for whole replicates to be held out together.
_TELLING_COLUMNS = 3  # Most tables' rows are told apart by their first few columns.
_MANY_GROUPS = 20_000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Block:
    """Rows of one fold that are computed together."""

    number: int
    rows: Array


@dataclass(frozen=True)
class Chunk:
    """Blocks of one fold: the unit of work when rows are shared out."""

    fold: int
    blocks: list[Block]


@dataclass(frozen=True)
class Split:
    folds: list[Array]
    held_out: Array

    @property
    def searched_rows(self) -> int:
        return sum(map(len, self.folds))

    def with_all_rows(self) -> Split:
        """Share the held-out rows among the folds."""
        shares = np.array_split(self.held_out, len(self.folds))
        return Split(
            [np.sort(np.append(*own)) for own in zip(self.folds, shares, strict=True)],
            self.held_out[:0],
        )

    def sample(self, most: int, seed: int, without: int | None = None) -> Array:
        """Some searched rows in random order, perhaps leaving out a fold."""
        rows = np.concatenate([own for fold, own in enumerate(self.folds) if fold != without])
        return generator(seed, 2).choice(rows, min(most, len(rows)), replace=False)

    @cached_property
    def chunks(self) -> list[Chunk]:
        blocks_a_chunk = max(1, self.searched_rows // _BLOCK_ROWS // _MOST_CHUNKS)
        chunks = []
        number = 0
        for fold, rows in enumerate(self.folds):
            blocks = [Block(number + index, own) for index, own in enumerate(in_blocks(rows))]
            number += len(blocks)
            starts = range(0, len(blocks), blocks_a_chunk)
            chunks += [Chunk(fold, blocks[start : start + blocks_a_chunk]) for start in starts]
        return chunks


def in_blocks(rows: Array) -> list[Array]:
    count = count_parts(len(rows), _BLOCK_ROWS)
    return [
        rows[len(rows) * block // count : len(rows) * (block + 1) // count]
        for block in range(count)
    ]


def divide(groups: Array, order: str, shares: Sequence[float], holdout: float, seed: int) -> Split:
    """Give whole groups to the folds, in about the given shares, and hold out the last.

    `groups` numbers each row's group from zero, in the order that `last` and `interleaved` follow.
    """
    sizes = np.bincount(groups)
    count = len(sizes)
    parts = len(shares) + (holdout > 0)
    if count < parts:
        raise InputError(
            f"Only {count} distinct rows, times or groups are usable, and the split needs {parts}."
        )
    boundaries = (np.cumsum(shares) * (1 - holdout))[: parts - 1]
    if order == "random" and count > _MANY_GROUPS:  # Shuffling so many would thrash the cache.
        lots = generator(seed).random(count, np.float32)
        part_of_group = np.array([lots >= boundary for boundary in boundaries]).sum(
            axis=0, dtype=np.int8
        )
    else:
        part_of_group = _dealt(sizes, _sequence(count, order, seed), boundaries)
    part_of_row = part_of_group[groups]
    *folds, held_out = (np.flatnonzero(part_of_row == part) for part in range(len(shares) + 1))
    return Split(folds, held_out)


@dataclass(frozen=True)
class Splitter:
    """The arguments of `divide`, kept so that other rows can be split alike."""

    groups: Array
    order: str
    shares: Sequence[float]
    holdout: float
    seed: int
    may_flatter: bool  # Whether the last rows should be tried too, if neighbours are alike.

    def split(self) -> Split:
        return divide(self.groups, self.order, self.shares, self.holdout, self.seed)

    def of_rows(self, kept: Array) -> Splitter:
        return replace(self, groups=np.unique(self.groups[kept], return_inverse=True)[1])


def _sequence(count: int, order: str, seed: int) -> Array:
    if order == "random":
        return generator(seed).permutation(count)
    if order == "interleaved":  # Any stretch of this sequence is spread evenly over the groups.
        return np.argsort(np.arange(count) * _GOLDEN % 1)
    return np.arange(count)


def _dealt(sizes: Array, sequence: Array, boundaries: Array) -> Array:
    """Cut a sequence of groups at shares of their rows. However uneven, each part gets one."""
    ends = np.cumsum(sizes[sequence])
    cuts = np.searchsorted(ends, boundaries * ends[-1] + 0.5, side="right")
    least = np.arange(1, len(cuts) + 1)
    cuts = np.clip(np.maximum.accumulate(cuts - least), 0, len(sizes) - len(cuts) - 1) + least
    parts = np.empty(len(sizes), np.int8)
    parts[sequence] = np.searchsorted(cuts, np.arange(len(sizes)), side="right")
    return parts


def duplicate_groups(columns: Sequence[Array], target: Array, parts: int) -> Array:
    """Number rows by first appearance, giving one number to those that could leak into each other.

    Those are rows with equal inputs. In a design of few settings, which must all be seen, they
    are rows equal in the target too.
    """
    rows = len(target)
    key = np.zeros(rows, np.uint64)
    for index, column in enumerate(columns):
        key = mixed(key, column)
        if index < _TELLING_COLUMNS and np.diff(np.sort(key)).all():
            return np.arange(rows)
    groups = _by_first_appearance(key)
    if groups.max() + 1 < _ENOUGH_SETTINGS:
        groups = _by_first_appearance(mixed(key, target))
    return (
        groups
        if groups.max() + 1 >= max(4 * parts, min(_ENOUGH_SETTINGS, rows // 10))
        else np.arange(rows)
    )


def _by_first_appearance(key: Array) -> Array:
    _, firsts, inverse = np.unique(key, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[inverse])
