"""Runs that other code began. Those of an earlier release are taken over, from their start."""

import sqlalchemy as sa

import fitmill
from fitmill.errors import FitmillError
from fitmill.store.provenance import versions
from fitmill.store.schema import checkpoints, history, parts, run_workers, runs

EARLIER_RELEASES = ("0.1.0",)  # Each has a database in tests/fixtures.


class VersionError(FitmillError):
    """The run belongs to a fitmill that this one doesn't know."""


def needs_takeover(run_id: str, theirs: dict[str, str]) -> bool:
    """Whether a run with these versions is from an earlier release. Refuses an unknown one."""
    if theirs["fitmill"] not in (fitmill.__version__, *EARLIER_RELEASES):
        raise VersionError(
            f"Run {run_id} was submitted by fitmill {theirs['fitmill']}, and this is "
            f"{fitmill.__version__}. Use that version, or start afresh with `fitmill runs rerun`."
        )
    return theirs["fitmill"] != fitmill.__version__


def take_over(connection: sa.Connection, run_id: str) -> None:
    """Forget a locked run's progress. With these versions on it, older workers leave it alone."""
    for table in (history, parts, run_workers):
        connection.execute(table.delete().where(table.c.run_id == run_id))
    connection.execute(checkpoints.update().where(checkpoints.c.run_id == run_id), {"state": None})
    fresh = {"versions": versions(), "progress": None, "score": None}
    connection.execute(runs.update().where(runs.c.id == run_id), fresh)
