"""Take the best candidates to full precision, on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.es.compress import UNIT_ROWS, blocks, merged, plan_rows, triangle
from fitmill.es.descent import Descent, finite, linearise
from fitmill.es.operators import ranked
from fitmill.es.problem import Problem
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage

_MOST_STEPS = 200
_NEAR_DAMPING = 1e-6
# What a further step may still gain, as a share of the RSS. On a long table each step costs a pass
# over the rows, and the looser figure is already far within the standard errors.
_TOLERANCE, _LONG_TOLERANCE = 1e-23, 1e-13


@portable
@dataclass(frozen=True)
class Polish(UnitStage[Problem]):
    """One step of the descent a round. The result is the best `Point`."""

    trial: Array
    descent: Descent | None = None
    steps: int = 0

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.terms_and_slopes, len(self.trial))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        slopes = slice(len(problem.model.basis) + 1, None)
        triangles = []
        for block in blocks(problem.model.terms_and_slopes, self.trial, problem.inputs, unit):
            block[:, slopes] = finite(block[:, slopes])
            triangles.append(triangle(block))
        return merged(triangles)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step:
        columns = list(np.ascontiguousarray(merged(outputs).swapaxes(0, 1)))
        point = linearise(problem, self.trial.copy(), columns)
        descent = (
            self.descent.take(problem, point) if self.descent else Descent.at(point, _NEAR_DAMPING)
        )
        point = descent.point
        done = descent.is_done(problem, _LONG_TOLERANCE if problem.rows > UNIT_ROWS else _TOLERANCE)
        best = ranked(point.rss)[0]
        contending = ~done & (point.rss - 10 * point.gain <= point.rss[best])
        if not contending.any() or self.steps == _MOST_STEPS:
            rss = float(point.rss[best])
            return Step(point[[best]], Progress(rss, rss, self.steps + 1))
        contending[best] = True
        descent = descent[contending]
        return Step(Polish(descent.trial(problem), descent, self.steps + 1))
