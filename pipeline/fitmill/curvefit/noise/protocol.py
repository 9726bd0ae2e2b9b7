"""What searches and inference need of a noise model.

`values` are estimates of all parameters, (members, parameters): one row for a single table.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from fitmill.numerics.arrays import Array

if TYPE_CHECKING:
    from fitmill.curvefit.problem import Problem


class Prospect(NamedTuple):
    """What a fit knows of some new rows. Each array has a value for every row."""

    mean: Array
    error: Array  # The curve's standard error.
    scale: Array
    weight: Array
    multiple: Array  # Of a standard error, to span 95%.


@dataclass(frozen=True)
class Noise(ABC):
    is_absolute: bool = False  # Whether the rows' weights state their deviations, as with --sigma.

    # If not, the search ends in iteratively reweighted least squares.
    is_least_squares: ClassVar[bool] = False
    # If so, errors come from the Fisher information, which the working weights give.
    has_likelihood: ClassVar[bool] = True

    @property
    @abstractmethod
    def estimated_scales(self) -> int:
        """How many measures of the noise's size the likelihood takes from the scatter."""

    @abstractmethod
    def working_weights(self, problem: Problem, values: Array) -> Array:
        """The further weights under which least squares steps to the optimum: (members, rows)."""

    @abstractmethod
    def deviance(self, problem: Problem, values: Array) -> Array:
        """Each member's misfit: −2 log-likelihood at a scale of 1, less a constant."""

    @abstractmethod
    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        """The sums that give the scale, (members, sums). Those of several groups add up."""

    @abstractmethod
    def scale(self, scatter: Array, dof: Array) -> Array:
        """What each member's standard errors are multiplied by."""

    @abstractmethod
    def log_likelihood(self, problem: Problem, deviance: Array) -> Array:
        """For each member, or NaN if there is none."""

    @abstractmethod
    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        """Responses that one table might as well have had: (count, rows)."""

    def variance(self, mean: Array) -> Array:
        """Of a reading with a weight of 1, at a scale of 1."""
        return np.ones_like(mean)

    def impossible(self, response: Array) -> Iterator[tuple[Array, str]]:
        """Masks of the readings that this noise can't give, each with what is wrong with them."""
        return iter(())

    def deviances(self, problem: Problem, rivals: Sequence[Array]) -> list[Array]:
        """Of some rival `values`, on one scale."""
        return [self.deviance(problem, values) for values in rivals]

    def pilots(self, problem: Problem) -> list[Problem]:
        """The least-squares problems from whose global optima the reweighting starts."""
        return [problem]

    def is_out_of_range(self, problem: Problem, values: Array) -> Array:
        """Whether each member's curve has a mean that this noise can't."""
        return np.zeros(len(values), bool)

    def softened(self, problem: Problem) -> Problem:
        """With the readings moved away from the limits of that range."""
        return problem

    def standardised(self, problem: Problem, values: Array) -> Array:
        """Residuals that scatter alike in every row, if the noise is as this model has it."""
        return np.asarray(
            problem.residuals(values) * np.sqrt(self.working_weights(problem, values))
        )

    def is_dense(self, problem: Problem, values: Array) -> Array:
        """A mask of the rows whose standardised residuals are about Gaussian."""
        return np.atleast_2d(problem.weights > 0)

    def response_deviations(self, problem: Problem, values: Array) -> Array | float:
        """Each response's deviation over the scale: (members, responses)."""
        return 1.0

    def scale_dof(self, dof: Array, scale: Array) -> Array:
        """The degrees of freedom behind the scale: infinite where it was taken as given."""
        return np.where(self.estimated_scales, dof, np.inf)

    def critical_value(self, dof: Array, scale: Array) -> Array:
        """The multiple of a standard error that spans 95%."""
        return t_value(self.scale_dof(dof, scale))

    def confidence_band(self, prospect: Prospect) -> tuple[Array, Array]:
        reach = prospect.multiple * prospect.error
        return prospect.mean - reach, prospect.mean + reach

    def prediction_band(self, prospect: Prospect) -> tuple[Array, Array]:
        reading = prospect.scale / np.sqrt(prospect.weight)
        reach = prospect.multiple * np.hypot(prospect.error, reading)
        return prospect.mean - reach, prospect.mean + reach


def t_value(dof: Array) -> Array:
    """The 97.5% point of t. It is slow to find, and groups have few distinct `dof`."""
    distinct, positions = np.unique(dof, return_inverse=True)
    return np.asarray(stdtrit(distinct, 0.975)[positions])
