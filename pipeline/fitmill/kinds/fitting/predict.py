"""Fitted formulas or functions on new rows, with their bands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.noise.protocol import Noise, Prospect
from fitmill.curvefit.observations import Observations
from fitmill.errors import InputError
from fitmill.formula.algebra import derivative
from fitmill.formula.binding import bind_columns, bind_names, column_names
from fitmill.formula.nodes import Node, number, parameter
from fitmill.formula.parser import parse_expression
from fitmill.formula.printer import to_text
from fitmill.kinds.columns import as_column, leaf_values, observed, predicted
from fitmill.kinds.fitting.figures import FitFigures
from fitmill.kinds.fitting.python_models import bind_arguments, registered
from fitmill.kinds.fitting.records import Band, ResponseModel
from fitmill.kinds.fitting.trials import is_expected_count
from fitmill.numerics.arrays import Array, rows_by_group
from fitmill.tables.table import Table

BandKind = Literal["confidence", "prediction"]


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
    """Some fits of one response's model, and the rows of a table that each applies to."""

    model: ResponseModel
    function: Callable[..., object] | str | None  # Or its registered name; None for a formula.
    noise: Noise
    trials: str | None
    origins: Mapping[str, str]
    fits: Sequence[FitFigures]
    table: Table
    members: Array  # Each row's position in `fits`, or -1 if it has none.

    @cached_property
    def values(self) -> Array:
        if self.function is None:
            return self._evaluated(self.formula)
        values = np.full(self.table.rows, np.nan)
        for model, estimates, rows, inputs in self._calls():
            values[rows] = model.call(estimates, inputs)
        return values

    def at(self, rows: Array, name: str, places: Array) -> Curves:
        """On some of the rows, with one input set to each of `places`."""
        table = self.table.subset(rows).with_column(name, as_column(places, self.origins.get(name)))
        return replace(self, table=table, members=self.members[rows])

    @property
    def inputs(self) -> list[str]:
        """The columns that a formula uses."""
        return column_names(self.formula)

    @property
    def observed(self) -> Array | None:
        return observed(
            bind_names(parse_expression(self.model.response), {}), self.table, self.origins
        )

    def band(self, kind: BandKind) -> Band:
        noise = self.noise
        method = noise.confidence_band if kind == "confidence" else noise.prediction_band
        with np.errstate(all="ignore"):
            lower, upper = method(self._prospect)
            return Band(self.values, lower * self._unit, upper * self._unit)

    def nominal_deviations(self, means: Array) -> Array:
        """Of each row's reading about such a mean, before they are scaled to the scatter."""
        variances = self.noise.variance(means / self._unit) / self.weights
        return np.asarray(np.sqrt(variances) * self._unit)

    @property
    def deviations(self) -> Array:
        """Of each row's reading. Those of --sigma are as it gives them."""
        scale = 1 if self.model.sigma else self._prospect.scale
        return np.asarray(scale * self.nominal_deviations(self.values))

    @cached_property
    def _prospect(self) -> Prospect:
        """The curve's error is by the delta method."""
        scales = np.array([self._scale(fit) for fit in self.fits], float)
        dof = np.array([fit["dof"] for fit in self.fits])
        if self.noise.estimated_scales and not (self.model.sigma or self.model.weights):
            dof = dof / (len(self.fits[0]["responses"]) or 1)  # Its deviation is its own.
        return Prospect(
            mean=self.values / self._unit,
            error=self.errors / self._unit,
            scale=self._by_row(scales),
            weight=self.weights,
            multiple=self._by_row(self.noise.critical_value(dof, scales)),
        )

    def _scale(self, fit: FitFigures) -> float | None:
        if fit["responses"]:
            return fit["responses"][self.model.name]["residual_sd"]
        return 1 if self.noise.is_absolute and self.noise.is_least_squares else fit["residual_sd"]

    @cached_property
    def _unit(self) -> Array | float:
        """The trials, if the curve counts successes: the noise model is of their share."""
        if self.trials is None or self.function is not None:
            return 1.0
        trials = bind_names(parse_expression(self.trials), {})
        return self.weights if is_expected_count(self.formula, trials) else 1.0

    @cached_property
    def errors(self) -> Array:
        """The curve's standard errors: the length of the slopes times the covariance's root."""
        free = [name for name, own in self.fits[0]["parameters"].items() if not own["fixed"]]
        slopes = np.nan_to_num(self._slopes(free), posinf=0, neginf=0)
        unknown = np.full((len(free), len(free)), np.nan)
        roots = np.array([fit["covariance_root"] or unknown for fit in self.fits])
        variances = np.zeros(self.table.rows)
        for direction in roots.T:  # (parameters, fits)
            moves = zip(slopes, map(self._by_row, direction), strict=True)
            variances += np.square(sum(slope * move for slope, move in moves))
        return np.sqrt(variances)

    @cached_property
    def weights(self) -> Array:
        """NaN if the table lacks the columns for them."""
        text = self.model.sigma or self.model.weights or self.trials or "1"
        try:
            given = bind_columns(text, self.table.header, "in the weights")
        except InputError:
            return np.full(self.table.rows, np.nan)
        return predicted(given, self.table, self.origins) ** (-2 if self.model.sigma else 1)

    def _slopes(self, names: list[str]) -> Array:
        """The derivative by each named parameter: (names, rows)."""
        if self.function is None:
            nodes = (derivative(self.formula, parameter(name)) for name in names)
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
    def formula(self) -> Node:
        parameters = {name: parameter(name) for name in self._names}
        return bind_names(parse_expression(self.model.expression), parameters)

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
        for member, rows in rows_by_group(members):
            own = {leaf: values[rows] for leaf, values in inputs.items()}
            yield model, self._estimates[member], rows, own
