"""The record of the kind `discover`."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from fitmill.kinds.kind import AnyTask, HistoryChart, Kind
lazy from fitmill.jobs.discover import DiscoverJob
lazy from fitmill.kinds.discovery.result import Model
lazy from fitmill.kinds.discovery.task import DiscoverTask
lazy from fitmill.report.discover.charts import draw
lazy from fitmill.report.discover.summary import summarise

if TYPE_CHECKING:
    from fitmill.kinds.trace import Trace
    from fitmill.report.figures import Figure
    from fitmill.report.text import Summary
    from fitmill.tables.table import Table


class Discovery(Kind["DiscoverJob", "Model"]):
    purpose = "Find an equation for a column, by GMDH."
    score_name = "R²"
    higher_score_is_better = True
    history_chart = HistoryChart("The criterion by layer", "layer", "checking error")

    @property
    def job(self) -> type[DiscoverJob]:
        return DiscoverJob

    @property
    def prepare(self) -> Callable[[DiscoverJob, Table], AnyTask]:
        return DiscoverTask

    @property
    def results(self) -> Sequence[type[Model]]:
        return [Model]

    @property
    def summarise(self) -> Callable[[Model], Summary]:
        return summarise

    @property
    def draw(self) -> Callable[[Model, Table, Trace], Iterable[Figure]]:
        return draw
