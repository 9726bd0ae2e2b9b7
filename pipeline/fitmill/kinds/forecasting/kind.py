"""The record of the kind `forecast`."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from fitmill.kinds.kind import AnyTask, Kind
lazy from fitmill.jobs.forecast import ForecastJob
lazy from fitmill.kinds.forecasting.result import Forecast, GroupForecasts
lazy from fitmill.kinds.forecasting.task import ForecastTask
lazy from fitmill.report.forecast.charts import draw
lazy from fitmill.report.forecast.summary import summarise

if TYPE_CHECKING:
    from fitmill.kinds.trace import Trace
    from fitmill.report.figures import Figure
    from fitmill.report.text import Summary
    from fitmill.tables.table import Table


class Forecasting(Kind["ForecastJob", "Forecast | GroupForecasts"]):
    purpose = "Continue a time series, or many."
    score_name = "error/naive"

    @property
    def job(self) -> type[ForecastJob]:
        return ForecastJob

    @property
    def prepare(self) -> Callable[[ForecastJob, Table], AnyTask]:
        return ForecastTask

    @property
    def results(self) -> Sequence[type[Forecast | GroupForecasts]]:
        return [Forecast, GroupForecasts]

    @property
    def summarise(self) -> Callable[[Forecast | GroupForecasts], Summary]:
        return summarise

    @property
    def draw(self) -> Callable[[Forecast | GroupForecasts, Table, Trace], Iterable[Figure]]:
        return draw
