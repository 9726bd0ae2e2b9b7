"""The result of discover."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from fitmill.errors import InputError
from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import Node, column
from fitmill.formula.parser import parse_lines
from fitmill.formula.printer import quoted
from fitmill.kinds.accuracy import Accuracy
from fitmill.kinds.columns import matched_by_name, numbers, observed, predicted
from fitmill.kinds.fitting.records import Parameter
from fitmill.kinds.result import Record, Result
from fitmill.numerics.arrays import Array
from fitmill.tables.sources import as_table
from fitmill.tables.table import Column, Table
lazy from fitmill.formula.to_python import as_function

_MOST_READABLE = 2900  # Characters.


class Law(Record):
    """A law with its constants as parameters, ready for `fit`."""

    formula: str
    parameters: dict[str, Parameter]
    noise: str  # "proportional" if its errors grow with the target, and else "gaussian".


class Alternative(Record):
    """One of the models met during the search."""

    form: str  # "law", "polynomial", "piecewise" or "network".
    size: int  # Terms besides the constant, or neurons.
    error: float | None  # The checking criterion: a mean square, in the target's units.
    r2: float | None
    r2_interval: tuple[float, float] | None = None
    law: Law | None = None
    importance: dict[str, float]
    expression: str
    lines: list[int]  # The definitions that the expression needs.


class SplitSummary(Record):
    name: str  # "random", "interleaved", "last_rows" or "groups".
    by: str | None
    searched_rows: int
    held_out_rows: int


class Model(Result):
    kind = "discover"
    stored_type = "discover"
    compared = ("rows", "r2", "r2_last_rows", "inputs", "candidates")
    target: str
    method: str
    equation: str
    inputs: list[str]
    tried: list[str] = Field(default=[])  # The inputs that the search had to choose from.
    importance: dict[str, float]
    r2: float | None  # On rows that had taken no part in fitting or selection.
    r2_interval: tuple[float, float] | None = None  # 95%.
    r2_last_rows: float | None
    law: Law | None = None  # If the equation is one.
    split: SplitSummary
    rows: int
    candidates: int
    left_out: dict[str, str]
    chosen: int
    models: list[Alternative]
    definitions: list[str]
    ranges: dict[str, tuple[float, float]]
    categories: dict[str, list[str]]
    date_origins: dict[str, str]
    time_units: dict[str, str] = Field(default={})

    @property
    def score(self) -> float | None:
        return self.r2

    @property
    def mentions(self) -> str:
        return " ".join(self.inputs)

    @property
    def unused(self) -> list[str]:
        return [name for name in self.tried if name not in self.importance]

    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "model": number,
                "chosen": number == self.chosen,
                "form": model.form,
                "size": model.size,
                "error": model.error,
                "r2": model.r2,
                "inputs": ", ".join(model.importance),
            }
            for number, model in enumerate(self.models)
        ]

    @property
    def best_short(self) -> int | None:
        """The number of the model with the least checking error, of those that can be read."""
        short = {
            number: model.error
            for number, model in enumerate(self.models)
            if not model.lines
            and len(model.expression) < _MOST_READABLE
            and model.error is not None
        }
        return min(short, key=short.__getitem__, default=None)

    def pick(self, number: int | None) -> Model:
        """The same result with another of `models` as its equation."""
        if number is None or number == self.chosen:
            return self
        if not 0 <= number < len(self.models):
            raise InputError(
                f"There is no model {number}; they run from 0 to {len(self.models) - 1}."
            )
        fields = chosen_fields(self.target, self.definitions, self.models, number)
        return self.model_copy(update=fields | {"r2_last_rows": None})

    def predict(self, data: Any) -> Array:
        """The equation's value for each row of `data`, or NaN where an input is missing."""
        return predicted(
            _inlined(self.equation), as_table(data, mentions=self.mentions), self.date_origins
        )

    def cautions(self, data: Any) -> list[str]:
        """For each row, why not to trust its prediction, or an empty string."""
        texts, positions = self._cautions(as_table(data, mentions=self.mentions))
        return [texts[position] for position in positions.tolist()]

    def _cautions(self, table: Table) -> tuple[list[str], Array]:
        """Some texts, and the position of each row's among them."""
        table = matched_by_name(table, self.inputs)
        found: dict[int, list[str]] = {}
        for name in self.inputs:
            if name in self.categories:
                problem = "new category"
                matches = [table.equals(name, label) for label in self.categories[name]]
                missing = np.isnan(matches[0])
                strange = ~np.any(matches, axis=0)
            else:
                problem = "outside training range"
                values = numbers(table, name, self.date_origins.get(name))
                low, high = self.ranges[name]
                missing = np.isnan(values)
                strange = (values < low) | (values > high)
            for row in np.flatnonzero(missing | strange).tolist():
                found.setdefault(row, []).append(
                    f"{'incomplete' if missing[row] else problem}: {name}"
                )
        positions = np.zeros(table.rows, int)
        positions[list(found)] = 1 + np.arange(len(found))
        return ["", *map("; ".join, found.values())], positions

    def predictions(self, table: Table) -> dict[str, Column]:
        caution = Column.of_texts(*self._cautions(table))
        return {"predicted": Column("number", self.predict(table)), "caution": caution}

    def accuracy(self, data: Any) -> list[Accuracy]:
        table = as_table(data, mentions=self.mentions)
        readings = observed(column(self.target), table, self.date_origins)
        if readings is None:
            return []
        return list(filter(None, [Accuracy.of(self.target, readings, self.predict(table))]))

    def to_python(self) -> str:
        """The source of a function `predict(row)` that needs only the standard library."""
        return as_function(self.equation, self.date_origins)


def chosen_fields(
    target: str, definitions: Sequence[str], models: Sequence[Alternative], number: int
) -> dict[str, Any]:
    model = models[number]
    lines = [*(definitions[line] for line in model.lines), f"{quoted(target)} = {model.expression}"]
    return {
        "chosen": number,
        "equation": "\n".join(lines),
        "inputs": list(model.importance),
        "importance": model.importance,
        "r2": model.r2,
        "r2_interval": model.r2_interval,
        "law": model.law,
    }


@lru_cache(maxsize=8)
def _inlined(equation: str) -> Node:
    """The last line's expression, with each definition in the place of its name."""
    meanings: dict[str, Node] = {}
    for left, right in parse_lines(equation):
        node = meanings[left.value] = bind_names(right, meanings)
    return node
