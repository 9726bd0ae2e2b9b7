"""Types for arrays, and for records of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


@dataclass
class Rows:
    """A dataclass of arrays that each have a row for every member, indexed as one."""

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    def __setitem__(self, index: Any, other: Self) -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours[index] = theirs

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def mixed(key: Array | np.uint64, values: Array) -> Array:
    """Hash each of some floats into a key."""
    product: Array = (key ^ np.add(values, 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(product ^ (product >> np.uint64(32)))


def zeroed(values: Array) -> Array:
    """With zero for what is not finite."""
    return np.where(np.isfinite(values), values, 0)


def digest(values: Array) -> str:
    """Equal for the same floats in any order."""
    return f"{mixed(np.uint64(0), values).sum():016x}"


def rows_by_group(groups: Array) -> Iterator[tuple[int, Array]]:
    """Each group's number and rows, in order. A negative number stands for no group."""
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) and groups[rows[0]] >= 0:
            yield int(groups[rows[0]]), rows
