"""One process of a worker's pool."""

import logging

from fitmill.drivers.broker import Broker
from fitmill.drivers.queued import Executor
from fitmill.drivers.ticker import RENEWALS_A_LEASE, Ticker
from fitmill.errors import FitmillError
from fitmill.machine import new_process_name
from fitmill.store.database import Database
from fitmill.store.liveness import announce_worker
from fitmill.store.tasks import TaskId, Tasks
from fitmill_workers.sweeper import sweep

log = logging.getLogger("fitmill")


class WorkerProcess:
    """Made after the fork, so that it inherits no connection and its parent runs no thread."""

    def __init__(self, database_url: str, broker: Broker, lease: float) -> None:
        self._tasks = Tasks(Database(database_url), new_process_name(), lease)
        self._executor, self._broker = Executor(self._tasks), broker
        self._announce(lease)
        # Two threads, so that a stalled Redis can't cost a lease.
        self._tickers = [
            Ticker(lease / RENEWALS_A_LEASE, self._stay_alive).start(),
            Ticker(lease / RENEWALS_A_LEASE, lambda: sweep(self._tasks, broker)).start(),
        ]

    def execute(self, task: TaskId) -> None:
        try:
            self._broker.publish(self._executor.execute(task))
        except FitmillError as error:
            log.warning("%s The sweeper will bring back run %s.", error, task.run_id)

    def close(self) -> None:
        for ticker in self._tickers:
            ticker.close()
        self._announce(0)

    def _stay_alive(self) -> None:
        if run_id := self._executor.busy_with:
            self._tasks.renew(run_id)
        self._announce(self._tasks.lease)

    def _announce(self, seconds: float) -> None:
        try:
            announce_worker(self._tasks.database, self._tasks.worker, seconds)
        except FitmillError as error:
            log.warning("%s", error)
