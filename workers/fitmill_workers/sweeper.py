"""Brings back work whose worker died or whose message was lost."""

import logging

from fitmill.drivers.broker import Broker
from fitmill.store.liveness import release_overdue
from fitmill.store.tasks import Tasks

log = logging.getLogger("fitmill")


def sweep(tasks: Tasks, broker: Broker) -> None:
    overdue = release_overdue(tasks.database, tasks.lease, is_queue_empty=not broker.length())
    if overdue:
        log.info("Publishing %d overdue task(s) again.", len(overdue))
        broker.publish(overdue)
