"""Stored jobs and results outlive changes to their classes."""

import pytest
import sqlalchemy as sa

import fitmill
from fitmill import FitJob, InputError
from fitmill.jobs.formats import JOB_FORMAT, RESULT_FORMAT, Format
from fitmill.store.schema import runs
from tests.data import DECAY, decay, wells


def stored(database, column):
    with database.reading() as connection:
        return connection.scalar(sa.select(runs.c[column]))


def rewrite(database, column, change):
    value = change(stored(database, column))
    with database.writing() as connection:
        connection.execute(runs.update().values({column: value}))


def test_jobs_and_results_are_tagged_only_in_the_store(client, database):
    run = client.run(wells([9, 9]), FitJob(formula=DECAY, by="well"))
    job, result = stored(database, "job"), stored(database, "result")
    assert (job["type"], job["version"]) == ("fit", JOB_FORMAT.version)
    assert (result["type"], result["version"]) == ("group_fits", RESULT_FORMAT.version)
    assert FitJob(**run.job) == FitJob(**client.runs()[0]["job"])


def test_the_type_decides_the_class_whatever_the_keys(client, database):
    run = client.run(decay(), FitJob(formula=DECAY))
    rewrite(database, "result", lambda result: result | {"groups": {}})
    assert client.get(run).result == run.result


def test_each_version_takes_the_steps_that_it_lacks():
    steps = [lambda _, job: job | {"type": "t", "n": job["n"] + 1}, lambda _, job: job | {"m": 0}]
    form = Format("job", steps)
    assert form.upgraded("t", {"n": 1}) == ("t", {"n": 2, "m": 0})
    assert form.upgraded("t", {"type": "t", "version": 2, "n": 1}) == ("t", {"n": 1, "m": 0})
    assert form.upgraded("t", form.tagged("t", {"n": 1})) == ("t", {"n": 1})


def test_a_changed_default_or_a_new_option_breaks_no_stored_job(client, database):
    run = client.run(decay(), FitJob(formula=DECAY))
    rewrite(database, "job", lambda job: job | {"generations": 150})
    rewrite(database, "job", lambda job: {key: job[key] for key in job if key != "resamples"})
    assert client.rerun(run).result == run.result
    with pytest.raises(InputError, match="--generations applies only"):
        FitJob(formula=DECAY, generations=150)


@pytest.mark.parametrize(
    ("change", "complaint"), [({"version": 99}, "version 99"), ({"rss": None}, "damaged")]
)
def test_an_unreadable_result_is_named_and_can_be_deleted(change, complaint, client, database, cli):
    run = client.run(decay(), FitJob(formula=DECAY))
    rewrite(database, "result", lambda result: result | change)
    shown = cli("runs", "show", run.id)
    assert (shown.status, complaint in shown.err, run.id in shown.err) == (1, True, True)
    assert cli("runs", "delete", run.id, "--yes").status == 0
    assert client.runs() == []


def test_a_job_from_a_newer_fitmill_is_listed_but_not_run(client, database, cli):
    run = client.run(decay(), FitJob(formula=DECAY))
    rewrite(database, "job", lambda job: job | {"version": 99})
    assert DECAY in cli("runs", "list").out
    with pytest.raises(fitmill.FitmillError, match="newer fitmill"):
        client.rerun(run)
