"""Iteratively reweighted least squares, for any noise model that isn't least squares itself."""

from collections.abc import Sequence

import numpy as np

from fitmill.curvefit.local.levenberg import NEAR_DAMPING, descend
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_MOST_ITERATIONS = 300
_SETTLED = 1e-8  # The root mean square change in the weights.
_TOLERANCE = 1e-20  # In effect none: a few steps are taken, and then the weights change.
_DAMPING = 1e3 * NEAR_DAMPING  # New weights move the optimum a little.
_TIE = 1e-7  # Of the deviance.


def weighted_at(problem: Problem, values: Array) -> Problem:
    """The least-squares problem of which an estimate is the optimum, once it has settled."""
    return problem.reweighted(problem.noise.working_weights(problem, values))


def reweigh(problem: Problem, values: Array) -> Array:
    """Go from one table's parameters, or a batch's, to the nearest optimum of the noise model."""
    values = values.copy()
    active = np.arange(len(values))
    before = np.zeros((len(values), 1))
    steps = 2 + len(problem.model.nonlinear) // 2
    for _ in range(_MOST_ITERATIONS):
        weights = problem.noise.working_weights(problem, values[active])
        is_moving = np.mean((weights - before) ** 2, axis=1) > _SETTLED**2
        if not is_moving.any():
            break
        problem = problem.members(is_moving)
        active = active[is_moving]
        before = weights[is_moving]
        starts = values[active][:, problem.model.nonlinear]
        point, _ = descend(problem.reweighted(before), starts, _TOLERANCE, steps, damping=_DAMPING)
        values[active] = point.joined(problem)
    return values


def least_deviant(problem: Problem, rivals: Sequence[Array]) -> Array:
    """Which of some rival estimates fits each member best. Ties go to the earliest."""
    lowest, *others = problem.noise.deviances(problem, rivals)
    best = np.zeros(len(lowest), int)
    for number, deviance in enumerate(others, 1):
        is_better = deviance < lowest * (1 - _TIE)
        best[is_better] = number
        lowest = np.where(is_better, deviance, lowest)
    return best
