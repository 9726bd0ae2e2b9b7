"""What a search ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable

MOST_RIVALS = 4


@portable
@dataclass(frozen=True)
class Optimum:
    values: Array  # Of all parameters.
    rss: float


@portable
@dataclass(frozen=True)
class Solution:
    """Of one table."""

    values: Array
    confirmed: bool  # Whether an independent restart found it again.
    rivals: list[Optimum]  # Other optima within the noise.


@dataclass
class Solutions(Rows):
    """Of a batch's members."""

    values: Array  # (members, parameters)
    confirmed: Array
    rivals: Array  # (members, MOST_RIVALS, parameters)
    rival_rss: Array  # NaN where there is no rival.

    @classmethod
    def unrivalled(cls, values: Array) -> Self:
        members, size = values.shape
        rivals = np.full((members, MOST_RIVALS, size), np.nan)
        return cls(values, np.ones(members, bool), rivals, rivals[..., 0].copy())

    @classmethod
    def of(cls, solutions: Sequence[Solution]) -> Self:
        found = cls.unrivalled(np.array([solution.values for solution in solutions]))
        for member, solution in enumerate(solutions):
            found.confirmed[member] = solution.confirmed
            for place, rival in enumerate(solution.rivals[:MOST_RIVALS]):
                found.rivals[member, place] = rival.values
                found.rival_rss[member, place] = rival.rss
        return found
