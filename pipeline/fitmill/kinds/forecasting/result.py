"""The result of forecast."""

from typing import Any

from pydantic import Field

from fitmill.errors import InputError
from fitmill.kinds.result import Record, Result
from fitmill.tables.table import Column, Table


class Component(Record):
    form: str
    terms: list[str]
    weight: float


class BacktestSummary(Record):
    """Mean absolute errors over the last third of the series, made only from what came before."""

    origins: int
    error: float
    naive_error: float
    ratio: float | None


class Forecast(Result):
    kind = "forecast"
    stored_type = "forecast"
    compared = ("rows", "season", "values")
    target: str
    time: str | None
    times: list[str | float | None]
    values: list[float]
    lower: list[float]  # With `upper`, a 95% interval.
    upper: list[float]
    season: int
    rows: int
    models: list[Component]
    backtest: BacktestSummary
    time_units: dict[str, str] = Field(default={})

    @property
    def score(self) -> float | None:
        return self.backtest.ratio

    def table(self) -> list[dict[str, Any]]:
        rows = zip(self.times, self.values, self.lower, self.upper, strict=True)
        return [dict(zip(("time", "value", "lower", "upper"), row, strict=True)) for row in rows]

    def predictions(self, table: Table) -> dict[str, Column]:
        raise InputError("A forecast has no model for other rows. Forecast the new file instead.")
