"""Keeps the lease on the run that a process is busy with, and notices when it is stopped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fitmill.drivers.ticker import RENEWALS_A_LEASE, Ticker
from fitmill.search.interrupt import Interrupted, interrupting_when
from fitmill.store.tasks import Tasks

_CHECK_SECONDS = 1.0


class Holder:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._renewal = tasks.lease / RENEWALS_A_LEASE
        self._held: tuple[str, threading.Event] | None = None
        self._renewed_at = 0.0
        self._ticker = Ticker(min(_CHECK_SECONDS, self._renewal), self._tick).start()

    @contextmanager
    def holding(self, run_id: str) -> Iterator[None]:
        """Leaves the block early if the run is cancelled, times out, or moves on without us."""
        lost = threading.Event()
        self._held = (run_id, lost)
        self._renewed_at = time.monotonic()
        try:
            with suppress(Interrupted), interrupting_when(lost.is_set):
                yield
        finally:
            self._held = None
            lost.set()  # Stops any thread that is still evaluating.

    def close(self) -> None:
        self._ticker.close()

    def _tick(self) -> None:
        if held := self._held:
            run_id, lost = held
            if not self._tasks.is_wanted(run_id):
                lost.set()
            elif time.monotonic() - self._renewed_at > self._renewal / 2:
                self._tasks.renew(run_id)
                self._renewed_at = time.monotonic()
