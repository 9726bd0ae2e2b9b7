"""Noise in proportion to the curve, as a gamma distribution with a constant shape.

Its scale is the coefficient of variation. See McCullagh and Nelder, Generalized Linear Models,
1989, chapter 8.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv, ndtr

from fitmill.curvefit.noise.gaussian import Scalable
from fitmill.curvefit.noise.protocol import Prospect
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_LEAST_SHARE = 1e-6  # Of its reading. A curve that falls below is pulled back as if it were there.


class Proportional(Scalable):
    def impossible(self, response: Array) -> Iterator[tuple[Array, str]]:
        yield response <= 0, "is not above zero, as --noise proportional needs,"

    def variance(self, mean: Array) -> Array:
        return mean**2

    def pilots(self, problem: Problem) -> list[Problem]:
        return [problem.reweighted(np.atleast_2d(problem.response) ** -2.0)]

    def _means(self, problem: Problem, values: Array) -> Array:
        return np.asarray(np.maximum(problem.fitted(values), _LEAST_SHARE * problem.response))

    def working_weights(self, problem: Problem, values: Array) -> Array:
        return self._means(problem, values) ** -2.0

    def row_deviances(self, problem: Problem, values: Array) -> Array:
        excess = problem.response / self._means(problem, values) - 1
        return np.asarray(2 * problem.weights * (excess - np.log1p(excess)))

    def deviance(self, problem: Problem, values: Array) -> Array:
        return np.asarray(self.row_deviances(problem, values).sum(axis=1))

    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        """Pearson's statistic."""
        return np.asarray(np.sum(self.standardised(problem, values) ** 2, axis=1, keepdims=True))

    def normaliser(self, problem: Problem) -> Array:
        """By Stirling's formula, which is off by less than 0.01 a row up to 25% noise."""
        logs = np.log(problem.response) * (problem.weights > 0)
        return np.asarray(super().normaliser(problem) + 2 * logs.sum(axis=-1))

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        shapes = problem.weights / scale**2
        return rng.gamma(shapes, self._means(problem, values) / shapes, (count, problem.rows))

    def confidence_band(self, prospect: Prospect) -> tuple[Array, Array]:
        return on_log_scale(prospect)

    def prediction_band(self, prospect: Prospect) -> tuple[Array, Array]:
        shape = 1 / (prospect.scale**2 / prospect.weight + (prospect.error / prospect.mean) ** 2)
        tail = ndtr(-prospect.multiple)
        unit = prospect.mean / shape
        return unit * gammaincinv(shape, tail), unit * gammaincinv(shape, 1 - tail)


def on_log_scale(prospect: Prospect) -> tuple[Array, Array]:
    """A confidence band for a mean that can't be negative."""
    factor = np.exp(prospect.multiple * prospect.error / prospect.mean)
    reach = prospect.multiple * prospect.error
    is_clear = prospect.mean > prospect.error  # Nearer to zero, that scale would blow up.
    lower = np.where(is_clear, prospect.mean / factor, np.maximum(prospect.mean - reach, 0))
    return lower, np.where(is_clear, prospect.mean * factor, prospect.mean + reach)
