"""Take the best candidates to full precision, on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.local.blocked_qr import UNIT_ROWS, combined, compressed, plan_rows
from fitmill.curvefit.local.blur import charge_for_blur
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, Descent, Point, linearise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage

_MOST_STEPS = 200
_MOST_RIVAL_STEPS = 25  # A rival only has to show where it ends.
_BRIEF_STEPS = 5
# What a further step may still gain, as a share of the RSS. On a long table each step costs a pass
# over the rows, and the looser figure is already far within the standard errors.
_TOLERANCE = 1e-23
_LONG_TOLERANCE = 1e-13
_RIVAL_TOLERANCE = 1e-10
# A rival goes on if this many times its promised gain would bring it near the best: within so
# many rows' worth of the RSS, which is a generous allowance for noise.
_HOPED_GAINS = 10
_NEAR_ROWS = 30
_MOST_BLURRED_ROWS = 1000  # On more rows, rounding that shows in the curve can't lower the RSS.


@portable
@dataclass(frozen=True)
class Polish(UnitStage[Problem, Point]):
    """One step of the descent a round, so that workers can share the rows of each."""

    trial: Array  # (active candidates, nonlinear parameters)
    is_brief: bool = False  # Whether to stop early, as when a better start may yet turn up.
    descent: Descent | None = None
    active: Array | None = None  # A mask of the candidates that the trial is for.
    steps: int = 0

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.terms_and_slopes, len(self.trial))

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        slopes = slice(len(problem.model.linear) + 1, None)
        return compressed(problem, problem.model.terms_and_slopes, self.trial, unit, slopes)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Point]:
        columns = list(np.ascontiguousarray(combined(outputs).swapaxes(0, 1)))
        tried = linearise(problem, self.trial.copy(), columns)
        if problem.rows <= _MOST_BLURRED_ROWS:
            charge_for_blur(problem, tried, np.isfinite(tried.rss))
        if self.descent is None:
            descent = Descent.at(tried, NEAR_DAMPING)
        else:
            descent = self.descent[np.arange(len(self.descent.damping))]  # A copy.
            descent[self.active] = descent[self.active].take(problem, tried)
        active = self._worth_a_step(problem, descent)
        if active.any() and self.steps < (_BRIEF_STEPS if self.is_brief else _MOST_STEPS):
            trial = descent[active].trial(problem.nonlinear_box)
            return Step(Polish(trial, self.is_brief, descent, active, self.steps + 1))
        rss = descent.point.rss
        progress = Progress(float(rss.min()), float(np.median(rss)), self.steps + 1)
        return Step(descent.point, progress)

    def _worth_a_step(self, problem: Problem, descent: Descent) -> Array:
        point = descent.point
        best = point.rss.argmin()
        hoped = point.rss - _HOPED_GAINS * point.gain
        active: Array = hoped <= point.rss[best] * (1 + _NEAR_ROWS / problem.rows)
        active &= ~descent.is_done(problem, _RIVAL_TOLERANCE) & (self.steps < _MOST_RIVAL_STEPS)
        tolerance = _LONG_TOLERANCE if problem.rows > UNIT_ROWS else _TOLERANCE
        active[best] = not descent.is_done(problem, tolerance)[best]
        return active
