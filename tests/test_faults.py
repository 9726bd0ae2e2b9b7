import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fitmill
from fitmill import FitJob
from fitmill.store.tasks import MOST_ATTEMPTS
from tests.data import DECAY, ROD, ROD_FORMULA, decay
from tests.faults import LEASE, Cluster, run_through_faults
from tests.servers import FITMILL, Worker, eventually


def test_no_fault_costs_a_bit_or_a_history_row(
    request, database_url, redis_server, monkeypatch, tmp_path
):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", str(LEASE))
    postgres = request.getfixturevalue("postgres") if database_url.startswith("postgres") else None
    with (
        fitmill.Client() as client,
        (cluster := Cluster(redis_server, postgres, tmp_path, seed=0)).stack,
    ):
        dealt, _, lost = run_through_faults(cluster, client, fault_count=1, run_count=7)
        logs = "".join(worker.output for worker in cluster.workers)
    assert (len(dealt), lost, cluster.exits) == (8 + bool(postgres), [], [0])
    assert redis_server.password not in logs
    assert not postgres or postgres.password not in logs


def test_waiting_outlasts_a_crash_of_the_database(postgres, redis_server, monkeypatch):
    monkeypatch.setenv("FITMILL_DATABASE_URL", postgres.new_database())
    with fitmill.Client() as client, ThreadPoolExecutor() as pool:
        run, is_waiting = client.submit(decay(), FitJob(formula=DECAY)), threading.Event()
        waited = pool.submit(client.wait, run, 60, lambda *_: is_waiting.set())
        is_waiting.wait(30)
        postgres.crash()
        postgres.start()
        with Worker():
            assert waited.result().status == "succeeded"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_model_that_kills_its_process_fails_only_its_own_run(
    registered_models, client, start_workers, monkeypatch
):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    start_workers(1)
    deadly = client.wait(client.submit(decay(), FitJob(model="deadly")), timeout=90)
    assert deadly.status == "failed"
    assert f"died each of the {MOST_ATTEMPTS} times" in deadly.error
    assert (
        client.wait(client.submit(decay(), FitJob(formula=DECAY)), timeout=30).status == "succeeded"
    )


def test_a_lease_is_renewed_while_one_long_evaluation_runs(
    registered_models, client, start_workers, monkeypatch
):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    workers = start_workers(2)
    job = FitJob(
        model="sleepy", fix={"pause": 2.5}, bounds={"a": (0, 1)}, method="es", parents=1, children=1
    )
    run = client.submit(decay(), job)
    eventually(lambda: client.history(run))
    assert not any("overdue" in worker.output for worker in workers)


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_submitting_without_redis_saves_the_run_and_returns(outage, redis_server, monkeypatch):

    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    with Worker() as worker, fitmill.Client() as client:
        worker.ready()
        redis_server.stop() if outage == "down" else redis_server.process.send_signal(
            signal.SIGSTOP
        )
        command = [*FITMILL, "fit", ROD, ROD_FORMULA, "--queue", "--name", "patient"]
        submitted = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
        assert "saved and waiting" in submitted.stderr
        assert redis_server.password not in submitted.stderr
        redis_server.start() if outage == "down" else redis_server.process.send_signal(
            signal.SIGCONT
        )
        assert client.wait("patient", timeout=60).status == "succeeded"


def test_eight_processes_open_one_new_database_at_once(database_url):
    script = f"""
import sys, alembic.command, fitmill
job, client = fitmill.FitJob(formula={ROD_FORMULA!r}), fitmill.Client
print(flush=True)
sys.stdin.readline()
with client() as client:
    assert all(client.run({str(ROD)!r}, job).status == "succeeded" for _ in range(5))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [(process.communicate()[1], process.returncode) for process in processes] == [
        (b"", 0)
    ] * 8
    with fitmill.Client() as client:
        assert len(client.runs(status="succeeded")) == 40
