"""How well each of several responses is fitted."""

import numpy as np

from fitmill.curvefit.observations import RESPONSE_NUMBER
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array


def response_sums(problem: Problem, values: Array) -> Array:
    """(members, 4, responses): the rows, RSS, total squares, and deviation over the scale.

    With one response there is nothing to tell apart, and the last axis is empty.
    """
    if RESPONSE_NUMBER not in problem.observations.inputs:
        return np.empty((len(values), 4, 0))
    numbers = np.atleast_2d(problem.observations.response_numbers)
    is_own = numbers[:, None] == np.arange(numbers.max() + 1)[:, None]
    weights = is_own * np.atleast_2d(problem.weights)[:, None]  # (members, responses, rows)
    readings = np.atleast_2d(problem.response)[:, None]
    means = np.vecdot(weights, readings) / weights.sum(axis=2)
    sums = np.broadcast_arrays(
        np.count_nonzero(weights, axis=2),
        np.vecdot(is_own, problem.residuals(values)[:, None] ** 2),
        np.vecdot(weights, (readings - means[..., None]) ** 2),
        problem.noise.response_deviations(problem, values),
    )
    return np.stack(sums, axis=1)
