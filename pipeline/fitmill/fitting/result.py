"""The result of a fit."""

from typing import Any

from fitmill.arrays import Array
from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import number
from fitmill.formula.parser import parse_expression
from fitmill.results import Record, Result
from fitmill.rows import predicted
from fitmill.tables.sources import as_table
from fitmill.tables.table import Column, Table


class Parameter(Record):
    value: float
    stderr: float | None = None  # None if fixed, at a bound, or not determined by the data.
    interval: tuple[float, float] | None = None  # 95%.
    fixed: bool = False


class Fit(Result):
    response: str
    expression: str  # The right side, with each column spelt as the table spells it.
    equation: str  # The formula with the estimates in place, at full precision.
    columns: list[str]
    date_origins: dict[str, str]
    parameters: dict[str, Parameter]
    correlations: dict[str, dict[str, float]]
    rss: float
    rows: int
    dof: int
    residual_sd: float | None
    r2: float | None
    aic: float | None
    bic: float | None

    @property
    def score(self) -> float:
        return self.rss

    def predict(self, data: Any) -> Array:
        """The formula's right side for each row of `data`, or NaN where an input is missing."""
        values = {name: number(each.value) for name, each in self.parameters.items()}
        model = bind_names(parse_expression(self.expression), values)
        return predicted(model, as_table(data), self.date_origins)

    def predictions(self, table: Table) -> dict[str, list[Any]]:
        return {"predicted": Column("number", self.predict(table)).cells()}
