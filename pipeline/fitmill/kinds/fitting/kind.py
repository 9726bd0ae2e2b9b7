"""The record of the kind `fit`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fitmill.kinds.kind import AnyTask, HistoryChart, Kind

if TYPE_CHECKING:
    from fitmill.jobs.fit import FitJob
    from fitmill.kinds.fitting.group_result import GroupFits
    from fitmill.kinds.fitting.result import Fit
    from fitmill.report.charts import Chart
    from fitmill.report.text import Summary
    from fitmill.tables.table import Table


class Fitting(Kind["FitJob", "Fit | GroupFits"]):
    purpose = "Estimate a formula's parameters, with no starting values."
    history_chart = HistoryChart("Convergence", "generation", "RSS")

    @property
    def job(self) -> type[FitJob]:
        from fitmill.jobs.fit import FitJob

        return FitJob

    @property
    def prepare(self) -> Callable[[FitJob, Table], AnyTask]:
        from fitmill.kinds.fitting.task import prepare_fit

        return prepare_fit

    @property
    def results(self) -> Sequence[type[Fit | GroupFits]]:
        from fitmill.kinds.fitting.group_result import GroupFits
        from fitmill.kinds.fitting.result import Fit

        return [Fit, GroupFits]

    @property
    def summarise(self) -> Callable[[Fit | GroupFits], Summary]:
        from fitmill.report.fit.summary import summarise

        return summarise

    @property
    def draw(self) -> Callable[[Fit | GroupFits, Table], Iterable[Chart]]:
        from fitmill.report.fit.charts import draw

        return draw

    def subject(self, options: Mapping[str, Any]) -> str:
        return str(options.get("formula") or options.get("model"))
