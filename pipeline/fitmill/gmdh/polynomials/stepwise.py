"""The short polynomial of method `auto`.

Each round multiplies the terms so far by every input, lets the products that best match the
residual compete, and keeps those that pay for their place. The search is in centred inputs, where
terms are distinct; the winner is then rewritten about zero if that is shorter.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fitmill.gmdh.criteria import judge
from fitmill.gmdh.family import Findings
from fitmill.gmdh.polynomials.family import (
    Basis,
    Polynomials,
    SumTerms,
    Term,
    repeats_a_column,
    subset_grams,
)
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.top_k import smallest
from fitmill.numerics.arrays import Array
from fitmill.numerics.sweep_operator import Sweep
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage

_MOST_ROUNDS = 6
_MOST_DEGREE = 6
_MOST_TERMS = 200
_NEWCOMERS = 60  # Of the inputs, and as many again of the products.
_MOST_PARENTS = 400  # Of the inputs that are multiplied by others before being chosen themselves.
_LUCKY_SHARE = 0.5  # Of what a term pays for its rivals.
_ALL_SIZES_LISTED = 8  # Above this, the table of models has only the powers of two.


@portable
@dataclass(frozen=True)
class Draft:
    """The polynomial so far."""

    polynomial: Polynomials
    cost: float  # Lower is better: see `Sweep.select`.
    rounds: int
    candidates: int


def begin(problem: Problem) -> Stage[Problem, Findings]:
    return Screen(Draft(Polynomials.constant(problem), math.inf, 0, 0))


@portable
@dataclass(frozen=True)
class Screen(UnitStage[Problem, Findings]):
    """Match every product of a parent term and an input against the residual."""

    draft: Draft

    def _parents(self, problem: Problem) -> Basis:
        basis = self.draft.polynomial.basis
        singles = [(index,) for index in range(min(len(problem.features), _MOST_PARENTS))]
        return Basis(_ordered([*_divisors(basis.terms), *singles]), basis.origins)

    def plan(self, problem: Problem) -> Plan:
        products = len(self._parents(problem).terms) * len(problem.features)
        return Plan(
            len(problem.split.chunks),
            problem.split.searched_rows * (products / 4 + 10 * len(problem.features)),
        )

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        parents = self._parents(problem)
        polynomial = self.draft.polynomial
        every = np.arange(len(problem.features))
        fitted = [parents.terms.index(term) for term in polynomial.basis.terms]
        total = np.zeros((2, len(parents.terms), len(every)))
        for block in problem.split.chunks[unit].blocks:
            raw = problem.features.raw(block.rows, every)
            terms = parents.values(problem, raw[parents.features])
            inputs = problem.plain_scaling.apply(raw, every)
            residual = (
                problem.standard_target(block.rows) - polynomial.coefficients[-1] @ terms[fitted]
            )
            if (roots := problem.root_weights(block.rows)) is not None:
                terms *= roots
                residual *= roots
            total[0] += (terms * residual) @ inputs.T
            total[1] += np.square(terms, out=terms) @ np.square(inputs, out=inputs).T
        return total

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Findings]:
        parents = self._parents(problem)
        count = len(problem.features)
        matches, sizes = np.sum(outputs, axis=0)
        # Minus what each product alone would take off the RSS: (parents, features).
        changes = -np.nan_to_num(matches**2 / sizes)
        changes[[len(term) == _MOST_DEGREE for term in parents.terms]] = 0
        for row, term in zip(changes, parents.terms, strict=True):
            for index in term:
                row[problem.features.is_level_of_same(np.arange(count), index)] = 0
        singles = [(int(index),) for index in smallest(changes[0], _NEWCOMERS)]
        best = smallest(changes[1:].ravel(), 2 * _NEWCOMERS).tolist()
        products = dict.fromkeys(
            tuple(sorted((*parents.terms[1 + position // count], position % count)))
            for position in best
        )
        newcomers = [
            term
            for term in products
            if len(term) <= _MOST_DEGREE and not repeats_a_column(problem, term)
        ][:_NEWCOMERS]
        held = self.draft.polynomial.basis.terms
        basis = Basis(_divisors([*held, *singles, *newcomers]), parents.origins)
        return Step(AfterCentredSums(SumTerms(basis), basis, self.draft, changes.size))


@portable
@dataclass(frozen=True)
class AfterCentredSums(Sequel[Problem, Array, Findings]):
    basis: Basis
    draft: Draft
    screened: int

    def after(self, problem: Problem, result: Array) -> Step[Findings]:
        before = self.draft
        held = [self.basis.terms.index(term) for term in before.polynomial.basis.terms]
        polynomial, cost = _select(problem, self.basis, result, held)
        draft = Draft(polynomial, cost, before.rounds + 1, before.candidates + self.screened)
        error = polynomial.errors[-1] * problem.scale**2
        progress = Progress(error, math.nan, self.screened)
        if cost < before.cost - 1 and draft.rounds < _MOST_ROUNDS:
            return Step(Screen(draft), progress)
        natural = Basis.natural(problem, _divisors(polynomial.basis.terms))
        return Step(AfterNaturalSums(SumTerms(natural), natural, draft), progress)


@portable
@dataclass(frozen=True)
class AfterNaturalSums(Sequel[Problem, Array, Findings]):
    basis: Basis
    draft: Draft

    def after(self, problem: Problem, result: Array) -> Step[Findings]:
        rewritten, cost = _select(problem, self.basis, result, range(len(self.basis.terms)))
        # The form about zero reads better, so it may have a term more.
        allowance = 1.5 * _price(problem, (0,))
        family = rewritten if cost <= self.draft.cost + allowance else self.draft.polynomial
        return Step(Findings([family], len(family.errors) - 1, self.draft.candidates))


def _ordered(terms: Iterable[Term]) -> list[Term]:
    return sorted(set(terms), key=lambda term: (len(term), term))


def _divisors(terms: Iterable[Term]) -> list[Term]:
    """The terms and all their factors, which shifting an input's origin would bring in."""
    return _ordered(
        divisor
        for term in terms
        for size in range(len(term) + 1)
        for divisor in combinations(term, size)
    )


def _price(problem: Problem, term: Term) -> float:
    """A term pays for its coefficient, for the rivals that it was among, and for its degree.

    The first two are the extended BIC of Chen and Chen (Biometrika 95, 2008).
    """
    rivals = math.comb(len(problem.features) + len(term) - 1, len(term))
    return math.log(problem.split.searched_rows) + 2 * math.log(rivals) + len(term)


def unflattered(problem: Problem, family: Polynomials) -> Polynomials:
    """The folds that checked each model also chose its terms, which took luck for merit."""
    rows = problem.split.searched_rows
    luck = np.array([_price(problem, term) - math.log(rows) for term in family.basis.terms])
    errors = family.errors * np.exp(
        (family.coefficients[:, 1:] != 0) @ luck[1:] * _LUCKY_SHARE / rows
    )
    return replace(family, errors=errors.tolist())


def _select(
    problem: Problem, basis: Basis, folds: Array, start: Iterable[int]
) -> tuple[Polynomials, float]:
    sweep = Sweep(folds.sum(axis=0))
    sweep.include(start)
    prices = np.array([0, *(_price(problem, term) for term in basis.terms[1:])])
    cost = sweep.select(problem.split.searched_rows, prices, _MOST_TERMS)
    return _simpler_forms(basis, folds, sweep), cost


def _simpler_forms(basis: Basis, folds: Array, sweep: Sweep) -> Polynomials:
    """The chosen polynomial, after some that drop its weakest terms, with k-fold errors."""
    subsets = [np.flatnonzero(sweep.chosen)[1:]]
    for size in range(len(subsets[0]) - 1, 0, -1):
        kept = np.flatnonzero(sweep.chosen)[1:]
        sweep.toggle(int(kept[sweep.toggled_rss()[kept].argmin()]))
        if size <= _ALL_SIZES_LISTED or size.bit_count() == 1:
            subsets.insert(0, np.flatnonzero(sweep.chosen)[1:])
    errors = [
        float(judge("kfold", subset_grams(folds, subset[:, None]))[0][0]) for subset in subsets
    ]
    return Polynomials.of(basis, folds, subsets, errors)
