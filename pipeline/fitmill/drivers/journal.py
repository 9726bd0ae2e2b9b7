"""A stored run in a coordinator's hands: it advances the search, and saves what happened."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from fitmill.drivers.packing import Pace
from fitmill.errors import FitmillError
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.result import finite
from fitmill.search.codec import decode, encode, portable
from fitmill.search.protocol import Stage
from fitmill.store.database import StoreError
from fitmill.store.tasks import Claim, TaskId, Tasks

_SAVE_SECONDS = 1.0


@portable
@dataclass
class Checkpoint:
    stage: Any  # Once the search has ended, its outcome.
    pace: Pace
    steps: int = 0
    fraction: float | None = None


class Journal:
    def __init__(self, tasks: Tasks, claim: Claim, task: AnyTask) -> None:
        self._tasks = tasks
        self._task = task
        self._id = claim.id
        self._began_at = time.monotonic() - claim.seconds
        self._saved_at = time.monotonic()
        self._unsaved: list[dict[str, Any]] = []
        self._rounds = 0
        self.best: float | None = None
        self.state: Checkpoint = (
            decode(claim.state) if claim.state else Checkpoint(task.begin(), Pace())
        )

    @property
    def is_searching(self) -> bool:
        return isinstance(self.state.stage, Stage)

    @property
    def is_save_due(self) -> bool:
        return bool(self._rounds) and time.monotonic() - self._saved_at > _SAVE_SECONDS

    def advance(self, outputs: Sequence[Any]) -> None:
        step = self.state.stage.advance(self._task.problem, outputs)
        self.state.stage = step.outcome
        self._rounds += 1
        if progress := step.progress:
            self.best = finite(progress.best)
            self._unsaved.append(
                {
                    "step": self.state.steps,
                    "best": self.best,
                    "median": finite(progress.median),
                    "evaluations": progress.evaluations,
                    "seconds": time.monotonic() - self._began_at,
                }
            )
            self.state.steps += 1
            self.state.fraction = progress.fraction

    def save(self, shards: Sequence[range] = (), keep: bool = False) -> list[TaskId]:
        """Store the state, and return the tasks that follow. None do if the run was stopped."""
        state = encode(self.state)
        following = self._tasks.save_round(
            self._id, self._unsaved, state, self.state.fraction, shards, keep
        )
        self._id = self._id._replace(round=self._id.round + 1)
        self._unsaved = []
        self._saved_at = time.monotonic()
        return following

    def conclude(self) -> None:
        result = self._task.conclude(self.state.stage)
        self._tasks.succeed(self._id, self._unsaved, result.to_stored(), result.score)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """Keep the history that led up to a failure or an interruption."""
        if error and self._unsaved and not isinstance(error, StoreError):
            self.save(keep=True)


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, FitmillError) else f"{type(error).__name__}: {error}"
