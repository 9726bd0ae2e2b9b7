"""The kinds of job. A new kind is added here, and needs no new task, table or driver code."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Protocol

from fitmill.jobs import DiscoverJob, FitJob, ForecastJob, Job
from fitmill.results import Result
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table


class Task(Protocol):
    """A job joined with its data. Building one raises `InputError` if they don't fit."""

    @property
    def problem(self) -> Any:
        """What the search's stages are given."""

    @property
    def columns(self) -> list[str]:
        """The columns that must be stored for the task to be built again."""

    @property
    def is_thread_safe(self) -> bool:
        """If not, it runs on one thread unless the user asks for more."""

    def begin(self) -> Stage[Any]: ...

    def conclude(self, outcome: Any) -> Result:
        """Turn what the last stage returned into the user's result."""


@dataclass(frozen=True)
class _Kind:
    """Classes are named rather than imported, so that a job loads only its own code."""

    job: type[Job]
    task: str
    result: str


_KINDS = {
    "fit": _Kind(FitJob, "fitmill.fitting.task:prepare_fit", "fitmill.fitting.result:Fit"),
    "discover": _Kind(
        DiscoverJob, "fitmill.discovery.task:DiscoverTask", "fitmill.discovery.result:Model"
    ),
    "forecast": _Kind(
        ForecastJob, "fitmill.forecasting.task:ForecastTask", "fitmill.forecasting.result:Forecast"
    ),
}


def prepare(job: Job, table: Table) -> Task:
    task: Task = resolve_name(_KINDS[job.kind].task)(job, table)
    return task


def load_all() -> None:
    """Import every kind now, as a worker does before it forks."""
    for kind in _KINDS.values():
        resolve_name(kind.task)


def load_job(stored: dict[str, Any]) -> Job:
    return _KINDS[stored["kind"]].job(**stored)


def chosen_options(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored job's options, without those left at their defaults."""
    fields = _KINDS[stored["kind"]].job.model_fields
    return {
        name: value
        for name, value in stored.items()
        if name not in fields or value != fields[name].default
    }


def load_result(kind: str, stored: dict[str, Any]) -> Result:
    name = "fitmill.fitting.result:GroupFits" if "groups" in stored else _KINDS[kind].result
    result: Result = resolve_name(name).model_validate(stored)
    return result
