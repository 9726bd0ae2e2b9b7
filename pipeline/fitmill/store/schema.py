"""The tables. docs/history.md describes them for those who query by hand."""

from datetime import UTC, datetime
from typing import Any

import pydantic_core
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

REVISION = "0004"  # The newest migration; knowing it saves importing Alembic on every start.


def json_text(value: Any) -> str:
    """Ten times as fast as the standard library, which tells on a result with many groups."""
    return pydantic_core.to_json(value, ensure_ascii=True).decode()


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would otherwise hand it back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _of_run(primary_key: bool = True) -> Column[Any]:
    owner = ForeignKey("runs.id", ondelete="CASCADE")
    return Column("run_id", Text, owner, primary_key=primary_key, nullable=False)


metadata = MetaData()

installation = Table("installation", metadata, Column("id", Text, primary_key=True))

datasets = Table(
    "datasets",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("row_count", BigInteger, nullable=False),
    Column("header", JSON, nullable=False),
    Column("columns", JSON, nullable=False),
    Column("skipped", JSON(none_as_null=True)),
)

dataset_chunks = Table(
    "dataset_chunks",
    metadata,
    Column("dataset", Text, ForeignKey("datasets.hash", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("on_queue", Boolean, nullable=False),
    Column("source", Text),
    Column("dataset", Text, ForeignKey("datasets.hash"), nullable=False),
    Column("submitted_by", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("progress", Double),
    Column("score", Double),
    Column("error", Text),
    Column("job", JSON, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("priority", Integer, nullable=False, server_default="0"),
    Column("requires", Text),  # What a worker must have besides fitmill, such as "model heat".
    Column("basis", Text),  # What the score was measured on. Only scores of one basis compare.
    Column("trace", JSON(none_as_null=True)),
    CheckConstraint(
        "status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="known_status"
    ),
    CheckConstraint("(status = 'succeeded') = (result IS NOT NULL)", name="result_if_succeeded"),
    # Holds all that lists filter and sort by, so that a page never reads through the results.
    Index(
        "runs_listing", "created_at", "status", "kind", "score", "name", "dataset", "source", "id"
    ),
    Index("runs_by_name", "name", "created_at"),
    Index("runs_by_status", "status", "created_at", "kind", "score", "name", "source", "id"),
    Index("runs_by_dataset", "dataset", "created_at"),
)

run_tags = Table(
    "run_tags",
    metadata,
    _of_run(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index("run_tags_by_value", "key", "value", "run_id"),
)

run_events = Table(
    "run_events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _of_run(primary_key=False),
    Column("status", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("detail", Text),
    Index("run_events_by_run", "run_id"),
)

run_workers = Table(
    "run_workers",
    metadata,
    _of_run(),
    Column("worker", Text, primary_key=True),
    Column("shards", Integer, nullable=False),
    Column("versions", JSON, nullable=False),
)

history = Table(
    "history",
    metadata,
    _of_run(),
    Column("step", Integer, primary_key=True),
    Column("best", Double),
    Column("median", Double),
    Column("evaluations", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _of_run(),
    Column("round", Integer, nullable=False),
    Column("began_at", Double),
    Column("deadline", Double),
    Column("state", LargeBinary),
)

# The finished outputs of the stage in a run's checkpoint.
parts = Table(
    "parts",
    metadata,
    _of_run(),
    Column("first_unit", Integer, primary_key=True),
    Column("end_unit", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# One for each user, priority and need. Its lanes take turns.
queues = Table(
    "queues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("needs", Text, nullable=False),
    Column("served_at", Double, nullable=False),
    Column("turn", BigInteger, nullable=False),
)

# The unfinished runs of one submission.
lanes = Table(
    "lanes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("queue", Text, nullable=False),
    Column("turn", BigInteger, nullable=False),
    Column("runs", Integer, nullable=False),
    Index("lanes_in_turn", "queue", "turn"),
)

IS_READY = text("tasks.worker IS NULL AND tasks.waiting_for = 0")

tasks = Table(
    "tasks",
    metadata,
    _of_run(),
    Column("round", Integer, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("first_unit", Integer, nullable=False),
    Column("end_unit", Integer, nullable=False),
    Column("waiting_for", Integer, nullable=False),
    Column("lane", Text),  # None for a local run.
    Column("place", Integer, nullable=False),  # The run's, in its lane.
    Column("worker", Text),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double),  # When its lease lapses.
    Column("touched_at", Double, nullable=False),  # When work on the run was last seen.
    Index("tasks_by_due", "due_at"),
    Index("tasks_ready", "lane", "place", sqlite_where=IS_READY, postgresql_where=IS_READY),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("alive_until", Double, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("offers", JSON, nullable=False),  # The needs that it meets.
    Column("problem", Text),
)
