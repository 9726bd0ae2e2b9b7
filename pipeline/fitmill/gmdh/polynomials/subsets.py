"""Methods `combi` and `multi`: which of a polynomial's terms to keep, one size a layer.

`combi` tries every subset. `multi` adds one term to each of the best subsets of the size before.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from fitmill.errors import InputError
from fitmill.gmdh.criteria import improves, judge
from fitmill.gmdh.family import Findings
from fitmill.gmdh.polynomials.family import Basis, Polynomials, SumTerms, subset_grams
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.top_k import Ranking, best_of, best_overall
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage

MOST_TERMS = 2000
MOST_SUBSETS = 300_000_000
_SLICE_VALUES = 100_000  # Candidates × the entries of a Gram matrix, solved together.
_MOST_UNITS = 256


def check_size(problem: Problem) -> None:
    settings = problem.settings
    terms = math.comb(len(problem.features) + settings.degree, settings.degree) - 1
    if terms > MOST_TERMS:
        raise InputError(
            f"{len(problem.features)} inputs to degree {settings.degree} make {terms:,} terms, and "
            f"the limit is {MOST_TERMS:,}. Lower --degree, name fewer --inputs, or use --method "
            "auto."
        )
    if settings.method == "combi" and _count_subsets(terms, settings.layers) > MOST_SUBSETS:
        sizes = max(size for size in range(1, 30) if _count_subsets(terms, size) <= MOST_SUBSETS)
        raise InputError(
            f"combi would try more than {MOST_SUBSETS:,} subsets of {terms} terms, and never end. "
            f"Limit their size with --layers {sizes}, name fewer --inputs, or use --method multi."
        )


def _count_subsets(terms: int, largest: int) -> int:
    return sum(math.comb(terms, size) for size in range(1, min(terms, largest) + 1))


def begin(problem: Problem) -> Stage[Problem, Findings]:
    degrees = range(problem.settings.degree + 1)
    features = range(len(problem.features))
    terms = [term for degree in degrees for term in combinations_with_replacement(features, degree)]
    basis = Basis.natural(problem, terms)
    return AfterAllSums(SumTerms(basis), basis)


@portable
@dataclass(frozen=True)
class AfterAllSums(Sequel[Problem, Array, Findings]):
    basis: Basis

    def after(self, problem: Problem, result: Array) -> Step[Findings]:
        return Step(ScoreSubsets(self.basis, result, None, [], [], 0))


@portable
@dataclass(frozen=True)
class ScoreSubsets(UnitStage[Problem, Findings]):
    """Score the subsets of the next size."""

    basis: Basis
    folds: Array  # Each fold's Gram matrix of all terms and the target.
    subsets: Array | None  # (size, subsets), of positions among the terms; None for all.
    winners: list[Array]  # The best subset of each smaller size.
    errors: list[float]
    candidates: int

    @property
    def size(self) -> int:
        return len(self.winners) + 1

    @property
    def terms(self) -> int:
        return len(self.basis.terms) - 1

    @property
    def count(self) -> int:
        return math.comb(self.terms, self.size) if self.subsets is None else self.subsets.shape[1]

    @property
    def slice_length(self) -> int:
        return max(16, _SLICE_VALUES // (self.size + 2) ** 2)

    def plan(self, problem: Problem) -> Plan:
        slices = count_parts(self.count, self.slice_length)
        return Plan(min(slices, _MOST_UNITS), self.count * (self.size + 4) ** 3)

    def evaluate_unit(self, problem: Problem, unit: int) -> Ranking:
        slices = range(unit, count_parts(self.count, self.slice_length), _MOST_UNITS)
        return best_overall(
            [self._score(problem, number) for number in slices], problem.settings.keep
        )

    def _score(self, problem: Problem, number: int) -> Ranking:
        span = part(number, self.slice_length)
        if self.subsets is None:
            subsets = _unranked(
                np.arange(span.start, min(span.stop, self.count)), self.terms, self.size
            )
        else:
            subsets = self.subsets[:, span]
        scores, _ = judge(problem.settings.criterion, subset_grams(self.folds, subsets))
        return best_of(scores, subsets, subsets[:0], problem.settings.keep)

    def advance(self, problem: Problem, outputs: Sequence[Ranking]) -> Step[Findings]:
        settings = problem.settings
        ranking = best_overall(outputs, problem.settings.keep)
        winners = [*self.winners, ranking.members[0]]
        errors = [*self.errors, float(ranking.scores[0])]
        candidates = self.candidates + ranking.evaluated
        chosen = next(size for size, error in enumerate(errors) if not improves(min(errors), error))
        last = min(self.terms, settings.layers)
        fraction = None
        if settings.method == "combi":
            fraction = candidates / _count_subsets(self.terms, last)
        progress = Progress(
            errors[-1] * problem.scale**2, ranking.median * problem.scale**2, self.count, fraction
        )
        if self.size < last and (settings.method == "combi" or chosen == self.size - 1):
            subsets = _extended(ranking.members, self.terms) if settings.method == "multi" else None
            return Step(
                ScoreSubsets(self.basis, self.folds, subsets, winners, errors, candidates), progress
            )
        family = Polynomials.of(self.basis, self.folds, winners, errors)
        return Step(Findings([family], chosen, candidates), progress)


def _unranked(ranks: Array, terms: int, size: int) -> Array:
    """The subsets with these ranks in the combinatorial number system. Terms count from one."""
    subsets = np.empty((size, len(ranks)), int)
    for place in range(size, 0, -1):
        counts = np.array([min(math.comb(term, place), MOST_SUBSETS) for term in range(terms)])
        subsets[place - 1] = np.searchsorted(counts, ranks, side="right")
        ranks = ranks - counts[subsets[place - 1] - 1]
    return subsets


def _extended(subsets: Array, terms: int) -> Array:
    """Every distinct way to add a term to one of the subsets."""
    added = np.tile(np.arange(1, terms + 1, dtype=subsets.dtype), len(subsets))
    larger = np.column_stack([np.repeat(subsets, terms, axis=0), added])
    larger.sort(axis=1)
    larger = larger[np.diff(larger, axis=1).all(axis=1)]
    larger = larger[np.lexsort(larger.T)]
    return np.ascontiguousarray(larger[np.diff(larger, axis=0, prepend=0).any(axis=1)].T)
