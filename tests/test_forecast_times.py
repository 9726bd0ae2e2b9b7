"""A forecast finds its table's time, whatever the rows' order."""

import numpy as np
import pandas as pd
import pytest

import fitmill
from fitmill import ForecastJob, InputError
from tests.browsing import has_its_data_drawn
from tests.data import codes, seasonal

COUNT = np.arange(36)
LINE = 100.0 + 2 * COUNT
MONTHS = pd.date_range("2020-07-01", periods=36, freq="MS")
DAYS = pd.date_range("2020-12-10", periods=36)
HOURS = pd.date_range("2020-01-01", periods=36, freq="h")
LATE = pd.to_timedelta(np.random.default_rng(0).integers(0, 90, 36), "D")
TIMES = {
    "dates": ({"when": MONTHS}, "2023-07-01"),
    "years": ({"Year": 1990 + COUNT}, 2026),
    "years by another name": ({"rok": 1990 + COUNT}, 2026),
    "decimal years": ({"year": 2000 + COUNT / 12}, 2003),
    "fiscal years": ({"p": [f"FY{1960 + n}/{61 + n}" for n in COUNT]}, 1996),
    "seconds": ({"Time (s)": COUNT / 4}, 9),
    "labelled weeks": ({"w": [f"Week {n + 1}" for n in COUNT]}, 37),
    "year and month": ({"Month": MONTHS.month, "Year": MONTHS.year}, "2023-07-01"),
    "a month's name": ({"year": MONTHS.year, "m": MONTHS.strftime("%b")}, "2023-07-01"),
    "a needless quarter": (
        {"year": MONTHS.year, "quarter": MONTHS.quarter, "month": MONTHS.month},
        "2023-07-01",
    ),
    "quarters": ({"yr": 2000 + COUNT // 4, "q": [f"Q{n % 4 + 1}" for n in COUNT]}, "2009-01-01"),
    "year and week": ({"year": 2000 + (COUNT + 30) // 52, "week": (COUNT + 30) % 52 + 1}, 37),
    "periods": ({"p": [f"{2000 + n // 13}-P{n % 13 + 1}" for n in COUNT]}, 37),
    "three columns": ({"year": DAYS.year, "month": DAYS.month, "day": DAYS.day}, "2021-01-15"),
    "date and hour": ({"day": HOURS.normalize(), "hour": HOURS.hour}, "2020-01-02T12:00:00"),
    "the even one of two dates": ({"shipped": MONTHS + LATE, "for": MONTHS}, "2023-07-01"),
}


@pytest.mark.parametrize("name", TIMES)
def test_the_time_is_found_in_any_order(name):
    columns, following = TIMES[name]
    table = pd.DataFrame(columns).assign(y=LINE)
    forecast = fitmill.forecast(table, "y", 1)
    assert (forecast.values, forecast.warnings) == ([pytest.approx(172, abs=0.1)], [])
    assert forecast.times == [following if isinstance(following, str) else pytest.approx(following)]
    for rows in (table[::-1], table.sample(frac=1, random_state=0)):
        assert fitmill.forecast(rows, "y", 1) == forecast
    assert fitmill.forecast(table, "y", 1, time=forecast.time) == forecast


@pytest.mark.parametrize("name", ["a month's name", "labelled weeks", "year and week"])
def test_a_stored_run_finds_the_same_time(name):
    with fitmill.Client() as client:
        table = pd.DataFrame(TIMES[name][0]).assign(y=LINE)[::-1]
        run = client.run(table, ForecastJob(target="y", horizon=2))
        assert client.rerun(run).result == run.result
        assert has_its_data_drawn(client.report(run))


@pytest.mark.parametrize("index", [1990 + COUNT, pd.Index(COUNT, name="step"), MONTHS])
def test_an_index_is_a_time(index, tmp_path):
    newest_first = pd.Series(LINE, index, name="y")[::-1]
    newest_first.to_csv(tmp_path / "saved.csv")
    for data in (newest_first, newest_first.to_frame(), tmp_path / "saved.csv"):
        assert fitmill.forecast(data, "y", 1).values == pytest.approx([172], abs=0.1)


@pytest.mark.parametrize("rows", [12, 36])
@pytest.mark.parametrize("direction", [1, -1])
def test_months_with_no_year_show_which_way_the_rows_run(rows, direction):
    table = pd.DataFrame({"month": MONTHS.strftime("%B"), "y": LINE})[:rows][::direction]
    assert fitmill.forecast(table, "y", 1).values == pytest.approx([100 + 2 * rows], abs=0.1)


def test_a_measurement_that_is_named_as_a_time_is_none():
    forecast = fitmill.forecast({"time": np.random.default_rng(0).random(36), "y": LINE}, "y", 1)
    assert (forecast.time, forecast.values) == (None, [pytest.approx(172, abs=0.1)])


def test_a_count_that_runs_backwards_is_asked_about():
    table = {"ago": COUNT[::-1], "y": LINE}
    with pytest.raises(InputError, match=r"give --time ago\..*give --time row"):
        fitmill.forecast(table, "y", 1)
    assert fitmill.forecast(table, "y", 1, time="row").values == pytest.approx([172], abs=0.1)
    assert fitmill.forecast(table, "y", 1, time="ago").values == pytest.approx([98], abs=0.1)


@pytest.mark.parametrize(
    ("frequency", "season"),
    [("MS", 12), ("ME", 12), ("QS", 4), ("D", 7), ("B", 5), ("h", 24), ("YS", 12), ("28D", 13)],
)
def test_dates_give_the_season_and_are_continued(frequency, season):
    dates = pd.date_range("1990-01-01", periods=75, freq=frequency)
    frame = pd.DataFrame({"when": dates[:72], "y": seasonal(72)}).sample(frac=1, random_state=0)
    forecast = fitmill.forecast(frame, "y", 3, time="when")
    assert forecast.season == season
    assert list(map(pd.Timestamp, forecast.times)) == list(dates[72:])
    assert forecast.values == fitmill.forecast({"y": seasonal(72)}, "y", 3, season=season).values
    holed = fitmill.forecast(frame.drop([9, 30, 31]), "y", 3)
    assert (holed.times, holed.season, holed.bridged) == (forecast.times, season, 3)


def test_a_week_may_have_six_days():
    days = pd.bdate_range("2024-01-01", periods=72, freq="C", weekmask="1111110")
    forecast = fitmill.forecast({"day": days, "y": days.day_of_week + 10.0}, "y", 2)
    assert (forecast.season, forecast.times) == (6, ["2024-03-25", "2024-03-26"])
    assert (forecast.values, forecast.warnings) == (pytest.approx([10, 11]), [])


def stacked():
    keys = [("A", 1), ("A", 2), ("B", 1), ("B", 2)]
    return pd.concat(
        pd.DataFrame({"store": store, "item": item, "month": MONTHS, "y": LINE * size})
        for size, (store, item) in enumerate(keys, 1)
    )


@pytest.mark.parametrize("by", [[], ["store"]])
@pytest.mark.parametrize("order", ["item", "month"])
def test_stacked_series_are_refused_with_their_likely_columns(by, order):
    with pytest.raises(InputError, match=r"'month' repeats 2020-07-01 .* give --by store,item\."):
        fitmill.forecast(stacked().sort_values(order), "y", 2, by=by)


def test_stacked_series_with_no_time_get_a_warning():
    forecast = fitmill.forecast(stacked().drop(columns="month"), "y", 2)
    assert "--by store" in forecast.warnings[codes(forecast).index("several_series")].message


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"t": [*range(20), *np.arange(20.5, 40)]}, "uneven step between 19 and 20.5 on row 21"),
        ({"t": [*range(20), *range(60, 80)]}, "lacks 40 of its 80 periods.* 19 and 60 on row 21"),
        ({"t": [*range(20), *range(19, 39)]}, "repeats 19 on row 21.*--by"),
        ({"t": [None, *range(1, 40)]}, "The time 't' is missing on row 1"),
        ({"y": [1, 2, None] * 13 + [1]}, "13 of .*40 periods, too many to bridge"),
    ],
)
def test_times_that_can_not_be_bridged_are_refused(change, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.forecast({"t": range(40), "y": seasonal(40)} | change, "y", 2, time="t")


def test_uneven_dates_that_were_not_asked_for_are_sorted_with_a_warning():
    days = MONTHS[0] + pd.to_timedelta(np.random.default_rng(0).integers(1, 20, 36).cumsum(), "D")
    forecast = fitmill.forecast({"day": days[::-1], "y": LINE[::-1]}, "y", 1)
    assert (codes(forecast), forecast.values) == (["uneven_times"], [pytest.approx(172, abs=0.1)])


def test_years_with_uneven_gaps_are_still_sorted():
    years = 1900 + np.random.default_rng(0).integers(1, 5, 36).cumsum()
    table = pd.DataFrame({"Year": years, "y": LINE})
    for rows in (table[::-1], table.sample(frac=1, random_state=0)):
        forecast = fitmill.forecast(rows, "y", 1)
        assert (codes(forecast), forecast.values) == (
            ["uneven_times"],
            [pytest.approx(172, abs=0.1)],
        )


@pytest.mark.parametrize(
    ("dates", "remedy"),
    [
        (MONTHS.strftime("%d/%m/%Y"), "--dates"),
        ([*MONTHS[:9].strftime("%Y-%m-%d"), "2021-04-O1", *MONTHS[10:].strftime("%Y-%m-%d")], "O1"),
    ],
    ids=["ambiguous", "mistyped"],
)
def test_dates_that_can_not_be_read_must_be_in_order(dates, remedy, tmp_path):
    table, path = pd.DataFrame({"when": dates, "y": LINE}), tmp_path / "data.csv"
    table.to_csv(path, index=False)
    assert fitmill.forecast(path, "y", 1).values == pytest.approx([172], abs=0.1)
    for rows in (table[::-1], pd.concat([table, table])):
        rows.to_csv(path, index=False)
        with pytest.raises(InputError, match=f"'when' seems to be the time.*{remedy}"):
            fitmill.forecast(path, "y", 1)
