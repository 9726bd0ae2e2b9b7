"""What a search finds: series of models of growing size, with their checking errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fitmill.formula.nodes import Node
from fitmill.gmdh.equation import Definitions
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable

# A model that leaves more of the target's variance than this can't be trusted to extrapolate.
TRUSTED_ERROR = 0.05
AMPLE_ROWS = 20_000  # For fitting a model that has not been chosen.


class Named(NamedTuple):
    """A law with a parameter for each of its constants."""

    expression: Node
    parameters: dict[str, tuple[float, float]]  # Each one's value and standard error.
    is_relative: bool  # Whether its errors grow with the target.
    leaves_noise: bool  # And nothing else.


class Written(NamedTuple):
    form: str  # "law", "polynomial", "piecewise" or "network".
    size: int  # Terms besides the constant, or neurons.
    expression: Node  # For the target, in its own units.
    named: Named | None = None


@dataclass(frozen=True)
class Family(ABC):
    errors: list[float]  # For the standardised target.

    @abstractmethod
    def features(self, problem: Problem) -> Array:
        """The features that any of the models reads, in order."""

    @abstractmethod
    def predictions(self, problem: Problem, raw: Array) -> Array:
        """Each model's standardised prediction. `raw` has a row for every feature."""

    @abstractmethod
    def refitted(self, problem: Problem) -> Self:
        """The same forms, with their constants fitted to another problem's searched rows."""

    @abstractmethod
    def write(self, problem: Problem, definitions: Definitions) -> list[Written]: ...


@portable
@dataclass(frozen=True)
class Findings:
    families: list[Family]
    chosen: int  # Counting through the models of all families.
    candidates: int

    @property
    def errors(self) -> list[float]:
        return [error for family in self.families for error in family.errors]

    def features(self, problem: Problem) -> Array:
        return np.unique(np.concatenate([own.features(problem) for own in self.families])).astype(
            int
        )

    def raw(self, problem: Problem, rows: Array) -> Array:
        """(features, rows), of which only the features that some model reads are filled in."""
        raw = np.empty((len(problem.features), len(rows)))
        used = self.features(problem)
        raw[used] = problem.features.raw(rows, used)
        return raw

    def predictions(self, problem: Problem, raw: Array) -> Array:
        """Standardised, and not yet held within the target's natural bounds: (models, rows)."""
        return np.vstack([family.predictions(problem, raw) for family in self.families])

    @property
    def choice(self) -> tuple[Family, int]:
        """The chosen model's family, and its number there."""
        every = [(own, number) for own in self.families for number in range(len(own.errors))]
        return every[self.chosen]

    def chosen_predictions(self, problem: Problem, raw: Array) -> Array:
        family, number = self.choice
        return np.asarray(family.predictions(problem, raw)[number])
