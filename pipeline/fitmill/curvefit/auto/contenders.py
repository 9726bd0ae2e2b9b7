"""Which of some polished optima the data can't tell apart, and which of those to give."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from fitmill.curvefit.auto.canonical import SAME_OPTIMUM
from fitmill.curvefit.auto.plausibility import ODDITY, implausibility
from fitmill.curvefit.es.operators import ranked
from fitmill.curvefit.local.levenberg import Point
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Optimum
from fitmill.numerics.arrays import Array

_WITHIN_NOISE = 0.999  # The chance that the true optimum is no further above the best one.
_SAME_FREQUENCY = 0.5  # Cycles over all the data.


def noise_ceiling(problem: Problem, rss: Any, rows: Any) -> Any:
    """The highest RSS that noise alone could give the true optimum, if this is the lowest."""
    dof = np.min(rows) - len(problem.start)
    if dof <= 0:
        return rss
    return rss * (1 + min(float(stdtrit(dof, _WITHIN_NOISE)) ** 2 / dof, 1))


def contenders(problem: Problem, points: Point) -> list[Optimum]:
    """The distinct optima within the noise of the lowest, with the most plausible first."""
    points = points[ranked(points.rss)]
    has_arrived = points.gain <= problem.margin(points.rss) / 100
    has_arrived[0] = True
    ceiling = noise_ceiling(problem, float(points.rss[0]), problem.rows)
    points = points[has_arrived & (points.rss <= ceiling)]
    values = points.joined(problem)
    kept: list[Optimum] = []
    for index in _by_plausibility(problem, values):
        rss = float(points.rss[index])
        if not any(_is_same(problem, optimum, rss) for optimum in kept):
            kept.append(Optimum(values[index], rss))
    return kept


def _by_plausibility(problem: Problem, values: Array) -> Array:
    """Reorder optima that come by rising RSS, and drop those that are both odd and worse."""
    if len(values) == 1:
        return np.zeros(1, int)
    doubts = implausibility(problem, values)
    # The same frequency, give or take, is no reason to accept a higher RSS.
    is_as_plausible = doubts < doubts.min() + _SAME_FREQUENCY
    order = np.argsort(np.where(is_as_plausible, -1, doubts), kind="stable")
    best = order[0]
    return np.asarray(order[(order <= best) | (doubts[order] < doubts[best] + ODDITY / 2)])


def _is_same(problem: Problem, optimum: Optimum, rss: float) -> bool:
    return bool(abs(optimum.rss - rss) <= SAME_OPTIMUM * optimum.rss + problem.margin(optimum.rss))
