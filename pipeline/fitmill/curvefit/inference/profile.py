"""Profile intervals (Bates and Watts, Nonlinear Regression Analysis, 1988, section 6.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.local.levenberg import descend
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage

_MOST_PROBES = 60
_FARTHEST = 1e7  # Standard errors; a profile that hasn't risen by then never will.
_CLOSE_ENOUGH = 1e-7  # Of the profile's t, to the critical value.
_TOLERANCE = 1e-14  # Of each refit: the square of the figure above.
_MOST_STEPS = 100


class _Probe(NamedTuple):
    distance: float  # Of the parameter from its estimate.
    rise: float  # The profile's t: the root of the rise in RSS, over the scale.


@portable
@dataclass(frozen=True)
class Profile(UnitStage[Problem, Array]):
    """Move one parameter, refitting the others, until the RSS has risen by the critical amount.

    A unit is one end of one interval. The result has the shape (parameters, 2).
    """

    inference: Inference

    def plan(self, problem: Problem) -> Plan:
        units = 2 * len(problem.start)
        passes = units * _MOST_STEPS
        return Plan(units, passes * problem.rows * problem.model.terms_and_slopes.operations)

    def evaluate_unit(self, problem: Problem, unit: int) -> float:
        found = self.inference
        index, is_upper = divmod(unit, 2)
        centre = found.values[0, index]
        error = found.errors[0, index]
        if not error > 0:
            return float(centre + error)  # NaN if it is undetermined.
        side = 1 if is_upper else -1
        bound = (problem.box.upper if is_upper else problem.box.lower)[index]
        furthest = min(abs(bound - centre), _FARTHEST * error)
        wanted = float(problem.noise.critical_value(found.dof[0]))
        others = np.delete(found.values, index, axis=1)
        inside = _Probe(0.0, 0.0)
        outside = None
        distance = wanted * error / 2
        for _ in range(_MOST_PROBES):
            distance = min(distance, furthest)
            rss, refitted = _refitted(problem.holding({index: centre + side * distance}), others)
            rise = np.sqrt(max(rss - found.rss[0], 0)) / found.scale[0]
            if abs(rise - wanted) < _CLOSE_ENOUGH:
                break
            if not rise < wanted:
                outside = _Probe(distance, rise)
            elif distance == furthest:
                return float(bound)
            else:
                inside = _Probe(distance, rise)
                others = refitted
            distance = _next_distance(inside, outside, wanted)
        return float(centre + side * distance)

    def advance(self, problem: Problem, outputs: Sequence[float]) -> Step[Array]:
        return Step(np.reshape(outputs, (-1, 2)))


def _next_distance(inside: _Probe, outside: _Probe | None, wanted: float) -> float:
    """Extrapolate until the end is bracketed, then use false position, never too near a side."""
    if outside is None:
        growth = wanted / max(inside.rise, 1e-9)
        return inside.distance * min(max(growth, 1.5), 4)
    share = 0.5
    if np.isfinite(outside.rise):
        share = (wanted - inside.rise) / (outside.rise - inside.rise)
    return inside.distance + (outside.distance - inside.distance) * min(max(share, 0.02), 0.98)


def _refitted(problem: Problem, values: Array) -> tuple[float, Array]:
    point, _ = descend(problem, values[:, problem.model.nonlinear], _TOLERANCE, _MOST_STEPS)
    return float(point.rss[0]), point.joined(problem)
