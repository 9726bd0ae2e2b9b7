"""A fitted formula or function, on new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.errors import InputError
from fitmill.es.function import FunctionModel
from fitmill.fitting.functions import bind_arguments, registered
from fitmill.formula.algebra import derivative
from fitmill.formula.binding import bind_columns, bind_names
from fitmill.formula.nodes import Node, number, parameter, replace
from fitmill.formula.parser import parse_expression
from fitmill.formula.printer import to_text
from fitmill.rows import numbers, predicted
from fitmill.tables.table import Table


@dataclass(frozen=True)
class Curve:
    expression: str
    model: str | None
    function: Callable[..., object] | None
    estimates: Mapping[str, float]
    origins: Mapping[str, str]

    def text(self) -> str:
        if self.model is None:
            return to_text(self._fitted(self._node()))
        arguments = self.expression.removesuffix(")").rpartition("(")[2].split(", ")
        spelt = (
            f"{name}={self.estimates[name]!r}" if name in self.estimates else name
            for name in arguments
        )
        return f"{self.model}({', '.join(spelt)})"

    def values(self, table: Table) -> Array:
        if self.model is None:
            return predicted(self._fitted(self._node()), table, self.origins)
        model, inputs, complete = self._called_on(table, list(self.estimates))
        values = np.full(table.rows, np.nan)
        values[complete] = model.call(np.array(list(self.estimates.values())), inputs)
        return values

    def slopes(self, table: Table, names: Sequence[str]) -> Array:
        """The derivative by each of these parameters, as columns."""
        if self.model is None:
            nodes = (self._fitted(derivative(self._node(), parameter(name))) for name in names)
            slopes = np.column_stack([predicted(each, table, self.origins) for each in nodes])
        else:
            model, inputs, complete = self._called_on(table, list(self.estimates))
            every = model.jacobian(
                np.array([list(self.estimates.values())]), [*inputs, 0 * inputs[0]]
            )
            slopes = np.zeros((table.rows, len(names)))
            slopes[complete] = np.vstack([every[model.names.index(name)] for name in names]).T
        return np.where(np.isfinite(slopes), slopes, 0)

    def noise(self, table: Table, sigma: str | None, weights: str | None) -> Array:
        """Each row's deviation, or its relative one. NaN if the table lacks the columns for it."""
        try:
            scale = bind_columns(sigma or weights or "1", table.header, "in the weights")
        except InputError:
            return np.full(table.rows, np.nan)
        with np.errstate(all="ignore"):
            return predicted(scale, table, self.origins) ** (1 if sigma else -0.5)

    def _node(self) -> Node:
        return bind_names(
            parse_expression(self.expression), {name: parameter(name) for name in self.estimates}
        )

    def _fitted(self, node: Node) -> Node:
        return replace(
            node, {parameter(name): number(value) for name, value in self.estimates.items()}
        )

    def _called_on(
        self, table: Table, names: list[str]
    ) -> tuple[FunctionModel, list[Array], Array]:
        function = self.function or registered(str(self.model))
        arguments = bind_arguments(function, table.header, names)
        if missing := [name for name in arguments.parameters if name not in names]:
            raise InputError(f"There is no column '{missing[0]}', which the model needs.")
        inputs = [
            numbers(table, name, self.origins.get(name)) for name in arguments.columns.values()
        ]
        complete = np.asarray(np.isfinite(inputs).all(axis=0))
        return (
            FunctionModel(function, arguments.columns, names, False),
            [each[complete] for each in inputs],
            complete,
        )
