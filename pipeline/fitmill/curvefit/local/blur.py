"""Keep rounding errors from passing for a good fit.

Far out, as in a*(1 - exp(-k*x)) with a vanishing k, rounding makes steps that can fit noise.
"""

import numpy as np

from fitmill.curvefit.local.levenberg import Point
from fitmill.curvefit.problem import Problem
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_VISIBLE = 1e-12  # Of the response's squares.


def charge_for_blur(problem: Problem, point: Point, suspects: Array) -> None:
    """Add to each suspect's RSS the most that visible rounding may have taken off it."""
    if not suspects.any():
        return
    own = problem.members(suspects)
    errors = evaluate(own.model.structure.rounding_error, own.known_at(point[suspects].joined(own)))
    errors = np.broadcast_to(errors, (suspects.sum(), own.rows))
    errors = np.nan_to_num(errors, posinf=0) * np.finfo(float).eps
    if own.root_weights is not None:
        errors = errors * own.root_weights
    squares = np.vecdot(errors, errors)
    lengths = np.where(squares > _VISIBLE * own.total_squares, np.sqrt(squares), 0)
    point.rss[suspects] += lengths * (lengths + 2 * np.sqrt(point.rss[suspects]))
