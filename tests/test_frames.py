"""Data in memory means what the same data in a file does."""

import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitmill
from fitmill import InputError
from tests.data import DECAY, decay
from tests.servers import FITMILL

FRAMES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]


@pytest.mark.parametrize("frame", FRAMES)
def test_every_library_gives_the_same_result(frame):
    assert fitmill.fit(frame(decay()), DECAY) == fitmill.fit(decay(), DECAY)


@pytest.mark.parametrize("frame", FRAMES)
def test_the_readers_options_hold(frame):
    data = frame(
        {"day": ["03/04/2026", "03/05/2026", "03/06/2026"], "y": ["1,250", "2,500", "3,750"]}
    )
    fit = fitmill.fit(data, "y = a + b*day", decimal=",", dates="mdy")
    assert fit.parameters["b"].value == pytest.approx(1.25)


def test_an_option_that_has_no_meaning_is_refused():
    with pytest.raises(InputError, match="--sheet"):
        fitmill.fit(decay(), DECAY, sheet="2")


@pytest.mark.parametrize("frame", FRAMES)
def test_single_precision_keeps_the_boundary_row(frame):
    doses = np.array([0.02, 0.05, 0.1, 0.3], np.float32)
    assert (
        fitmill.fit(frame({"dose": doses, "y": doses * 2}), "y = a*dose", where="dose <= 0.1").rows
        == 3
    )


@given(st.integers(-999_999, 999_999), st.integers(-12, 12))
def test_single_precision_is_read_as_it_prints(digits, exponent):
    written = float(f"{digits}e{exponent}")
    assert fitmill.read({"x": np.array([written], np.float32)})["x"].values[0] == written


@pytest.mark.parametrize("frame", FRAMES)
def test_the_unit_of_durations_is_stated(frame):
    data = frame({"t": [timedelta(hours=hours) for hours in (6, 12, 24)], "y": [1.0, 2.0, 4.0]})
    fit = fitmill.fit(data, "y = a*t")
    assert (fit.parameters["a"].value, fit.time_units) == (pytest.approx(4), {"t": "days"})


@pytest.mark.parametrize("index", [pd.date_range, pd.period_range])
def test_a_forecast_follows_an_index_of_dates(index):
    frame = pd.DataFrame(
        {"y": np.arange(30.0) + np.sin(np.arange(30))}, index("2026-01-01", periods=30)
    )
    forecast = fitmill.forecast(frame, "y", horizon=2)
    assert forecast.times == ["2026-01-31", "2026-02-01"]


def test_a_zone_that_is_an_offset(tmp_path):
    instants = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 4)]
    table = pa.table({"t": pa.array(instants, pa.timestamp("us", "+05:30")), "y": [0.0, 2, 6]})
    pq.write_table(table, path := tmp_path / "zoned.parquet")
    done = subprocess.run([*FITMILL, "fit", path, "y = a*t"], capture_output=True, text=True)
    assert "days since 2026-01-01" in done.stdout, done.stderr[:300]
    for data in (path, table, table.to_pandas()):
        assert fitmill.read(data)["t"].cells() == ["2026-01-01", "2026-01-02", "2026-01-04"]


def test_other_things_are_refused():
    with pytest.raises(InputError, match="not int"):
        fitmill.fit(3, DECAY)
