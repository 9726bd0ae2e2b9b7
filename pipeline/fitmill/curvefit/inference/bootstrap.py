"""Bootstrap intervals, by expanded percentiles (Hesterberg, American Statistician 69, 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.inference.derived import quantities
from fitmill.curvefit.local.levenberg import MOVED_DAMPING, descend, projected
from fitmill.curvefit.local.reweighting import reweigh
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, generator

# Resamples × rows. Fewer would suit the cache, but threads would then queue for the interpreter.
_UNIT_VALUES = 262_144
_MOST_IN_UNIT = 250  # Leaves a few units to share, even of a short table.
_USUAL_STEPS = 20
_MOST_STEPS = 60
_STANDARD_ERRORS = 0.003  # How near its optimum a refit ends. Resampling errs far more.


@portable
@dataclass(frozen=True)
class Bootstrap(UnitStage[Problem, Array]):
    """Refit to responses that the noise model simulates. The result is (1, quantities, 2)."""

    inference: Inference
    resamples: int

    def plan(self, problem: Problem) -> Plan:
        passes = self.resamples * _USUAL_STEPS
        work = passes * problem.rows * problem.model.terms_and_slopes.operations
        return Plan(count_parts(self.resamples, _unit_size(problem)), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        values = self.inference.values
        count = min(_unit_size(problem), self.resamples - unit * _unit_size(problem))
        rng = generator(problem.seed, 1, 1, unit)
        responses = problem.noise.simulate(problem, values, self.inference.scale[0], rng, count)
        # With the estimate as their start, resamples take its form rather than wrapping away.
        batch = replace(problem.with_response(responses), start=values[0])
        starts = np.repeat(values, count, axis=0)
        if not problem.noise.is_least_squares:
            return quantities(problem, reweigh(batch, starts))
        tolerance = _STANDARD_ERRORS**2 / problem.rows
        starts = starts[:, batch.model.nonlinear]
        point, _ = descend(batch, starts, tolerance, _MOST_STEPS, damping=MOVED_DAMPING)
        strays = np.flatnonzero(_may_have_changed_form(point.values, starts[0]))
        if len(strays):
            members = batch.members(strays)
            point.values[strays] = canonical(members, point.values[strays])
            point.coefficients[strays] = projected(members, point.values[strays]).coefficients
        return quantities(problem, point.joined(batch))

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Array]:
        # Percentiles are too narrow with few rows, unless they are widened as t widens z.
        found = self.inference
        [tail] = ndtr(-problem.noise.critical_value(np.maximum(found.dof, 1), found.scale))
        is_undetermined = ~found.determined[0]
        is_undetermined[: len(problem.start)] = found.confounded[0]  # A step's place has one.
        resampled = np.vstack(outputs)
        is_undetermined |= (found.dof[0] == 0) | np.isnan(resampled).all(axis=0)
        ends = np.nanquantile(np.where(is_undetermined, 0, resampled), [tail, 1 - tail], axis=0).T
        return Step(np.where(is_undetermined[:, None], np.nan, ends)[np.newaxis])


def _may_have_changed_form(refitted: Array, estimate: Array) -> Array:
    """Whether a refit has a parameter that went half way to zero, or to the size of another."""
    sizes = np.abs(estimate)
    gaps = np.abs(np.subtract.outer(sizes, sizes))
    np.fill_diagonal(gaps, sizes)
    return np.asarray(
        (np.abs(refitted - estimate) >= gaps.min(axis=1, initial=np.inf) / 2).any(axis=1)
    )


def _unit_size(problem: Problem) -> int:
    return min(problem.unit_size(_UNIT_VALUES), _MOST_IN_UNIT)
