"""A formula as a model: split into its linear and nonlinear parameters, and compiled."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fitmill.curvefit.model.offsets import shifted
from fitmill.curvefit.model.protocol import Abilities, Evaluable, Model
from fitmill.curvefit.model.structure import Structure
from fitmill.curvefit.observations import IS_READING, RESPONSE, ROOT_WEIGHT, Observations
from fitmill.formula.algebra import derivative, linear_parameters, simple, substitute
from fitmill.formula.nodes import ZERO, Node, leaves, make, number, replace
from fitmill.formula.printer import to_text
from fitmill.formula.program import Program
from fitmill.numerics.arrays import Array


class FormulaModel(Model):
    abilities = Abilities(
        is_vectorised=True,
        has_structure=True,
        splits_rows=True,
        is_thread_safe=True,
        accuracy=1e-13,
    )

    def __init__(
        self, expression: Node, is_weighted: bool, sides: Sequence[tuple[str, Node]] = ()
    ) -> None:
        """`sides` are the left and right of each response as it was written, for messages."""
        self._sides = sides
        self._expression = expression
        self._is_weighted = is_weighted
        self.inputs = leaves([expression], "column", "match")
        self.parameters = leaves([expression], "parameter")
        found = linear_parameters(expression, self.parameters)
        basis = {leaf: derivative(expression, leaf) for leaf in found}
        # Terms that all candidates share come first, so that they are orthogonalised only once.
        linear = sorted(found, key=lambda leaf: basis[leaf].has_parameters)
        nonlinear = [leaf for leaf in self.parameters if leaf not in basis]
        self.linear = np.array([self.parameters.index(leaf) for leaf in linear], int)
        self.nonlinear = np.array([self.parameters.index(leaf) for leaf in nonlinear], int)
        offset = substitute(expression, dict.fromkeys(linear, ZERO)) if linear else expression
        self.structure = Structure(expression, [basis[leaf] for leaf in linear], offset, nonlinear)

    def holding(self, held: Mapping[int, float]) -> Model:
        values = {self.parameters[index]: number(value) for index, value in held.items()}
        return FormulaModel(replace(self._expression, values), self._is_weighted, self._sides)

    def tethered(self, derived: Node) -> Model:
        return FormulaModel(make("where", IS_READING, self._expression, derived), is_weighted=True)

    @cached_property
    def slopes(self) -> dict[tuple[int, int], Node]:
        every = {
            (index, term): derivative(node, leaf)
            for index, leaf in enumerate(self.structure.nonlinear)
            for term, node in enumerate([*self.structure.basis, self.structure.offset])
        }
        return {place: slope for place, slope in every.items() if slope is not ZERO}

    @cached_property
    def residual(self) -> Evaluable:
        return self._compiled([simple("-", RESPONSE, self._expression)], self.parameters)

    @cached_property
    def jacobian(self) -> Evaluable:
        slopes = [derivative(self._expression, leaf) for leaf in self.parameters]
        return self._compiled([*slopes, simple("-", RESPONSE, self._expression)], self.parameters)

    @cached_property
    def terms(self) -> Evaluable:
        return self._compiled(self._term_nodes(), self.structure.nonlinear)

    @cached_property
    def terms_and_slopes(self) -> Evaluable:
        outputs = [*self._term_nodes(), *self.slopes.values()]
        return self._compiled(outputs, self.structure.nonlinear)

    def _term_nodes(self) -> list[Node]:
        return [*self.structure.basis, simple("-", RESPONSE, self.structure.offset)]

    def _compiled(self, outputs: list[Node], parameters: Sequence[Node]) -> Evaluable:
        inputs = [*self.inputs, RESPONSE]
        if self._is_weighted:
            inputs.append(ROOT_WEIGHT)
            outputs = [make("*", output, ROOT_WEIGHT) for output in outputs]
        return _Compiled(outputs, parameters, inputs)

    def why_out_of_range(self, observations: Observations) -> str | None:
        remedies = [(left, shifted(right, observations.inputs)) for left, right in self._sides]
        if remedies == list(self._sides):
            return None
        return (
            "The formula has an exponential of a column that is far from zero, so the factor "
            "before it is beyond what can be computed. Measure the column from nearby: "
        ) + "; ".join(f"{left} = {to_text(right)}" for left, right in remedies)

    def why_undefined(self, observations: Observations, values: Array) -> str:
        return self.why_out_of_range(observations) or (
            "The formula overflows or is undefined on some row, whatever parameters were tried. "
            "Check for a division by zero, or the log or root of a negative column; "
            "--where can leave such rows out."
        )


class _Compiled:
    """A program that finds its inputs by name."""

    def __init__(self, outputs: list[Node], parameters: Sequence[Node], inputs: list[Node]) -> None:
        self._program = Program(outputs, parameters, inputs)
        self._inputs = inputs
        self.operations = self._program.operations
        self.outputs = len(outputs)

    def __call__(self, population: Array, observations: Observations) -> list[Any]:
        return self._program(population, self._arrays(observations))

    def group_size(self, candidates: int, rows: int) -> int:
        return self._program.group_size(candidates, rows)

    def sums_of_squares(
        self, population: Array, observations: Observations, groups: range
    ) -> Array:
        return self._program.sums_of_squares(population, self._arrays(observations), groups)

    def _arrays(self, observations: Observations) -> list[Array]:
        return [observations.by_leaf[leaf] for leaf in self._inputs]
