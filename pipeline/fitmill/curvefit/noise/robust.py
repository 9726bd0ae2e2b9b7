"""Robust losses, by iteratively reweighted least squares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.auto import stages as auto
from fitmill.curvefit.inference.jacobian import Solution
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, descend
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage

_MOST_REWEIGHINGS = 300
_SETTLED = 1e-8  # The root mean square change in the weights.
_MEDIAN_TO_DEVIATION = 1.4826
_NEIGHBOURS = 7
_LEAST_WEIGHT = 1e-150  # Zero would mark the row as padding.


class _Loss(NamedTuple):
    """Functions of z, the square of a residual over the scale, as in SciPy's `least_squares`."""

    value: Callable[[Array], Array]
    weight: Callable[[Array], Array]
    curvature: Callable[[Array], Array]
    tuning: float  # The scale, in deviations, that is 95% efficient on Gaussian noise.


_LOSSES = {
    "huber": _Loss(
        lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
        lambda z: 1 / np.sqrt(np.maximum(z, 1)),
        lambda z: 1.0 * (z <= 1),
        1.345,
    ),
    "soft_l1": _Loss(
        lambda z: 2 * np.sqrt(1 + z) - 2,
        lambda z: (1 + z) ** -0.5,
        lambda z: (1 + z) ** -1.5,
        1.287,
    ),
    "cauchy": _Loss(np.log1p, lambda z: 1 / (1 + z), lambda z: (1 - z) / (1 + z) ** 2, 2.385),
}


def residuals(problem: Problem, values: Array) -> Array:
    return np.broadcast_to(
        problem.model.residual(values, problem.observations)[0], (len(values), problem.rows)
    )


def _scale(problem: Problem, residual: Array) -> Array:
    """Where the loss bends. Unless given, it follows the median residual, less the few fitted."""
    noise = problem.noise
    if noise.loss_scale is not None or noise.is_known:
        return np.full((len(residual), 1), noise.loss_scale or _LOSSES[noise.loss].tuning)
    middle = min(0.5 + len(problem.start) / problem.rows / 2, 1)
    median = np.quantile(np.abs(residual), middle, axis=1) + problem.rounding_length + _LEAST_WEIGHT
    return np.asarray(_LOSSES[noise.loss].tuning * _MEDIAN_TO_DEVIATION * median[:, None])


def _reweighted(problem: Problem, weights: Array) -> Problem:
    roots = problem.root_weights * np.sqrt(np.maximum(weights, _LEAST_WEIGHT))
    return replace(
        problem,
        observations=replace(
            problem.observations, root_weights=roots if problem.is_batch else roots[0]
        ),
    )


def _weights(problem: Problem, residual: Array) -> Array:
    return _LOSSES[problem.noise.loss].weight((residual / _scale(problem, residual)) ** 2)


def weighted_at(problem: Problem, values: Array) -> Problem:
    """The least-squares problem of which a robust estimate is the optimum."""
    return _reweighted(problem, _weights(problem, residuals(problem, values)))


def reweigh(problem: Problem, values: Array) -> Array:
    """Go from one table's parameters, or a batch's, to the nearest robust optimum."""
    values, going, before = values.copy(), np.arange(len(values)), np.zeros((len(values), 1))
    for _ in range(_MOST_REWEIGHINGS):
        weights = _weights(problem, residuals(problem, values[going]))
        moving = np.mean((weights - before) ** 2, axis=1) > _SETTLED**2
        if not moving.any():
            break
        problem, going, before = problem.members(moving), going[moving], weights[moving]
        searched = values[going][:, problem.model.nonlinear]
        steps = 2 + searched.shape[1] // 2
        point, _ = descend(
            _reweighted(problem, before), searched, 1e-20, steps, damping=1e3 * NEAR_DAMPING
        )
        values[going] = point.joined(problem)
    return values


def deviation(problem: Problem, values: Array) -> Array:
    """What stands for the residual deviation in standard errors: Huber's first formula."""
    loss, residual = _LOSSES[problem.noise.loss], residuals(problem, values)
    squares = (residual / _scale(problem, residual)) ** 2
    curvature, size = loss.curvature(squares), len(problem.start)
    mean = curvature.mean(axis=1)
    correction = 1 + size / problem.rows * curvature.var(axis=1) / mean**2
    spread = np.sum((residual * loss.weight(squares)) ** 2, axis=1) / (problem.rows - size)
    return np.asarray(correction * np.sqrt(spread) / np.abs(mean))


def despiked(problem: Problem) -> Problem:
    """The problem with little weight on the rows that stand out from their neighbours."""
    padded = np.pad(np.atleast_2d(problem.response), [(0, 0), (_NEIGHBOURS // 2,) * 2], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _NEIGHBOURS, axis=1)
    spikes = (problem.response - np.sort(windows)[..., _NEIGHBOURS // 2]) * problem.root_weights
    return _reweighted(problem, 1 / (1 + (spikes / _scale(problem, spikes) / 2) ** 4))


def is_better(problem: Problem, values: Array, others: Array) -> Array:
    """Whether each estimate has a lower loss than the other, at the smaller of their scales."""
    both = [residuals(problem, each) for each in (values, others)]
    scale = np.minimum(*(_scale(problem, each) for each in both))
    ours, theirs = (
        _LOSSES[problem.noise.loss].value((each / scale) ** 2).sum(axis=1) for each in both
    )
    return np.asarray(ours < theirs * (1 - 1e-7))


def begin(problem: Problem) -> Stage[Problem, Solution]:
    """Search twice, with and without the rows that stand out from their neighbours.

    Least squares alone may spend a peak on one wild row, and no reweighing would undo that.
    """
    return AfterPilot(auto.begin(problem), [])


@portable
@dataclass(frozen=True)
class AfterPilot(Sequel[Problem, Solution, Solution]):
    found: list[Solution]

    def view(self, problem: Problem) -> Problem:
        if self.found and "despiked" not in problem.derived:
            problem.derived["despiked"] = despiked(problem)
        return problem.derived["despiked"] if self.found else problem

    def after(self, problem: Problem, result: Solution) -> Step[Solution]:
        if self.found:
            return Step(Reweigh([*self.found, result]))
        second = replace(self, found=[result])
        return Step(replace(second, inner=auto.begin(second.view(problem))))


@portable
@dataclass(frozen=True)
class Reweigh(UnitStage[Problem, Solution]):
    found: list[Solution]

    def plan(self, problem: Problem) -> Plan:
        return Plan(len(self.found), 200 * problem.rows * problem.model.terms_and_slopes.operations)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        return np.asarray(reweigh(problem, self.found[unit].values[None])[0])

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Solution]:
        best = int(is_better(problem, outputs[1][None], outputs[0][None])[0])
        return Step(Solution(outputs[best], self.found[best].confirmed, []))
