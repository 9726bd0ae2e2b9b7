"""A least-squares problem: a model, the rows to fit it to, and the limits on its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.arrays import Array
from fitmill.formula.algebra import derivative, linear_parameters, simple, substitute
from fitmill.formula.nodes import ONE, ZERO, Node, column, leaves, make
from fitmill.formula.program import Program

# No column of a table can have these names, since text is refused if it holds a NUL.
RESPONSE, WEIGHT = column("\0response"), column("\0weight")
EPSILON = float(np.finfo(float).eps)


class Model:
    """A formula, split as offset + Σ coefficient × basis, and compiled for each use.

    Its inputs are the data leaves, then the response, then the root of the weight if weighted.
    """

    def __init__(self, expression: Node, weighted: bool) -> None:
        self.expression = expression
        self.parameters = leaves([expression], "parameter")
        self.data = leaves([expression], "column", "match")
        self.inputs = [*self.data, RESPONSE, *[WEIGHT] * weighted]
        self._weight = WEIGHT if weighted else ONE
        found = linear_parameters(expression, self.parameters)
        basis = {each: derivative(expression, each) for each in found}
        # Terms that all candidates share come first, so that they are orthogonalised only once.
        linear = sorted(found, key=lambda each: basis[each].has_parameters)
        self.searched = [each for each in self.parameters if each not in basis]
        self.basis = [basis[each] for each in linear]
        self.offset = substitute(expression, dict.fromkeys(linear, ZERO))
        self.linear = np.array([self.parameters.index(each) for each in linear], int)
        self.nonlinear = np.array([self.parameters.index(each) for each in self.searched], int)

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
    def residual(self) -> Program:
        return self._compiled([simple("-", RESPONSE, self.expression)], self.parameters)

    @cached_property
    def jacobian(self) -> Program:
        """The derivative by each parameter, then the residual."""
        slopes = [derivative(self.expression, each) for each in self.parameters]
        return self._compiled([*slopes, simple("-", RESPONSE, self.expression)], self.parameters)

    @cached_property
    def terms(self) -> Program:
        """The basis, then what is left for it to fit."""
        return self._compiled([*self.basis, simple("-", RESPONSE, self.offset)], self.searched)

    @cached_property
    def terms_and_slopes(self) -> Program:
        outputs = [*self.basis, simple("-", RESPONSE, self.offset), *self.slopes.values()]
        return self._compiled(outputs, self.searched)

    def _compiled(self, outputs: list[Node], parameters: Sequence[Node]) -> Program:
        weighted = [each if self._weight is ONE else make("*", each, WEIGHT) for each in outputs]
        return Program(weighted, parameters, self.inputs)

    def joined(self, searched: Array, coefficients: Array) -> Array:
        """Put the two kinds of parameter back into the formula's order."""
        values = np.empty((*searched.shape[:-1], len(self.parameters)))
        values[..., self.nonlinear], values[..., self.linear] = searched, coefficients
        return values


@dataclass(frozen=True)
class Box:
    lower: Array
    upper: Array

    def __getitem__(self, index: Any) -> "Box":
        return Box(self.lower[index], self.upper[index])

    @cached_property
    def is_open(self) -> bool:
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    def clip(self, values: Array) -> Array:
        return values if self.is_open else np.clip(values, self.lower, self.upper)


@dataclass(frozen=True)
class Problem:
    model: Model
    inputs: list[Array]  # One array for each of the model's inputs, sorted by the first.
    box: Box
    start: Array  # NaN where none was given.
    seed: int

    @property
    def rows(self) -> int:
        return len(self.inputs[0])

    @property
    def response(self) -> Array:
        return self.inputs[len(self.model.data)]

    @property
    def root_weights(self) -> Array | None:
        return self.inputs[-1] if self.model.inputs[-1] is WEIGHT else None

    @cached_property
    def searched_box(self) -> Box:
        return self.box[self.model.nonlinear]

    @cached_property
    def linear_box(self) -> Box:
        return self.box[self.model.linear]

    @cached_property
    def response_norm(self) -> float:
        weights = self.root_weights
        return float(np.linalg.norm(self.response if weights is None else self.response * weights))

    def rounding(self, rss: Any) -> Any:
        """How far rounding errors alone may move a residual sum of squares."""
        error = 4 * EPSILON * self.response_norm
        return error * (error + 2 * np.sqrt(rss / self.rows))

    def subset(self, rows: Array | slice) -> "Problem":
        return Problem(
            self.model, [each[rows] for each in self.inputs], self.box, self.start, self.seed
        )
