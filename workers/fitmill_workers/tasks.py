"""The one Celery task, and the life of a pool's process. A spawned process imports this afresh."""

import logging
import sys

from celery import shared_task, signals

from fitmill.drivers.broker import WORK
from fitmill.kinds.registry import load_all
from fitmill_workers.process import WorkerProcess

_current: list[WorkerProcess] = []  # In each process of the pool, itself.


def work() -> None:
    _current[0].work()


def _start_process(**_: object) -> None:
    load_all()
    _current.append(WorkerProcess())


def _stop_process(**_: object) -> None:
    _current.pop().close()


def _log_to_stderr(**_: object) -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", stream=sys.stderr, force=True
    )
    logging.getLogger("fitmill").setLevel(logging.INFO)


shared_task(name=WORK)(work)
signals.worker_process_init.connect(_start_process)
signals.worker_process_shutdown.connect(_stop_process)
signals.setup_logging.connect(_log_to_stderr)
