"""Equivalent optima that mean different things.

Two parts of one shape can often trade parameters if others follow. Where a share f just becomes
1 − f, the parts have only been renamed. Where absorption and elimination trade rates, the volume
changes by their ratio, and that is another answer. So it is a rival if what follows depends on
what was traded.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from fitmill.curvefit.auto.sampling import sampled
from fitmill.curvefit.local.levenberg import descend
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solutions
from fitmill.numerics.arrays import Array

_NUDGE = 1.1
_CHANGED = 1e-4
_TOLERANCE = 1e-4  # An exact fit is sought, so any hope of a gain is worth a step.
_MOST_STEPS = 30


def with_exchanges(problem: Problem, found: Solutions) -> Solutions:
    """Put each such form ahead of the other rivals."""
    if not problem.model.structure.twins:
        return found
    rss = problem.rss(found.values)
    found = found[np.arange(len(rss))]  # A copy.
    if not problem.is_batch:
        problem = sampled(problem)
    for table in problem.model.structure.twins:
        for first, second in combinations(problem.model.nonlinear[table], 2):
            exchanged = _exchanged(problem, found.values, first, second)
            if np.isnan(exchanged).all():
                continue
            nudged = found.values.copy()
            nudged[:, first] *= _NUDGE
            change = np.abs(_exchanged(problem, nudged, first, second) / exchanged - 1)
            is_rival = (np.delete(change, [*first, *second], axis=1) > _CHANGED).any(axis=1)
            found.rivals[is_rival] = np.hstack([exchanged[:, None], found.rivals[:, :-1]])[is_rival]
            found.rival_rss[is_rival] = np.column_stack([rss, found.rival_rss[:, :-1]])[is_rival]
    return found


def _exchanged(problem: Problem, values: Array, first: Array, second: Array) -> Array:
    """The parameters that give the same curve with some traded, or NaN if there are none."""
    curve = problem.fitted(values).reshape(problem.response.shape)
    pins = np.full_like(values, np.nan)
    pins[:, first] = values[:, second]
    pins[:, second] = values[:, first]
    exact = replace(problem.with_response(curve), pins=pins)
    starts = np.where(np.isnan(pins), values, pins)
    point, _ = descend(exact, starts[:, problem.model.nonlinear], _TOLERANCE, _MOST_STEPS)
    is_same = np.isfinite(point.rss) & ~exact.is_noisy(point.rss)
    is_same &= problem.box.holds(starts).all(axis=1)
    return np.where(is_same[:, None], point.joined(exact), np.nan)
