"""The last look at an estimate: its residuals and Jacobian, over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.es.compress import blocks, merged, plan_rows, triangle
from fitmill.es.descent import finite
from fitmill.es.problem import Problem
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage


@portable
@dataclass(frozen=True)
class Estimate:
    values: Array
    rss: float
    jacobian: Array  # Rotated so as to have few rows, as is `residual`.
    residual: Array
    confirmed: bool


@portable
@dataclass(frozen=True)
class Assess(UnitStage[Problem]):
    values: Array
    confirmed: bool = True

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.jacobian)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        triangles = []
        for [block] in blocks(problem.model.jacobian, self.values[None], problem.inputs, unit):
            block[:-1] = finite(block[:-1])
            triangles.append(triangle(block))
        return merged(triangles)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step:
        columns = np.ascontiguousarray(merged(outputs))
        rss = float(np.vecdot(columns[-1], columns[-1]))
        return Step(Estimate(self.values, rss, columns[:-1].T.copy(), columns[-1], self.confirmed))
