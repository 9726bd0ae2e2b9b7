"""Choose tasks in SQL, by turns and priority, and keep a round's finished parts."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_IS_READY = sa.text("tasks.worker IS NULL AND tasks.waiting_for = 0")


def _of_run() -> sa.Column[str]:
    owner = sa.ForeignKey("runs.id", ondelete="CASCADE")
    return sa.Column("run_id", sa.Text, owner, primary_key=True)


def upgrade() -> None:
    op.add_column("runs", sa.Column("priority", sa.Integer, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("requires", sa.Text))
    runs = sa.table("runs", sa.column("job", sa.JSON), sa.column("requires"))
    model = runs.c.job["model"].as_string()
    op.execute(runs.update().where(model != "").values(requires="model " + model))
    op.drop_table("workers")
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.Column("versions", sa.JSON, nullable=False),
        sa.Column("offers", sa.JSON, nullable=False),
        sa.Column("problem", sa.Text),
    )
    op.create_table(
        "parts",
        _of_run(),
        sa.Column("first_unit", sa.Integer, primary_key=True),
        sa.Column("end_unit", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    queues = op.create_table(
        "queues",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("needs", sa.Text, nullable=False),
        sa.Column("served_at", sa.Double, nullable=False),
        sa.Column("turn", sa.BigInteger, nullable=False),
    )
    lanes = op.create_table(
        "lanes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("turn", sa.BigInteger, nullable=False),
        sa.Column("runs", sa.Integer, nullable=False),
    )
    op.create_index("lanes_in_turn", "lanes", ["queue", "turn"])
    op.drop_table("tasks")
    tasks = op.create_table(
        "tasks",
        _of_run(),
        sa.Column("round", sa.Integer, primary_key=True),
        sa.Column("shard", sa.Integer, primary_key=True),
        sa.Column("first_unit", sa.Integer, nullable=False),
        sa.Column("end_unit", sa.Integer, nullable=False),
        sa.Column("waiting_for", sa.Integer, nullable=False),
        sa.Column("lane", sa.Text),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("touched_at", sa.Double, nullable=False),
    )
    op.create_index("tasks_by_due", "tasks", ["due_at"])
    op.create_index(
        "tasks_ready",
        "tasks",
        ["lane", "place"],
        sqlite_where=_IS_READY,
        postgresql_where=_IS_READY,
    )
    _queue_unfinished_runs(queues, lanes, tasks)


def _queue_unfinished_runs(queues: sa.Table, lanes: sa.Table, tasks: sa.Table) -> None:
    """Each gets a coordinator's task, in one lane for each user and need."""
    unfinished = sa.text(
        "SELECT id, on_queue, submitted_by, versions, requires, round "
        "FROM runs JOIN checkpoints ON run_id = id "
        "WHERE status IN ('queued', 'running') ORDER BY created_at"
    ).columns(versions=sa.JSON)
    rows = []
    counts: dict[tuple[str, str], int] = defaultdict(int)
    for place, run in enumerate(op.get_bind().execute(unfinished).all()):
        owner = run.submitted_by.rpartition("@")[0]
        needs = " ".join(filter(None, [run.versions["fitmill"], run.requires]))
        counts[owner, needs] += bool(run.on_queue)
        where = {"lane": f"0|{owner}|{needs}", "due_at": None} if run.on_queue else {}
        task = dict.fromkeys(["first_unit", "end_unit", "waiting_for", "attempts", "touched_at"], 0)
        task |= {"run_id": run.id, "round": run.round, "shard": -1, "place": place}
        rows.append({**task, "lane": None, "due_at": 0, **where})
    op.bulk_insert(tasks, rows)
    for (owner, needs), count in counts.items():
        if count:
            name = f"0|{owner}|{needs}"
            queue = {"owner": owner, "priority": 0, "needs": needs, "served_at": 0, "turn": 0}
            op.bulk_insert(queues, [{"id": name, **queue}])
            op.bulk_insert(lanes, [{"id": name, "queue": name, "turn": 0, "runs": count}])
