"""Whose work comes next, on both databases."""

import time
from itertools import groupby

import pytest

import fitmill
from fitmill import FitJob
from fitmill.store import schema, submitting
from fitmill.store.datasets import Dataset
from fitmill.store.rounds import Outcome, Rounds, Save
from fitmill.store.runs import Submission
from fitmill.store.tasks import Tasks
from fitmill.store.turns import Need
from fitmill.tables.sources import as_table
from tests.data import DECAY, decay
from tests.test_store import count

OFFERS = {Need(fitmill.__version__)}


class Queue:
    """A worker played by hand. A run whose name starts with "long" never ends."""

    def __init__(self, database, monkeypatch):
        self.database, self.monkeypatch, self.names = database, monkeypatch, {}
        self.tasks, self.rounds = Tasks(database, "hand", 60), Rounds(database, "hand", 60)
        self.dataset = Dataset(as_table(decay()), ["x", "y"])

    def submit(self, name, runs=1, user="ann@one", priority=0, requires=None, timeout=None):
        self.monkeypatch.setattr(submitting, "user_name", lambda: user)
        job = FitJob(formula=DECAY, timeout=timeout)
        every = [Submission(job, self.dataset, None, name, {}, requires) for _ in range(runs)]
        submitting.submit(self.database, every, None, priority)
        self.names |= {own.id: name for own in every}
        return [own.id for own in every]

    def serve(self, turns, offers=OFFERS):
        served = []
        while len(served) < turns and (claim := self.tasks.claim_next(offers)):
            served.append(self.names[claim.id.run_id])
            if served[-1].startswith("long"):
                self.rounds.save(claim.id, Save([], b"state", True, [], None), [], keep=False)
            else:
                self.rounds.succeed(claim.id, [], Outcome({}))
            time.sleep(0.002)  # SQLite's clock counts milliseconds.
        return served


@pytest.fixture
def queue(database, monkeypatch):
    return Queue(database, monkeypatch)


def longest_streak(served):
    return max(len(list(streak)) for _, streak in groupby(served))


def test_users_take_turns_however_many_submissions_and_hosts_each_has(queue):
    for host in range(6):
        queue.submit("ann", 3, f"ann@host{host}")
    queue.serve(2)
    queue.submit("bob", 5, "bob@one")
    assert queue.serve(10) == ["bob", "ann"] * 5


def test_one_users_submissions_take_turns_and_each_goes_in_order(queue, client):
    ids = queue.submit("sweep", 20)
    queue.serve(5)
    queue.submit("small", 3)
    served = queue.serve(7)
    assert (served.count("small"), longest_streak(served) <= 2) == (3, True)
    assert {row["id"] for row in client.runs(name="sweep", status="succeeded")} == set(ids[:9])


def test_a_run_in_progress_keeps_half_the_turns_under_a_flood_of_submissions(queue):
    queue.submit("long")
    queue.serve(30)
    for _ in range(30):
        queue.submit("flood")
    assert 9 <= queue.serve(20).count("long") <= 11


def test_priority_overrides_the_turns(queue):
    for name, user, priority in (("low", "ann@a", -1), ("usual", "bob@a", 0), ("high", "ann@a", 5)):
        queue.submit(name, 2, user, priority)
    assert queue.serve(9) == ["high"] * 2 + ["usual"] * 2 + ["low"] * 2
    assert count(queue.database, schema.lanes) == 0


def test_a_worker_takes_only_what_it_can_run(queue):
    queue.submit("special", requires="model heat", priority=9)
    queue.submit("plain")
    assert queue.serve(9) == ["plain"]
    assert queue.serve(9, {Need(fitmill.__version__, "model heat")}) == ["special"]


def test_waiting_is_not_charged_to_a_timeout_but_working_is(queue, client):
    [run_id] = queue.submit("long", timeout=0.4)
    for _ in range(2):
        assert queue.serve(1) == ["long"]
        time.sleep(0.5)
    claim = queue.tasks.claim(run_id)
    assert 0.1 < claim.seconds_left <= 0.4
    time.sleep(0.5)
    queue.tasks.hand_back(claim.id)
    assert queue.serve(1) == []
    assert "--timeout" in client.get(run_id).error


def test_ended_runs_leave_their_lane(queue, client):
    first, second = queue.submit("sweep", 2)
    client.cancel(first)
    assert count(queue.database, schema.lanes) == 1
    client.delete(second)
    assert count(queue.database, schema.lanes) == 0
