"""A stored run, as users see it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import SerializeAsAny

from fitmill.results import Record, Result

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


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
