"""The piecewise models of method `auto`.

Each member of an ensemble chooses its terms without one fold, on which it is then checked, whole
and cut down to several sizes. The readable models are chosen from all members' terms, on all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.family import AMPLE_ROWS
from fitmill.gmdh.piecewise.family import Piecewise
from fitmill.gmdh.piecewise.pieces import Term
from fitmill.gmdh.piecewise.stepwise import LENIENT_PRICE, Rows, grown, prices_of, strict_price
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import shortened
from fitmill.numerics.sweep_operator import Sweep
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage

_SAMPLE_ROWS = 5000
_LINK_ROWS = 1500
_CHECKED_ROWS = 20_000
_MOST_TERMS = 160
_SIZES = (40, 28, 20, 14, 8, 4)  # Terms, with the constant.
_SKEW = 1.5  # A skewed target reaches this many times further above its median than below.
_SHORTER_IF_WITHIN = 1.01  # Times the least error.
_WORK = 2e5  # For a row.


@portable
@dataclass(frozen=True)
class Member:
    terms: list[Term]
    fold: int
    errors: Array  # On its fold: whole, and then at each of `_SIZES`.
    predicted: Array  # There, when whole.
    on_sample: Array  # Likewise on the features' sample, which all members have in common.


@portable
@dataclass(frozen=True)
class Pieced:
    readable: Piecewise  # By growing size, up to the best.
    ensemble: Piecewise  # One model.
    members: list[Member]


def checked_rows(problem: Problem, fold: int) -> Array:
    rows = problem.split.folds[fold]
    return rows[:: 1 + len(rows) // _CHECKED_ROWS]


@portable
@dataclass(frozen=True)
class ChooseLink(UnitStage[Problem, Pieced]):
    """Fit the target or its log? A unit tries both on one fold, briefly and with few rows."""

    folds: list[int]

    def plan(self, problem: Problem) -> Plan:
        return Plan(len(self.folds), len(self.folds) * _LINK_ROWS * _WORK / 4)

    def evaluate_unit(self, problem: Problem, unit: int) -> list[float]:
        offsets = _offsets(problem)
        if len(offsets) == 1:
            return [0.0]
        return [_member(problem, self.folds[unit], own, is_brief=True).errors[0] for own in offsets]

    def advance(self, problem: Problem, outputs: Sequence[list[float]]) -> Step[Pieced]:
        return Step(GrowMembers(self.folds, _offsets(problem)[np.sum(outputs, axis=0).argmin()]))


def _offsets(problem: Problem) -> list[float | None]:
    target = problem.target[problem.split.sample(_SAMPLE_ROWS, problem.settings.seed)]
    low, middle, high = np.quantile(target, [0.02, 0.5, 0.98]).tolist()
    if problem.natural_bounds != (0, np.inf) or high - middle <= _SKEW * (middle - low):
        return [None]
    # A log would make too much of readings near zero.
    offset = max(middle, high / 20) / 10
    is_clear = problem.centre + problem.scale * problem.limits[0] > offset
    return [None, 0.0 if is_clear else shortened(offset, offset / 4)]


def _member(problem: Problem, fold: int, offset: float | None, is_brief: bool = False) -> Member:
    numbers = problem.split.sample(
        _LINK_ROWS if is_brief else _SAMPLE_ROWS, problem.settings.seed, fold
    )
    rows = Rows.of(problem, numbers, offset)
    if is_brief:
        terms = grown(problem, rows, _SIZES[0], strict_price(problem, rows), most_rounds=2)
    elif problem.split.searched_rows > AMPLE_ROWS:  # Then the networks have the fine detail.
        terms = grown(problem, rows, 2 * _SIZES[0], strict_price(problem, rows), most_rounds=7)
    else:
        terms = grown(problem, rows, _MOST_TERMS, LENIENT_PRICE)
    family = Piecewise.of(
        [], [[terms], *([own] for own in _cut_down(problem, rows, terms))], offset
    )
    family = family.from_gram(problem, rows.gram(family.terms), numbers)
    checked = Rows.of(problem, checked_rows(problem, fold))
    predicted = family.predictions(problem, checked.raw)
    errors = problem.mean_square(predicted - checked.target, checked.numbers)
    return Member(
        terms, fold, errors, predicted[0], family.predictions(problem, problem.features.sample)[0]
    )


def _cut_down(problem: Problem, rows: Rows, terms: list[Term]) -> list[list[Term]]:
    """The best of some terms, the constant first, at each of `_SIZES`."""
    count = len(rows.numbers)
    sweep = Sweep(rows.gram(terms))
    sweep.include([0])
    prices = prices_of(terms, (LENIENT_PRICE + strict_price(problem, rows)) / 2)
    sweep.select(count, prices, 2 * _SIZES[0])
    found = []
    for size in _SIZES:
        sweep.prune(count, prices, size)
        found.append([terms[index] for index in np.flatnonzero(sweep.chosen).tolist()])
    return found


@portable
@dataclass(frozen=True)
class GrowMembers(UnitStage[Problem, Pieced]):
    folds: list[int]
    offset: float | None

    def plan(self, problem: Problem) -> Plan:
        rows = min(problem.split.searched_rows, _SAMPLE_ROWS)
        return Plan(len(self.folds), len(self.folds) * rows * _WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Member:
        return _member(problem, self.folds[unit], self.offset)

    def advance(self, problem: Problem, outputs: Sequence[Member]) -> Step[Pieced]:
        whole, *errors = np.mean([own.errors for own in outputs], axis=0).tolist()
        ensemble = Piecewise.of([whole], [[own.terms for own in outputs]], self.offset)
        rows = Rows.of(
            problem, problem.split.sample(_SAMPLE_ROWS, problem.settings.seed), self.offset
        )
        # The sizes fall, so this is the shortest that is about as good as any.
        best = np.flatnonzero(np.array(errors) <= _SHORTER_IF_WITHIN * min(errors)).max(initial=0)
        every = list(zip(_cut_down(problem, rows, ensemble.terms), errors, strict=True))[best:]
        # A small table has the same few terms at several sizes.
        kept = {len(terms): (terms, error) for terms, error in reversed(every)}.values()
        readable = Piecewise.of(
            [error for _, error in kept], [[terms] for terms, _ in kept], self.offset
        )
        pieced = Pieced(readable.refitted(problem.thinned(AMPLE_ROWS)), ensemble, list(outputs))
        return Step(pieced, Progress(errors[best] * problem.scale**2, np.nan, len(ensemble.terms)))
