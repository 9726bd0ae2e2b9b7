import numpy as np
import pandas as pd
import pytest

import fitmill
from fitmill import InputError
from tests.data import codes, seasonal, write_csv


def test_trend_and_season_are_found_and_continued():
    series = seasonal(132)
    forecast = fitmill.forecast({"y": series[:120]}, target="y", horizon=12)
    assert forecast.season == 12
    assert forecast.values == pytest.approx(series[120:], abs=1)
    assert forecast.backtest.ratio < 0.2
    assert sum(each.weight for each in forecast.models) == pytest.approx(1)


def test_growth_by_a_factor_is_continued():
    series = np.exp(seasonal(132) / 10)
    assert fitmill.forecast({"y": series[:120]}, "y", 12).values == pytest.approx(
        series[120:], rel=0.1
    )


def test_intervals_cover_a_random_walk_and_the_backtest_claims_no_skill():
    covered, ratios = [], []
    for seed in range(60):
        walk = np.cumsum(np.random.default_rng(seed).normal(size=104))
        forecast = fitmill.forecast({"y": walk[:100]}, "y", 4)
        covered.append((forecast.lower < walk[100:]) & (walk[100:] < forecast.upper))
        ratios.append(forecast.backtest.ratio)
    assert 0.9 < np.mean(covered) < 0.995
    assert np.mean(ratios) > 1


@pytest.mark.parametrize(
    ("series", "following"), [([5.0] * 30, [5, 5]), (range(10), [10, 11]), ([1, 4, 2] * 8, [1, 4])]
)
def test_short_and_exact_series(series, following):
    assert fitmill.forecast({"y": series}, "y", 2).values == pytest.approx(following, abs=0.1)


def test_a_horizon_beyond_the_backtest_has_widening_intervals():
    forecast = fitmill.forecast({"y": seasonal(24)}, "y", 100, season=12)
    widths = np.subtract(forecast.upper, forecast.lower)
    assert (np.diff(widths) > -1e-9).all()
    assert widths[-1] > widths[0] > 0


@pytest.mark.parametrize(
    ("frequency", "season"),
    [("MS", 12), ("ME", 12), ("QS", 4), ("D", 7), ("B", 5), ("h", 24), ("YS", 12)],
)
def test_dates_give_the_season_and_are_continued(frequency, season):
    dates = pd.date_range("1990-01-01", periods=75, freq=frequency)
    frame = pd.DataFrame({"when": dates[:72], "y": seasonal(72)}).sample(frac=1, random_state=0)
    forecast = fitmill.forecast(frame, "y", 3, time="when")
    assert forecast.season == season
    assert list(map(pd.Timestamp, forecast.times)) == list(dates[72:])
    assert forecast.values == fitmill.forecast({"y": seasonal(72)}, "y", 3, season=season).values


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"t": [*range(20), *range(21, 41)]}, "gap or an uneven step between 19 and 21 on row 21"),
        ({"t": [*range(20), *range(19, 39)]}, "repeats 19 on row 21"),
        ({"y": [1, None, *range(38)]}, "'y' has a gap on row 2"),
    ],
)
def test_gaps_and_repeats_are_refused(change, complaint):
    with pytest.raises(InputError, match=complaint):
        fitmill.forecast({"t": range(40), "y": seasonal(40)} | change, "y", 2, time="t")


def test_uneven_dates_that_were_not_asked_for_get_a_warning():
    dates = pd.date_range("2020-01-01", periods=41).delete(9)
    assert "uneven_times" in codes(fitmill.forecast({"day": dates, "y": seasonal(40)}, "y", 2))


def test_the_command_line(cli, tmp_path):
    data = write_csv(tmp_path / "data.csv", {"t": range(62), "y": [*seasonal(60), "", ""]})
    run = cli("forecast", data, "--target", "y", "--horizon", 2, "--time", "t", "--json").json
    assert run["result"]["values"] == fitmill.forecast({"y": seasonal(60)}, "y", 2).values
    assert run["result"]["times"] == [60, 61]
    assert "seasonal naive" in cli("runs", "show", run["id"]).out
    assert cli("predict", run["id"], data).status == 2


def test_growth_beyond_the_range_of_doubles_is_refused():
    with pytest.raises(InputError, match="Shorten --horizon"):
        fitmill.forecast({"y": np.exp(np.arange(40.0))}, "y", 900)
