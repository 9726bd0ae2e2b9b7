"""A worker's main process, which passes Redis's messages to its pool."""

import logging
import tempfile
from contextlib import closing
from typing import Any

from celery import signals

from fitmill import settings
from fitmill.drivers.broker import Broker
from fitmill.drivers.evaluator import usable_cores
from fitmill.drivers.ticker import RENEWALS_A_LEASE
from fitmill.kinds.registry import installed, load_all
from fitmill.store.database import Database
from fitmill.store.provenance import new_process_name, versions
from fitmill_workers import tasks
from fitmill_workers.pulse import Pulse

log = logging.getLogger("fitmill")


def serve(concurrency: int | None) -> int:
    """Work until told to stop, and return the exit status."""
    lease = settings.lease_seconds()
    with closing(Database(settings.database_url())) as database:
        broker = Broker(settings.broker_url(), database)
        database.set_up()
        _ = database.identity  # It names the queues, and the pool must inherit no connection.
    concurrency = concurrency or usable_cores()
    load_all()
    versions()
    with tempfile.TemporaryDirectory(prefix="fitmill-worker-") as folder:
        pulse = Pulse.begun(folder)
        queues = [broker.queue(name) for name in (None, *installed(), pulse.own_queue)]
        broker.app.conf.update(
            task_queues=queues, task_default_queue=queues[0].name, imports=[tasks.__name__]
        )

        def beat() -> None:
            if (connection := worker.consumer.connection) and connection.connected:
                pulse.beat()

        def report_ready(**_: Any) -> None:
            log.info(
                "Ready: %d process(es) serve %s through %s.", concurrency, database, broker.address
            )

        signals.worker_ready.connect(report_ready)
        signals.worker_shutting_down.connect(lambda **_: pulse.stop(), weak=False)
        worker = broker.app.Worker(
            hostname=f"fitmill@{new_process_name()}",
            concurrency=concurrency,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        worker.timer.call_repeatedly(lease / RENEWALS_A_LEASE, beat)
        worker.start()
    return int(worker.exitcode or 0)
