"""Background upkeep, such as renewing a lease while a long computation runs."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from fitmill.errors import FitmillError

RENEWALS_A_LEASE = 5

log = logging.getLogger("fitmill")


class Ticker:
    """Calls a function at intervals on its own thread, and outlasts its failures."""

    def __init__(self, seconds: float, tick: Callable[[], None]) -> None:
        self._seconds = seconds
        self._tick = tick
        self._stopped = threading.Event()

    def start(self, at_once: bool = False) -> Self:
        threading.Thread(target=self._run, args=(at_once,), daemon=True).start()
        return self

    def close(self) -> None:
        self._stopped.set()

    def _run(self, at_once: bool) -> None:
        while at_once or not self._stopped.wait(self._seconds):
            at_once = False
            try:
                self._tick()
            except Exception as error:
                log.warning("%s", error, exc_info=not isinstance(error, FitmillError))
