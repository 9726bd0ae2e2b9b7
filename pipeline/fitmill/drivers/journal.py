"""A stored run in a coordinator's hands: it advances the search, and saves what happened."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from fitmill.drivers.evaluator import Evaluator, Piece
from fitmill.drivers.lease import last_chance
from fitmill.drivers.packing import Pace, gaps
from fitmill.errors import FitmillError, StoreError, out_of_memory
from fitmill.kinds.kind import AnyTask
from fitmill.kinds.result import finite
from fitmill.search.codec import decode, encode, portable
from fitmill.search.protocol import Stage
from fitmill.store.rounds import Outcome, Rounds, Save
from fitmill.store.task_rows import Claim, Part

_SAVE_SECONDS = 1.0
_LONGEST_PAUSE = 30.0
_SAVES_A_PAUSE = 20  # A slow save puts off the next, so that saving takes little of the time.


@portable
@dataclass
class Checkpoint:
    stage: Any  # Once the search has ended, its outcome.
    pace: Pace
    steps: int = 0
    fraction: float | None = None

    @property
    def is_counted_in_units(self) -> bool:
        """Until a search has anything to report, its first stage's units give the progress."""
        return not self.steps


def as_part(pieces: Sequence[Piece]) -> Part:
    """For pieces that follow one another."""
    outputs = [output for piece in pieces for output in piece.outputs]
    units = range(pieces[0].units.start, pieces[-1].units.stop)
    return Part(units, encode((outputs, sum(piece.seconds for piece in pieces))))


class Journal:
    def __init__(self, rounds: Rounds, claim: Claim, task: AnyTask) -> None:
        self._rounds = rounds
        self._task = task
        self._id = claim.id
        self._began_at = time.monotonic() - claim.seconds
        self._save_at = time.monotonic() + _SAVE_SECONDS
        self.best: float | None = None
        self.state: Checkpoint = (
            decode(claim.state) if claim.state else Checkpoint(task.begin(), Pace())
        )
        self._done = [Piece(part.units, *decode(part.content)) for part in claim.parts]
        # What has yet to be saved.
        self._history: list[dict[str, Any]] = []
        self._pieces: list[Piece] = []
        self._has_advanced = False
        if self._done:
            plan = self.state.stage.plan(task.problem)
            work = plan.work * sum(len(piece.units) for piece in self._done) / plan.units
            seconds = sum(piece.seconds for piece in self._done)
            self.state.pace.record(self.state.stage.label, work, seconds)

    @property
    def is_searching(self) -> bool:
        return isinstance(self.state.stage, Stage)

    @property
    def is_save_due(self) -> bool:
        return self._has_news and time.monotonic() > self._save_at

    @property
    def _has_news(self) -> bool:
        return self._has_advanced or bool(self._pieces)

    @property
    def fraction(self) -> float | None:
        if not (self.is_searching and self.state.is_counted_in_units):
            return self.state.fraction
        done = sum(len(piece.units) for piece in self._done)
        return done / int(self.state.stage.plan(self._task.problem).units)

    def missing(self) -> list[range]:
        """The units of the stage that have no output yet."""
        units = self.state.stage.plan(self._task.problem).units
        return gaps(units, (piece.units for piece in self._done))

    def steps(self, evaluator: Evaluator) -> Iterator[None]:
        """Search on, pausing before each stage, and after each piece that leaves some of it."""
        while self.is_searching:
            yield
            missing = self.missing()
            for units in missing:
                for piece in evaluator.pieces(self.state.stage, self._task.problem, units):
                    self._done.append(piece)
                    self._pieces.append(piece)
                    if piece.units.stop < missing[-1].stop:
                        yield
            self._advance()

    def _advance(self) -> None:
        pieces = sorted(self._done, key=lambda piece: piece.units.start)
        outputs = [output for piece in pieces for output in piece.outputs]
        step = self.state.stage.advance(self._task.problem, outputs)
        self.state.stage = step.outcome
        self._done = []
        self._pieces = []
        self._has_advanced = True
        if progress := step.progress:
            self.best = finite(progress.best)
            self._history.append(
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

    def save(self, shards: Sequence[range] = (), keep: bool = False) -> bool:
        """Store what is new, and return whether the run goes on."""
        started = time.monotonic()
        parts = [as_part([piece]) for piece in self._pieces]
        save = Save(self._history, encode(self.state), self._has_advanced, parts, self.fraction)
        try:
            goes_on = self._rounds.save(self._id, save, shards, keep)
        finally:
            pause = max(_SAVE_SECONDS, _SAVES_A_PAUSE * (time.monotonic() - started))
            self._save_at = time.monotonic() + min(pause, _LONGEST_PAUSE)
        self._id = self._id._replace(round=self._id.round + 1)
        self._history = []
        self._pieces = []
        self._has_advanced = False
        return goes_on

    def conclude(self) -> bool:
        """Store the result, and return whether the run was still wanted."""
        result = self._task.conclude(self.state.stage)
        trace = self._task.trace(self.state.stage, result)
        outcome = Outcome(
            result.to_stored(),
            result.score,
            self._task.basis(result),
            trace.to_json() if trace else None,
        )
        return self._rounds.succeed(self._id, self._history, outcome)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """Keep what was done before a failure or an interruption."""
        if error and self._has_news and not isinstance(error, StoreError | MemoryError):
            with suppress(StoreError), last_chance():
                self.save(keep=True)


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return out_of_memory(error)
    return str(error) if isinstance(error, FitmillError) else f"{type(error).__name__}: {error}"
