"""A forecast at a glance."""

import math
from typing import Any

from fitmill.kinds.forecasting.result import Effect, Forecast, GroupForecasts, Time
from fitmill.report.group_table import GroupTable
from fitmill.report.text import Grid, Summary, facts, figure, verdict, with_time_units

_MOST_MODELS = 6


def summarise(forecast: Forecast | GroupForecasts) -> Summary:
    units = with_time_units("", {}, forecast.time_units)
    if isinstance(forecast, GroupForecasts):
        outcome = f"Forecast {len(forecast):,} of {len(forecast.groups):,} series"
        footnote = "`fitmill runs export --what groups` writes every step of every series."
        header = ("next", forecast.target, "95% interval", "last step", "over naive")
        groups = GroupTable(forecast.by, forecast.groups, header, "<><>>", _group_figures)
        return Summary(verdict(outcome, forecast), units, [], footnote=footnote, groups=groups)
    steps = [
        (_time(step["time"]), figure(step["value"]), _interval(step["lower"], step["upper"]))
        for step in forecast.table()
    ]
    tables = [
        Grid([(forecast.time or "step", forecast.target, "95% interval"), *steps], "<><"),
        _statistics(forecast),
        *([_effects(forecast.effects)] if forecast.effects else []),
        _models(forecast),
    ]
    return Summary(verdict(f"Forecast {len(steps)} step(s)", forecast), units, tables)


def _time(time: Time) -> str:
    return time if isinstance(time, str) else figure(time, 10)


def _interval(lower: float, upper: float) -> str:
    return f"{figure(lower)} to {figure(upper)}"


def _statistics(forecast: Forecast) -> Grid:
    test = forecast.backtest
    bridged = f", of which {forecast.bridged:,} bridged" if forecast.bridged else ""
    naive = figure(test.naive_error, 4)
    return facts(
        [
            ("values", f"{forecast.rows:,}{bridged}"),
            ("season", str(forecast.season) if forecast.season > 1 else "none"),
            *((jump.kind, f"at {_time(jump.time)}") for jump in forecast.jumps),
            (
                "backtest",
                f"mean absolute error {figure(test.error, 4)}, from {test.origins} origins",
            ),
            ("", f"{figure(test.ratio, 3)} of the seasonal naive forecast's {naive}"),
        ]
    )


def _effects(effects: list[Effect]) -> Grid:
    rows = [("input", "lag", "effect of one more", "")]
    for effect in effects:
        size = f"{effect.size:+.4g}"
        if effect.is_relative:  # A large change of the log has no useful percentage.
            size = (
                f"{math.expm1(effect.size):+.3%}" if abs(effect.size) < 3 else f"{size} in its log"
            )
        fading = f"{effect.carried:.0%} lasts into each next step" if effect.carried else ""
        rows.append((effect.input, str(effect.lag), size, fading))
    return Grid(rows, "<>><")


def _models(forecast: Forecast) -> Grid:
    rows = [
        (f"{model.weight:.0%}", ": ".join(filter(None, [model.form, "; ".join(model.terms)])))
        for model in forecast.models[:_MOST_MODELS]
    ]
    if others := forecast.models[_MOST_MODELS:]:
        rows.append((f"{sum(model.weight for model in others):.0%}", f"{len(others)} more"))
    return Grid([("weight", "model"), *rows], "><")


def _group_figures(group: dict[str, Any]) -> list[str]:
    return [
        _time(group["times"][0]),
        figure(group["values"][0]),
        _interval(group["lower"][0], group["upper"][0]),
        figure(group["values"][-1]),
        figure(group["backtest"]["ratio"], 3),
    ]
