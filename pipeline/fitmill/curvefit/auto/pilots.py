"""Method `auto` for a noise model that isn't least squares: search its pilots, then reweigh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.auto import stages
from fitmill.curvefit.local.reweighting import least_deviant, reweigh
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage

_USUAL_PASSES = 200  # Over the rows, in one reweighting.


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
    found: list[Solution]

    def plan(self, problem: Problem) -> Plan:
        work = _USUAL_PASSES * problem.rows * problem.model.terms_and_slopes.operations
        return Plan(len(self.found), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        return reweigh(problem, self.found[unit].values[np.newaxis])

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Solution]:
        [best] = least_deviant(problem, outputs)
        return Step(Solution(outputs[best][0], self.found[best].confirmed, []))
