"""Wang's second speed-up: the best k, by quickselect in each unit and by a heap across them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


@portable
@dataclass(frozen=True)
class Ranking:
    """Candidates, best first, with one row each in `members` and `coefficients`."""

    scores: Array
    members: Array  # The inputs of a pair, or the terms of a subset.
    coefficients: Array
    evaluated: int
    median: float  # Of all that were evaluated; across units, the median of theirs.


def smallest(scores: Array, count: int) -> Array:
    """The positions of the `count` lowest scores, in order. Ties go to the earliest."""
    chosen = np.arange(len(scores))
    if count < len(scores):
        chosen = np.flatnonzero(scores <= np.partition(scores, count - 1)[count - 1])
    return chosen[np.argsort(scores[chosen], kind="stable")[:count]]


def best_of(scores: Array, members: Array, coefficients: Array, keep: int) -> Ranking:
    """Rank candidates that run along the last axis of each array."""
    chosen = smallest(scores, keep)
    middle = len(scores) // 2
    median = float(np.partition(scores, middle)[middle])
    return Ranking(scores[chosen], members.T[chosen], coefficients.T[chosen], len(scores), median)


def best_overall(rankings: Sequence[Ranking], keep: int) -> Ranking:
    if len(rankings) == 1:
        return rankings[0]
    starts = np.cumsum([0] + [len(ranking.scores) for ranking in rankings]).tolist()
    streams = (
        zip(ranking.scores.tolist(), range(start, stop), strict=True)
        for ranking, start, stop in zip(rankings, starts, starts[1:], strict=False)
    )
    chosen = [position for _, position in islice(heapq.merge(*streams), keep)]
    return Ranking(
        np.concatenate([ranking.scores for ranking in rankings])[chosen],
        np.vstack([ranking.members for ranking in rankings])[chosen],
        np.vstack([ranking.coefficients for ranking in rankings])[chosen],
        sum(ranking.evaluated for ranking in rankings),
        float(np.median([ranking.median for ranking in rankings])),
    )
