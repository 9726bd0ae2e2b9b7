"""A formula as a model: split into its linear and searched parameters, and compiled."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fitmill.curvefit.model.structure import Anatomy
from fitmill.formula.algebra import derivative, linear_parameters, simple, substitute
from fitmill.formula.nodes import ZERO, Node, column, leaves, make, number, replace
from fitmill.formula.program import Program
from fitmill.numerics.arrays import Array

# No column of a table can have these names, since text is refused if it holds a NUL.
RESPONSE, WEIGHT = column("\0response"), column("\0weight")


class Evaluable(Protocol):
    """What searches use of a `Program`."""

    operations: int
    outputs: int

    def __call__(self, population: Array, inputs: Sequence[Array]) -> list[Any]: ...

    def group_size(self, candidates: int, rows: int) -> int: ...

    def sums_of_squares(
        self, population: Array, inputs: Sequence[Array], groups: range
    ) -> Array: ...


class Model:
    """The formula is offset + Σ coefficient × basis, and every output is weighted.

    Its inputs are the data leaves, then the response, then the root of the weight if weighted.
    """

    is_opaque = False  # Whether it is slow, has no visible structure, and needs all rows at once.
    accuracy = 1e-13  # Of its derivatives.

    def __init__(self, expression: Node, weighted: bool) -> None:
        self.expression, self.weighted = expression, weighted
        self.parameters = leaves([expression], "parameter")
        self.data = leaves([expression], "column", "match")
        self.inputs = [*self.data, RESPONSE, *[WEIGHT] * weighted]
        found = linear_parameters(expression, self.parameters)
        basis = {each: derivative(expression, each) for each in found}
        # Terms that all candidates share come first, so that they are orthogonalised only once.
        linear = sorted(found, key=lambda each: basis[each].has_parameters)
        self.searched = [each for each in self.parameters if each not in basis]
        self.basis = [basis[each] for each in linear]
        self.offset = substitute(expression, dict.fromkeys(linear, ZERO)) if linear else expression
        self.linear = np.array([self.parameters.index(each) for each in linear], int)
        self.nonlinear = np.array([self.parameters.index(each) for each in self.searched], int)

    def holding(self, held: Mapping[int, float]) -> "Model":
        """The model of the other parameters, with those at these positions held."""
        values = {self.parameters[index]: number(value) for index, value in held.items()}
        return Model(replace(self.expression, values), self.weighted)

    @cached_property
    def anatomy(self) -> Anatomy:
        return Anatomy(self.expression, self.basis, self.offset, self.searched)

    @cached_property
    def slopes(self) -> dict[tuple[int, int], Node]:
        """The derivatives that aren't zero, by searched parameter and term. The offset is last."""
        every = {
            (index, term): derivative(node, each)
            for index, each in enumerate(self.searched)
            for term, node in enumerate([*self.basis, self.offset])
        }
        return {place: slope for place, slope in every.items() if slope is not ZERO}

    @cached_property
    def residual(self) -> Evaluable:
        return self._compiled([simple("-", RESPONSE, self.expression)], self.parameters)

    @cached_property
    def jacobian(self) -> Evaluable:
        """The derivative by each parameter, then the residual."""
        slopes = [derivative(self.expression, each) for each in self.parameters]
        return self._compiled([*slopes, simple("-", RESPONSE, self.expression)], self.parameters)

    @cached_property
    def terms(self) -> Evaluable:
        """The basis, then what is left for it to fit."""
        return self._compiled([*self.basis, simple("-", RESPONSE, self.offset)], self.searched)

    @cached_property
    def terms_and_slopes(self) -> Evaluable:
        outputs = [*self.basis, simple("-", RESPONSE, self.offset), *self.slopes.values()]
        return self._compiled(outputs, self.searched)

    def _compiled(self, outputs: list[Node], parameters: Sequence[Node]) -> Program:
        weighted = [make("*", each, WEIGHT) if self.weighted else each for each in outputs]
        return Program(weighted, parameters, self.inputs)

    def joined(self, searched: Array, coefficients: Array) -> Array:
        """Put the two kinds of parameter back into the formula's order."""
        values = np.empty((*searched.shape[:-1], len(self.parameters)))
        values[..., self.nonlinear], values[..., self.linear] = searched, coefficients
        return values

    def why_undefined(self, inputs: Sequence[Array], values: Array) -> str:
        return (
            "The formula overflows or is undefined on some row, whatever parameters were tried. "
            "Check for a division by zero, or the log or root of a negative column; "
            "--where can leave such rows out."
        )
