"""The record of the kind `fit`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast
lazy from importlib.metadata import entry_points

from fitmill.kinds.kind import AnyTask, HistoryChart, Kind
lazy from fitmill.jobs.fit import FitJob
lazy from fitmill.kinds.fitting.group_result import GroupFits
lazy from fitmill.kinds.fitting.python_models import ENTRY_POINTS
lazy from fitmill.kinds.fitting.result import Fit
lazy from fitmill.kinds.fitting.task import prepare_fit
lazy from fitmill.report.fit.charts import draw
lazy from fitmill.report.fit.summary import summarise

if TYPE_CHECKING:
    from fitmill.kinds.fitting.group_task import GroupTask
    from fitmill.kinds.fitting.task import FitTask
    from fitmill.kinds.trace import Trace
    from fitmill.report.figures import Figure
    from fitmill.report.text import Summary
    from fitmill.tables.table import Table

_ODE_EXTRA = "extra ode"


class Fitting(Kind["FitJob", "Fit | GroupFits"]):
    purpose = "Estimate a formula's parameters, with no starting values."
    score_name = "RSS"
    history_chart = HistoryChart(
        "Convergence",
        "generation",
        "the search's misfit",
        "This isn't the RSS of the result: the search weighs rows as the loss or the noise asks, "
        "and may use a sample of them.",
    )

    @property
    def job(self) -> type[FitJob]:
        return FitJob

    @property
    def prepare(self) -> Callable[[FitJob, Table], AnyTask]:
        return prepare_fit

    @property
    def results(self) -> Sequence[type[Fit | GroupFits]]:
        return [Fit, GroupFits]

    @property
    def summarise(self) -> Callable[[Fit | GroupFits], Summary]:
        return summarise

    @property
    def draw(self) -> Callable[[Fit | GroupFits, Table, Trace], Iterable[Figure]]:
        return draw

    def requirement(self, job: FitJob, task: AnyTask) -> str | None:
        if job.model:
            return f"model {job.model}"
        abilities = cast("FitTask | GroupTask", task).abilities
        return _ODE_EXTRA if abilities.is_integrated else None

    def installed(self) -> Mapping[str, Callable[[], object]]:
        found = {f"model {entry.name}": entry.load for entry in entry_points(group=ENTRY_POINTS)}
        return (
            {**found, _ODE_EXTRA: lambda: import_module("numba")} if find_spec("numba") else found
        )

    def subject(self, options: Mapping[str, Any]) -> str:
        return str(options.get("formula") or options.get("model"))
