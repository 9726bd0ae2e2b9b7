"""Keeps the lease on the run that a process is busy with, and notices when it is stopped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fitmill.drivers.ticker import RENEWALS_A_LEASE, Ticker
from fitmill.interrupt import Interrupted, after, interrupting_only_when, interrupting_when
from fitmill.store.task_rows import Claim
from fitmill.store.tasks import Tasks

_CHECK_SECONDS = 1.0
_LAST_SECONDS = 2.0


@contextmanager
def last_chance() -> Iterator[None]:
    """For writing after an interruption, with little patience for SQLite's lock."""
    with suppress(Interrupted), interrupting_only_when(after(_LAST_SECONDS)):
        yield


class Hold:
    """A claim, while a process works on it."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.is_late = after(claim.seconds_left)
        self.is_lost = threading.Event()  # The run was stopped, or this process is leaving it.
        self.asked_at = time.monotonic()  # When the search last asked whether to stop.
        self.renewed_at = time.monotonic()

    def should_stop(self) -> bool:
        self.asked_at = time.monotonic()
        return self.is_lost.is_set() or self.is_late()


class Holder:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._renewal = tasks.lease / RENEWALS_A_LEASE
        self.hold: Hold | None = None
        self._ticker = Ticker(min(_CHECK_SECONDS, self._renewal), self._tick).start()

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[Hold]:
        """Leaves the block early if the run is cancelled, or moves on, or times out and so ends."""
        self.hold = hold = Hold(claim)
        was_interrupted = False
        try:
            with interrupting_when(hold.should_stop):
                yield hold
        except Interrupted:
            was_interrupted = True
        finally:
            self.hold = None
            hold.is_lost.set()  # Stops any thread that is still evaluating.
        if was_interrupted and hold.is_late():
            with last_chance():
                self._tasks.time_out(claim.id.run_id)

    def close(self) -> None:
        self._ticker.close()

    def _tick(self) -> None:
        if hold := self.hold:
            run_id = hold.claim.id.run_id
            if not self._tasks.is_wanted(run_id):
                hold.is_lost.set()
            elif hold.is_late() and time.monotonic() - hold.asked_at > _CHECK_SECONDS:
                self._tasks.time_out(run_id)  # The search is too deep in one call to notice.
            elif time.monotonic() - hold.renewed_at > self._renewal / 2:
                self._tasks.renew(run_id)
                hold.renewed_at = time.monotonic()
