"""Creating runs, and changing their status. Every change is logged as an event."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from fitmill.errors import InputError
from fitmill.jobs.base import Job
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset, delete_if_unused
from fitmill.store.provenance import user_name, versions
from fitmill.store.schema import Moment, checkpoints, parts, run_events, run_tags, runs, tasks
from fitmill.store.turns import leave_lane

ACTIVE = ("queued", "running")
_LOCK = (
    sa.select(runs.c.status).where(runs.c.id == sa.bindparam("run")).with_for_update(key_share=True)
)
_DROP_TASKS = tasks.delete().where(tasks.c.run_id == sa.bindparam("run")).returning(tasks.c.lane)
_LONGEST_LABEL = 250  # PostgreSQL limits the size of an index entry.


@dataclass(frozen=True)
class Submission:
    job: Job
    dataset: Dataset
    source: str | None
    name: str | None
    tags: Mapping[str, str]
    requires: str | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def __post_init__(self) -> None:
        for label in (self.name or "", *self.tags, *self.tags.values()):
            if len(label) > _LONGEST_LABEL or storable(label) != label:
                raise InputError(
                    f"A name or tag must be plain text of at most {_LONGEST_LABEL} characters, "
                    f"unlike {label[:40]!r}."
                )


def storable(text: str) -> str:
    """Replace what PostgreSQL refuses: NUL, and the stray bytes of a file's name."""
    return text.replace("\0", "?").encode(errors="replace").decode()


def create_run(
    connection: sa.Connection, submission: Submission, on_queue: bool, priority: int
) -> None:
    run_id = submission.id
    now = datetime.now(UTC)
    row = {
        "id": run_id,
        "name": submission.name,
        "kind": submission.job.kind,
        "status": "queued",
        "on_queue": on_queue,
        "source": submission.source and storable(submission.source)[-_LONGEST_LABEL:],
        "dataset": submission.dataset.hash,
        "submitted_by": user_name(),
        "created_at": now,
        "job": submission.job.to_stored(),
        "versions": versions(),
        "priority": priority,
        "requires": submission.requires,
    }
    connection.execute(runs.insert(), row)
    connection.execute(run_events.insert(), {"run_id": run_id, "status": "queued", "at": now})
    connection.execute(checkpoints.insert(), {"run_id": run_id, "round": 0})
    if submission.tags:
        tags = [
            {"run_id": run_id, "key": key, "value": value} for key, value in submission.tags.items()
        ]
        connection.execute(run_tags.insert(), tags)


def lock_run(connection: sa.Connection, run_id: str) -> str | None:
    """Return a run's status. Whatever changes a run locks it first, which rules out deadlock."""
    status: str | None = connection.scalar(_LOCK, {"run": run_id})
    return status


def drop_tasks(connection: sa.Connection, run_id: str) -> None:
    """Take a locked run off the queue."""
    if lane := next(iter(connection.scalars(_DROP_TASKS, {"run": run_id}).all()), None):
        leave_lane(connection, lane)


def set_status(
    connection: sa.Connection, run_id: str, status: str, error: str | None = None, **values: Any
) -> None:
    """Change the status of a locked run. One that ends keeps its checkpoint unless it succeeded."""
    now = datetime.now(UTC)
    error = error and storable(error)
    if status == "running":
        values["started_at"] = sa.func.coalesce(runs.c.started_at, sa.literal(now, Moment))
    elif status not in ACTIVE:
        values["finished_at"] = now
        drop_tasks(connection, run_id)
    if status == "succeeded":
        for table in (checkpoints, parts):
            connection.execute(table.delete().where(table.c.run_id == run_id))
    change = runs.update().where(runs.c.id == run_id)
    connection.execute(change.values(status=status, error=error, **values))
    event = {"run_id": run_id, "status": status, "at": now, "detail": error}
    connection.execute(run_events.insert(), event)


def stop_run(database: Database, run_id: str, status: str, reason: str) -> None:
    """Fail or cancel a run, unless it has ended."""
    with database.writing() as connection:
        if lock_run(connection, run_id) in ACTIVE:
            set_status(connection, run_id, status, reason)


def delete_run(database: Database, run_id: str) -> None:
    with database.writing() as connection:
        lock_run(connection, run_id)
        drop_tasks(connection, run_id)
        removal = runs.delete().where(runs.c.id == run_id).returning(runs.c.dataset)
        if digest := connection.scalar(removal):
            delete_if_unused(connection, digest)
