"""The kinds of job. A new kind is added here, and needs no new task, table or driver code."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Protocol

from pydantic import ValidationError

from fitmill.jobs.base import Job
from fitmill.jobs.discover import DiscoverJob
from fitmill.jobs.fit import FitJob
from fitmill.jobs.forecast import ForecastJob
from fitmill.jobs.formats import JOB_FORMAT, RESULT_FORMAT, FormatError, Json, untagged
from fitmill.kinds.result import Result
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
    results: tuple[str, ...]


_KINDS = {
    "fit": _Kind(
        FitJob,
        "fitmill.kinds.fitting.task:prepare_fit",
        ("fitmill.kinds.fitting.result:Fit", "fitmill.kinds.fitting.result:GroupFits"),
    ),
    "discover": _Kind(
        DiscoverJob,
        "fitmill.kinds.discovery.task:DiscoverTask",
        ("fitmill.kinds.discovery.result:Model",),
    ),
    "forecast": _Kind(
        ForecastJob,
        "fitmill.kinds.forecasting.task:ForecastTask",
        ("fitmill.kinds.forecasting.result:Forecast",),
    ),
}


def prepare(job: Job, table: Table) -> Task:
    task: Task = resolve_name(_KINDS[job.kind].task)(job, table)
    return task


def load_all() -> None:
    """Import every kind now, as a worker does before it forks."""
    for kind in _KINDS.values():
        resolve_name(kind.task)


def load_job(stored: Json) -> Job:
    kind, options = JOB_FORMAT.upgraded(stored["kind"], stored)
    return _KINDS[kind].job.as_submitted(options)


def job_options(stored: Json) -> Json:
    """A stored job, to be shown. One from a newer fitmill is shown as it is."""
    try:
        return JOB_FORMAT.upgraded(stored["kind"], stored)[1]
    except FormatError:
        return untagged(stored)


def chosen_options(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored job's options, without those left at their defaults."""
    fields = _KINDS[stored["kind"]].job.model_fields
    return {
        name: value
        for name, value in stored.items()
        if name not in fields or value != fields[name].default
    }


def load_result(kind: str, stored: Json) -> Result:
    try:
        type_name, fields = RESULT_FORMAT.upgraded(kind, stored)
        classes = {each.stored_type: each for each in map(resolve_name, _KINDS[kind].results)}
        result: Result = classes[type_name].model_validate(fields)
    except (ValidationError, KeyError) as error:
        raise FormatError("The result is damaged, or is from a newer fitmill.") from error
    return result
