"""A column that is used as labels keeps its spelling, wherever the job runs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitmill
from tests.files import text

LINE = "y = a + b*x"
LABELS = [
    ["1D3", "1E3", "1000"],
    ["2.1", "2.10", "2.100"],
    ["007", "07", "7"],
    ["NA", "-", "null"],
    ["SD", "Mean", "Total"],
    ["#1", "#2", "#3"],
    ["9007199254740992", "9007199254740993", "5"],
    ["1/2/20", "01/02/20", "Mar 10"],
    ["TRUE", "true", "1"],
]


def rows_of(labels):
    """Each group's slope is its position, from 1."""
    noise = [0.01, -0.02, 0.0, 0.02, -0.01]
    rows = [
        [label, float(x), slope * x + noise[x]]
        for slope, label in enumerate(labels, 1)
        for x in range(5)
    ]
    return [["batch", "x", "y"], *rows]


def slopes(fits):
    return {
        label: round(group["parameters"]["b"]["value"])
        for label, group in fits.to_json()["groups"].items()
    }


@pytest.mark.parametrize("labels", LABELS, ids=" ".join)
def test_groups_are_as_they_are_spelt(labels, saved):
    path = saved(text(rows_of(labels)))
    fits = fitmill.fit(path, LINE, by="batch")
    assert slopes(fits) == dict(zip(labels, [1, 2, 3], strict=True))
    assert fits.predict(path) == pytest.approx(fitmill.read(path)["y"].values, abs=0.05)
    chosen = fitmill.fit(path, LINE, where=f'batch == "{labels[1]}"')
    assert (chosen.rows, round(chosen.parameters["b"].value)) == (5, 2)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("labels", LABELS[:4], ids=" ".join)
def test_in_frames_too(labels, frame):
    names, *rows = rows_of(labels)
    data = frame(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))
    assert set(fitmill.fit(data, LINE, by="batch")) == set(labels)


def test_plain_numbers_are_keys_in_their_own_order(saved):
    fits = fitmill.fit(saved(text(rows_of(["10", "2.5", "9"]))), LINE, by="batch")
    assert list(fits) == [2.5, 9, 10]


def test_a_frames_numbers_find_a_files_groups(saved):
    fits = fitmill.fit(saved(text(rows_of(["0.50", "1.00", "1.50"]))), LINE, by="batch")
    assert fits[1.5] == fits["1.50"]
    predicted = fits.predict({"batch": [0.5, 1, 4], "x": [2, 2, 2]})
    assert predicted == pytest.approx([2, 4, np.nan], abs=0.05, nan_ok=True)


def test_a_category_named_na_is_an_input_of_discovery(saved):
    rng = np.random.default_rng(0)
    regions = rng.choice(["EU", "NA", "APAC"], 90).tolist()
    rows = [
        [region, x, x + 5.0 * (region == "NA")]
        for region, x in zip(regions, rng.random(90).tolist(), strict=True)
    ]
    found = fitmill.discover(saved(text([["region", "x", "y"], *rows])), "y", method="combi")
    assert found.rows == 90
    assert found.predict({"region": ["NA", "EU"], "x": [0.5, 0.5]}) == pytest.approx([5.5, 0.5])


def test_labels_and_skipped_rows_reach_a_worker_and_a_rerun(start_workers, client, tmp_path):
    start_workers(1)
    labels = ["2.1", "2.10", "NA"]
    (path := tmp_path / "batches.csv").write_text(text(rows_of(labels)) + "#2.1,5,99\n")
    job = fitmill.FitJob(formula=LINE, by=["batch"])
    run = client.wait(client.submit(path, job))
    assert run.result.to_json()["groups"] == fitmill.fit(path, LINE, by="batch").to_json()["groups"]
    assert [notice.code for notice in run.result.warnings] == ["rows_skipped"]
    assert slopes(run.result) == dict(zip(labels, [1, 2, 3], strict=True))
    assert client.data(run).to_dict()["batch"][::5] == labels
    assert client.rerun(run).result.warnings == run.result.warnings


@pytest.mark.parametrize("typed", ["Z\u00fcrich", "Zu\u0308rich"])
def test_an_accent_may_be_saved_apart_from_its_letter(typed, saved):
    path = saved(text(rows_of(["Z\u00fcrich", "Zu\u0308rich", "Oslo"])))
    assert fitmill.fit(path, LINE, where=f'batch == "{typed}"').rows == 10
