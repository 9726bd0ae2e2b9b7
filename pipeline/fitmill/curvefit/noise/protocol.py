"""What searches and inference need of a noise model.

`values` are estimates of all parameters, (members, parameters): one row for a single table.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import stdtrit

from fitmill.numerics.arrays import Array

if TYPE_CHECKING:
    from fitmill.curvefit.problem import Problem


@dataclass(frozen=True)
class Noise(ABC):
    is_absolute: bool = False  # Whether the rows' weights state their deviations, as with --sigma.

    # If not, the search ends in iteratively reweighted least squares.
    is_least_squares: ClassVar[bool] = False
    # If so, errors come from the Fisher information, which the working weights give.
    has_likelihood: ClassVar[bool] = True

    @property
    @abstractmethod
    def is_scale_known(self) -> bool:
        """Whether errors take the noise's size as given, rather than from the scatter."""

    @abstractmethod
    def working_weights(self, problem: "Problem", values: Array) -> Array:
        """The further weights under which least squares steps to the optimum: (members, rows)."""

    @abstractmethod
    def deviances(self, problem: "Problem", rivals: Sequence[Array]) -> list[Array]:
        """The misfit of each of some rival `values`, on one scale on which 0 is a perfect fit."""

    @abstractmethod
    def scale(self, problem: "Problem", values: Array, rss: Array, dof: Array) -> Array:
        """What each member's standard errors are multiplied by."""

    @abstractmethod
    def log_likelihood(self, problem: "Problem", values: Array, rss: Array) -> Array:
        """For each member, or NaN if there is none."""

    @abstractmethod
    def simulate(
        self, problem: "Problem", values: Array, dof: int, rng: np.random.Generator, count: int
    ) -> Array:
        """Responses that one table might as well have had: (count, rows)."""

    def pilots(self, problem: "Problem") -> "list[Problem]":
        """The least-squares problems from whose global optima the reweighting starts."""
        return [problem]

    def standardised(self, problem: "Problem", values: Array) -> Array:
        """Residuals that scatter alike in every row, if the noise is as this model has it."""
        residuals = problem.residuals(values)
        if self.is_least_squares:
            return residuals
        return np.asarray(residuals * np.sqrt(self.working_weights(problem, values)))

    def relative_deviation(self, fitted: Array) -> Array | float:
        """How a reading's deviation follows the curve, apart from the scale and its weight."""
        return 1.0

    def critical_value(self, dof: Array | int) -> Array:
        """The multiple of a standard error that spans 95%."""
        return t_value(np.where(self.is_scale_known, np.inf, dof))


def t_value(dof: Array) -> Array:
    """The 97.5% point of t. It is slow to find, and groups have few distinct `dof`."""
    distinct, positions = np.unique(dof, return_inverse=True)
    return np.asarray(stdtrit(distinct, 0.975)[positions])
