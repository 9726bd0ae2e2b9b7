"""What a search finds: a series of models of growing size, with their checking errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from fitmill.formula.nodes import Node
from fitmill.gmdh.equation import Definitions, Needs
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


class Written(NamedTuple):
    form: str  # "polynomial" or "network".
    size: int  # Terms besides the constant, or neurons.
    expression: Node  # For the target, in its own units.
    needs: Needs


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
    def write(self, problem: Problem, definitions: Definitions) -> list[Written]: ...


@portable
@dataclass(frozen=True)
class Findings:
    families: list[Family]
    chosen: int  # Counting through the models of all families.
    candidates: int
