"""Listing, comparing, exporting, rerunning and deleting runs."""

import csv
import io
import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from fitmill import DiscoverJob, FitJob, InputError
from fitmill.store import schema
from tests.data import DECAY, ROD, ROD_FORMULA, decay, friedman, wells, write_csv
from tests.fixtures.write_release import press_control_c


def test_filters_sorting_and_pages(client, database):
    line = client.run(decay(), FitJob(formula="y = a + b*x"), name="trial_1", tags={"lab": "A"})
    client.run(decay(), FitJob(formula=DECAY), name="trial-2", tags={"lab": "B", "n": 2})
    client.run(ROD, FitJob(formula=ROD_FORMULA), name="rod")
    for name, inputs in (("weak", "x5"), ("strong", "x1,x2,x4")):
        client.run(
            friedman(200, 5), DiscoverJob(target="y", method="combi", inputs=inputs), name=name
        )
    with database.writing() as connection:
        earlier = datetime.now(UTC) - timedelta(days=10)
        connection.execute(
            schema.runs.update().where(schema.runs.c.id == line.id).values(created_at=earlier)
        )

    def names(**filters):
        return " ".join(pd.DataFrame(client.runs(**filters)).get("name", []))

    assert names() == "strong weak rod trial-2 trial_1"
    assert names(limit=2, page=2) == "rod trial-2"
    assert names(kind="fit", sort="score") == "rod trial-2 trial_1"
    assert names(kind="discover", sort="score", reverse=True) == "weak strong"
    assert (
        names(name="trial*")
        == names(tag="lab")
        == names(dataset=line.dataset[:8])
        == "trial-2 trial_1"
    )
    assert names(name="trial_*") == names(tag={"lab": "A"}) == names(until="7d") == "trial_1"
    assert names(tag=["lab=A", "n"]) == names(name="' OR 1=1 --") == names(status="failed") == ""
    assert names(dataset="copper_rod.csv") == "rod"
    assert names(since="1w", until=date.today(), sort="name") == "rod strong trial-2 weak"
    with pytest.raises(InputError, match="--since"):
        names(since="last week")


def test_a_stopped_run_is_sorted_after_those_with_a_score(client):
    data, job = friedman(200, 5), DiscoverJob(target="y")
    client.run(data, job, name="finished")
    with pytest.raises(KeyboardInterrupt):
        client.run(data, job, name="stopped", watcher=press_control_c)
    assert client.get("stopped").score > 1  # Its checking error, which is no R².
    assert [row["name"] for row in client.runs(sort="score")] == ["finished", "stopped"]


def test_compare_shows_only_what_differs_and_ranks_what_it_can(client, cli):
    def run(formula=DECAY, data=None, **options):
        return client.run(data or decay(), FitJob(formula=formula, **options))

    line, curve = run("y = a + b*x"), run(data={name: each[::-1] for name, each in decay().items()})
    comparison = client.compare(line, curve)
    fields = set(pd.DataFrame(comparison.differences).field)
    assert {"formula", "result rss", "estimate of k"} <= fields
    assert not {"seed", "result rows", "status"} & fields
    assert [each.run for each in comparison.ranking] == [curve.id, line.id]
    assert comparison.ranking[0].aicc == pytest.approx(curve.result.aic + 2 * 4 * 5 / 35)
    assert "AICc" in cli("runs", "compare", line.id, curve.id).out
    for other, reason in (
        (run("log(y) = a + b*x"), "responses"),
        (run(where="x > 1"), "rows"),
        (run(data=decay(seed=1)), "different rows"),
        (run(weights="1 + x"), "weights"),
        (run(loss="huber"), "losses"),
    ):
        assert reason in client.compare(curve, other).why_unranked


def test_exports(cli, tmp_path):
    frame = wells([12, 15]).replace({"w0": "=cmd()"})
    run = cli(
        "fit",
        write_csv(tmp_path / "plate.csv", frame.to_dict("list")),
        DECAY,
        "--by",
        "well",
        "--json",
    ).json

    def export(*options):
        return cli("runs", "export", run["id"], *options)

    groups = list(csv.DictReader(io.StringIO(export("--what", "groups").out)))
    assert [row["well"] for row in groups] == ["'=cmd()", "w1"]
    assert float(groups[1]["k"]) == run["result"]["groups"]["w1"]["parameters"]["k"]["value"]
    assert export("--what", "data", "--format", "json").json == frame.to_dict("records")
    assert export("--what", "result", "--format", "json").json == run["result"]
    assert export("--what", "history").out.startswith("step,best,median,evaluations,seconds\n0,")
    assert (
        export("--format", "python").status
        == export("-o", tmp_path / "no" / "folder.csv").status
        == 2
    )


@pytest.mark.parametrize(
    "command", [["fit", "y = a*x1 + b*exp(k*x4)"], ["discover", "--target", "y"]]
)
def test_an_exported_model_predicts_with_no_database(command, cli, tmp_path, monkeypatch):
    data, model = write_csv(tmp_path / "data.csv", friedman(100, 5)), tmp_path / "model.json"
    run = cli(command[0], data, *command[1:], "--json").json
    expected = cli("predict", run["id"], data).out
    cli("runs", "export", run["id"], "-o", model)
    monkeypatch.setenv("FITMILL_DATABASE_URL", "none")
    assert cli("predict", model, data).out == expected
    model.write_text(json.dumps(json.loads(model.read_text()) | {"version": 99}))
    assert "newer fitmill" in cli("predict", model, data).err
    model.write_text("[]")
    assert cli("predict", model, data).status == 2


def test_rerun_says_what_changed(cli, tmp_path):
    data = write_csv(tmp_path / "data.csv", decay() | {"idle": np.zeros(40)})
    cli("fit", data, DECAY, "--seed", 3, "--bound", "k=0:", "--name", "first")
    data.unlink()
    assert "the same, bit for bit" in cli("runs", "rerun", "first").out
    changed = cli("runs", "rerun", "first", "--data", write_csv(data, decay(seed=1)), "--json")
    assert (changed.json["job"]["seed"], "estimate of k" in changed.err) == (3, True)


def test_delete_asks_first(cli, monkeypatch):
    cli("fit", ROD, ROD_FORMULA, "--name", "rod")
    for answer, status, left in (("", 1, 1), ("n\n", 1, 1), ("y\n", 0, 0)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert (cli("runs", "delete", "rod").status, len(cli("runs", "list", "--json").json)) == (
            status,
            left,
        )


def test_a_name_that_several_runs_have_is_refused(cli):
    for _ in range(2):
        cli("fit", ROD, ROD_FORMULA, "--name", "rod")
    assert "several runs" in cli("runs", "show", "rod").err


def test_a_list_ranks_only_scores_that_compare(client, cli):
    data = friedman(60, 5)
    for name, job in {
        "one input": FitJob(formula="y = a*x4 + b"),
        "two inputs": FitJob(formula="y = a*x4 + c*x1 + b"),
        "few rows": FitJob(formula="y = a*x4 + b", where="x1 < 0.5"),
        "other response": FitJob(formula="x1 = a*x4 + b"),
        "weighted": FitJob(formula="y = a*x4 + b", sigma="10"),
    }.items():
        client.run(data, job, name=name)
    sections = cli("runs", "list", "--sort", "score").out.split("\n\n")
    assert [section.count("succeeded") for section in sections] == [1, 1, 1, 2]
    heading, _, best, _ = sections[-1].splitlines()
    assert (heading.startswith("RSS of y, 60 rows"), "two inputs" in best) == (True, True)
    assert [row["name"] for row in client.runs(search="INPUT tw")] == ["two inputs"]
    assert (client.count(search="input"), client.count(limit=1)) == (2, 5)
    assert "No runs match, of 5" in cli("runs", "list", "--name", "input").out
