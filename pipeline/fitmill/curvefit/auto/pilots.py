"""Method `auto` for a noise model that isn't least squares: search its pilots, then reweigh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.auto import stages
from fitmill.curvefit.auto.canonical import SAME_OPTIMUM
from fitmill.curvefit.auto.contenders import noise_ceiling
from fitmill.curvefit.local.reweighting import least_deviant, reweigh, weighted_at
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Optimum, Solution
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage

_SAME_VALUE = 0.05
_USUAL_PASSES = 50  # Over the rows, in one reweighting.


def begin(problem: Problem) -> Stage[Problem, Solution]:
    return AfterPilot(stages.begin(problem.pilots[0]), [])


@portable
@dataclass(frozen=True)
class AfterPilot(Sequel[Problem, Solution, Solution]):
    found: list[Solution]  # By the pilots before this one.

    def view(self, problem: Problem) -> Problem:
        return problem.pilots[len(self.found)]

    def after(self, problem: Problem, result: Solution) -> Step[Solution]:
        found = [*self.found, result]
        if len(found) == len(problem.pilots):
            return Step(Reweigh(found))
        return Step(AfterPilot(stages.begin(problem.pilots[len(found)]), found))


@portable
@dataclass(frozen=True)
class Reweigh(UnitStage[Problem, Solution]):
    """A unit is one optimum of one pilot."""

    found: list[Solution]

    @property
    def _starts(self) -> list[tuple[Solution, Array]]:
        return [
            (solution, values)
            for solution in self.found
            for values in (solution.values, *(rival.values for rival in solution.rivals))
        ]

    def plan(self, problem: Problem) -> Plan:
        work = _USUAL_PASSES * problem.rows * problem.model.terms_and_slopes.operations
        return Plan(len(self._starts), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        return reweigh(problem, self._starts[unit][1][np.newaxis])

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Solution]:
        [best] = least_deviant(problem, outputs) if len(outputs) > 1 else [0]
        others = [values for unit, values in enumerate(outputs) if unit != best]
        rivals = _rivals(problem, outputs[best], others)
        return Step(Solution(outputs[best][0], self._starts[best][0].confirmed, rivals))


def _rivals(problem: Problem, best: Array, others: list[Array]) -> list[Optimum]:
    """Judged under the weights of the best.

    Those that tie with it are itself in another form, which a formula's structure then lists.
    Differential equations show no such structure, so their other forms are kept.
    """
    if not others:
        return []
    working = weighted_at(problem, best)
    [lowest] = working.rss(best)
    ceiling = noise_ceiling(working, lowest, working.rows)
    seen = [Optimum(best[0], lowest)]
    rivals = []
    for values in others:
        [rss] = working.rss(values)
        optimum = Optimum(values[0], rss)
        if rss <= ceiling and not any(_is_same(problem, optimum, own) for own in seen):
            seen.append(optimum)
            rivals.append(Optimum(values[0], float(problem.rss(values)[0])))
    return rivals


def _is_same(problem: Problem, one: Optimum, other: Optimum) -> bool:
    if problem.model.abilities.is_integrated:
        return np.allclose(one.values, other.values, rtol=_SAME_VALUE, atol=0)
    return bool(np.isclose(one.rss, other.rss, rtol=SAME_OPTIMUM, atol=0))
