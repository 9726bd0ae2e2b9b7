"""Whether the residuals have a pattern, which shows that the curve misses something."""

import numpy as np

from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.neighbours import neighbours_agree


def lacks_fit(problem: Problem, residuals: Array) -> Array:
    """For each member, whether its residuals have a pattern, and are more than rounding."""
    inputs = list(problem.observations.inputs.values())
    is_sorted = problem.model.abilities.splits_rows
    has_pattern = neighbours_agree(residuals, inputs, problem.counts, is_sorted)
    return np.asarray(has_pattern & problem.is_noisy(np.vecdot(residuals, residuals)))


def serial_score(problem: Problem, residuals: Array) -> Array:
    """A quick, rough look: each row's correlation with the next, in standard errors."""
    agreement = np.vecdot(residuals[:, 1:], residuals[:, :-1])
    return np.asarray(agreement / np.vecdot(residuals, residuals) * np.sqrt(problem.counts))
