"""Which rows a search may use: not those with wild values, nor with blanks that the model needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.errors import InputError
from fitmill.gmdh.piecewise.pieces import term_values
from fitmill.gmdh.piecewise.stepwise import Rows, grown, strict_price
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage

FEWEST_ROWS = 8
FEWEST_BLANKS = 8  # In a column, for a model to learn what they stand for.
_SAMPLE_ROWS = 4000
_MOST_TERMS = 40
# Shares of the variance that are noise. Below the first, any stand-in would be a gross error. Below
# the second, a few rows aren't worth one.
_TIGHT = 0.01
_NOISY = 0.1
_WORK = 2e8


@portable
@dataclass(frozen=True)
class Scope:
    wild: Array  # (cells, 2): each one's row, and its input column, or −1 for the target.
    required: Array  # The input columns in which a blank costs its row.

    def blank_rows(self, problem: Problem) -> Array:
        masks = [problem.features.blanks[owner] for owner in self.required.tolist()]
        return np.flatnonzero(np.any(masks, axis=0))

    def dropped(self, problem: Problem) -> Array:
        return np.union1d(self.wild[:, 0], self.blank_rows(problem))

    def of(self, problem: Problem) -> Problem:
        return problem.without(self.dropped(problem))

    def with_wild(self, problem: Problem, rows: Array) -> Scope:
        """`rows` are counted among those of this scope."""
        rows = np.delete(np.arange(len(problem.target)), self.dropped(problem))[rows]
        return replace(self, wild=np.vstack([self.wild, np.column_stack([rows, 0 * rows - 1])]))


@portable
@dataclass(frozen=True)
class Triage(UnitStage[Problem, Scope]):
    """Find, by a quick piecewise model, the columns whose blanks should cost their rows.

    Those are the ones that it needs. But where the target is noisy anyway, a stand-in for many
    blanks loses less than their rows would.
    """

    scope: Scope

    def plan(self, problem: Problem) -> Plan:
        return Plan(1, _WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        view = self.scope.of(problem)
        features = view.features
        rows = Rows.of(view, view.split.sample(_SAMPLE_ROWS, view.settings.seed))
        terms = grown(view, rows, _MOST_TERMS, strict_price(view, rows))
        used = {int(features.owners[piece.feature]) for term in terms for piece in term}
        needed = sorted(used.intersection(features.blanks))
        is_whole = ~np.any(
            [
                np.zeros(len(rows.numbers), bool),
                *(features.blanks[own][rows.numbers] for own in needed),
            ],
            axis=0,
        )
        design = (term_values(terms, rows.raw) * rows.roots)[:, is_whole].T
        target = (rows.target * rows.roots)[is_whole]
        errors = target - design @ np.linalg.lstsq(design, target)[0]
        error = errors @ errors / max(len(target) - len(terms), 1)
        most = {
            own: _TIGHT if features.blanks[own].sum() >= FEWEST_BLANKS else _NOISY for own in needed
        }
        return np.array([own for own in needed if error < most[own]], int)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Scope]:
        scope = replace(self.scope, required=outputs[0])
        if len(problem.target) - len(scope.dropped(problem)) < FEWEST_ROWS:
            raise InputError(f"Fewer than {FEWEST_ROWS} rows have all the inputs that matter.")
        return Step(scope)
