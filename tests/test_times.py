"""Dates and elapsed times are read as they were meant, or refused."""

from datetime import date, datetime, time, timedelta

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitmill
from fitmill import InputError
from tests.files import text, workbook


def table_of(cells, name="date"):
    return text([[name, "y"], *([cell, float(row**2)] for row, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["21.04.08", "22.04.08"], {}, ["2008-04-21", "2008-04-22"]),
        (["21.04.08", "21.04.09"], {"dates": "ymd"}, ["2021-04-08", "2021-04-09"]),
        (["99/12/31", "00/01/01"], {}, ["1999-12-31", "2000-01-01"]),
        (["03.04.2026", "03.05.2026"], {"dates": "mdy"}, ["2026-03-04", "2026-03-05"]),
        (["01/15/61", "01/15/75"], {}, ["1961-01-15", "1975-01-15"]),
        (["01/15/58", "01/15/59"], {}, ["1958-01-15", "1959-01-15"]),
        (["12/31/99", "01/15/04"], {}, ["1999-12-31", "2004-01-15"]),
        (["Nov 10", "Dec 10", "Jan 11"], {}, ["2010-11-01", "2010-12-01", "2011-01-01"]),
        (["20250131", "20250201"], {}, ["2025-01-31", "2025-02-01"]),
        (["202412", "202501"], {}, ["2024-12-01", "2025-01-01"]),
        (["202501312330", "202502010000"], {}, ["2025-01-31T23:30:00", "2025-02-01"]),
        (["2021Q4", "2022-Q1", "Q2 2022"], {}, ["2021-10-01", "2022-01-01", "2022-04-01"]),
        (["2023M01", "2023M2"], {}, ["2023-01-01", "2023-02-01"]),
        (["2024-W01", "2024W02"], {}, ["2024-01-01", "2024-01-08"]),
    ],
)
def test_dates(cells, options, expected, saved):
    table = fitmill.read(saved(table_of(cells)), **options)
    assert table["date"].complaint is None
    assert table["date"].cells() == expected


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["21.04.08", "21.04.09", "21.04.10"], "--dates dmy or ymd"),
        (["Mar 10", "Mar 11", "Mar 12"], "year"),
        (["Mar 10 22:00:00", "Mar 10 23:00:00", "Mar 11 00:00:00"], "year"),
        (["Mar 10", "Apr 10", "May 10", "May 11"], "year"),
        (["30-Mar", "31-Mar", "1-Apr"], "year"),
        (["23:40:00", "23:55:00", "00:10:00"], "past midnight"),
    ],
)
def test_what_is_open_is_refused(cells, complaint, saved):
    with pytest.raises(InputError, match=complaint):
        fitmill.fit(saved(table_of(cells)), "y = a + b*date")


@given(
    st.dates(date(1940, 1, 1), date(2030, 1, 1)),
    st.sampled_from([1, 7, 31, 365]),
    st.sampled_from(
        ["%d.%m.%y", "%y.%m.%d", "%m/%d/%y", "%d/%m/%Y", "%Y%m%d", "%d-%b-%y", "%y-%m-%d"]
    ),
)
def test_a_series_of_dates_is_right_or_refused(start, step, form):
    days = [start + timedelta(step * row) for row in range(14)]
    column = fitmill.read({"date": [day.strftime(form) for day in days]})["date"]
    assert column.complaint or column.cells() == [day.isoformat() for day in days]


def test_numbers_that_only_look_like_dates_stay_numbers():
    table = fitmill.read({"serial": range(202401, 202413), "load": [200103, 201512] * 6})
    assert (table["serial"].kind, table["load"].kind) == ("number", "number")


def test_a_condition_may_write_a_date_as_the_file_does(saved):
    path = saved(table_of(["20250130", "20250131", "20250201", "20250202", "20250203"]))
    assert fitmill.fit(path, "y = a*date", where="date >= 20250201").rows == 3


MINUTES = [0, 14.25, 90, 1500]
ELAPSED = {
    "text": table_of(["0:00:00", "0:14:15", "1:30:00", "25:00:00"], "t"),
    "pandas' text": table_of([str(pd.Timedelta(minutes=count)) for count in MINUTES], "t"),
    "workbook": workbook(
        data=[
            ["t", "y"],
            [time(), 0],
            [time(0, 14, 15), 1],
            [time(1, 30), 4],
            [timedelta(hours=25), 9],
        ]
    ),
}


@pytest.mark.parametrize("form", ELAPSED)
def test_elapsed_times_are_days_and_the_result_says_so(form, saved, cli):
    path = saved(ELAPSED[form])
    assert fitmill.read(path)["t"].values * 24 * 60 == pytest.approx(MINUTES)
    assert cli("fit", path, "y = a*t", "--json").json["result"]["time_units"] == {"t": "days"}
    assert "where t is in days" in cli("fit", path, "y = a*t").out


def test_an_unnamed_index_of_dates_is_a_column(saved):
    frame = pd.DataFrame({"y": [1.0, 2, 4]}, index=pd.date_range(datetime(2026, 1, 30), periods=3))
    for data in (frame, saved(frame.to_csv())):
        assert fitmill.read(data)["index"].cells() == ["2026-01-30", "2026-01-31", "2026-02-01"]


def test_serial_dates_stay_numbers_and_the_result_says_so():
    fit = fitmill.fit({"date": [45688, 45689, 45691], "y": [1, 2, 4.1]}, "y = a + b*date")
    assert "serial_dates" in [notice.code for notice in fit.warnings]
    assert fit.date_origins == {}


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1)),
    st.sampled_from([0.25, 61, 90_000]),
    st.sampled_from(["%d.%m.%Y ", "%m/%d/%y ", "%d-%b-%Y ", "%Y/%m/%d ", ""]),
    st.sampled_from(["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]),
)
def test_polars_reads_times_as_python_does(start, step, day, clock):
    cells = [(start + timedelta(seconds=step * row)).strftime(day + clock) for row in range(20)]
    cells[7] = "NA"
    plain = fitmill.read({"t": cells})["t"]
    fast = fitmill.read(pl.DataFrame({"t": cells}))["t"]
    assert (fast.kind, fast.unit, fast.complaint) == (plain.kind, plain.unit, plain.complaint)
    assert fast.values == pytest.approx(plain.values, rel=1e-15, nan_ok=True)
