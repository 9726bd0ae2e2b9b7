"""A task, and what a process is given when it takes one."""

from dataclasses import dataclass
from typing import Any, NamedTuple

COORDINATOR = -1


class TaskId(NamedTuple):
    run_id: str
    round: int
    shard: int = COORDINATOR

    @property
    def key(self) -> dict[str, Any]:
        return {"run": self.run_id, "this_round": self.round, "this_shard": self.shard}


class Part(NamedTuple):
    """The outputs of some units of a stage."""

    units: range
    content: bytes


@dataclass(frozen=True)
class Claim:
    id: TaskId
    units: range
    job: dict[str, Any]
    dataset: str
    requires: str | None
    is_first: bool  # Whether the run was waiting to start, or to be resumed.
    seconds: float  # Since the run started.
    seconds_left: float | None  # Of its timeout.
    state: bytes | None  # None before the first save.
    parts: list[Part]  # For a coordinator.


def task_row(
    task: TaskId, lane: str | None, place: int, units: range = range(0), waiting_for: int = 0
) -> dict[str, Any]:
    return {
        **task._asdict(),
        "first_unit": units.start,
        "end_unit": units.stop,
        "waiting_for": waiting_for,
        "lane": lane,
        "place": place,
        "attempts": 0,
    }
