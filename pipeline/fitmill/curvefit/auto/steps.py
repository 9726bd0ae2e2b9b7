"""Place each step between the best two rows. No descent can, since a step has no slope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.sampling import SAMPLE_ROWS
from fitmill.curvefit.es.operators import as_fitness
from fitmill.curvefit.problem import Problem
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Stage, Step

_SIDE = 48  # Gaps tried on each side.
_ZOOM = 8  # Well under `_SIDE`, so that each closer look overlaps several of the last one's gaps.


@portable
@dataclass(frozen=True)
class PlaceSteps(Stage[Problem, Array]):
    """Try every `stride`-th gap near one step, then look closer. The result is all parameters."""

    values: Array
    number: int  # Of the step.
    stride: int

    @classmethod
    def begin(cls, problem: Problem, values: Array, number: int = 0) -> PlaceSteps:
        return cls(values, number, max(1, problem.rows // SAMPLE_ROWS // 4))

    def _candidates(self, problem: Problem) -> Array:
        index, along, sign = problem.model.structure.steps[self.number]
        index = problem.model.nonlinear[index]
        distinct = np.unique(evaluate(along, problem.known))
        middles = (distinct[1:] + distinct[:-1]) / 2 if len(distinct) > 1 else distinct
        here = np.searchsorted(distinct, sign * self.values[index]) - 1
        gaps = np.clip(here + self.stride * np.arange(-_SIDE, _SIDE + 1), 0, len(middles) - 1)
        candidates = np.tile(self.values, (len(gaps) + 1, 1))  # The last stays where it is.
        candidates[:-1, index] = sign * middles[gaps]
        return problem.box.clip(candidates)

    def plan(self, problem: Problem) -> Plan:
        count = 2 * _SIDE + 2
        program = problem.model.residual
        units = count_parts(count, program.group_size(count, problem.rows))
        return Plan(units, count * problem.rows * program.operations)

    def evaluate(self, problem: Problem, units: range) -> Sequence[Array]:
        return list(
            problem.model.residual.sums_of_squares(
                self._candidates(problem), problem.observations, units
            )
        )

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Array]:
        candidates = self._candidates(problem)
        values = candidates[as_fitness(np.concatenate(outputs)[: len(candidates)]).argmin()]
        if self.stride > 1:
            return Step(replace(self, values=values, stride=max(1, self.stride // _ZOOM)))
        if self.number + 1 < len(problem.model.structure.steps):
            return Step(self.begin(problem, values, self.number + 1))
        return Step(values)
