"""One process of a worker's pool."""

import logging
from contextlib import suppress

from fitmill.drivers.broker import Broker
from fitmill.drivers.queued import Executor
from fitmill.drivers.ticker import RENEWALS_A_LEASE, Ticker
from fitmill.errors import FitmillError
from fitmill.store.database import Database, SchemaError, StoreError
from fitmill.store.liveness import announce_worker
from fitmill.store.provenance import new_process_name
from fitmill.store.tasks import TaskId, Tasks
from fitmill_workers.sweeper import sweep

log = logging.getLogger("fitmill")


class WorkerProcess:
    """Made after the fork, so that it inherits no connection and its parent runs no thread."""

    def __init__(self, database_url: str, broker: Broker, lease: float) -> None:
        self._tasks = Tasks(Database(database_url), new_process_name(), lease)
        self._executor = Executor(self._tasks)
        self._broker = broker
        self._refusal: str | None = None
        # Two threads, so that a stalled Redis can't make the process seem dead.
        self._tickers = [
            Ticker(lease / RENEWALS_A_LEASE, self._stay_alive).start(at_once=True),
            Ticker(lease / RENEWALS_A_LEASE, lambda: sweep(self._tasks, broker)).start(),
        ]

    def execute(self, task: TaskId) -> None:
        try:
            if self._refusal:
                raise StoreError(self._refusal)
            self._broker.publish(self._executor.execute(task))
        except FitmillError as error:
            log.warning("Run %s is left for a sweeper to bring back. %s", task.run_id, error)

    def close(self) -> None:
        for ticker in self._tickers:
            ticker.close()
        with suppress(StoreError):
            announce_worker(self._tasks.database, self._tasks.worker, 0)

    def _stay_alive(self) -> None:
        """Announce this process, unless the database has been migrated from under it."""
        database = self._tasks.database
        try:
            database.check_revision()
        except SchemaError as error:
            self._refusal = str(error)
            raise
        self._refusal = None
        announce_worker(database, self._tasks.worker, self._tasks.lease)
