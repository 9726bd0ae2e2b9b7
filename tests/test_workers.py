"""Workers in ordinary shared use: stopped, stuck, unlike, and short of something."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
import redis
import sqlalchemy as sa

import fitmill
from fitmill import FitJob
from fitmill.store import schema
from fitmill.store.tasks import MOST_ATTEMPTS
from tests.data import DECAY, decay, wells
from tests.servers import Worker, eventually
from tests.test_control import ENDLESS, change
from tests.test_store import count

QUICK = FitJob(formula=DECAY)
STUCK = FitJob(model="stuck")
# One round of about four seconds, whose first estimate is a thousand times too low.
GROUPS = FitJob(
    model="sleepy",
    by="well",
    fix={"pause": 0.004},
    bounds={"a": (0, 1)},
    method="es",
    parents=2,
    children=4,
    generations=3,
)
PLATE = wells([5] * 40)
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")


def busy(client):
    return [worker for worker in client.workers() if worker["run"]]


def attempts(database):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.sum(schema.tasks.c.attempts)))


def succeeds(client, job=QUICK):
    return client.wait(client.submit(decay(), job), timeout=60).status == "succeeded"


@pytest.fixture(scope="module")
def plate_result():
    return lambda: fitmill.fit(PLATE, **GROUPS.model_dump(), threads=8).to_json()


def test_a_long_round_spreads_and_reports_progress(
    registered_models, client, start_workers, plate_result
):
    [worker] = start_workers(1, concurrency=2)
    fractions = set()
    run = client.wait(client.submit(PLATE, GROUPS), 60, lambda done, _: fractions.add(done))
    assert [own.shards > 0 for own in run.workers] == [True, True]
    assert len({done for done in fractions if done and done < 1}) > 1
    assert run.result.to_json() == plate_result()
    eventually(lambda: f"Run {run.id} succeeded" in worker.output)
    assert f"Run {run.id} started" in worker.output


@on_sqlite
@pytest.mark.parametrize("queue", [False, True])
def test_a_job_that_always_times_out_still_ends(
    queue, registered_models, client, start_workers, plate_result
):
    job = GROUPS.model_copy(update={"timeout": 1.6})
    start_workers(int(queue))
    run = client.wait(client.submit(PLATE, job), 30) if queue else client.run(PLATE, job)
    fractions = []
    while run.status == "failed" and len(fractions) < 12:
        assert "--timeout" in run.error
        fractions.append(run.progress)
        run = client.wait(client.resume(run, queue=queue), 30)
    assert (run.status, bool(fractions)) == ("succeeded", True), fractions
    assert run.result.to_json() == plate_result()


@on_sqlite
@pytest.mark.parametrize(
    ("job", "send"), [(ENDLESS, os.kill), (ENDLESS, os.killpg), (STUCK, os.kill)]
)
def test_sigterm_hands_the_work_back(job, send, registered_models, client, start_workers, database):
    [worker] = start_workers(1, concurrency=2)
    run = client.submit(decay(), job)
    eventually(lambda: busy(client))
    send(worker.process.pid, signal.SIGTERM)
    assert worker.process.wait(9) == 0  # Compose waits ten seconds.
    assert (attempts(database), client.workers()) == (0, [])
    assert client.get(run).stalled == "No live worker serves this database."


@on_sqlite
def test_a_full_disk_is_not_the_runs_fault(short_lease, client, start_workers, database):
    refusal = "BEFORE UPDATE OF result ON runs BEGIN SELECT raise(FAIL, 'full'); END"
    change(database, sa.text(f"CREATE TRIGGER no_room {refusal}"))
    [worker] = start_workers(1)
    run = client.submit(decay(), QUICK)
    eventually(lambda: worker.output.count(": full") > MOST_ATTEMPTS + 1)
    change(database, sa.text("DROP TRIGGER no_room"))
    assert client.wait(run, timeout=30).status == "succeeded"


@on_sqlite
def test_a_stuck_model_is_reported_and_killed_at_its_timeout(
    short_lease, registered_models, client, start_workers, cli
):
    start_workers(1)
    run = client.submit(decay(), STUCK.model_copy(update={"timeout": 5.5}))
    eventually(lambda: any(worker["problem"] for worker in client.workers()))
    shown = cli("status", "--check-worker")
    assert (shown.status, f"in one call of run {run.id}" in shown.out) == (1, True)
    assert "--timeout" in client.wait(run, timeout=30).error
    assert succeeds(client)


@on_sqlite
def test_a_frozen_worker_is_unhealthy(short_lease, client, start_workers, cli):
    [worker] = start_workers(1)
    eventually(lambda: cli("status", "--check-worker").status == 0)
    worker.process.send_signal(signal.SIGSTOP)  # Its pool lives on.
    eventually(lambda: "may be frozen" in cli("status").out)
    assert cli("status", "--check-worker").status == 1
    worker.process.send_signal(signal.SIGCONT)
    eventually(lambda: cli("status", "--check-worker").status == 0)


@on_sqlite
def test_a_worker_with_the_wrong_password_is_unhealthy(short_lease, redis_server, client, cli):
    wrong = redis_server.url.replace(redis_server.password, "wrong")
    with Worker(environment={"FITMILL_BROKER_URL": wrong}):
        eventually(lambda: "has no Redis" in cli("status").out)
        assert cli("status", "--check-worker").status == 1
        assert "is healthy" in client.get(client.submit(decay(), QUICK)).stalled


@on_sqlite
def test_a_model_goes_to_the_worker_that_has_it(registered_models, client, redis_server, tmp_path):
    broken = tmp_path / "broken" / "half_installed-1.dist-info"
    broken.mkdir(parents=True)
    (broken / "METADATA").write_text("Name: half_installed\nVersion: 1\n")
    (broken / "entry_points.txt").write_text("[fitmill.models]\nfalling = absent_package:model\n")
    with Worker(environment={"PYTHONPATH": str(broken.parent), "FITMILL_LEASE_SECONDS": "1"}):
        run = client.submit(decay(), FitJob(model="falling"))
        assert succeeds(client)
        eventually(lambda: client.get(run).stalled == "No live worker has the model falling.")
        with Worker():
            assert client.wait(run, timeout=60).status == "succeeded"


def test_a_restored_copy_has_messages_of_its_own(request, client, database, redis_server, tmp_path):
    client.submit(decay(), QUICK)
    client.close()
    database.close()
    if database.is_sqlite:
        url = f"sqlite:///{shutil.copy(database.url.database, tmp_path / 'copy.db')}"
    else:
        postgres, name = request.getfixturevalue("postgres"), database.url.database
        postgres.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        url = postgres.url(f"{name}_copy")
    with fitmill.Client(url) as copy:
        assert [own.status()["broker"]["queue_length"] for own in (client, copy)] == [1, 0]


@on_sqlite
def test_a_spawned_pool_works(registered_models, client, redis_server):
    with Worker(2, [sys.executable, "-m", "tests.spawning_worker"]) as worker:
        run = client.wait(client.submit(decay(), FitJob(model="falling")), timeout=60)
        assert run.result == fitmill.fit(decay(), model="falling")
        pid = int(run.workers[0].worker.split(":")[1])
        assert "spawn" in " ".join(psutil.Process(pid).cmdline())
        worker.process.terminate()
        assert worker.process.wait(20) == 0


@on_sqlite
def test_a_worker_needs_no_channels_and_outlasts_a_full_redis(short_lease, client, redis_server):
    with redis.Redis.from_url(redis_server.url) as server:
        server.execute_command("ACL", "SETUSER", "default", "resetchannels")
        server.config_set("maxmemory", 1)
        with Worker() as worker:
            worker.ready()
            run = client.submit(decay(), QUICK)
            server.client_kill_filter(_type="normal", skipme=True)
            time.sleep(1)
            server.config_set("maxmemory", 0)
            assert client.wait(run, timeout=60).status == "succeeded"


@on_sqlite
def test_processes_map_one_copy_of_the_data_and_let_it_go(
    short_lease, registered_models, client, start_workers, database
):
    [worker] = start_workers(1, concurrency=2)

    def mapped():
        processes = psutil.Process(worker.process.pid).children()
        return [
            own.path for each in processes for own in each.memory_maps() if ".values" in own.path
        ]

    run = client.submit(decay(400_000), ENDLESS)
    first, second = eventually(lambda: len(paths := mapped()) == 2 and paths)
    assert first == second
    assert Path(first).parent.parent.stat().st_mode & 0o077 == 0
    client.cancel(run)
    eventually(lambda: not mapped())
    worker.process.terminate()
    worker.process.wait(20)
    assert not Path(first).exists()
    assert count(database, schema.lanes) == 0
