"""The results of forecast."""

import statistics
from typing import Annotated, Any, Literal

from pydantic import Field

from fitmill.errors import InputError
from fitmill.kinds.groups import AS_PLAIN_JSON, GroupMapping
from fitmill.kinds.result import Record, Result
from fitmill.tables.table import Column, Table

Time = str | float | None
_STEP_COLUMNS = {"time": "times", "value": "values", "lower": "lower", "upper": "upper"}


class Component(Record):
    form: str
    terms: list[str]
    weight: float


class BacktestSummary(Record):
    """Mean absolute errors of forecasts from earlier origins, with the jumps taken out."""

    origins: int
    error: float
    naive_error: float
    ratio: float | None


class Jump(Record):
    kind: Literal["step", "spike"]
    time: Time


class Effect(Record):
    """What one more of an input does to the target, `lag` steps later."""

    input: str
    lag: int
    size: float  # In the target's units, or if `is_relative`, in those of its log.
    is_relative: bool
    carried: float  # The share of it that lasts into each next step.


class Forecasted(Result):
    """What a forecast has in common with a group of them."""

    kind = "forecast"
    target: str
    time: str | None  # As --time would give it.
    inputs: list[str] = Field(default=[])
    time_units: dict[str, str] = Field(default={})

    def predictions(self, table: Table) -> dict[str, Column]:
        raise InputError("A forecast has no model for other rows. Forecast the new file instead.")


class Forecast(Forecasted):
    stored_type = "forecast"
    compared = ("rows", "season", "values")
    times: list[Time]
    values: list[float]
    lower: list[float]  # With `upper`, a 95% interval.
    upper: list[float]
    season: int
    rows: int
    bridged: int = 0  # Periods among those rows, whose values or inputs were missing.
    jumps: list[Jump] = Field(default=[])
    effects: list[Effect] = Field(default=[])
    models: list[Component]
    backtest: BacktestSummary

    @property
    def score(self) -> float | None:
        return self.backtest.ratio

    def table(self) -> list[dict[str, Any]]:
        return _steps(vars(self))


class GroupForecasts(GroupMapping[Forecast], Forecasted):  # type: ignore[misc]  # As GroupFits.
    """A mapping from each series to its `Forecast`."""

    stored_type = "group_forecasts"
    compared = ("score",)
    by: list[str]
    groups: Annotated[dict[str, Any], AS_PLAIN_JSON]  # By label.

    @property
    def score(self) -> float | None:
        """The median of the series' own."""
        every = (group["backtest"]["ratio"] for group in self.succeeded.values())
        ratios = [ratio for ratio in every if ratio is not None]
        return statistics.median(ratios) if ratios else None

    def table(self) -> list[dict[str, Any]]:
        """A flat row for each step of each series, or one for a series that failed."""
        rows = []
        for group in self.groups.values():
            key = dict(zip(self.by, group["key"], strict=True))
            codes = " ".join(notice["code"] for notice in group.get("warnings", []))
            for step in [dict.fromkeys(_STEP_COLUMNS)] if group["error"] else _steps(group):
                figures = (step | {"error": group["error"], "warnings": codes}).items()
                rows.append(
                    key
                    | {f"forecast_{name}" if name in key else name: own for name, own in figures}
                )
        return rows

    def _member(self, group: Any) -> Forecast:
        common = {name: getattr(self, name) for name in Forecasted.model_fields}
        return Forecast.model_validate(common | group)


def _steps(figures: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(figures[field] for field in _STEP_COLUMNS.values()), strict=True)
    return [dict(zip(_STEP_COLUMNS, row, strict=True)) for row in rows]
