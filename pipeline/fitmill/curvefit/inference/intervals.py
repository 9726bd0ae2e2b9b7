"""95% intervals that don't assume the model to be linear. Each result has a row a parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.local.levenberg import descend, projected
from fitmill.curvefit.noise import robust
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts
from fitmill.numerics.student import t_quantile
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, generator

_UNIT_VALUES = 32_768
_MOST_PROBES = 60
_FARTHEST = 1e7  # Standard errors; a profile that hasn't risen by then never will.


def critical_value(dof: Array | int, is_known: bool) -> Array:
    """The multiple of a standard error that spans 95%."""
    distinct, inverse = np.unique(dof, return_inverse=True)
    return np.asarray(
        np.array([t_quantile(0.975, np.inf if is_known else each) for each in distinct.tolist()])[
            inverse
        ]
    )


@portable
@dataclass(frozen=True)
class Profile(UnitStage[Problem, Array]):
    """Move one parameter, refitting the others, until the RSS has risen by the critical amount."""

    inference: Inference

    def plan(self, problem: Problem) -> Plan:
        units = 2 * len(problem.start)
        return Plan(units, units * 100 * problem.rows * problem.model.terms_and_slopes.operations)

    def evaluate_unit(self, problem: Problem, unit: int) -> float:
        found, index, side = self.inference, unit // 2, unit % 2 * 2 - 1
        centre, error = found.values[0, index], found.errors[0, index]
        if not error > 0:
            return float(centre + error)
        wanted = float(critical_value(found.dof[0], problem.noise.is_known))
        wall = (problem.box.lower, problem.box.upper)[unit % 2][index]
        furthest, others = (
            min(abs(wall - centre), _FARTHEST * error),
            np.delete(found.values, index, axis=1),
        )
        near, far, distance = (0.0, 0.0), None, wanted * error / 2
        for _ in range(_MOST_PROBES):
            distance = min(distance, furthest)
            rss, refitted = _refitted(problem.holding({index: centre + side * distance}), others)
            rise = np.sqrt(max(rss - found.rss[0], 0)) / found.deviation[0]
            if abs(rise - wanted) < 1e-7:
                break
            if rise < wanted:
                if distance == furthest:
                    return float(wall)
                near, others = (distance, rise), refitted
            else:
                far = (distance, rise)
            distance = _next_distance(near, far, wanted)
        return float(centre + side * distance)

    def advance(self, problem: Problem, outputs: Sequence[float]) -> Step[Array]:
        return Step(np.reshape(outputs, (-1, 2)))


def _next_distance(
    near: tuple[float, float], far: tuple[float, float] | None, wanted: float
) -> float:
    """Extrapolate until the end is bracketed, then interpolate, but never too near either side."""
    if far is None:
        return near[0] * min(max(wanted / max(near[1], 1e-9), 1.5), 4)
    share = (wanted - near[1]) / (far[1] - near[1]) if np.isfinite(far[1]) else 0.5
    return near[0] + (far[0] - near[0]) * min(max(share, 0.02), 0.98)


def _refitted(problem: Problem, values: Array) -> tuple[float, Array]:
    point, _ = descend(problem, values[:, problem.model.nonlinear], 1e-14, 100)
    return float(point.rss[0]), point.joined(problem)


@portable
@dataclass(frozen=True)
class Bootstrap(UnitStage[Problem, Array]):
    """Refit to the fitted values plus resampled residuals, or Gaussian noise if it is known."""

    inference: Inference
    resamples: int

    def _unit_size(self, problem: Problem) -> int:
        return (
            min(max(1, _UNIT_VALUES // problem.rows), 250)
            if problem.model.abilities.is_vectorised
            else 1
        )

    def plan(self, problem: Problem) -> Plan:
        work = self.resamples * 20 * problem.rows * problem.model.terms_and_slopes.operations
        return Plan(count_parts(self.resamples, self._unit_size(problem)), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        size, values, model = self._unit_size(problem), self.inference.values, problem.model
        shape = (min(size, self.resamples - unit * size), problem.rows)
        rng, [residual] = generator(problem.seed, 1, 1, unit), robust.residuals(problem, values)
        is_robust = problem.noise.loss != "linear"
        if problem.noise.is_known and not is_robust:
            drawn = rng.standard_normal(shape)
        else:  # Residuals are smaller than errors, by what was fitted.
            centred = residual if is_robust else residual - residual.mean()
            drawn = rng.choice(centred, shape) * np.sqrt(
                problem.rows / max(self.inference.dof[0], 1)
            )
        roots = 1 if problem.root_weights is None else problem.root_weights
        observations = replace(
            problem.observations, response=problem.response + (drawn - residual) / roots
        )
        # With the estimate as their start, resamples take its form rather than wrapping away.
        batch, starts = (
            replace(problem, observations=observations, start=values[0]),
            np.repeat(values, shape[0], axis=0),
        )
        if is_robust:
            return robust.reweigh(batch, starts)
        searched = canonical(batch, descend(batch, starts[:, model.nonlinear], 1e-10, 60)[0].values)
        return model.joined(searched, projected(batch, searched).coefficients)

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Array]:
        # Percentiles are too narrow with few rows, unless they are widened as t widens z.
        tail = NormalDist().cdf(
            -float(critical_value(max(self.inference.dof[0], 1), problem.noise.is_known))
        )
        ends = np.nanquantile(np.vstack(outputs), [tail, 1 - tail], axis=0).T
        lost = (self.inference.confounded | (self.inference.dof == 0))[0]
        return Step(np.where(lost[:, None], np.nan, ends))
