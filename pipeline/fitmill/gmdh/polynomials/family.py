"""Polynomials in the inputs: their terms' values and sums, and their family of models."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import combinations

import numpy as np

from fitmill.formula.nodes import ONE, Node, make, weighted_sum
from fitmill.gmdh.equation import Definitions, clipped, power, shifted
from fitmill.gmdh.family import TRUSTED_ERROR, Family, Written
from fitmill.gmdh.gauss_jordan import solve
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, run_inline

Term = tuple[int, ...]  # The features that are multiplied, in order; () is the constant.

_NEAR_ZERO = 20  # Standard deviations. Powers of an input any farther away are nearly collinear.


@portable
@dataclass(frozen=True)
class Basis:
    """Terms in (input − origin) / scale. The first is the constant."""

    terms: list[Term]
    origins: Array

    @classmethod
    def centred(cls, problem: Problem, terms: list[Term]) -> Basis:
        """Measure each input from a round number near its middle."""
        scaling = problem.plain_scaling
        digits = (1 - np.floor(np.log10(scaling.scales))).astype(int).tolist()
        origins = [
            round(centre, places)
            for centre, places in zip(scaling.centres.tolist(), digits, strict=True)
        ]
        return cls(terms, np.array(origins))

    @classmethod
    def natural(cls, problem: Problem, terms: list[Term]) -> Basis:
        """Measure each input from zero, as a reader would, unless it is too far away."""
        origins = cls.centred(problem, terms).origins
        return cls(
            terms, np.where(np.abs(origins) > _NEAR_ZERO * problem.plain_scaling.scales, origins, 0)
        )

    @cached_property
    def features(self) -> Array:
        return np.array(sorted({index for term in self.terms for index in term}), int)

    def values(self, problem: Problem, raw: Array, spare: int = 0) -> Array:
        """Evaluate the terms on the values of `features`, which are overwritten."""
        raw -= self.origins[self.features, None]
        raw *= 1 / problem.plain_scaling.scales[self.features, None]
        known: dict[Term, Array] = {
            (index,): row for index, row in zip(self.features.tolist(), raw, strict=True)
        }

        values = np.empty((len(self.terms) + spare, raw.shape[1]))
        for row, term in zip(values, self.terms, strict=False):
            if len(term) > 1:
                known[term] = np.multiply(_product(term[:-1], known), known[term[-1:]], out=row)
            else:
                row[:] = known[term] if term else 1
        return values


def repeats_a_column(problem: Problem, term: Term) -> bool:
    """Whether it multiplies levels of one category, which gives only zero, or one of them again."""
    return any(problem.features.is_level_of_same(*pair) for pair in combinations(term, 2))


def _product(term: Term, known: dict[Term, Array]) -> Array:
    return known[term] if term in known else _product(term[:-1], known) * known[term[-1:]]


@portable
@dataclass(frozen=True)
class SumTerms(UnitStage[Problem, Array]):
    """The result is each fold's Gram matrix of the terms and the target."""

    basis: Basis

    def plan(self, problem: Problem) -> Plan:
        size = len(self.basis.terms)
        return Plan(len(problem.split.chunks), problem.split.searched_rows * size * (4 + size / 30))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        total = np.zeros((len(self.basis.terms) + 1,) * 2)
        for block in problem.split.chunks[unit].blocks:
            columns = self.basis.values(
                problem, problem.features.raw(block.rows, self.basis.features), spare=1
            )
            columns[-1] = problem.standard_target(block.rows)
            total += problem.gram(columns, block.rows)
        return total

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Array]:
        folds = np.zeros((len(problem.split.folds), *outputs[0].shape))
        for chunk, gram in zip(problem.split.chunks, outputs, strict=True):
            folds[chunk.fold] += gram
        return Step(folds)


def subset_grams(folds: Array, subsets: Array) -> Array:
    """Each fold's Gram array for subsets of terms, given as columns, with the constant added."""
    size = folds.shape[-1]
    ends = np.ones((1, subsets.shape[1]), int)
    used = np.vstack([0 * ends, subsets, (size - 1) * ends])
    return np.asarray(folds.reshape(len(folds), -1).take(used[:, None] * size + used, axis=1))


@portable
@dataclass(frozen=True)
class Polynomials(Family):
    basis: Basis
    coefficients: Array  # (models, terms)

    @classmethod
    def of(
        cls, basis: Basis, folds: Array, subsets: Sequence[Array], errors: list[float]
    ) -> Polynomials:
        """Fit each subset of terms on all folds together."""
        whole = folds.sum(axis=0, keepdims=True)
        coefficients = np.zeros((len(subsets), len(basis.terms)))
        for row, subset in zip(coefficients, subsets, strict=True):
            row[[0, *subset]] = solve(subset_grams(whole, subset[:, None])[0])[:, 0]
        used = np.union1d(0, np.flatnonzero(coefficients.any(axis=0)))
        kept = Basis([basis.terms[index] for index in used], basis.origins)
        return cls(errors, kept, np.ascontiguousarray(coefficients[:, used]))

    @classmethod
    def constant(cls, problem: Problem) -> Polynomials:
        return cls([1.0], Basis.centred(problem, [()]), np.zeros((1, 1)))

    def refitted(self, problem: Problem) -> Polynomials:
        subsets = [1 + np.flatnonzero(own[1:]) for own in self.coefficients]
        return self.of(self.basis, run_inline(SumTerms(self.basis), problem), subsets, self.errors)

    def features(self, problem: Problem) -> Array:
        return self.basis.features

    def predictions(self, problem: Problem, raw: Array) -> Array:
        predicted: Array = self.coefficients @ self.basis.values(problem, raw[self.basis.features])
        for model, row in enumerate(predicted):
            if limits := self._limits(problem, model):
                row.clip(*limits, out=row)
        return predicted

    def _limits(self, problem: Problem, model: int) -> tuple[float, float] | None:
        """A curved fit that explains little can't be trusted to extrapolate, so it is bounded."""
        is_curved = any(
            len(self.basis.terms[index]) > 1 for index in np.flatnonzero(self.coefficients[model])
        )
        return (
            problem.widened_limits() if is_curved and self.errors[model] > TRUSTED_ERROR else None
        )

    def write(self, problem: Problem, definitions: Definitions) -> list[Written]:
        scales = problem.plain_scaling.scales.tolist()
        terms = self.basis.terms
        products = [self._product(definitions, term) for term in terms]
        units = [problem.scale / math.prod(scales[index] for index in term) for term in terms]
        written = []
        for model, standardised in enumerate(self.coefficients):
            coefficients = standardised * units
            coefficients[0] += problem.centre
            node = weighted_sum(coefficients.tolist(), products)
            if limits := self._limits(problem, model):
                node = clipped(node, *(problem.centre + problem.scale * end for end in limits))
            size = int(np.count_nonzero(standardised[1:]))
            written.append(Written("polynomial", size, node))
        return written

    def _product(self, definitions: Definitions, term: Term) -> Node:
        factors = [
            power(shifted(definitions.features[index], self.basis.origins[index]), exponent)
            for index, exponent in Counter(term).items()
        ]
        return reduce(partial(make, "*"), factors) if factors else ONE
