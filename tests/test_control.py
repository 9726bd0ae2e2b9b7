"""Cancelling, resuming, time limits, fairness and the cluster's status."""

import signal
import subprocess
from functools import cache

import pytest
import sqlalchemy as sa

import fitmill
from fitmill import FitJob, InputError
from fitmill.store import schema
from tests.data import DECAY, decay, write_csv
from tests.servers import FITMILL, Worker, eventually, free_port
from tests.test_store import count

# It takes four seconds on any machine, and leaves the processors free.
SLOW = FitJob(
    model="sleepy",
    fix={"pause": 0.01},
    bounds={"a": (0, 1)},
    method="es",
    parents=2,
    children=4,
    generations=100,
)
ENDLESS = FitJob(
    model="sleepy",
    fix={"pause": 0.3},
    bounds={"a": (0, 1)},
    method="es",
    parents=200,
    children=5000,
)


def change(database, statement):
    with database.writing() as connection:
        connection.execute(statement)


@cache
def slow_result():
    return fitmill.fit(decay(), **SLOW.model_dump())


def assert_whole(client, run):
    assert client.wait(run, timeout=60).result.to_json() == slow_result().to_json()
    assert [row["step"] for row in client.history(run)] == list(range(101))


def test_a_queued_run_is_cancelled_and_resumed_here(registered_models, client, start_workers, cli):
    start_workers(1)
    run = client.submit(decay(), SLOW)
    eventually(lambda: client.history(run))
    assert cli("runs", "cancel", run.id, "--json").json["status"] == "cancelled"
    assert cli("runs", "wait", run.id).status == 1
    saved = client.history(run)
    assert cli("runs", "resume", run.id).status == 0
    assert client.history(run)[: len(saved)] == saved
    assert_whole(client, run)
    assert cli("runs", "resume", run.id).status == 2


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGKILL, "failed"), (signal.SIGINT, "cancelled")]
)
def test_a_local_run_is_stopped_and_resumed_on_the_queue(
    how, status, registered_models, redis_server, monkeypatch, tmp_path
):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    data = write_csv(tmp_path / "data.csv", decay())
    options = (
        "--fix pause=0.01 --bound a=0:1 --method es --parents 2 --children 4 --generations 100"
    )
    command = [*FITMILL, "fit", data, "--model", "sleepy", *options.split()]
    with (
        fitmill.Client() as client,
        Worker(),
        subprocess.Popen([*command, "--name", "long"]) as process,
    ):
        eventually(lambda: client.history("long"), ignoring=[InputError])
        process.send_signal(how)
        assert client.wait("long", timeout=20).status == status
        assert_whole(client, client.resume("long", queue=True))


def test_a_small_job_passes_a_large_one_and_cancelling_frees_the_workers(
    registered_models, client, start_workers, database
):
    start_workers(1, concurrency=2)
    large = client.submit(decay(), ENDLESS)
    eventually(lambda: count(database, schema.tasks) > 3)
    small = client.wait(client.submit(decay(), FitJob(formula=DECAY)), timeout=60)
    assert (small.status, client.history(large)) == ("succeeded", [])
    client.cancel(large)
    assert count(database, schema.tasks) == 0
    assert (
        client.wait(client.submit(decay(), FitJob(formula=DECAY)), timeout=20).status == "succeeded"
    )


def test_a_timeout_ends_a_run_wherever_it_is(registered_models, client, start_workers):
    start_workers(1)
    job = ENDLESS.model_copy(update={"timeout": 0.5})
    for run in (client.run(decay(), job), client.wait(client.submit(decay(), job), timeout=30)):
        assert (run.status, "--timeout" in run.error) == ("failed", True)
    with pytest.raises(fitmill.RunError, match="timeout"):
        fitmill.fit(decay(), **job.model_dump())


def test_many_jobs_are_submitted_at_once_or_not_at_all(client, start_workers, database):
    requests = [
        (decay(seed=seed % 2), FitJob(formula=DECAY, seed=seed), f"job {seed}") for seed in range(6)
    ]
    with pytest.raises(InputError):
        client.submit_many([*requests, (decay(), FitJob(formula="z = a*x"))])
    assert client.runs() == []
    ids = client.submit_many(requests)
    status = client.status()
    assert (status["broker"]["queue_length"], status["queued"], status["oldest_waiting"]["id"]) == (
        6,
        6,
        ids[0],
    )
    start_workers(1)
    assert client.result(ids[3]) == fitmill.fit(decay(seed=1), DECAY, seed=3)
    for remaining, run_id in zip([2, 2, 2, 2, 1, 0], ids, strict=True):
        client.delete(client.wait(run_id))
        assert count(database, schema.datasets) == remaining
    assert count(database, schema.dataset_chunks) == count(database, schema.history) == 0


def test_a_worker_refuses_another_version_or_schema(client, start_workers, database, monkeypatch):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    run = client.submit(decay(), FitJob(formula=DECAY))
    change(database, schema.runs.update().values(versions=run.versions | {"fitmill": "0.0.0"}))
    [worker] = start_workers(1)
    assert client.wait(client.submit(decay(), FitJob(formula=DECAY)), 30).status == "succeeded"
    waiting = client.get(run)
    assert (waiting.status, waiting.stalled) == ("queued", "No live worker has fitmill 0.0.0.")
    assert client.status()["stalled"] == [{"run": run.id, "why": waiting.stalled}]
    change(database, sa.text("UPDATE fitmill_revision SET version_num = '9999'"))
    eventually(lambda: "has schema 9999" in worker.output and not client.workers())
    with Worker() as late:
        assert late.process.wait(30) == 1
        assert "9999" in late.output


def test_unlike_workers_are_reported(client, database):
    run = client.run(decay(), FitJob(formula=DECAY))
    assert run.warnings == []
    other = {
        "run_id": run.id,
        "worker": "other",
        "shards": 1,
        "versions": run.versions | {"cpu": "arm64"},
    }
    change(database, schema.run_workers.insert().values(other))
    assert "arm64" in client.get(run).warnings[0].message


def test_status_shows_the_cluster_and_no_password(start_workers, redis_server, database, cli):
    assert cli("status", "--check-worker").status == 1
    start_workers(1, concurrency=2)
    shown = cli("status", "--check-worker")
    assert (shown.status, "2 live process(es)" in shown.out) == (0, True)
    redis_server.stop()
    down = cli("status", "--json")
    assert (down.status, "Can't reach Redis" in down.out) == (1, True)
    for password in filter(None, (redis_server.password, database.url.password)):
        assert password not in shown.out + down.out + down.err


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("DATABASE", "postgresql://me:secret@127.0.0.1:{port}/runs"),
        ("DATABASE", "postgresql://me@127.0.0.1:{port}/runs?password=secret"),
        ("DATABASE", "postgresql://me:a@secret@127.0.0.1:{port}/runs"),
        ("DATABASE", "postgresql//me:secret@127.0.0.1"),
        ("BROKER", "redis://:secret/x@127.0.0.1:{port}/0"),
        ("BROKER", "redis://127.0.0.1:{port}/0?password=secret"),
    ],
)
def test_no_error_shows_a_password(setting, url, cli, monkeypatch):
    monkeypatch.setenv(f"FITMILL_{setting}_URL", url.format(port=free_port()))
    outcome = cli("status")
    assert outcome.status != 0
    assert "secret" not in outcome.out + outcome.err
