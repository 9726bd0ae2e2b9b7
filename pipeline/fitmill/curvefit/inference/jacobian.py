"""The last look at an estimate: its residuals and Jacobian, over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.local.blocked_qr import combined, compressed, plan_rows
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, run_inline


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
        jacobian = square[:, :-1, :-1].copy()
        if (is_dust := self._is_dust(problem, jacobian)).any():
            return Step(run_inline(Assess(np.where(is_dust, 0, self.values)), problem))
        return Step(Estimates(self.values, rss, jacobian, residual[:, :-1].copy()))

    def _is_dust(self, problem: Problem, jacobian: Array) -> Array:
        """Amplitudes that only rounding sets apart from zero, as when the response is constant.

        Left as they are, they would make the rates within their terms look determined.
        """
        squares = np.sum((jacobian * self.values[:, None]) ** 2, axis=1)
        is_dust = (squares > 0) & (squares < np.reshape(problem.negligible(0), (-1, 1)))
        is_dust[:, problem.model.nonlinear] = False
        return np.asarray(is_dust & problem.box.holds(np.zeros_like(self.values)))
