"""Looking after a database: runs in bulk, copies, permissions, locks, outages and limits."""

import io
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import sqlalchemy as sa

import fitmill
from fitmill import FitJob, InputError
from fitmill.store import schema, sqlite_file
from fitmill.store.database import Database
from fitmill.store.provenance import user_name
from tests.data import DECAY, ROD, ROD_FORMULA, decay
from tests.servers import FITMILL, eventually
from tests.test_control import SLOW, assert_whole
from tests.test_releases import FIXTURES
from tests.test_store import count

JOB = FitJob(formula=DECAY)


def names(client, **filters):
    return sorted(row["name"] for row in client.runs(**filters))


def test_runs_are_cancelled_and_deleted_by_filter_after_a_question(client, cli, monkeypatch):
    client.submit_many((decay(), JOB, name, {"sweep": name[0]}) for name in ("a1", "a2", "b1"))
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\ny\n\n"))
    refused = cli("runs", "cancel", "--tag", "sweep=a")
    assert (refused.status, "Cancel 2 run(s)" in refused.err) == (1, True)
    assert names(client, status="cancelled") == []
    assert cli("runs", "cancel", "--tag", "sweep=a").status == 0
    assert names(client, status="cancelled") == ["a1", "a2"]
    assert "Delete 2 run(s) for good" in cli("runs", "delete", "--status", "cancelled").err
    for unclear in ([], ["--name", ""], ["b1", "--kind", "fit"], ["--reverse"]):
        assert cli("runs", "delete", "--yes", *unclear).status == 2
    assert cli("runs", "delete", "--yes", "--user", "nobody-here").status == 0
    assert len(client.runs()) == 3
    user = user_name().partition("@")[0]
    assert cli("runs", "delete", "--yes", "--user", user, "--name", "a*").status == 0
    assert names(client) == ["b1"]


def test_priority_needs_the_queue_and_is_kept(client, cli):
    assert "--queue" in cli("fit", ROD, ROD_FORMULA, "--priority", 3).err
    assert "-100 to 100" in cli("fit", ROD, ROD_FORMULA, "--queue", "--priority", 101).err
    run = cli("fit", ROD, ROD_FORMULA, "--queue", "--priority", -3, "--json").json
    assert client.resume(client.cancel(run["id"]), queue=True).priority == run["priority"] == -3


def test_deleting_gives_the_space_back(client, database):
    def size():
        if database.is_sqlite:
            path = Path(database.url.database)
            return sum(own.stat().st_size for own in path.parent.glob(f"{path.name}*"))
        with database.reading() as connection:
            return connection.scalar(sa.text("SELECT pg_total_relation_size('dataset_chunks')"))

    client.run(decay(), JOB)
    large = client.submit(decay(1_000_000), JOB)
    assert size() > 10e6
    client.delete(large)
    assert size() < 1e6


def test_names_match_and_sort_alike_on_both_databases(client):
    client.submit_many((decay(), JOB, name) for name in ("Rod", "rod_2", "Éa", "éb", "100%"))
    assert names(client, name="ROD*") == ["Rod", "rod_2"]
    assert (names(client, name="rod"), names(client, name="é*")) == ([], ["éb"])
    assert (names(client, name="*%"), names(client, name="*_*")) == (["100%"], ["rod_2"])
    assert [row["name"] for row in client.runs(sort="name")] == names(client)


def test_runs_are_copied_whole_and_once(database_url, client, cli, tmp_path):
    path = shutil.copy(FIXTURES / "release_0.1.0.db", tmp_path)
    with fitmill.Client(f"sqlite:///{path}") as source:
        ids = [row["id"] for row in source.runs()]
        assert source.copy(*ids, to=database_url) == len(ids) == 22
        assert source.copy(*ids, to=database_url) == 0
        for run_id in ids:
            ours, theirs = client.get(run_id), source.get(run_id)
            assert client.history(run_id) == source.history(run_id)
            assert client.data(run_id).to_dict() == source.data(run_id).to_dict()
            assert ours.status == "cancelled" if theirs.stalled else ours == theirs
        source.resume("cancelled auto")
        assert source.copy(*ids, to=database_url) == 1
        assert client.get("cancelled auto") == source.get("cancelled auto")
    assert client.resume("queued groups").status == "succeeded"
    backup = f"sqlite:///{tmp_path}/backup.db"
    assert "Copied 2 run(s); 0" in cli("runs", "copy", "--to", backup, "--kind", "forecast").err
    assert "Copied 20 run(s); 2" in cli("runs", "copy", "--to", backup).err
    assert cli("runs", "copy", "--to", database_url).status == 2


def test_unfinished_runs_outlast_the_migration_from_each_schema(
    database_url, redis_server, registered_models, cli, tmp_path, request
):
    """The first release's rows are put in a database that is then as that release made it."""
    path = shutil.copy(FIXTURES / "release_0.1.0.db", tmp_path)
    with closing(Database(database_url)) as old, closing(sqlite3.connect(path)) as plain:
        old.migrate("0001")
        with old.migrating() as writer:
            (tables := sa.MetaData()).reflect(writer)
            for table in tables.sorted_tables:
                if table.name not in ("installation", "fitmill_revision", "run_events"):
                    copy_rows(plain, writer, table)
        if not old.is_sqlite:
            assert "fitmill migrate" in " ".join(cli("runs", "list").err.split())
    assert cli("migrate").status == 0
    with fitmill.Client() as client:
        assert client.get("half done").requires == "model sleepy"
        request.getfixturevalue("start_workers")(1)
        for name in ("queued groups", "queued mia", "queued forecast", "half done"):
            assert client.wait(name, timeout=60).status == "succeeded"
        assert len(client.runs()) == 22
    assert count(request.getfixturevalue("database"), schema.lanes) == 0


def copy_rows(plain, writer, table):
    columns = [column.name for column in table.c]
    marks = ", ".join(f":{name}" for name in columns)
    for row in plain.execute(f"SELECT {', '.join(columns)} FROM {table.name}"):
        cells = dict(zip(columns, row, strict=True))
        cells |= {"on_queue": bool(cells["on_queue"])} if "on_queue" in cells else {}
        writer.execute(sa.text(f"INSERT INTO {table.name} VALUES ({marks})"), cells)


def test_reading_creates_no_database(database_url, cli, tmp_path):
    listed = cli("runs", "list", "--json")
    assert (listed.json, "no database at" in listed.err) == ([], True)
    assert "no database at" in cli("runs", "show", "anything").err
    assert "no database at" in cli("status").err
    with closing(Database(database_url)) as database:
        assert database.revision() is None
    assert list(tmp_path.iterdir()) == []


def test_a_query_outlasts_the_creation_of_its_database(database_url):
    with closing(Database(database_url)) as reader, closing(Database(database_url)) as creator:
        query = sa.select(reader.now)
        with reader.reading() as absent:
            assert absent.scalar(query) == pytest.approx(time.time(), abs=60)
        creator.set_up()
        with reader.reading() as created:
            assert created.scalar(query) == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize("is_old", [False, True])
def test_reading_needs_no_write_permission(is_old, tmp_path):
    path = tmp_path / "runs.db"
    if is_old:
        shutil.copy(FIXTURES / "release_0.1.0.db", path)
    else:
        with fitmill.Client() as client:
            client.run(decay(), JOB, name="groups")
    command = [*FITMILL, "runs", "show", "groups"]
    if not os.geteuid():
        if not shutil.which("setpriv"):
            pytest.skip("Root may write anywhere, and setpriv is not here to stop it.")
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]
    before = path.read_bytes()
    path.chmod(0o444)
    tmp_path.chmod(0o555)
    done = subprocess.run(command, capture_output=True, text=True)
    tmp_path.chmod(0o700)
    assert "is stored" in done.stdout, done.stderr
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_database_on_a_network_keeps_no_shared_log(monkeypatch, tmp_path):
    def journal_mode():
        with fitmill.Client() as client:
            client.run(decay(), JOB)
        with closing(sqlite3.connect(tmp_path / "runs.db")) as plain:
            return plain.execute("PRAGMA journal_mode").fetchone()[0]

    assert journal_mode() == "wal"
    home = SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype="nfs4", opts="rw")
    mounts = [*psutil.disk_partitions(True), home]  # No test can mount one.
    monkeypatch.setattr(psutil, "disk_partitions", lambda _: mounts)
    assert (journal_mode(), sqlite_file.is_on_network(tmp_path.parent)) == ("delete", False)


def test_the_wait_for_sqlites_lock_can_be_ended(tmp_path):
    with fitmill.Client() as client, closing(sqlite3.connect(tmp_path / "runs.db")) as other:
        client.run(decay(), JOB)
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(fitmill.RunError, match="timeout"):
            client.run(decay(), JOB.model_copy(update={"timeout": 0.5}))
        with subprocess.Popen([*FITMILL, "fit", ROD, ROD_FORMULA]) as process:
            opened = psutil.Process(process.pid).open_files
            eventually(lambda: any(own.path.endswith("runs.db") for own in opened()))
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 1


def test_a_local_run_outlasts_an_outage_longer_than_its_lease(
    registered_models, postgres, monkeypatch
):
    monkeypatch.setenv("FITMILL_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("FITMILL_LEASE_SECONDS", "1")
    calls = []

    def crash_for_a_while(*_):
        calls.append(None)
        if len(calls) == 5:
            postgres.crash()
        if len(calls) == 60:
            postgres.start()
            with fitmill.Client() as colleague:  # Who may find the lease lapsed.
                colleague.runs()

    with fitmill.Client() as client:
        assert_whole(client, client.run(decay(), SLOW, watcher=crash_for_a_while))


def test_a_timeout_reaches_into_a_huge_formula():
    formula = "y = " + "*".join(f"(1 + a{number}*x)" for number in range(600))
    with pytest.raises(fitmill.RunError, match="timeout"):
        fitmill.fit(decay(3000), formula, timeout=0.2)


def test_running_out_of_memory_is_a_message(registered_models, cli):
    outcome = cli("fit", ROD, "--model", "greedy", "--target", "length", "--name", "greedy")
    assert (outcome.status, "isn't enough memory" in outcome.err) == (1, True)
    assert "isn't enough memory" in cli("runs", "show", "greedy").out


def test_past_the_limits_a_job_is_refused():
    with pytest.raises(InputError, match=r"2,001 parameters to fit, and the limit is 2,000"):
        fitmill.fit(decay(), "y = " + " + ".join(f"a{n}*x**{n}" for n in range(2001)))
    rows = np.arange(1_000_001.0)
    with pytest.raises(InputError, match=r"1,000,001 groups, and the limit is 1,000,000"):
        fitmill.fit({"id": rows, "x": rows, "y": rows}, "y = a*x", by="id")
