"""What searches need of a model.

For variable projection, a model is offset + Σ coefficient × basis term. The coefficients are its
*linear* parameters. The others, on which the offset and the basis depend, are *nonlinear*, and
are all that a search has to find.
"""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fitmill.curvefit.model.structure import Structure
from fitmill.curvefit.observations import Observations
from fitmill.formula.nodes import Node
from fitmill.numerics.arrays import Array


@dataclass(frozen=True)
class Abilities:
    is_vectorised: bool  # Many candidates cost little more than one, so they are worth batching.
    has_structure: bool  # Its `structure` says where to start, and which optima are equivalent.
    splits_rows: bool  # A row's value needs no other row, so rows may be sorted, sampled or shared.
    is_thread_safe: bool
    accuracy: float  # Of its derivatives, as a share of their size.
    rounding: float = 4 * sys.float_info.epsilon  # Of its values, which were rounded a few times.
    is_integrated: bool = False  # It is differential equations, which have a search of their own.


class Evaluable(Protocol):
    """Some outputs of a model for many candidates, each times the root of its row's weight.

    A `population` has the shape (candidates, parameters). With a batch, the n-th candidate is
    evaluated on the n-th member.
    """

    @property
    def operations(self) -> int:
        """Roughly, for one candidate on one row."""

    @property
    def outputs(self) -> int: ...

    def __call__(self, population: Array, observations: Observations) -> list[Any]:
        """Each output, in a shape that broadcasts to (candidates, rows)."""

    def group_size(self, candidates: int, rows: int) -> int:
        """How many candidates are best evaluated together."""

    def sums_of_squares(
        self, population: Array, observations: Observations, groups: range
    ) -> Array:
        """Of the first output, for some groups of candidates: (groups, group size)."""


class Model(Protocol):
    abilities: Abilities
    inputs: list[Node]  # The columns that it reads, and its comparisons of columns with text.
    parameters: list[Node]
    linear: Array  # Positions in `parameters`, in the order of the basis.
    nonlinear: Array
    structure: Structure

    @property
    def residual(self) -> Evaluable:
        """Given all parameters: the response less the model."""

    @property
    def jacobian(self) -> Evaluable:
        """Given all parameters: the derivative by each, then the residual."""

    @property
    def terms(self) -> Evaluable:
        """Given the nonlinear parameters: the basis, then the response less the offset."""

    @property
    def terms_and_slopes(self) -> Evaluable:
        """The same, then a derivative for each of `slopes`."""

    @property
    def slopes(self) -> Collection[tuple[int, int]]:
        """Which nonlinear parameter moves which term. The offset counts as the last term."""

    def holding(self, held: Mapping[int, float]) -> Model:
        """The model of the other parameters, with those at these positions held."""

    def tethered(self, derived: Node) -> Model:
        """The model for one more row, where `IS_READING` is 0 and it gives a derived quantity."""

    def roughened(self, values: Array, observations: Observations, length: float) -> Model:
        """A quicker model, whose residuals at `values` are within this length of its own."""
        return self

    def error_length(self, values: Array, observations: Observations) -> Array:
        """How far each candidate's residuals move if they are computed more finely."""
        return np.zeros(len(values))

    def why_undefined(self, observations: Observations, values: Array) -> str:
        """What to tell a user when no candidate was finite. `values` is one that failed."""

    def why_out_of_range(self, observations: Observations) -> str | None:
        """What to tell a user if a failed fit may be due to a column's offset."""
        return None

    @property
    def is_linear(self) -> bool:
        return not len(self.nonlinear)

    @property
    def even(self) -> Array:
        """A mask of all parameters: those whose sign makes no difference."""
        return self.joined(self.structure.even, np.zeros(len(self.linear))).astype(bool)

    def joined(self, nonlinear: Array, coefficients: Array) -> Array:
        """Put the two sorts of parameter back into the order of `parameters`."""
        values = np.empty((*nonlinear.shape[:-1], len(self.parameters)))
        values[..., self.nonlinear] = nonlinear
        values[..., self.linear] = coefficients
        return values
