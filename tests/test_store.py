"""One contract for both databases."""

from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import fitmill
from fitmill import FitJob, InputError
from fitmill.errors import StoreError
from fitmill.store import schema, submitting
from fitmill.store.database import Database
from fitmill.store.datasets import Dataset, load_dataset
from fitmill.store.liveness import release_overdue
from fitmill.store.rounds import Rounds, Save
from fitmill.store.runs import Submission
from fitmill.store.task_rows import Part, TaskId
from fitmill.store.tasks import MOST_ATTEMPTS, Tasks
from fitmill.tables.sources import as_table
from tests.data import DECAY, decay

JOB = FitJob(formula=DECAY)


def count(database, table):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def submit(tasks, on_queue=True):
    submission = Submission(JOB, Dataset(as_table(decay()), ["x", "y"]), None, None, {})
    submitting.submit(tasks.database, [submission], None if on_queue else tasks.lease)
    return TaskId(submission.id, 0)


def test_migrations_give_the_models_schema(database):
    assert database.revision() == schema.REVISION
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "fitmill_revision"})
        assert compare_metadata(context, schema.metadata) == []


def test_a_database_from_the_future_is_refused(database, database_url):
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE fitmill_revision SET version_num = '9999'"))
    with pytest.raises(StoreError, match="9999"):
        Database.opened(database_url)


def test_a_run_is_recorded_whole(client, database):
    job = FitJob(formula=DECAY, seed=2**70, bounds={"k": (0, np.inf)})
    run = client.run(decay(), job, name="it's; --", tags={"n": 1})
    assert run.result == fitmill.fit(decay(), DECAY, seed=2**70, bounds={"k": (0, None)})
    assert FitJob(**run.job) == job
    assert [event.status for event in run.events] == ["queued", "running", "succeeded"]
    assert run.versions["numpy"] == np.__version__
    assert client.get("it's; --") == run
    assert client.runs(status="succeeded")[0]["tags"] == {"n": "1"}
    assert client.runs(status="failed") == []
    assert count(database, schema.tasks) == count(database, schema.checkpoints) == 0
    with database.reading() as connection:
        by_hand = connection.scalar(
            sa.text("SELECT result -> 'parameters' -> 'k' ->> 'value' FROM runs")
        )
    assert float(by_hand) == pytest.approx(run.result.parameters["k"].value)


def test_a_data_set_is_stored_once_and_read_back_exactly(database):
    table = as_table(
        {
            "x": np.random.default_rng(0).random(1_200_000),
            "site": np.array(["a\0", None] * 600_000, object),
            "idle": 1,
        }
    )
    dataset = Dataset(table, ["x", "site"])
    for _ in range(2):
        with database.writing() as connection:
            dataset.save(database, connection)
    assert count(database, schema.dataset_chunks) == 4
    assert Dataset(load_dataset(database, dataset.hash), ["x", "site"]).hash == dataset.hash


def test_a_failed_run_keeps_its_cause(client):
    with pytest.raises(InputError):
        client.run(decay(), FitJob(formula="y = a*log(-1 - b**2 - x)"), name="hopeless")
    assert client.get("hopeless").status == "failed"
    assert client.history("hopeless")[0]["best"] is None
    with pytest.raises(fitmill.RunError, match="undefined"):
        client.result("hopeless")


def test_each_step_of_a_round_happens_once(database, client):
    first, second = Tasks(database, "first", 60), Tasks(database, "second", 60)
    rounds = Rounds(database, "first", 60)
    opening = submit(first)
    run_id = opening.run_id
    assert first.claim(run_id).id == opening
    assert not second.claim(run_id)
    history = [{"step": 0, "best": 1.0, "median": 2.0, "evaluations": 3, "seconds": 0.1}]
    save = Save(history, b"state", True, [], None)
    assert rounds.save(opening, save, [range(2), range(2, 5)], keep=False)
    assert not rounds.save(opening, replace(save, state=b"late"), [], keep=False)
    assert client.history(run_id) == history
    one, two = first.claim(run_id), second.claim(run_id)
    assert (one.units, two.units) == (range(2), range(2, 5))
    done = [Part(range(2), b"one"), Part(range(2, 4), b"most of two")]
    for part in (done[1], Part(two.units, b"again")):
        rounds.finish_shard(two.id, part, 0)
        assert not first.claim(run_id)
    rounds.finish_shard(one.id, done[0], 0)
    claim = second.claim(run_id)
    assert (claim.id.shard, claim.state, claim.parts) == (-1, b"state", done)


def test_a_lapsed_lease_is_swept_until_the_attempts_run_out(database, client):
    dying = Tasks(database, "dying", lease=-1)
    task = submit(dying)
    assert release_overdue(database) == 0
    for _ in range(2 * MOST_ATTEMPTS):  # These don't count.
        dying.hand_back(dying.claim(task.run_id).id)
    for _ in range(MOST_ATTEMPTS):
        assert dying.claim(task.run_id)
        assert (release_overdue(database), release_overdue(database)) == (1, 0)
    assert not dying.claim(task.run_id)
    assert "died" in client.get(task.run_id).error


def test_a_local_run_whose_process_vanished_does_not_stay_running(database, client):
    vanished = Tasks(database, "vanished", lease=-1)
    vanished.claim(submit(vanished, on_queue=False).run_id)
    with fitmill.Client(read_only=True) as reader:
        for own in (reader, client):
            assert own.runs(status="running") == []
            assert [row["status"] for row in own.runs(status="failed")] == ["failed"]
            assert own.status()["running"] == 0
