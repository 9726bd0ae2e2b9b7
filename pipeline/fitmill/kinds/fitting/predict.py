"""Fitted formulas or functions on new rows, with their bands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.observations import Observations
from fitmill.errors import InputError
from fitmill.formula.algebra import derivative
from fitmill.formula.binding import bind_columns, bind_names
from fitmill.formula.nodes import Node, column, number, parameter
from fitmill.formula.parser import parse_expression
from fitmill.formula.printer import to_text
from fitmill.kinds.columns import numbers, predicted
from fitmill.kinds.fitting.python_models import bind_arguments, registered
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table


def equation_text(expression: str, model: str | None, estimates: Mapping[str, float]) -> str:
    """The right side, with the estimates in place."""
    if model is None:
        return to_text(
            bind_names(
                parse_expression(expression),
                {name: number(value) for name, value in estimates.items()},
            )
        )
    arguments = expression.removesuffix(")").rpartition("(")[2].split(", ")
    spelt = (f"{name}={estimates[name]!r}" if name in estimates else name for name in arguments)
    return f"{model}({', '.join(spelt)})"


@dataclass(frozen=True)
class Curves:
    """Some fits of one model, and the rows of a table that each applies to."""

    expression: str
    function: Callable[..., object] | str | None  # Or its registered name; None for a formula.
    origins: Mapping[str, str]
    fits: Sequence[Mapping[str, Any]]  # Each with the figures of a `Fit`.
    table: Table
    members: Array  # Each row's position in `fits`, or -1 if it has none.

    def values(self) -> Array:
        return np.asarray(self._evaluated([None])[0])

    def reaches(self, sigma: str | None, weights: str | None, noise: Noise) -> dict[str, Array]:
        """Half the width of each 95% band."""
        free = [name for name, each in self.fits[0]["parameters"].items() if not each["fixed"]]
        slopes = np.nan_to_num(self._evaluated(free), posinf=0, neginf=0)
        unknown = np.full((len(free),) * 2, np.nan)
        roots = np.array([each["covariance_root"] or unknown for each in self.fits])
        spread = (
            sum(
                slope * self._by_row(entries) for slope, entries in zip(slopes, column, strict=True)
            )
            for column in roots.T
        )
        curve = np.sqrt(sum(np.square(each) for each in spread))
        deviations = np.array(
            [1 if noise.is_scale_known else each["residual_sd"] for each in self.fits], float
        )
        reading = (
            self._noise(sigma, weights)
            * noise.relative_deviation(self.values())
            * self._by_row(deviations)
        )
        multiple = self._by_row(noise.critical_value(np.array([each["dof"] for each in self.fits])))
        return {"confidence": multiple * curve, "prediction": multiple * np.hypot(curve, reading)}

    def _by_row(self, by_fit: Array) -> Array:
        if len(by_fit) == 1 and self.members.min(initial=0) == 0:
            return np.broadcast_to(by_fit, self.table.rows)
        return np.asarray(np.append(by_fit, np.nan)[self.members])

    def _evaluated(self, names: Sequence[str | None]) -> Array:
        """The derivative by each named parameter, or for None the value itself."""
        every = list(self.fits[0]["parameters"])
        estimates = np.array(
            [[each["value"] for each in fit["parameters"].values()] for fit in self.fits]
        )
        if self.function is not None:
            return self._called(names, every, estimates)
        model = bind_names(
            parse_expression(self.expression), {name: parameter(name) for name in every}
        )
        known: dict[Node, Array] = {
            parameter(name): self._by_row(each)
            for name, each in zip(every, estimates.T, strict=True)
        }
        nodes = (model if name is None else derivative(model, parameter(name)) for name in names)
        return np.array([predicted(each, self.table, self.origins, known) for each in nodes])

    def _called(self, names: Sequence[str | None], every: list[str], estimates: Array) -> Array:
        function = registered(self.function) if isinstance(self.function, str) else self.function
        assert function
        arguments = bind_arguments(function, self.table.header, every)
        if missing := [name for name in arguments.parameters if name not in every]:
            raise InputError(f"There is no column '{missing[0]}', which the model needs.")
        columns = [
            numbers(self.table, name, self.origins.get(name)) for name in arguments.columns.values()
        ]
        model, members = (
            FunctionModel(function, arguments.columns, every),
            np.where(np.isfinite(columns).all(axis=0), self.members, -1),
        )
        found = np.full((len(names), self.table.rows), np.nan)
        for member in np.unique(members[members >= 0]):
            inputs = {
                column(name): each[members == member]
                for name, each in zip(arguments.columns.values(), columns, strict=True)
            }
            if names == [None]:
                found[0, members == member] = model.call(estimates[member], inputs)
            else:
                slopes = model.jacobian(
                    estimates[[member]],
                    Observations(inputs, np.zeros(np.count_nonzero(members == member))),
                )
                found[:, members == member] = [slopes[every.index(str(name))][0] for name in names]
        return found

    def _noise(self, sigma: str | None, weights: str | None) -> Array:
        """Each row's deviation, or its relative one. NaN if the table lacks the columns for it."""
        try:
            scale = bind_columns(sigma or weights or "1", self.table.header, "in the weights")
        except InputError:
            return np.full(self.table.rows, np.nan)
        with np.errstate(all="ignore"):
            return predicted(scale, self.table, self.origins) ** (1 if sigma else -0.5)
