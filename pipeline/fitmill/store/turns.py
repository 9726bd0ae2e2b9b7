"""Whose work comes next.

The highest priority goes first. Within it, the user who was served longest ago; of that user's
submissions, the one whose turn it is; and of that, the earliest run with a task that is ready.
Each choice is the first entry of an index, however much is waiting.

Submissions take turns by start-time fair queueing (Goyal, Vin and Cheng, 1996). One that is under
way alternates with those that have yet to start, so that no number of those can stall it.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from fitmill.store.database import Database
from fitmill.store.schema import IS_READY, lanes, queues, tasks

_FIRST_RUN = (
    sa.select(tasks.c.run_id)
    .where(tasks.c.lane == lanes.c.id, IS_READY)
    .order_by(tasks.c.place)
    .limit(1)
    .correlate(lanes)
    .scalar_subquery()
)
_NEXT_RUN = (
    sa.select(_FIRST_RUN)
    .select_from(lanes)
    .where(lanes.c.queue == queues.c.id, _FIRST_RUN.is_not(None))
    .order_by(lanes.c.turn)
    .limit(1)
    .correlate(queues)
    .scalar_subquery()
)
_HEADS = sa.select(*queues.c["owner", "priority", "needs", "served_at"], _NEXT_RUN.label("run"))
_LANE = lanes.c.id == sa.bindparam("lane")
_LEAVE = lanes.update().where(_LANE).values(runs=lanes.c.runs - 1).returning(lanes.c.runs)


class Need(NamedTuple):
    """What a worker must be to take a run."""

    version: str
    requirement: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    @classmethod
    def of(cls, text: str) -> Need:
        version, _, requirement = text.partition(" ")
        return cls(version, requirement or None)


class Head(NamedTuple):
    run_id: str
    need: Need


def heads(connection: sa.Connection) -> list[Head]:
    """The next run of each queue that has work ready, in the order of their turns."""
    rows = connection.execute(_HEADS).all()
    served = {row.owner: row.served_at for row in sorted(rows, key=lambda row: row.served_at)}
    ready = sorted(
        (row for row in rows if row.run),
        key=lambda row: (-row.priority, served[row.owner], row.served_at),
    )
    return [Head(row.run, Need.of(row.needs)) for row in ready]


def open_lane(
    database: Database, connection: sa.Connection, user: str, priority: int, need: Need, runs: int
) -> str:
    """Return the id of a lane for some runs, behind the user's others."""
    owner = user.rpartition("@")[0]  # One person may submit from many hosts.
    queue = f"{priority}|{owner}|{need}"
    row = {"owner": owner, "priority": priority, "needs": str(need), "served_at": 0, "turn": 0}
    connection.execute(database.upsert(queues).on_conflict_do_nothing(), {"id": queue, **row})
    last = sa.select(sa.func.max(lanes.c.turn)).where(lanes.c.queue == queue).scalar_subquery()
    current = sa.select(queues.c.turn).where(queues.c.id == queue).scalar_subquery()
    lane = secrets.token_hex(8)
    turn = sa.func.coalesce(last + 1, current)
    connection.execute(lanes.insert().values(id=lane, queue=queue, turn=turn, runs=runs))
    return lane


def leave_lane(connection: sa.Connection, lane: str) -> None:
    if not connection.scalar(_LEAVE, {"lane": lane}):
        connection.execute(lanes.delete().where(_LANE), {"lane": lane})


def serving(database: Database) -> Sequence[sa.Update]:
    """The statements that end the turn of the parameter `lane`. An idle lane saves up none."""
    of_lane = sa.select(queues.c.turn).where(queues.c.id == lanes.c.queue).scalar_subquery()
    turn = sa.case((lanes.c.turn > of_lane, lanes.c.turn), else_=of_lane)
    own = sa.select(lanes.c.queue).where(_LANE).scalar_subquery()
    served = sa.select(lanes.c.turn - 1).where(_LANE).scalar_subquery()
    return (
        lanes.update().where(_LANE).values(turn=turn + 1),
        queues.update().where(queues.c.id == own).values(served_at=database.now, turn=served),
    )
