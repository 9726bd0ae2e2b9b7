"""Iteratively reweighted least squares, for any noise model that isn't least squares itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitmill.curvefit.local.levenberg import descend
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_MOST_ITERATIONS = 300
_SETTLED = 1e-8  # The root mean square change in the weights, each as a share of itself.
_LEVEL = 1e-13  # The change in a deviance that rounding may hide, as a share of it.
_PATIENT_ITERATIONS = 40  # After these, an estimate is creeping towards a limit,
_CRAWL = 1e-7  # and this share will do.
_DAMPING = 1e-8  # Slight, since a few rows with vast weights may set the parameters' scales.
_MOST_TRIES = 15
_MOST_SOFTENINGS = 6
_ROUGH_TOLERANCE = 1e-3
_ROUGH_STEPS = 10
_MOST_HALVINGS = 20
_TIE = 1e-7  # Of the deviance.


def weighted_at(problem: Problem, values: Array) -> Problem:
    """The least-squares problem of which an estimate is the optimum, once it has settled."""
    if problem.noise.is_least_squares:
        return problem
    weights = np.nan_to_num(problem.noise.working_weights(problem, values), nan=1)
    return replace(problem.reweighted(weights), noise=Gaussian())


def reweigh(problem: Problem, values: Array) -> Array:
    """Go from some candidates' parameters to the nearest optimum of the noise model."""
    noise = problem.noise
    values = _in_range(problem, values)
    active = np.arange(len(values))
    weights = noise.working_weights(problem, values)
    deviance = noise.deviance(problem, values) if noise.has_likelihood else None
    for iteration in range(_MOST_ITERATIONS):
        stepped = _stepped(problem.reweighted(weights), values[active])
        is_moving = np.ones(len(active), bool)
        if deviance is not None:
            stepped, lower = downhill(problem, values[active], deviance[active], stepped)
            level = _LEVEL if iteration < _PATIENT_ITERATIONS else _CRAWL
            is_moving = deviance[active] - lower > level * np.abs(lower)
            deviance[active] = lower
        values[active] = stepped
        following = noise.working_weights(problem, stepped)
        is_moving &= np.mean((following / weights - 1) ** 2, axis=1) > _SETTLED**2
        if not is_moving.any():
            break
        problem = problem.members(is_moving)
        active = active[is_moving]
        weights = following[is_moving]
    return values


def _stepped(problem: Problem, values: Array) -> Array:
    """One step down, since the weights then change. It may take a few tries."""
    first = np.empty(len(values))

    def has_not_fallen(step: int, active: Array, rss: Array) -> Array:
        if step == 1:
            first[active] = rss
        return np.asarray(rss == first[active])

    starts = values[:, problem.model.nonlinear]
    point, _ = descend(problem, starts, 0, _MOST_TRIES, damping=_DAMPING, referee=has_not_fallen)
    return point.joined(problem)


def _in_range(problem: Problem, values: Array) -> Array:
    """Least squares may give a count a negative mean, from where no reweighting returns."""
    values = values.copy()
    for _ in range(_MOST_SOFTENINGS):
        strays = np.flatnonzero(problem.noise.is_out_of_range(problem, values))
        if not len(strays):
            break
        problem = problem.noise.softened(problem)
        starts = values[strays][:, problem.model.nonlinear]
        point, _ = descend(
            problem.members(strays).pilots[0], starts, _ROUGH_TOLERANCE, _ROUGH_STEPS
        )
        values[strays] = point.joined(problem)
    return values


def downhill(problem: Problem, before: Array, deviance: Array, after: Array) -> tuple[Array, Array]:
    """Halve each step until the deviance doesn't rise, and return where it ends and that deviance.

    Weights that were right for one curve can send the next far off, above all near a mean of 0.
    """
    after = after.copy()
    ceiling = deviance + _LEVEL * np.abs(deviance)
    lower = problem.noise.deviance(problem, after)
    for halving in range(1, _MOST_HALVINGS + 1):
        worse = np.flatnonzero(~(lower <= ceiling) & np.isfinite(deviance))
        if not len(worse):
            break
        is_last = halving == _MOST_HALVINGS
        after[worse] = before[worse] if is_last else (before[worse] + after[worse]) / 2
        lower[worse] = problem.noise.deviance(problem.members(worse), after[worse])
    return after, lower


def least_deviant(problem: Problem, rivals: Sequence[Array]) -> Array:
    """Which of some rival estimates fits each member best. Ties go to the earliest."""
    lowest, *others = problem.noise.deviances(problem, rivals)
    best = np.zeros(len(lowest), int)
    for number, deviance in enumerate(others, 1):
        is_better = deviance < lowest - _TIE * np.abs(lowest)
        best[is_better] = number
        lowest = np.where(is_better, deviance, lowest)
    return best
