"""A new kind of job needs only its own classes, and one line of registration."""

import json
import subprocess
import sys

import pytest

from fitmill.kinds.registry import KINDS
from tests.data import ROD, ROOT
from tests.median_kind import MedianJob, Medians
from tests.servers import Worker

COMMAND = [sys.executable, "-m", "tests.median_kind"]


@pytest.fixture
def median_kind(monkeypatch):
    monkeypatch.setitem(KINDS, "median", Medians())
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_it_is_stored_listed_compared_and_reported(median_kind, client, cli):
    low, high = (client.run(ROD, MedianJob(target=name)) for name in ("t", "length"))
    assert str(low.result) == "The median is 27.5."
    assert [row["id"] for row in client.runs(kind="median", sort="score")] == [high.id, low.id]
    assert "result value" in cli("runs", "compare", low.id, high.id).out
    assert "The level" in client.report(low)
    assert client.rerun(low).result == low.result


def test_it_has_a_command_and_runs_on_workers(median_kind, redis_server):
    arguments = ["median", ROD, "--target", "t", "--queue", "--wait", "--json"]
    with Worker(command=COMMAND):
        run = json.loads(subprocess.check_output([*COMMAND, *arguments], timeout=60))
    assert (run["on_queue"], run["result"]["value"]) == (True, 27.5)


def test_a_run_of_an_unknown_kind_is_listed_and_deleted(median_kind, client, cli):
    run = client.run(ROD, MedianJob(target="t"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(KINDS, "median")
        assert run.id in cli("runs", "list").out
        assert "no kind of job 'median'" in cli("runs", "show", run.id).err
        assert cli("runs", "delete", run.id, "--yes").status == 0
