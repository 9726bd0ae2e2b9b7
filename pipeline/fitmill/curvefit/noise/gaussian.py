"""Gaussian noise, whose maximum likelihood is least squares."""

from collections.abc import Sequence

import numpy as np

from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array


class Gaussian(Noise):
    is_least_squares = True

    @property
    def is_scale_known(self) -> bool:
        return self.is_absolute

    def working_weights(self, problem: Problem, values: Array) -> Array:
        return np.ones((len(values), problem.rows))

    def deviances(self, problem: Problem, rivals: Sequence[Array]) -> list[Array]:
        return [np.sum(problem.residuals(values) ** 2, axis=1) for values in rivals]

    def scale(self, problem: Problem, values: Array, rss: Array, dof: Array) -> Array:
        if self.is_scale_known:
            return np.ones(len(values))
        return np.where(dof > 0, np.sqrt(rss / dof), np.nan)

    def log_likelihood(self, problem: Problem, values: Array, rss: Array) -> Array:
        """An unknown variance takes its most likely value, RSS / rows."""
        rows = problem.counts
        misfit = rss if self.is_scale_known else rows * (1 + np.log(rss / rows))
        return np.asarray(-(misfit + rows * np.log(2 * np.pi) - _log_weights(problem)) / 2)

    def simulate(
        self, problem: Problem, values: Array, dof: int, rng: np.random.Generator, count: int
    ) -> Array:
        [residual] = problem.residuals(values)
        if self.is_scale_known:
            errors = rng.standard_normal((count, problem.rows))
        else:
            errors = resampled(residual - residual.mean(), dof, rng, count)
        return with_errors(problem, residual, errors)


def resampled(residual: Array, dof: int, rng: np.random.Generator, count: int) -> Array:
    """Draw errors from residuals, which are smaller than errors by what was fitted."""
    rows = len(residual)
    return np.asarray(rng.choice(residual, (count, rows)) * np.sqrt(rows / max(dof, 1)))


def with_errors(problem: Problem, residual: Array, errors: Array) -> Array:
    """The response, with other weighted errors in place of its residual."""
    roots = 1 if problem.root_weights is None else problem.root_weights
    return np.asarray(problem.response + (errors - residual) / roots)


def _log_weights(problem: Problem) -> Array | float:
    if problem.root_weights is None:
        return 0.0
    weights = np.atleast_2d(problem.root_weights) ** 2
    return np.asarray(np.log(np.where(weights > 0, weights, 1)).sum(axis=1))
