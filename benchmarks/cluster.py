"""Workers that are already started, on PostgreSQL and Redis on this machine."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import fitmill
from benchmarks.measure import report, seconds, timed
from benchmarks.population import FORMULA, gauss1_data
from fitmill import DiscoverJob, FitJob
from fitmill.store import submitting
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset
from fitmill.store.runs import Submission
from fitmill.store.tasks import Tasks
from fitmill.store.turns import Need
from tests.data import DECAY, ROD, ROD_FORMULA, decay, friedman, wells
from tests.models import register
from tests.servers import FITMILL, Postgres, Redis, Worker, eventually


@contextlib.contextmanager
def servers():
    redis, postgres, before = Redis(), Postgres(), dict(os.environ)
    os.environ.update(FITMILL_BROKER_URL=redis.url, FITMILL_DATABASE_URL=postgres.new_database())
    try:
        yield redis, postgres
    finally:
        redis.stop()
        postgres.stop()
        os.environ.clear()
        os.environ.update(before)


@contextlib.contextmanager
def workers(count, concurrency=1):
    with servers() as (redis, _), fitmill.Client() as client, contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(Worker(concurrency))
        eventually(lambda: len(client.workers()) == count * concurrency)
        yield client, redis


def queued(client, data, job):
    """The time from submitting to having the result, and the run."""
    time, run = timed(lambda: client.wait(client.submit(data, job)))
    assert run.status == "succeeded", run.error
    return time, run


def scaling(label, data, job):
    times, results = [], []
    for count in (1, 2):
        with workers(count) as (client, _):
            time, run = queued(client, data, job)
            times.append(time)
            results.append(run.result)
    options = job.model_dump(exclude={"kind"})
    local, result = timed(lambda: getattr(fitmill, job.kind)(data, threads=1, **options))
    assert results == [result, result]
    report(
        f"{label}: two workers against one",
        times[0] / times[1],
        "x",
        at_least=1.7,
        note=f"{times[0]:.0f} s on one",
    )
    report("  one worker's time over one local thread's", times[0] / local, "x", at_most=1.15)


def sleeping(pause, children, generations):
    """Run a model that sleeps on 32 processes. Returns the time, evaluations and shards."""
    job = FitJob(
        model="sleepy",
        fix={"pause": pause},
        bounds={"a": (0, 1)},
        method="es",
        children=children,
        generations=generations,
    )
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", register(Path(folder)))
        patch.syspath_prepend(folder)
        with workers(1, 32) as (client, _):
            time, run = queued(client, decay(), job)
            return (
                time,
                sum(row["evaluations"] for row in client.history(run)),
                sum(each.shards for each in run.workers),
            )


def resident_megabytes(client):
    pid = client.workers()[0]["id"].split(":")[1]
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def small_fits():
    tables = [decay(seed=seed) for seed in range(1000)]
    local, _ = timed(lambda: [fitmill.fit(each, DECAY, threads=1) for each in tables])
    with workers(1) as (client, _):

        def batch():
            return client.wait(
                client.submit_many((each, FitJob(formula=DECAY)) for each in tables)[-1]
            )

        time, _ = timed(batch)
        before = resident_megabytes(client)
        batch()
        growth = resident_megabytes(client) - before
    report("1,000 small fits: overhead each", time - local, "ms", at_most=25)
    report("  the worker's growth over another 1,000", growth, "MB", at_most=2)


def behind_a_sweep():
    job = FitJob(formula=DECAY)
    with workers(1) as (client, _):
        table = fitmill.read(decay())
        client.submit_many([(table, job)] * 5000)
        eventually(lambda: client.runs(status="succeeded", limit=1))
        _, run = queued(client, decay(seed=1), job)
    waited = (run.started_at - run.created_at).total_seconds()
    report("behind 5,000 jobs, another starts after", waited, "s", at_most=2)


def claim_seconds(url, waiting, each_alone):
    """The median time to claim one of so many tasks: of one submission, or of one each."""
    dataset = Dataset(fitmill.read(decay()), ["x", "y"])
    every = [Submission(FitJob(formula=DECAY), dataset, None, None, {}) for _ in range(waiting)]
    with contextlib.closing(Database(url)) as database:
        for submissions in [[own] for own in every] if each_alone else [every]:
            submitting.submit(database, submissions, None)
        tasks = Tasks(database, "timed", 600)
        return seconds(lambda: tasks.claim_next({Need(fitmill.__version__)}).id, repeats=50)


def claiming():
    with servers() as (_, postgres), tempfile.TemporaryDirectory() as folder:
        for label, new_url in (
            ("SQLite", lambda: f"sqlite:///{tempfile.mkdtemp(dir=folder)}/runs.db"),
            ("PostgreSQL", postgres.new_database),
        ):
            for many, each_alone in ((100_000, False), (10_000, True)):
                what = "submissions" if each_alone else "jobs"
                few, most = (claim_seconds(new_url(), own, each_alone) for own in (100, many))
                report(
                    f"{label}: a claim among {many:,} {what}, over 100",
                    most / few,
                    "x",
                    at_most=2,
                    note=f"{1000 * most:.1f} ms",
                )


def recovery():
    with workers(2) as (client, redis):
        run = client.submit(decay(200_000), FitJob(formula=DECAY, method="es"))
        busy = eventually(lambda: [each for each in client.workers() if each["run"]])
        os.kill(int(busy[0]["id"].split(":")[1]), signal.SIGKILL)
        steps = len(client.history(run))
        stalled, _ = timed(lambda: eventually(lambda: len(client.history(run)) > steps))
        cancelling, _ = timed(
            lambda: (client.cancel(run), queued(client, ROD, FitJob(formula=ROD_FORMULA)))
        )
        redis.process.send_signal(signal.SIGSTOP)
        command = [*FITMILL, "fit", ROD, ROD_FORMULA, "--queue"]
        frozen, _ = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    report("recovery from a killed worker, with defaults", stalled, "s", at_most=30)
    report("cancelling, and then running a small fit", cancelling, "s")
    report("fitmill fit --queue with Redis frozen", frozen, "s", at_most=5)


def run():
    scaling(
        "es on 1,200,000 rows",
        gauss1_data(1_200_000),
        FitJob(formula=FORMULA, method="es", generations=30),
    )
    scaling("combi on 10,000 x 24", friedman(10_000, 24), DiscoverJob(target="y", method="combi"))
    scaling("mia on 4,000 x 7,000", friedman(4_000, 7_000), DiscoverJob(target="y", method="mia"))
    scaling("ria on 60,000 x 1,200", friedman(60_000, 1_200), DiscoverJob(target="y", method="ria"))
    scaling("50,000 groups", wells([40] * 50_000), FitJob(formula=DECAY, by="well"))
    time, evaluations, _ = sleeping(0.1, 210, 40)
    report(
        "32 processes, 100 ms an evaluation: efficiency",
        100 * evaluations * 0.1 / 32 / time,
        "%",
        at_least=85,
    )
    time, _, shards = sleeping(0.05, 32, 100)
    report("  shards a second, at 50 ms each", shards / time)
    small_fits()
    behind_a_sweep()
    claiming()
    recovery()
