"""One form for optima that are exactly equivalent.

The formula's structure suggests moves: flipping signs, shifting a phase by half a turn, swapping
like terms or parts of them. A move counts only if the RSS is the same after it, so none need be
proved, and bounds are kept. Values given as starts come first; then the order of merit is top above
bottom, positive widths and frequencies, positive amplitudes, and terms in ascending order.
"""

from collections.abc import Collection, Iterator
from itertools import combinations, product

import numpy as np

from fitmill.curvefit.auto.multistart import MOST_STEPS, from_start
from fitmill.curvefit.local.levenberg import descend, projected
from fitmill.curvefit.problem import Problem
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

# Of the RSS. With timestamps in an angle, rounding alone moves it by a good part of this.
SAME_OPTIMUM = 1e-6
_MOST_FLIPPED = 3  # Signs in one move.
_MOST_PASSES = 4
_REFIT_TOLERANCE = 1e-12
_TRIAL_MEMBERS = 4  # In a batch, a move is tried on this many before all the others.


def canonical(problem: Problem, values: Array) -> Array:
    """From (candidates, nonlinear parameters), each candidate's preferred form."""
    if not problem.model.abilities.has_structure or not values.size:
        return values
    forms = _Forms(problem, values)
    forms.offer(wrapped(problem, values), even_if_no_better=True)
    for _ in range(_MOST_PASSES):
        before = forms.values.copy()
        for flips, turns in _moves(problem):
            flipped = forms.values.copy()
            flipped[:, flips] *= -1
            forms.offer(wrapped(problem, flipped, turns))
        for table in problem.model.structure.like_terms:
            for first, second in combinations(table, 2):
                forms.offer(_swapped(forms.values, first, second))
        for table in problem.model.structure.twins:
            for first, second in combinations(table, 2):
                forms.offer(_swapped(forms.values, first, second))
                forms.offer_refitted(_swapped(forms.values, first, second))
            positive = forms.values.copy()
            positive[:, table[:, 0]] = np.abs(positive[:, table[:, 0]])
            forms.offer_refitted(positive)
        if (forms.values == before).all():
            break
    return forms.values


def _moves(problem: Problem) -> Iterator[tuple[list[int], list[int]]]:
    """Within each term, the parameters whose signs to flip, and any phase to turn by half."""
    structure = problem.model.structure
    for mask in structure.term_masks:
        own = np.flatnonzero(mask).tolist()
        sizes = range(_MOST_FLIPPED + 1)
        flips = [list(subset) for size in sizes for subset in combinations(own, size)]
        turns = [[], *([index] for index in own if index in structure.phases)]
        yield from (move for move in product(flips, turns) if any(move))


def wrapped(problem: Problem, values: Array, turns: Collection[int] = ()) -> Array:
    """Add half a turn to some phases, and wrap each to the turn around its start, or zero."""
    structure = problem.model.structure
    box = problem.nonlinear_box
    values = values.copy()
    for index, slope in structure.phases.items():
        if index in structure.anchored_phases:
            continue
        known = dict(zip(structure.nonlinear, values.T, strict=True))
        period = 2 * np.pi / np.abs(evaluate(slope, known))
        middle = np.nan_to_num(problem.start[problem.model.nonlinear[index]])
        middle = np.minimum(middle, box.upper[index] - period / 2)
        middle = np.maximum(middle, box.lower[index] + period / 2)
        phase = values[:, index] + (period / 2 if index in turns else 0)
        values[:, index] = phase - period * np.round((phase - middle) / period)
    return values


def _swapped(values: Array, first: Array, second: Array) -> Array:
    swapped = values.copy()
    swapped[:, first] = values[:, second]
    swapped[:, second] = values[:, first]
    return swapped


class _Forms:
    """Each candidate's preferred form so far."""

    def __init__(self, problem: Problem, values: Array) -> None:
        self.problem = problem
        self.values = values.copy()
        self._trial_problem = problem.members(slice(_TRIAL_MEMBERS))
        fit = projected(problem, values)
        self._ceiling = fit.rss * (1 + SAME_OPTIMUM) + problem.margin(fit.rss)
        self._coefficients = fit.coefficients.copy()
        self._penalties = _penalties(problem, values, fit.coefficients)

    def offer(self, moved: Array, even_if_no_better: bool = False) -> None:
        """Take the moved values wherever they keep the RSS and the bounds, and are preferred."""
        if (moved == self.values).all() or not (even_if_no_better or self._may_keep_rss(moved)):
            return
        fit = projected(self.problem, moved)
        taken = (fit.rss <= self._ceiling) & self.problem.nonlinear_box.holds(moved).all(axis=1)
        if not taken.any():
            return
        penalties = _penalties(self.problem, moved, fit.coefficients)
        if not even_if_no_better:
            taken &= _is_preferred(penalties, self._penalties)
        self.values[taken] = moved[taken]
        self._coefficients[taken] = fit.coefficients[taken]
        self._penalties[taken] = penalties[taken]

    def offer_refitted(self, moved: Array) -> None:
        """For a move that keeps the RSS only once other parameters have followed it."""
        # Most members need no descent, since the move is for the worse as it stands.
        penalties = _penalties(self.problem, moved, self._coefficients)
        hopeful = np.flatnonzero(_is_preferred(penalties, self._penalties))
        if len(hopeful):
            members = self.problem.members(hopeful)
            point, _ = descend(members, moved[hopeful], _REFIT_TOLERANCE, MOST_STEPS)
            refitted = self.values.copy()
            refitted[hopeful] = point.values
            self.offer(refitted)

    def _may_keep_rss(self, moved: Array) -> bool:
        if len(moved) <= _TRIAL_MEMBERS:
            return True
        rss = projected(self._trial_problem, moved[:_TRIAL_MEMBERS]).rss
        return not (rss > self._ceiling[:_TRIAL_MEMBERS]).all()


def _is_preferred(penalties: Array, others: Array) -> Array:
    change = penalties - others
    first_changed = (change != 0).argmax(axis=1)
    return np.asarray(change[np.arange(len(change)), first_changed] < 0)


def _penalties(problem: Problem, nonlinear: Array, coefficients: Array) -> Array:
    """A row of figures for each candidate, compared from the left. Lower is preferred."""
    structure = problem.model.structure
    values = problem.model.joined(nonlinear, coefficients)
    known = dict(zip(problem.model.parameters, values.T, strict=True))
    zeros = np.zeros(len(values))
    distances = from_start(values, problem.start).round(6)
    negative_spans = sum((evaluate(span, known) < 0 for span in structure.spans), zeros)
    negative_scales = (np.delete(nonlinear, list(structure.phases), axis=1) < 0).sum(axis=1)
    negative_amplitudes = (coefficients < 0).sum(axis=1)
    tables = (*structure.like_terms, *structure.twins)
    pairs = (pair for table in tables for pair in combinations(table[:, 0], 2))
    inversions = sum((nonlinear[:, first] > nonlinear[:, second] for first, second in pairs), zeros)
    return np.column_stack(
        [distances, negative_spans, negative_scales, negative_amplitudes, inversions]
    )
