"""The last look at an estimate: its residuals and Jacobian, over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.local.blocked_qr import blocks, merged, plan_rows, triangle
from fitmill.curvefit.local.levenberg import finite_slope
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage


@portable
@dataclass(frozen=True)
class Solution:
    """What a search of one table ends with."""

    values: Array
    confirmed: bool
    rivals: list[tuple[Array, float]]  # Other optima within the noise: their values and RSS.


@portable
@dataclass
class Estimates(Rows):
    values: Array
    rss: Array
    jacobian: Array  # Rotated so as to be square, with the residual rotated alike.
    residual: Array


@portable
@dataclass(frozen=True)
class Assess(UnitStage[Problem, Estimates]):
    """The result is `Estimates`, for one table's values or for a batch's."""

    values: Array

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.jacobian, len(self.values))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        triangles = []
        for block in blocks(problem, problem.model.jacobian, self.values, unit):
            block[:, :-1] = finite_slope(block[:, :-1])
            triangles.append(triangle(block))
        return merged(triangles)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Estimates]:
        compressed, (count, size) = merged(outputs), self.values.shape
        square = np.zeros((count, size + 1, size + 1))
        square[:, : compressed.shape[2]] = compressed.mT
        rss = np.vecdot(square[:, :, -1], square[:, :, -1])
        return Step(
            Estimates(self.values, rss, square[:, :-1, :-1].copy(), square[:, :-1, -1].copy())
        )
