"""A stored run, as users see it."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, computed_field, field_validator

from fitmill.errors import InputError, listed
from fitmill.jobs.base import Options
from fitmill.kinds.result import Notice, Record, Result, rendered_for_notebook


def _tags(tags: Any) -> Any:
    if isinstance(tags, Mapping):
        return [f"{key}={value}" for key, value in tags.items()]
    return [tags] if isinstance(tags, str) else tags


Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


Watcher = Callable[[float | None, float | None], None]  # Is told the fraction done and the score.


class RunFilter(Options):
    status: Status | None = Field(default=None, description="Only runs with this status.")
    kind: Literal["fit", "discover", "forecast"] | None = Field(
        default=None, description="Only this kind."
    )
    name: str | None = Field(default=None, description="Only this name; * stands for any text.")
    tag: Annotated[list[str], BeforeValidator(_tags)] = Field(
        default=[], description="Only runs with this KEY or KEY=VALUE."
    )
    since: str | None = Field(
        default=None, description="From a date or time, or a span ago such as 7d."
    )
    until: str | None = Field(
        default=None, description="Up to and including a date, or a time or span."
    )
    dataset: str | None = Field(
        default=None, description="Only this file's name, or data set's hash."
    )
    sort: Literal["created", "score", "name", "status", "kind"] = Field(
        default="created", description="Newest or best first, or alphabetical."
    )
    reverse: bool = Field(default=False, description="Turn the order round.")
    limit: int | None = Field(
        default=None, ge=1, le=10**9, description="Runs a page: 50, or all with --json."
    )
    page: int = Field(default=1, ge=1, le=10**9, description="Which page.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _spelt(cls, moment: Any) -> Any:
        return moment.isoformat() if isinstance(moment, date) else moment


class Event(Record):
    status: Status
    at: datetime
    detail: str | None


class Contribution(Record):
    worker: str
    shards: int
    versions: dict[str, str]


class Run(Record):
    id: str
    name: str | None
    kind: str
    status: Status
    result: SerializeAsAny[Result] | None
    error: str | None
    score: float | None
    progress: float | None
    tags: dict[str, str]
    job: dict[str, Any]
    source: str | None
    dataset: str
    on_queue: bool
    submitted_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    versions: dict[str, str]
    events: list[Event]
    workers: list[Contribution]

    def model(self) -> Result:
        """The result, or an error that says why there is none."""
        if self.result is None:
            raise InputError(f"Run {self.id} has no result: its status is {self.status}.")
        return self.result

    def _repr_html_(self) -> str:
        return rendered_for_notebook(self, self.result)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[Notice]:
        """About how the run was computed. Those about its answer are in the result."""
        kinds = sorted(
            {f"NumPy {each.versions['numpy']} on {each.versions['cpu']}" for each in self.workers}
        )
        message = f"Unlike workers shared the run, so its digits may not repeat: {listed(kinds)}."
        return [Notice(code="mixed_workers", message=message)] if len(kinds) > 1 else []
