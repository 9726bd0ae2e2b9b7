"""Gaussian noise with outliers, fitted by an M-estimator (Huber, Robust Statistics, 1981)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.noise.gaussian import resampled, with_errors
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

MEDIAN_TO_DEVIATION = 1.4826  # For the absolute values of Gaussian noise.
_NEIGHBOURS = 7  # A running median of this many ignores up to three wild rows together.
_LEAST_BEND = 1e-150  # Keeps an exact fit from dividing zero by zero.


class _Loss(NamedTuple):
    """Functions of z, the square of a residual over the bend, as in SciPy's `least_squares`."""

    value: Callable[[Array], Array]
    weight: Callable[[Array], Array]
    curvature: Callable[[Array], Array]
    tuning: float  # The bend, in deviations, that is 95% efficient on Gaussian noise.


_LOSSES = {
    "huber": _Loss(
        value=lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
        weight=lambda z: 1 / np.sqrt(np.maximum(z, 1)),
        curvature=lambda z: np.where(z <= 1, 1.0, 0.0),
        tuning=1.345,
    ),
    "soft_l1": _Loss(
        value=lambda z: 2 * np.sqrt(1 + z) - 2,
        weight=lambda z: (1 + z) ** -0.5,
        curvature=lambda z: (1 + z) ** -1.5,
        tuning=1.287,
    ),
    "cauchy": _Loss(
        value=np.log1p,
        weight=lambda z: 1 / (1 + z),
        curvature=lambda z: (1 - z) / (1 + z) ** 2,
        tuning=2.385,
    ),
}


@dataclass(frozen=True)
class Robust(Noise):
    loss: str = "huber"
    bend: float | None = None  # The residual at which the loss bends, if the user gave it.

    has_likelihood = False

    # Absolute weights say where the loss bends, but errors follow the scatter.
    estimated_scales = 1

    def working_weights(self, problem: Problem, values: Array) -> Array:
        residuals = problem.residuals(values)
        return _LOSSES[self.loss].weight((residuals / self._bends(problem, residuals)) ** 2)

    def standardised(self, problem: Problem, values: Array) -> Array:
        """Huber's ψ, in which an outlier counts for no more than it did in the fit."""
        return np.asarray(problem.residuals(values) * self.working_weights(problem, values))

    def deviance(self, problem: Problem, values: Array) -> Array:
        return self.deviances(problem, [values])[0]

    def deviances(self, problem: Problem, rivals: Sequence[Array]) -> list[Array]:
        """All at the smallest of their bends, since a wider one would excuse a worse fit."""
        every = [problem.residuals(values) for values in rivals]
        bends = np.min([self._bends(problem, residuals) for residuals in every], axis=0)
        loss = _LOSSES[self.loss]
        return [loss.value((residuals / bends) ** 2).sum(axis=1) for residuals in every]

    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        """The scale itself, by Huber's first formula (section 7.6), for the unweighted Jacobian."""
        loss = _LOSSES[self.loss]
        size = len(problem.start)
        residuals = problem.residuals(values)
        squares = (residuals / self._bends(problem, residuals)) ** 2
        curvature = loss.curvature(squares)
        mean = curvature.mean(axis=1)
        correction = 1 + size / problem.rows * curvature.var(axis=1) / mean**2
        spread = np.sum((residuals * loss.weight(squares)) ** 2, axis=1) / (problem.rows - size)
        return np.asarray(correction * np.sqrt(spread) / np.abs(mean))[:, None]

    def scale(self, scatter: Array, dof: Array) -> Array:
        return scatter[:, 0]

    def log_likelihood(self, problem: Problem, deviance: Array) -> Array:
        return np.full(len(deviance), np.nan)

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        """The residuals aren't centred, since outliers would move their mean."""
        [residual] = problem.residuals(values)
        return with_errors(problem, residual, resampled(problem, residual, rng, count))

    def pilots(self, problem: Problem) -> list[Problem]:
        """With and without the rows that stand out from their neighbours.

        Least squares alone may spend a peak on one wild row, and no reweighting would undo that.
        """
        half = _NEIGHBOURS // 2
        padded = np.pad(np.atleast_2d(problem.response), [(0, 0), (half, half)], "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, _NEIGHBOURS, axis=1)
        spikes = (problem.response - np.sort(windows)[..., half]) * problem.root_weights
        # A soft threshold, at which a spike of twice the bend keeps half its weight.
        weights = 1 / (1 + (spikes / self._bends(problem, spikes) / 2) ** 4)
        return [problem, problem.reweighted(weights)]

    def _bends(self, problem: Problem, residuals: Array) -> Array:
        """Where the loss bends, (members, 1). Unless given, it follows the median residual."""
        tuning = _LOSSES[self.loss].tuning
        if self.bend is not None or self.is_absolute:
            return np.full((len(residuals), 1), self.bend or tuning)
        # A fit can pass through as many rows as it has parameters, so those don't count.
        middle = min(0.5 + len(problem.start) / problem.rows / 2, 1)
        medians = np.quantile(np.abs(residuals), middle, axis=1)
        medians = medians + problem.rounding_length + _LEAST_BEND
        return np.asarray(tuning * MEDIAN_TO_DEVIATION * medians[:, None])
