"""What a release stored opens, whole. tests/fixtures/write_release.py made the databases."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

import fitmill
from fitmill import FitJob
from fitmill.store import schema
from fitmill.store.database import Database
from fitmill.store.takeover import EARLIER_RELEASES
from tests.browsing import has_its_data_drawn
from tests.data import DECAY, ROD, ROOT, decay
from tests.fixtures.write_release import FINISHED, predictions, press_control_c

FIXTURES = ROOT / "tests" / "fixtures"
STOPPED = ("cancelled es", "cancelled auto", "timed out")
WAITING = ("queued groups", "queued mia", "queued forecast", "half done")


@pytest.fixture(params=EARLIER_RELEASES)
def release(request, database, registered_models, tmp_path):
    """Copy a release's runs into the test's database, and return what they predicted."""
    path = shutil.copy(FIXTURES / f"release_{request.param}.db", tmp_path)
    with (
        closing(Database.opened(f"sqlite:///{path}")) as source,
        source.reading() as reader,
        database.writing() as writer,
    ):
        for table in schema.metadata.sorted_tables:
            # The target keeps its own identity, and numbers the events itself.
            columns = [each for each in table.c if each is not schema.run_events.c.id]
            rows = reader.execute(sa.select(*columns)).mappings().all()
            if rows and table is not schema.installation:
                writer.execute(table.insert(), [dict(row) for row in rows])
    return json.loads((FIXTURES / f"release_{request.param}.json").read_text())


def assert_as_if_new(client, name):
    run = client.wait(name, timeout=60)
    fresh = client.rerun(run)
    assert (run.status, run.result) == ("succeeded", fresh.result)
    assert [row["best"] for row in client.history(run)] == [
        row["best"] for row in client.history(fresh)
    ]
    assert run.versions["fitmill"] == fitmill.__version__


def test_every_release_has_its_database():
    changelog = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)
    assert changelog[::-1] == [*EARLIER_RELEASES, fitmill.__version__]


def test_every_run_is_shown_whole_and_reported(release, client, database, cli):
    with database.reading() as connection:
        stored = connection.execute(sa.select(*schema.runs.c["id", "job", "result"])).all()
    assert len(stored) == len(cli("runs", "list", "--json").json) == 22
    for run_id, job, result in stored:
        shown = cli("runs", "show", run_id, "--json").json
        assert contains(shown["job"], job)
        assert contains(shown["result"], result)
        assert run_id in cli("runs", "show", run_id).out
        assert has_its_data_drawn(client.report(run_id)) == (result is not None)


def test_every_model_predicts_as_it_did(release, client, tmp_path):
    for name, expected in release.items():
        client.get(name).result.save(path := tmp_path / "model.json")
        found = predictions(fitmill.load(path), client.data(name))
        np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-9)


def test_every_job_is_rerun(release, client):
    for name in FINISHED:
        rerun = client.rerun(name)
        if name == "auto":  # It has more forms to choose from now.
            assert rerun.result == fitmill.discover(client.data(name), "y", layers=3)
        elif name == "forecast":  # So has this.
            assert rerun.result == fitmill.forecast(client.data(name), "y", 3)
            assert rerun.result.values == pytest.approx(client.get(name).result.values, rel=0.01)
        else:
            assert rerun.score == pytest.approx(client.get(name).score, rel=1e-6), name


def test_stopped_runs_are_resumed_here(release, client, cli):
    for name in STOPPED:
        assert cli("runs", "resume", name).status == 0
        assert_as_if_new(client, name)
    assert "overflows or is undefined" in cli("runs", "resume", "hopeless").err


def test_workers_take_over_unfinished_runs(release, client, start_workers, database, monkeypatch):
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    with database.writing() as connection:  # As if long ago, whatever this machine's clock says.
        connection.execute(schema.tasks.update().values(due_at=0))
    start_workers(1, concurrency=2)
    for name in STOPPED:
        client.resume(name, queue=True)
    for name in (*STOPPED, *WAITING):
        assert_as_if_new(client, name)


def test_a_checkpoint_from_other_code_of_this_version_is_dropped(client, database):
    with pytest.raises(KeyboardInterrupt):
        client.run(decay(), FitJob(formula=DECAY), name="stopped", watcher=press_control_c)
    with database.writing() as connection:
        state = connection.scalar(sa.select(schema.checkpoints.c.state))
        connection.execute(
            schema.checkpoints.update().values(state=state.replace(b"Pace", b"Gait"))
        )
    client.resume("stopped")
    assert_as_if_new(client, "stopped")


def contains(whole, part):
    """Later versions may add keys."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], each) for key, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part, strict=True))
    return whole == part


def test_a_database_of_the_first_schema_opens_whole(tmp_path):
    path = shutil.copy(FIXTURES / "schema_0001.db", tmp_path)
    with closing(sqlite3.connect(path)) as plain:
        stored = plain.execute(
            "SELECT id, result, (SELECT count(*) FROM history WHERE run_id = id) FROM runs"
        ).fetchall()
    with fitmill.Client(f"sqlite:///{path}") as client:
        assert (client.status()["database"]["schema"], len(client.runs())) == (schema.REVISION, 6)
        for run_id, result, steps in stored:
            run = client.get(run_id)
            assert contains(run.to_json()["result"], json.loads(result or "null"))
            assert (len(client.history(run)), run.tags, run.id in client.report(run)) == (
                steps,
                {"made": "for tests"},
                True,
            )
        rows = client.runs()
        assert all((row["basis"] is None) == (row["status"] != "succeeded") for row in rows)
        assert all(row["dataset"][:12] in row["basis"] for row in rows if row["basis"])
        assert client.rerun("rod").score == pytest.approx(0.010507)
        assert client.data("rod").to_dict() == fitmill.read(ROD).to_dict()


def test_a_model_file_of_the_first_version_predicts():
    assert fitmill.load(FIXTURES / "model_1.json").predict({"t": [0]}) == pytest.approx(1999.9697)
