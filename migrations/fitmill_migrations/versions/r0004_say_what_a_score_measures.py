"""Record what each score was measured on, and what a report needs to know of the rows."""

import json
import zlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# The options that can change the rows, the response or its weights.
_DECIDING = (
    *("kind", "target", "where", "by", "sigma", "weights", "trials"),
    *("split", "time", "group", "holdout", "horizon", "season"),
)


def upgrade() -> None:
    """An earlier run compares with those that had its data set and those options."""
    op.add_column("runs", sa.Column("basis", sa.Text))
    op.add_column("runs", sa.Column("trace", sa.JSON(none_as_null=True)))
    runs = sa.table(
        "runs", *map(sa.column, ["id", "status", "dataset", "basis"]), sa.column("job", sa.JSON)
    )
    connection = op.get_bind()
    finished = sa.select(runs.c.id, runs.c.dataset, runs.c.job).where(runs.c.status == "succeeded")
    changes = []
    for run_id, dataset, job in connection.execute(finished).all():
        options = [job.get(name) for name in _DECIDING]
        left_sides = (job.get("formula") or "").rpartition("=")[0].replace(" ", "")
        digest = zlib.crc32(json.dumps([options, left_sides]).encode())
        changes.append({"run": run_id, "basis": f"data set {dataset[:12]} ({digest:08x})"})
    if changes:
        connection.execute(runs.update().where(runs.c.id == sa.bindparam("run")), changes)
