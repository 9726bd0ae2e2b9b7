"""The Celery worker, with its two tasks."""

import logging
import sys
from contextlib import closing

from celery import signals

from fitmill import settings
from fitmill.drivers.broker import COORDINATE, EVALUATE_SHARD, Broker
from fitmill.drivers.local import usable_cores
from fitmill.kinds.registry import load_all
from fitmill.store.database import Database
from fitmill.store.provenance import new_process_name, versions
from fitmill.store.tasks import TaskId
from fitmill_workers.process import WorkerProcess

log = logging.getLogger("fitmill")


def serve(concurrency: int | None) -> int:
    """Work until told to stop, and return the exit status."""
    database_url = settings.database_url()
    lease = settings.lease_seconds()
    with closing(Database.opened(database_url)) as database:
        broker = Broker(settings.broker_url(), database.identity)
    concurrency = concurrency or usable_cores()
    load_all()
    versions()
    current: list[WorkerProcess] = []  # In each process of the pool, itself.

    def start_process(**_: object) -> None:
        current.append(WorkerProcess(database_url, broker, lease))

    def stop_process(**_: object) -> None:
        current.pop().close()

    def execute(run_id: str, round_number: int, shard: int) -> None:
        current[0].execute(TaskId(run_id, round_number, shard))

    def report_ready(**_: object) -> None:
        log.info(
            "Ready: %d process(es) serve %s through %s.", concurrency, database, broker.address
        )

    for name in (COORDINATE, EVALUATE_SHARD):
        broker.app.task(name=name, shared=False)(execute)
    signals.worker_process_init.connect(start_process)
    signals.worker_process_shutdown.connect(stop_process)
    signals.worker_ready.connect(report_ready)
    signals.setup_logging.connect(_log_to_stderr)
    worker = broker.app.Worker(
        hostname=f"fitmill@{new_process_name()}",
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _log_to_stderr(**_: object) -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", stream=sys.stderr, force=True
    )
    log.setLevel(logging.INFO)
