"""A stored run, as users see it."""

from datetime import datetime
from typing import Any

from pydantic import Field, SerializeAsAny, computed_field

from fitmill.errors import InputError, listed
from fitmill.kinds.result import Notice, Record, Result, rendered_for_notebook
from fitmill.kinds.trace import Trace
from fitmill.store.filters import Status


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
    basis: str | None  # What the score was measured on.
    trace: Trace | None = Field(exclude=True, repr=False)
    progress: float | None
    tags: dict[str, str]
    job: dict[str, Any]
    source: str | None
    dataset: str
    on_queue: bool
    priority: int
    requires: str | None  # What a worker must have for it, besides fitmill.
    stalled: str | None = None  # Why no worker can take it, if none can.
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
            {
                f"NumPy {worker.versions['numpy']} on {worker.versions['cpu']}"
                for worker in self.workers
            }
        )
        message = f"Unlike workers shared the run, so its digits may not repeat: {listed(kinds)}."
        return [Notice(code="mixed_workers", message=message)] if len(kinds) > 1 else []
