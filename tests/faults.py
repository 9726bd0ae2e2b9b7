"""A cluster of real processes, and seeded faults to run jobs through."""

import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from fitmill import DiscoverJob, FitJob, ForecastJob
from fitmill.errors import StoreError
from tests.data import DECAY, decay, friedman, seasonal, wells
from tests.servers import Worker, eventually

LEASE = 1.5
JOBS = [
    (decay(300_000), FitJob(formula="y = a*exp(-k*x) + c*sin(x/w)", method="es", generations=3)),
    (decay(4_000), FitJob(formula=DECAY, method="es", generations=250)),
    (friedman(1_000, 600), DiscoverJob(target="y", method="ria", layers=4)),
    (friedman(30_000, 12), DiscoverJob(target="y")),
    (wells([40] * 6000), FitJob(formula=DECAY, by="well")),
    (decay(40), FitJob(formula="y' = -k*(y - c); y(0) = a", time="x")),
    (
        {"item": np.arange(9_000) // 45, "y": seasonal(9_000)},
        ForecastJob(target="y", horizon=6, by="item"),
    ),
]


class Cluster:
    """Its workers deliver every message twice, and can be told to die before they publish."""

    def __init__(self, redis, postgres, folder, seed):
        self.redis, self.postgres, self.random = redis, postgres, random.Random(seed)
        self.trap = Path(folder) / "die-before-publishing"
        self.stack = ExitStack()
        self.exits = []
        self.workers = [self.new_worker() for _ in range(2)]
        self.stranger = self.new_worker(version="9.9.9")  # It must take nothing, and stall nothing.
        self.faults = [
            self.kill_pool_child,
            self.kill_worker,
            self.terminate_worker,
            self.kill_all_workers,
            self.kill_before_publishing,
            self.restart_redis_empty,
            self.freeze_redis,
            self.outlive_a_lease,
            *[self.crash_postgres] * bool(postgres),
        ]

    def new_worker(self, version=""):
        environment = {
            "FITMILL_LEASE_SECONDS": str(LEASE),
            "VERSION": version,
            "TRAP": str(self.trap),
            "PYTHONPATH": str(Path(__file__).parent.parent),
        }
        worker = Worker(
            1 if version else 2, [sys.executable, "-m", "tests.unreliable_worker"], environment
        )
        return self.stack.enter_context(worker).ready()

    def pool_child(self, client):
        """A busy one if there is any. Its id comes from the store, so make sure that it is ours."""
        live = client.workers()
        pids = [
            int(each["id"].split(":")[1]) for each in sorted(live, key=lambda each: not each["run"])
        ]
        for pid in pids:
            with suppress(ProcessLookupError):
                if os.getpgid(pid) in [each.process.pid for each in self.workers]:
                    return pid
        return None

    def kill_pool_child(self, client):
        with suppress(ProcessLookupError):
            os.kill(eventually(lambda: self.pool_child(client)), signal.SIGKILL)

    def kill_worker(self, _):
        self.workers.pop(self.random.randrange(2)).kill()
        self.workers.append(self.new_worker())

    def terminate_worker(self, _):
        worker = self.workers.pop(self.random.randrange(2))
        self.random.choice([os.kill, os.killpg])(worker.process.pid, signal.SIGTERM)
        self.workers.append(self.new_worker())
        self.exits.append(worker.process.wait(10))

    def kill_all_workers(self, _):
        for worker in self.workers:
            worker.kill()
        self.workers = [self.new_worker() for _ in range(2)]

    def kill_before_publishing(self, _):
        self.trap.touch()
        eventually(lambda: self.keep_busy() or not self.trap.exists())

    def restart_redis_empty(self, _):
        self.redis.stop()
        self.redis.start()

    def freeze_redis(self, _):
        freeze(self.redis.process.pid, 2)

    def outlive_a_lease(self, client):
        freeze(eventually(lambda: self.pool_child(client)), 1.6 * LEASE)

    def crash_postgres(self, _):
        self.postgres.crash()
        self.postgres.start()


def freeze(pid, seconds):
    with suppress(ProcessLookupError):  # It may be dying of the fault before.
        os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(pid, signal.SIGCONT)


def comparable(run, history):
    return run.result, [{**row, "seconds": None} for row in history]


def run_through_faults(cluster, client, fault_count, run_count):
    """Return the faults dealt, the number of runs, and the runs that differ from a local one."""
    expected = [comparable(run := client.run(*each), client.history(run)) for each in JOBS]
    submitted, dealt = {}, Counter()

    def keep_busy(least=0):
        while (
            len(client.runs(status="queued") + client.runs(status="running")) < 3
            or len(submitted) < least
        ):
            kind = len(submitted) % len(JOBS)
            submitted[client.submit(*JOBS[kind]).id] = kind

    cluster.keep_busy, sequence = keep_busy, []
    while len(sequence) < fault_count:
        sequence += cluster.random.sample(cluster.faults, len(cluster.faults))
    for number, fault in enumerate(sequence, 1):
        keep_busy(run_count * number // len(sequence))
        time.sleep(cluster.random.uniform(0.3, 1.5))
        keep_busy()
        fault(client)
        dealt[fault.__name__] += 1
        eventually(client.workers, ignoring=[StoreError])
    ended = [client.wait(run_id, timeout=600) for run_id in submitted]
    lost = [
        run for run in ended if comparable(run, client.history(run)) != expected[submitted[run.id]]
    ]
    return dealt, len(ended), lost
