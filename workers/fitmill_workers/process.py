"""One process of a worker's pool, which takes tasks and brings back those that were lost."""

import logging
import signal
import threading
from contextlib import suppress

import fitmill
from fitmill import settings
from fitmill.drivers.broker import Broker
from fitmill.drivers.queued import Executor
from fitmill.drivers.ticker import RENEWALS_A_LEASE, Ticker
from fitmill.errors import BrokerError, FitmillError, StoreError
from fitmill.store.database import Database
from fitmill.store.liveness import live_workers, release_overdue
from fitmill.store.provenance import new_process_name
from fitmill.store.task_rows import Claim, TaskId
from fitmill.store.tasks import Tasks
from fitmill.store.turns import Need, heads
from fitmill_workers.offers import Offers
from fitmill_workers.presence import Presence
from fitmill_workers.pulse import Pulse
from fitmill_workers.watchdog import Watchdog, killed_if_late

log = logging.getLogger("fitmill")


class WorkerProcess:
    """Made in the pool, so that it inherits no connection and its parent runs no thread."""

    def __init__(self) -> None:
        self._database = Database(settings.database_url())
        self._tasks = Tasks(self._database, new_process_name(), settings.lease_seconds())
        self._broker = Broker(settings.broker_url(), self._database)
        self._pulse = Pulse.inherited()
        self._executor = Executor(self._tasks, self._count_able)
        self._offers = Offers()
        self._presence = Presence(self._tasks, self._offers, self._executor.holder, self._pulse)
        self._is_working = False
        self._is_terminated = False
        self._owed: TaskId | None = None  # To be handed back, once the database allows it.
        self._owing = threading.Lock()
        pause = self._tasks.lease / RENEWALS_A_LEASE
        # Separate threads, so that a stalled Redis can't make the process seem dead.
        self._tickers = [
            Ticker(pause, self._presence.announce).start(at_once=True),
            Ticker(pause, self._sweep).start(at_once=True),
            Watchdog(self._executor.holder, self._is_stopping, self._give_up).ticker,
        ]

    def work(self) -> None:
        """Take one task after another, until none is left or the worker is stopping."""
        usual = signal.signal(signal.SIGTERM, self._terminate)
        self._is_working = True
        try:
            self._hand_back_what_is_owed()
            while not (self._presence.is_outdated or self._is_stopping()) and self._take_one():
                pass
        except FitmillError as error:
            log.warning("The work is left until the next look. %s", error)
        finally:
            self._is_working = False
            self._is_terminated = False
            signal.signal(signal.SIGTERM, usual)

    def _take_one(self) -> bool:
        if not (claim := self._tasks.claim_next(self._offers.needs)):
            return False
        try:
            if self._offers.can_load(claim.requires):
                with killed_if_late(claim):
                    ready = self._executor.execute(claim)
            else:
                self._tasks.hand_back(claim.id)
                ready = 2
        except StoreError:
            self._owed = claim.id
            raise
        # This process takes one of them itself, unless it is leaving.
        self._wake(claim.requires, ready if self._is_stopping() else ready - 1)
        return True

    def _hand_back_what_is_owed(self) -> None:
        with self._owing:
            if self._owed:
                self._tasks.hand_back(self._owed)
                self._owed = None

    def _wake(self, requirement: str | None, count: int) -> None:
        with suppress(BrokerError):  # The idle look for work by themselves too.
            if count > 0:
                self._broker.wake(requirement, count)

    def _count_able(self, claim: Claim) -> int:
        need = str(Need(fitmill.__version__, claim.requires))
        return sum(need in worker["offers"] for worker in live_workers(self._database))

    def _terminate(self, *_: object) -> None:
        self._is_terminated = True

    def _is_stopping(self) -> bool:
        return self._is_terminated or self._pulse.is_stopping

    def _give_up(self, claim: Claim) -> None:
        if not self._tasks.time_out(claim.id.run_id):
            self._tasks.hand_back(claim.id)
        self._presence.withdraw()

    def close(self) -> None:
        for ticker in self._tickers:
            ticker.close()
        with suppress(StoreError):
            self._presence.withdraw()
            self._executor.data.tidy(kept_seconds=0)

    def _sweep(self) -> None:
        """Bring back work whose worker died, or whose message was lost."""
        has_broker = self._presence.can_reach(self._broker)
        if not self._is_working:
            self._hand_back_what_is_owed()
        if overdue := release_overdue(self._database):
            log.info("Freed %d overdue task(s).", overdue)
        self._executor.tidy()
        if not self._is_working:
            with self._database.reading() as connection:
                waiting = {head.need for head in heads(connection)}
            if has_broker and waiting & self._offers.needs:
                self._broker.wake(self._pulse.own_queue, 1)
