import json
import subprocess

import numpy as np
import pytest

import fitmill
from benchmarks.law_families import TUNED_ON
from benchmarks.laws_data import readings
from fitmill import DiscoverJob, FitJob
from tests.data import DECAY, decay, friedman, write_csv
from tests.servers import FITMILL, eventually

LONG = {"method": "es", "generations": 6}
PEAKED = "y = a*exp(-k*x) + c + b*exp(-(x - m)**2/w**2)"


def fitmill_json(*arguments):
    return json.loads(subprocess.check_output([*FITMILL, *map(str, arguments), "--json"]))


def test_two_workers_share_a_long_fit_and_give_the_local_bits(start_workers, tmp_path):
    start_workers(2)
    data = write_csv(tmp_path / "long.csv", decay(500_000))
    command = ["fit", data, PEAKED, "--method", "es", "--generations", 6]
    queued = fitmill_json(*command, "--queue", "--wait")
    assert queued["result"] == fitmill.fit(data, PEAKED, **LONG).to_json()
    assert [each["shards"] > 0 for each in queued["workers"]] == [True, True]
    history = fitmill_json("runs", "history", queued["id"])
    assert [row["step"] for row in history] == list(range(7))
    assert history[-1]["best"] == pytest.approx(queued["result"]["rss"])


def test_a_run_waits_for_a_worker_and_a_failure_does_not_stop_it(
    client, start_workers, cli, caplog
):
    hopeless = client.submit(decay(), FitJob(formula="y = a*log(-1 - b**2 - x)"))
    sound = client.submit(decay(), FitJob(formula=DECAY))
    assert (sound.status, sound.result) == ("queued", None)
    assert "No live worker" in caplog.text
    with pytest.raises(TimeoutError):
        client.wait(sound, timeout=0.05)
    [worker] = start_workers(1)
    assert client.result(sound) == fitmill.fit(decay(), DECAY)
    outcome = cli("runs", "wait", hopeless.id)
    assert outcome.status == 1
    assert "undefined" in outcome.out
    worker.process.terminate()
    assert worker.process.wait(30) == 0


def test_a_killed_workers_run_is_finished_by_another(client, start_workers, monkeypatch):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    data, options = decay(100_000), {"method": "es", "generations": 30}
    [doomed] = start_workers(1)
    run = client.submit(data, FitJob(formula=PEAKED, **options))
    eventually(lambda: client.history(run))
    doomed.kill()
    assert client.get(run).status == "running"
    start_workers(1)
    assert client.wait(run, timeout=60).result == fitmill.fit(data, PEAKED, **options)
    assert [row["step"] for row in client.history(run)] == list(range(31))


@pytest.mark.parametrize(
    ("database_url", "rows", "inputs", "options"),
    [
        ("postgresql", 400_000, 60, {"method": "mia", "layers": 3}),
        ("sqlite", 2_000, 1_000, {"layers": 2}),
    ],
    ids=["tall", "wide"],
    indirect=["database_url"],
)
def test_two_workers_share_a_discovery_and_give_the_local_bits(
    client, start_workers, rows, inputs, options
):
    start_workers(2)
    data = friedman(rows, inputs)
    run = client.wait(client.submit(data, DiscoverJob(target="y", **options)), timeout=120)
    assert run.result == fitmill.discover(data, "y", **options)
    assert [each.shards > 0 for each in run.workers] == [True, True]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_workers_find_the_same_law(client, start_workers):
    start_workers(2)
    inputs, y, _, _ = readings(*TUNED_ON["competitive inhibition"], noise=0.01)
    run = client.wait(client.submit(inputs | {"y": y}, DiscoverJob(target="y")), timeout=120)
    assert run.result == fitmill.discover(inputs | {"y": y}, "y")
    assert run.result.law


def test_two_workers_share_many_series_and_give_the_local_bits(start_workers):
    start_workers(2)
    steps = np.random.default_rng(0).normal(size=(1000, 60))
    table = {"item": np.repeat(range(1000), 60), "y": 50 + steps.cumsum(axis=1).ravel()}
    with fitmill.Client() as client:
        job = fitmill.ForecastJob(target="y", horizon=6, season=12, by="item")
        run = client.wait(client.submit(table, job), timeout=120)
    assert run.result == fitmill.forecast(table, "y", 6, season=12, by="item")
    assert [worker.shards > 0 for worker in run.workers] == [True, True]
