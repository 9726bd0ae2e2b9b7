"""Gaussian noise, whose maximum likelihood is least squares."""

from abc import abstractmethod

import numpy as np

from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array


class Scalable(Noise):
    """Noise whose size is a free factor, and whose deviance is about a sum of squares."""

    @property
    def estimated_scales(self) -> int:
        return 0 if self.is_absolute else 1

    @abstractmethod
    def row_deviances(self, problem: Problem, values: Array) -> Array:
        """(members, rows)"""

    def normaliser(self, problem: Problem) -> Array:
        """What −2 log-likelihood has besides the deviance, at a scale of 1."""
        return np.asarray(problem.counts * np.log(2 * np.pi) - _log_weights(problem))

    def scale(self, scatter: Array, dof: Array) -> Array:
        if self.is_absolute:
            return np.ones(len(scatter))
        return np.where(dof > 0, np.sqrt(scatter[:, 0] / dof), np.nan)

    def log_likelihood(self, problem: Problem, deviance: Array) -> Array:
        """An unknown variance takes its most likely value, the deviance over the rows."""
        rows = problem.counts
        misfit = deviance if self.is_absolute else rows * (1 + np.log(deviance / rows))
        return np.asarray(-(misfit + self.normaliser(problem)) / 2)


class Gaussian(Scalable):
    is_least_squares = True

    def working_weights(self, problem: Problem, values: Array) -> Array:
        return np.ones((len(values), problem.rows))

    def standardised(self, problem: Problem, values: Array) -> Array:
        return problem.residuals(values)

    def row_deviances(self, problem: Problem, values: Array) -> Array:
        return problem.residuals(values) ** 2

    def deviance(self, problem: Problem, values: Array) -> Array:
        return problem.rss(values)

    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        return rss[:, None]

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        [residual] = problem.residuals(values)
        if self.is_absolute:
            errors = rng.standard_normal((count, problem.rows))
        else:
            errors = resampled(problem, residual - residual.mean(), rng, count)
        return with_errors(problem, residual, errors)


def resampled(problem: Problem, residual: Array, rng: np.random.Generator, count: int) -> Array:
    """Draw errors from residuals, which are smaller than errors by what was fitted."""
    rows = problem.rows
    dof = max(rows - len(problem.start), 1)
    return np.asarray(rng.choice(residual, (count, rows)) * np.sqrt(rows / dof))


def with_errors(problem: Problem, residual: Array, errors: Array) -> Array:
    """The response, with other weighted errors in place of its residual."""
    roots = 1 if problem.root_weights is None else problem.root_weights
    return np.asarray(problem.response + (errors - residual) / roots)


def _log_weights(problem: Problem) -> Array | float:
    if problem.root_weights is None:
        return 0.0
    weights = np.atleast_2d(problem.weights)
    return np.asarray(np.log(np.where(weights > 0, weights, 1)).sum(axis=1))
