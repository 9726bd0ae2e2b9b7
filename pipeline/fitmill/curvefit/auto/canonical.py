"""One form for optima that are exactly equivalent.

The formula's structure suggests moves: flipping signs, shifting a phase by half a turn, swapping
like terms. A move counts only if the RSS is the same after it, so none need be proved, and bounds
are kept. Values given as starts come first; then the order of merit is top above bottom,
positive widths and frequencies, positive amplitudes, and terms in ascending order.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from fitmill.curvefit.local.levenberg import projected
from fitmill.curvefit.problem import Problem
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

# Of the RSS. With timestamps in an angle, rounding alone moves it by a good part of this.
SAME_OPTIMUM = 1e-6
_MOST_FLIPPED, _MOST_PASSES = 3, 4
_SCOUTS = 4  # In a batch, the members on which a move is tried before all the others.


def canonical(problem: Problem, values: Array) -> Array:
    """Return the searched parameters of each candidate's preferred form."""
    if not problem.model.abilities.has_structure or not values.size:
        return values
    search = _Search(problem, values)
    search.offer(partial(_moved, problem, flips=[], turns=[]), if_no_worse=True)
    for _ in range(_MOST_PASSES):
        before = search.values.copy()
        for flips, turns in _moves(problem):
            search.offer(partial(_moved, problem, flips=flips, turns=turns))
        for table in problem.model.structure.like_terms:
            for first, second in combinations(table, 2):
                search.offer(partial(_swapped, first=first, second=second))
        if (search.values == before).all():
            break
    return search.values


def _moves(problem: Problem) -> Iterator[tuple[list[int], list[int]]]:
    structure = problem.model.structure
    for cluster in structure.term_masks:
        own = np.flatnonzero(cluster).tolist()
        flips = [
            list(each) for size in range(_MOST_FLIPPED + 1) for each in combinations(own, size)
        ]
        turns = [[], *([each] for each in own if each in structure.phases)]
        yield from list(product(flips, turns))[1:]


def _moved(problem: Problem, values: Array, flips: list[int], turns: list[int]) -> Array:
    """Flip signs and add half turns, then wrap each phase to the turn around its start, or zero."""
    model, box = problem.model, problem.nonlinear_box
    values = values.copy()
    values[:, flips] *= -1
    for index, slope in model.structure.phases.items():
        known = dict(zip(model.structure.nonlinear, values.T, strict=True))
        period = 2 * np.pi / np.abs(evaluate(slope, known))
        middle = np.nan_to_num(problem.start[model.nonlinear[index]])
        middle = np.maximum(
            np.minimum(middle, box.upper[index] - period / 2), box.lower[index] + period / 2
        )
        phase = values[:, index] + (index in turns) * period / 2
        values[:, index] = phase - period * np.round((phase - middle) / period)
    return values


def _swapped(values: Array, first: Array, second: Array) -> Array:
    swapped = values.copy()
    swapped[:, first], swapped[:, second] = values[:, second], values[:, first]
    return swapped


class _Search:
    def __init__(self, problem: Problem, values: Array) -> None:
        self.problem, self.values = problem, values.copy()
        self.scouting = problem.members(slice(_SCOUTS))
        fit = projected(problem, values)
        self.ceiling = fit.rss * (1 + SAME_OPTIMUM) + problem.margin(fit.rss)
        self.demerits = self._demerits(values, fit.coefficients)

    def offer(self, move: Any, if_no_worse: bool = False) -> None:
        """Take the move wherever it keeps the RSS and is preferred."""
        moved = move(self.values)
        if (moved == self.values).all():
            return
        if len(moved) > _SCOUTS and not if_no_worse:
            scouts = projected(self.scouting, moved[:_SCOUTS]).rss
            if (scouts > self.ceiling[:_SCOUTS]).all():
                return
        fit = projected(self.problem, moved)
        taken = (fit.rss <= self.ceiling) & (self.problem.nonlinear_box.clip(moved) == moved).all(
            axis=1
        )
        if not taken.any():
            return
        demerits = self._demerits(moved, fit.coefficients)
        change = demerits - self.demerits
        decisive = change[np.arange(len(change)), (change != 0).argmax(axis=1)]
        taken &= if_no_worse | (decisive < 0)
        self.values[taken], self.demerits[taken] = moved[taken], demerits[taken]

    def _demerits(self, searched: Array, coefficients: Array) -> Array:
        """A row of figures for each candidate, compared from the left."""
        model, start = self.problem.model, self.problem.start
        structure, values = model.structure, model.joined(searched, coefficients)
        known = dict(zip(model.parameters, values.T, strict=True))
        distances = np.nansum(np.abs(values - start) / (np.abs(values) + np.abs(start)), axis=1)
        unphased = [index for index in range(len(model.nonlinear)) if index not in structure.phases]
        pairs = (pair for table in structure.like_terms for pair in combinations(table[:, 0], 2))
        none = np.zeros(len(values))
        return np.column_stack(
            [
                distances.round(6),
                sum((evaluate(span, known) < 0 for span in structure.spans), none),
                (searched[:, unphased] < 0).sum(axis=1),
                (coefficients < 0).sum(axis=1),
                sum((searched[:, first] > searched[:, second] for first, second in pairs), none),
            ]
        )
