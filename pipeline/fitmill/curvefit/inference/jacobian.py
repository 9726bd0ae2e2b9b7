"""The last look at an estimate: its residuals and Jacobian, over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.local.blocked_qr import combined, compressed, plan_rows
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage


@portable
@dataclass
class Estimates(Rows):
    values: Array  # (members, parameters)
    rss: Array
    jacobian: Array  # Rotated so as to be square: (members, parameters, parameters).
    residual: Array  # Rotated alike: (members, parameters).


@portable
@dataclass(frozen=True)
class Assess(UnitStage[Problem, Estimates]):
    values: Array  # (members, parameters)

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.jacobian, len(self.values))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        return compressed(problem, problem.model.jacobian, self.values, unit, slopes=slice(-1))

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Estimates]:
        triangle = combined(outputs).mT
        members, size = self.values.shape
        square = np.zeros((members, size + 1, size + 1))  # A short table doesn't fill it.
        square[:, : triangle.shape[1]] = triangle
        residual = square[:, :, -1]
        rss = np.vecdot(residual, residual)
        return Step(
            Estimates(self.values, rss, square[:, :-1, :-1].copy(), residual[:, :-1].copy())
        )
