"""Piecewise models as a family."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitmill.formula.nodes import Node, make, weighted_sum
from fitmill.gmdh.equation import Definitions, clipped, shifted
from fitmill.gmdh.family import Family, Written
from fitmill.gmdh.piecewise.pieces import Term, term_values, written_term
from fitmill.gmdh.piecewise.stepwise import linked
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import shortened
from fitmill.search.codec import portable

_RIDGE = 0.5  # In rows' worth of a term, where all of the variance is noise.
_LEAST_NOISE = 1e-9
_DIGITS = 3e-3  # A coefficient's last digit moves the model by under this share of its error.
_SAMPLE_ROWS = 20_000


def solved(gram: Array, subset: Array) -> tuple[Array, float]:
    """Every term's coefficient, from a Gram matrix that starts with the constant, and the RSS."""
    rows = gram[0, 0]
    squares = np.maximum(gram.diagonal() - gram[0] ** 2 / rows, 0)  # About the means.
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))[subset]
    system = gram[np.ix_(subset, subset)] / np.outer(scales, scales)
    coefficients = np.zeros(len(gram) - 1)
    noise = rss = _LEAST_NOISE
    for _ in range(2):  # The first finds how much noise there is to shrink against.
        ridge = _LEAST_NOISE**1.5 + _RIDGE * np.sqrt(noise) * squares[subset] / scales**2 / rows
        coefficients[subset] = (
            np.linalg.solve(system + np.diag(ridge), gram[subset, -1] / scales) / scales
        )
        errors = np.append(coefficients, -1)
        rss = max(float(errors @ gram @ errors), 0)
        noise = max(rss / (squares[-1] or np.inf), _LEAST_NOISE**2)
    return coefficients, rss


@portable
@dataclass(frozen=True)
class Piecewise(Family):
    """Each model is the mean of fits of some subsets of the terms, within the target's range."""

    terms: list[Term]  # The first is the constant.
    subsets: list[list[Array]]
    offset: float | None  # If given, the terms add up to the log of the target plus this.
    coefficients: Array  # (models, terms), in the target's own units or those of its log.

    @classmethod
    def of(
        cls, errors: list[float], models: list[list[list[Term]]], offset: float | None
    ) -> Piecewise:
        """Not yet fitted."""
        terms = sorted(
            {(), *(term for model in models for own in model for term in own)},
            key=lambda term: (len(term), term),
        )
        places = {term: place for place, term in enumerate(terms)}
        subsets = [[np.array([places[term] for term in own]) for own in model] for model in models]
        return cls(errors, terms, subsets, offset, np.zeros((len(models), len(terms))))

    def features(self, problem: Problem) -> Array:
        return np.array(sorted({piece.feature for term in self.terms for piece in term}), int)

    def _raw(self, problem: Problem, rows: Array) -> Array:
        raw = np.empty((len(problem.features), len(rows)))
        raw[self.features(problem)] = problem.features.raw(rows, self.features(problem))
        return raw

    def refitted(self, problem: Problem) -> Self:
        gram = np.zeros((len(self.terms) + 1,) * 2)
        for rows in (block.rows for chunk in problem.split.chunks for block in chunk.blocks):
            values = term_values(self.terms, self._raw(problem, rows))
            gram += problem.gram(np.vstack([values, linked(problem, rows, self.offset)]), rows)
        rows = problem.split.sample(_SAMPLE_ROWS, problem.settings.seed)
        return self.from_gram(problem, gram, rows)

    def from_gram(self, problem: Problem, gram: Array, rows: Array) -> Self:
        """A log's fit is of medians, so on `rows` it is scaled up to give the right total."""
        fits = [[solved(gram, own) for own in model] for model in self.subsets]
        coefficients = np.array([np.mean([own for own, _ in model], axis=0) for model in fits])
        tolerances = _DIGITS * np.sqrt(
            np.outer([model[0][1] for model in fits], 1 / gram.diagonal()[:-1])
        )
        if self.offset is None:
            coefficients *= problem.scale
            tolerances *= problem.scale
            coefficients[:, 0] += problem.centre
        else:
            medians = np.exp(coefficients @ term_values(self.terms, self._raw(problem, rows)))
            medians = medians.clip(max=self._ends(problem)[1] + self.offset)
            weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
            coefficients[:, 0] += np.log(
                (problem.target[rows] + self.offset) @ weights / (medians @ weights)
            )
        short = map(
            shortened,
            coefficients.ravel().tolist(),
            np.nan_to_num(tolerances, posinf=0).ravel().tolist(),
            strict=True,
        )
        return replace(self, coefficients=np.reshape(list(short), coefficients.shape))

    def _ends(self, problem: Problem) -> tuple[float, float]:
        low, high = (problem.centre + problem.scale * end for end in problem.limits)
        return shortened(low, 1e-9 * problem.scale), shortened(high, 1e-9 * problem.scale)

    def predictions(self, problem: Problem, raw: Array) -> Array:
        sums = self.coefficients @ term_values(self.terms, raw)
        predicted = sums if self.offset is None else np.exp(sums) - self.offset
        return problem.standard(predicted.clip(*self._ends(problem)))

    def write(self, problem: Problem, definitions: Definitions) -> list[Written]:
        nodes: list[Node] = [written_term(term, definitions.features) for term in self.terms]
        written = []
        for coefficients in self.coefficients:
            node = weighted_sum(coefficients.tolist(), nodes)
            if self.offset is not None:
                node = shifted(make("exp", node), self.offset)
            size = int(np.count_nonzero(coefficients[1:]))
            written.append(Written("piecewise", size, clipped(node, *self._ends(problem))))
        return written
