"""Several responses, each with a deviation of its own, so that their units decide nothing.

With each variance at its most likely value, the likelihood's misfit is Σ rows × log(RSS / rows).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fitmill.curvefit.noise.gaussian import Gaussian, Scalable
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

GIVEN = -1
_LEAST_VARIANCE = 1e-14  # Of the readings' own. An exact response must leave the others some say.


@dataclass(frozen=True)
class ByResponse(Noise):
    each: Scalable = field(default_factory=Gaussian)
    # For each response, the number of its deviation, which others may share, or else GIVEN.
    deviations: tuple[int, ...] = ()

    @property
    def estimated_scales(self) -> int:
        return max(self.deviations) + 1

    def impossible(self, response: Array) -> Iterator[tuple[Array, str]]:
        return self.each.impossible(response)

    def _masks(self, problem: Problem) -> Array:
        """The rows of each estimated deviation: (deviations, members, rows)."""
        numbers = np.atleast_2d(np.take(self.deviations, problem.observations.response_numbers))
        is_own = numbers == np.arange(self.estimated_scales)[:, None, None]
        return np.asarray(is_own & (problem.weights > 0))

    def _variances(self, problem: Problem, squares: Array) -> Array:
        """From each row's deviance, (deviations, members)."""
        masks = self._masks(problem)
        variances = np.vecdot(masks, squares) / masks.sum(axis=2)
        return np.asarray(np.maximum(variances, _LEAST_VARIANCE * self._rough_variances(problem)))

    def _rough_variances(self, problem: Problem) -> Array:
        """From the differences of neighbouring readings, with no curve: (deviations, members)."""
        [pilot] = self.each.pilots(problem)
        masks = self._masks(problem)
        is_pair = masks[..., 1:] & masks[..., :-1]
        squares = np.diff(pilot.response) ** 2 * pilot.weights[..., 1:]
        differences = np.vecdot(is_pair, squares) / is_pair.sum(axis=2) / 2
        sizes = np.vecdot(masks, pilot.response**2 * pilot.weights) / masks.sum(axis=2)
        return np.where(differences > 0, differences, np.where(sizes > 0, sizes, 1))

    def _evening(self, problem: Problem, variances: Array) -> Array:
        """The weights that undo those variances: (members, rows)."""
        masks = self._masks(problem)
        return np.where(masks.any(axis=0), np.sum(masks / variances[..., None], axis=0), 1)

    def pilots(self, problem: Problem) -> list[Problem]:
        evening = self._evening(problem, self._rough_variances(problem))
        return [pilot.reweighted(evening) for pilot in self.each.pilots(problem)]

    def _fitted_variances(self, problem: Problem, values: Array) -> Array:
        return self._variances(problem, self.each.row_deviances(problem, values))

    def working_weights(self, problem: Problem, values: Array) -> Array:
        evening = self._evening(problem, self._fitted_variances(problem, values))
        return np.asarray(self.each.working_weights(problem, values) * evening)

    def deviance(self, problem: Problem, values: Array) -> Array:
        squares = self.each.row_deviances(problem, values)
        variances = self._variances(problem, squares)
        logs = np.sum(self._masks(problem).sum(axis=2) * np.log(variances), axis=0)
        return np.asarray(logs + np.vecdot(squares, self._evening(problem, variances)))

    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        return np.broadcast_to(problem.counts, len(values))[:, None].astype(float)

    def scale(self, scatter: Array, dof: Array) -> Array:
        """The most likely variances are too small by what was fitted."""
        return np.where(dof > 0, np.sqrt(scatter[:, 0] / dof), np.nan)

    def scale_dof(self, dof: Array, scale: Array) -> Array:
        """A parameter may rest on one deviation alone, which has only its share of them."""
        return np.asarray(dof / self.estimated_scales)

    def response_deviations(self, problem: Problem, values: Array) -> Array:
        variances = self._fitted_variances(problem, values)
        with_given = np.vstack([variances, np.ones(len(values))])
        return np.asarray(np.sqrt(with_given[list(self.deviations)].T))

    def log_likelihood(self, problem: Problem, deviance: Array) -> Array:
        return np.asarray(-(deviance + self.each.normaliser(problem)) / 2)

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        evened = problem.reweighted(self._evening(problem, self._fitted_variances(problem, values)))
        return self.each.simulate(replace(evened, noise=self.each), values, scale, rng, count)
