"""Ends a pool's process that is stuck in a call, once its work is no longer wanted."""

import faulthandler
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fitmill.drivers.lease import Hold, Holder, last_chance
from fitmill.drivers.ticker import Ticker
from fitmill.store.task_rows import Claim

# In seconds.
_LOOK = 0.1
_GRACE = 3.0  # For a search to notice that it should stop.
_LAST_RESORT = 15.0  # Past a timeout, for a call that lets no other thread run.

log = logging.getLogger("fitmill")


class Watchdog:
    def __init__(
        self, holder: Holder, is_stopping: Callable[[], bool], give_up: Callable[[Claim], None]
    ) -> None:
        """`give_up` is called just before the process ends."""
        self._holder = holder
        self._is_stopping = is_stopping
        self._give_up = give_up
        self._unwanted: tuple[Hold, float] | None = None  # And since when.
        self.ticker = Ticker(_LOOK, self._look).start()

    def _look(self) -> None:
        if not (hold := self._holder.hold):
            return
        if self._is_stopping():
            hold.is_lost.set()
        if not (hold.is_lost.is_set() or hold.is_late()):
            return
        if not self._unwanted or self._unwanted[0] is not hold:
            self._unwanted = hold, time.monotonic()
        if time.monotonic() - self._unwanted[1] > _GRACE:
            log.warning("Run %s is stuck in one call, so its process ends.", hold.claim.id.run_id)
            try:
                with last_chance():
                    self._give_up(hold.claim)
            finally:
                os._exit(1)


@contextmanager
def killed_if_late(claim: Claim) -> Iterator[None]:
    """This timer needs no Python to run, and logs where the process was."""
    if claim.seconds_left is None:
        yield
        return
    faulthandler.dump_traceback_later(
        min(claim.seconds_left, 1e6) + _LAST_RESORT, exit=True, file=2
    )
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
