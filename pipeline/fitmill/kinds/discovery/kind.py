"""The record of the kind `discover`."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from fitmill.kinds.kind import AnyTask, HistoryChart, Kind

if TYPE_CHECKING:
    from fitmill.jobs.discover import DiscoverJob
    from fitmill.kinds.discovery.result import Model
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
        from fitmill.jobs.discover import DiscoverJob

        return DiscoverJob

    @property
    def prepare(self) -> Callable[[DiscoverJob, Table], AnyTask]:
        from fitmill.kinds.discovery.task import DiscoverTask

        return DiscoverTask

    @property
    def results(self) -> Sequence[type[Model]]:
        from fitmill.kinds.discovery.result import Model

        return [Model]

    @property
    def summarise(self) -> Callable[[Model], Summary]:
        from fitmill.report.discover.summary import summarise

        return summarise

    @property
    def draw(self) -> Callable[[Model, Table, Trace], Iterable[Figure]]:
        from fitmill.report.discover.charts import draw

        return draw
