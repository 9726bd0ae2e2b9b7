import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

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


def monthly(values, **others):
    months = pd.date_range("2019-01-01", periods=len(values), freq="MS")
    return pd.DataFrame({"month": months, "y": values, **others})


def noisy(mean, seed, deviation=2):
    return mean + np.random.default_rng(seed).normal(0, deviation, len(mean))


def wavy(length):
    time = np.arange(length)
    return 100 + 0.2 * time + 10 * np.sin(time * np.pi / 6)


@pytest.mark.parametrize("length", [36, 72])
@pytest.mark.parametrize("ago", [2, 3, 7])
@pytest.mark.parametrize("size", [40, -40])
def test_a_late_step_is_kept_and_is_no_trend(length, ago, size):
    mean = wavy(length + 12) + size * (np.arange(length + 12) >= length - ago)
    forecast = fitmill.forecast(monthly(noisy(mean, ago)[:length]), "y", 12)
    assert forecast.values == pytest.approx(mean[length:], abs=12)
    step = str(monthly(mean)["month"][length - ago].date())
    assert [(jump.kind, jump.time) for jump in forecast.jumps] == [("step", step)]


@pytest.mark.parametrize("length", [36, 72])
@pytest.mark.parametrize("ago", [1, 2, 5])
@pytest.mark.parametrize("size", [60, -60, 5000])
def test_a_late_spike_is_passed_over(length, ago, size):
    mean = wavy(length + 12)
    values = noisy(mean, ago)[:length]
    values[-ago] += size
    forecast = fitmill.forecast(monthly(values), "y", 12)
    assert forecast.values == pytest.approx(mean[length:], abs=7)
    assert [jump.kind for jump in forecast.jumps] == ["spike"]
    if ago == 1:  # It may yet prove to be a step.
        assert codes(forecast) == ["last_value_jumps"]
        assert forecast.lower[0] < mean[length] + size < forecast.upper[0]


@pytest.mark.parametrize("years", [2, 3, 5])
def test_a_peak_that_comes_each_year_is_no_spike(years):
    year = [10] * 11 + [100]
    forecast = fitmill.forecast(monthly(noisy(np.tile(year, years), 0, 1)), "y", 12)
    assert (forecast.values, forecast.jumps) == (pytest.approx(year, abs=5), [])


def test_a_season_is_found_despite_a_jump():
    for jump in (40 * (np.arange(72) > 68), 400 * (np.arange(72) == 50)):
        assert fitmill.forecast({"y": seasonal(72) + jump}, "y", 3).season == 12


def test_a_line_does_not_turn_into_growth_by_a_factor():
    values = fitmill.forecast({"y": seasonal(200)}, "y", 2000).values
    assert values[-1] == pytest.approx(50 + 0.2 * 2200, rel=0.4)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_intermittent_demand_gets_its_mean(share):
    rng = np.random.default_rng(0)
    demand = (rng.random((60, 72)) < share) * (1 + rng.poisson(6, (60, 72)))
    table = {"item": np.repeat(range(60), 72), "y": demand.ravel()}
    forecasts = fitmill.forecast(table, "y", 12, by="item").values()
    assert np.mean([own.values for own in forecasts]) == pytest.approx(7 * share, rel=0.12)
    assert np.min([own.lower for own in forecasts]) == 0


@given(st.lists(st.integers(0, 5) | st.floats(0, 1e6), min_size=10, max_size=40), st.integers(1, 5))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_what_is_never_negative_stays_so_within_its_band(values, season):
    forecast = fitmill.forecast({"y": values}, "y", 8, season=season)
    assert (
        np.diff([np.zeros(8), forecast.lower, forecast.values, forecast.upper], axis=0) >= 0
    ).all()
    assert sum(model.weight for model in forecast.models) == pytest.approx(1)


@pytest.mark.parametrize("unit", [2.0**-900, 1e-6, 1e9, 2.0**900])
def test_units_do_not_matter(unit):
    plain = fitmill.forecast({"y": seasonal(60)}, "y", 6)
    scaled = fitmill.forecast({"y": unit * seasonal(60)}, "y", 6)
    assert np.divide([scaled.values, scaled.upper], unit) == pytest.approx(
        np.array([plain.values, plain.upper]), rel=1e-6
    )


def test_missing_periods_and_blank_cells_are_bridged_and_counted():
    whole = monthly(noisy(wavy(60), 0, 0.2))
    holed = whole.drop([20, 21, 57])
    holed.loc[[3, 40], "y"] = np.nan
    forecast = fitmill.forecast(holed, "y", 12)
    assert (forecast.rows, forecast.bridged, codes(forecast)) == (60, 5, ["gaps_bridged"])
    assert "the first at 2019-04-01" in forecast.warnings[0].message
    assert forecast.values == pytest.approx(fitmill.forecast(whole, "y", 12).values, abs=0.4)


def driven(effect, promo):
    """A table of 72 months, with 12 more of the input, and the true means of those."""
    mean = effect(wavy(84))
    return monthly([*noisy(mean, 1)[:72], *[np.nan] * 12], promo=promo), mean[72:]


PROMO = (np.random.default_rng(3).random(84) < 0.25).astype(float)


@pytest.mark.parametrize(
    ("effect", "found"),
    [
        (lambda base: base + 30 * PROMO, [(0, 30, 0)]),
        (lambda base: base - 20 * np.append([0, 0], PROMO[:-2]), [(2, -20, 0)]),
        (lambda base: base + lfilter([20], [1, -0.7], PROMO), [(0, 20, 0.7)]),
        (lambda base: base * 2**PROMO, [(0, np.log(2), 0)]),
    ],
    ids=["prompt", "delayed", "fading", "relative"],
)
def test_an_input_is_found_at_its_lag(effect, found):
    table, mean = driven(effect, PROMO)
    forecast = fitmill.forecast(table[::-1], "y", 12, inputs="promo")
    assert forecast.values == pytest.approx(mean, rel=0.04)
    effects = [(own.lag, own.size, own.carried) for own in forecast.effects]
    assert np.array(effects) == pytest.approx(np.array(found), rel=0.1)
    assert forecast.warnings == []


def test_an_input_may_be_text_with_blanks():
    table, mean = driven(lambda base: base + 30 * PROMO, np.where(PROMO, "sale", ""))
    forecast = fitmill.forecast(table, "y", 12, inputs="promo")
    assert forecast.values == pytest.approx(mean, rel=0.04)
    assert 'promo == "sale"' in str(forecast)


def test_an_input_that_leaves_its_range_is_named():
    table, _ = driven(lambda base: base + 30 * PROMO, np.append(PROMO[:-1], 5))
    assert codes(fitmill.forecast(table, "y", 12, inputs="promo")) == ["inputs_beyond_range"]


def test_short_wild_series_do_not_explode():
    values = np.exp(np.random.default_rng(0).normal(0, 3, (400, 11)))
    table = {"item": np.repeat(range(400), 11), "y": values.ravel()}
    forecasts = fitmill.forecast(table, "y", 12, by="item", season=5).values()
    assert (np.max([own.values for own in forecasts], axis=1) < 30 * values.max(axis=1)).all()


def test_an_input_with_no_effect_is_named():
    forecast = fitmill.forecast(driven(lambda base: base, PROMO)[0], "y", 12, inputs="promo")
    assert (forecast.effects, codes(forecast)) == ([], ["idle_inputs"])


@pytest.mark.parametrize(("dropped", "month"), [(range(72, 84), "2025-01"), ([75], "2025-04")])
def test_an_input_needs_its_future(dropped, month):
    table = driven(lambda base: base, PROMO)[0].drop(dropped)
    with pytest.raises(InputError, match=f"'promo' has no future value for {month}-01"):
        fitmill.forecast(table, "y", 12, inputs="promo")


def stores():
    rng = np.random.default_rng(0)
    every = {
        "wavy": noisy(wavy(48), 0),
        "growing": np.exp(seasonal(48) / 5),
        "sparse": rng.poisson(0.5, 48),
        "signed": rng.normal(size=48).cumsum(),
        "older": noisy(wavy(60), 1),
        "new": np.arange(5.0),
        "broken": [*range(20), np.inf],
    }
    frames = [monthly(values).assign(store=name) for name, values in every.items()]
    return pd.concat(frames).sample(frac=1, random_state=0).reset_index(drop=True)


def test_each_series_gets_what_it_would_alone_and_a_failure_stops_no_other(tmp_path):
    table = stores()
    forecasts = fitmill.forecast(table, "y", 6, by="store")
    assert list(forecasts) == ["growing", "older", "signed", "sparse", "wavy"]
    for name, forecast in forecasts.items():
        alone = fitmill.forecast(table[table["store"] == name], "y", 6)
        assert (forecast.times, forecast.warnings) == (alone.times, alone.warnings)
        assert forecast.values + forecast.upper == pytest.approx(
            alone.values + alone.upper, rel=1e-9
        )
    assert "fewer usable rows (5)" in forecasts.failures["new"]
    assert "is infinite on row" in forecasts.failures["broken"]
    assert "groups_failed" in codes(forecasts)
    forecasts.save(tmp_path / "saved.json")
    assert fitmill.load(tmp_path / "saved.json") == forecasts
    assert forecasts != fitmill.forecast(table[table["store"] != "new"], "y", 6, by="store")


def test_many_series_on_the_command_line(cli, tmp_path):
    stores().to_csv(data := tmp_path / "stores.csv", index=False)
    outcome = cli(
        "forecast", data, "--target", "y", "--horizon", 2, "--by", "store", "--name", "all"
    )
    assert "Forecast 5 of 7 series" in outcome.out
    exported = cli("runs", "export", "all", "--what", "groups", "--format", "csv").out
    table = pd.read_csv(io.StringIO(exported)).set_index("store")
    assert list(table.columns) == ["time", "value", "lower", "upper", "error", "warnings"]
    assert table.loc["older", "time"].tolist() == ["2024-01-01", "2024-02-01"]
    assert (len(table), table["error"].count()) == (12, 2)


@pytest.mark.parametrize("options", [{"by": "y"}, {"inputs": "y"}])
def test_the_target_has_no_second_use(options):
    with pytest.raises(InputError, match="'y' is the target"):
        fitmill.forecast({"y": seasonal(30)}, "y", 2, **options)
