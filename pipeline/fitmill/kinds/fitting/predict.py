"""Fitted formulas or functions on new rows, with their bands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.observations import Observations
from fitmill.errors import InputError
from fitmill.formula.algebra import derivative
from fitmill.formula.binding import bind_columns, bind_names
from fitmill.formula.nodes import Node, number, parameter
from fitmill.formula.parser import parse_expression
from fitmill.formula.printer import to_text
from fitmill.kinds.columns import leaf_values, predicted
from fitmill.kinds.fitting.figures import FitFigures
from fitmill.kinds.fitting.python_models import bind_arguments, registered
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table


def equation_text(expression: str, model: str | None, estimates: Mapping[str, float]) -> str:
    """The right side, with the estimates in place."""
    if model is None:
        values = {name: number(value) for name, value in estimates.items()}
        return to_text(bind_names(parse_expression(expression), values))
    arguments = expression.removesuffix(")").rpartition("(")[2].split(", ")
    spelt = (f"{name}={estimates[name]!r}" if name in estimates else name for name in arguments)
    return f"{model}({', '.join(spelt)})"


@dataclass(frozen=True)
class Curves:
    """Some fits of one model, and the rows of a table that each applies to."""

    expression: str
    function: Callable[..., object] | str | None  # Or its registered name; None for a formula.
    origins: Mapping[str, str]
    fits: Sequence[FitFigures]
    table: Table
    members: Array  # Each row's position in `fits`, or -1 if it has none.

    @cached_property
    def values(self) -> Array:
        if self.function is None:
            return self._evaluated(self._formula)
        values = np.full(self.table.rows, np.nan)
        for model, estimates, rows, inputs in self._calls():
            values[rows] = model.call(estimates, inputs)
        return values

    def reaches(self, noise: Noise, sigma: str | None, weights: str | None) -> dict[str, Array]:
        """Half the width of each 95% band, by the delta method."""
        curve = self._curve_deviations()
        scales = [1 if noise.is_scale_known else fit["residual_sd"] for fit in self.fits]
        reading = self._row_deviations(sigma, weights) * noise.relative_deviation(self.values)
        reading *= self._by_row(np.array(scales, float))
        multiple = self._by_row(noise.critical_value(np.array([fit["dof"] for fit in self.fits])))
        return {"confidence": multiple * curve, "prediction": multiple * np.hypot(curve, reading)}

    def _curve_deviations(self) -> Array:
        """The length of each row's slopes times its fit's covariance root."""
        free = [name for name, own in self.fits[0]["parameters"].items() if not own["fixed"]]
        slopes = np.nan_to_num(self._slopes(free), posinf=0, neginf=0)
        unknown = np.full((len(free), len(free)), np.nan)
        roots = np.array([fit["covariance_root"] or unknown for fit in self.fits])
        variances = np.zeros(self.table.rows)
        for direction in roots.T:  # (parameters, fits)
            moves = zip(slopes, map(self._by_row, direction), strict=True)
            variances += np.square(sum(slope * move for slope, move in moves))
        return np.sqrt(variances)

    def _row_deviations(self, sigma: str | None, weights: str | None) -> Array:
        """As the weights have them. NaN if the table lacks the columns for that."""
        try:
            given = bind_columns(sigma or weights or "1", self.table.header, "in the weights")
        except InputError:
            return np.full(self.table.rows, np.nan)
        with np.errstate(all="ignore"):
            return predicted(given, self.table, self.origins) ** (1 if sigma else -0.5)

    def _slopes(self, names: list[str]) -> Array:
        """The derivative by each named parameter: (names, rows)."""
        if self.function is None:
            nodes = (derivative(self._formula, parameter(name)) for name in names)
            return np.array([self._evaluated(node) for node in nodes])
        slopes = np.full((len(names), self.table.rows), np.nan)
        for model, estimates, rows, inputs in self._calls():
            observations = Observations(inputs, np.zeros(len(rows)))
            jacobian = model.jacobian(estimates[np.newaxis], observations)
            slopes[:, rows] = [jacobian[self._names.index(name)][0] for name in names]
        return slopes

    def _by_row(self, by_fit: Array) -> Array:
        if len(by_fit) == 1 and self.members.min(initial=0) == 0:
            return np.broadcast_to(by_fit, self.table.rows)
        return np.asarray(np.append(by_fit, np.nan)[self.members])

    @cached_property
    def _names(self) -> list[str]:
        return list(self.fits[0]["parameters"])

    @cached_property
    def _estimates(self) -> Array:
        """(fits, parameters)"""
        return np.array([[own["value"] for own in fit["parameters"].values()] for fit in self.fits])

    @cached_property
    def _formula(self) -> Node:
        parameters = {name: parameter(name) for name in self._names}
        return bind_names(parse_expression(self.expression), parameters)

    def _evaluated(self, node: Node) -> Array:
        by_row = map(self._by_row, self._estimates.T)
        estimates = dict(zip(map(parameter, self._names), by_row, strict=True))
        return predicted(node, self.table, self.origins, estimates)

    def _calls(self) -> Iterator[tuple[FunctionModel, Array, Array, dict[Node, Array]]]:
        """For each fit of a function: the model, its estimates, its rows, and their inputs."""
        function = registered(self.function) if isinstance(self.function, str) else self.function
        assert function
        arguments = bind_arguments(function, self.table.header, self._names)
        if missing := [name for name in arguments.parameters if name not in self._names]:
            raise InputError(f"There is no column '{missing[0]}', which the model needs.")
        model = FunctionModel(function, arguments.columns, self._names)
        inputs = leaf_values(self.table, model.inputs, self.origins)
        members = np.where(np.isfinite(list(inputs.values())).all(axis=0), self.members, -1)
        for member in np.unique(members[members >= 0]):
            rows = np.flatnonzero(members == member)
            own = {leaf: values[rows] for leaf, values in inputs.items()}
            yield model, self._estimates[member], rows, own
