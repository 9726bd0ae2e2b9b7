"""Take the best candidates to full precision, on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.local.blocked_qr import UNIT_ROWS, blocks, merged, plan_rows, triangle
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, Descent, Point, finite_slope, linearise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage

_MOST_STEPS, _MOST_RIVAL_STEPS, _BRIEF_STEPS = 200, 25, 5
# What a further step may still gain, as a share of the RSS. On a long table each step costs a pass
# over the rows, and the looser figure is already far within the standard errors.
_TOLERANCE, _LONG_TOLERANCE = 1e-23, 1e-13
_RIVAL_TOLERANCE = 1e-10


@portable
@dataclass(frozen=True)
class Polish(UnitStage[Problem, Point]):
    """One step of the descent a round. The result is a `Point` for every candidate."""

    trial: Array
    is_brief: bool = False  # Whether to stop early, as when a better start may yet turn up.
    descent: Descent | None = None
    going: Array | None = None  # Which candidates the trial is for.
    steps: int = 0

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.terms_and_slopes, len(self.trial))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        slopes = slice(len(problem.model.linear) + 1, None)
        triangles = []
        for block in blocks(problem, problem.model.terms_and_slopes, self.trial, unit):
            block[:, slopes] = finite_slope(block[:, slopes])
            triangles.append(triangle(block))
        return merged(triangles)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Point]:
        columns = list(np.ascontiguousarray(merged(outputs).swapaxes(0, 1)))
        point = linearise(problem, self.trial.copy(), columns)
        if self.descent is None:
            descent = Descent.at(point, NEAR_DAMPING)
        else:
            descent = self.descent[np.arange(len(self.descent.damping))]
            descent[self.going] = descent[self.going].take(problem, point)
        point = descent.point
        best, is_long = point.rss.argmin(), problem.rows > UNIT_ROWS
        contending = point.rss - 10 * point.gain <= point.rss[best] * (1 + 30 / problem.rows)
        going = (
            contending
            & ~descent.is_done(problem, _RIVAL_TOLERANCE)
            & (self.steps < _MOST_RIVAL_STEPS)
        )
        going[best] = not descent.is_done(problem, _LONG_TOLERANCE if is_long else _TOLERANCE)[best]
        if not going.any() or self.steps == (_BRIEF_STEPS if self.is_brief else _MOST_STEPS):
            return Step(
                point, Progress(float(point.rss[best]), float(np.median(point.rss)), self.steps + 1)
            )
        return Step(
            Polish(
                descent[going].trial(problem.nonlinear_box),
                self.is_brief,
                descent,
                going,
                self.steps + 1,
            )
        )
