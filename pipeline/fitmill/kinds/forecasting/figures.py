"""From the search's outlook for a series to its figures and warnings, as JSON."""

import math
from collections.abc import Iterator

import numpy as np

from fitmill.errors import InputError, listed
from fitmill.jobs.formats import Json
from fitmill.kinds.forecasting.history import History, Source, time_text
from fitmill.series.backtest import Outlook

_FAR_BEYOND = 0.5  # Of the width of an input's past range.


def figures_of(source: Source, history: History, outlook: Outlook) -> Json:
    """The fields of a `Forecast` that are the series' own."""
    for step, (lower, upper) in enumerate(zip(outlook.lower, outlook.upper, strict=True)):
        if not math.isfinite(lower + upper):
            raise InputError(f"The forecast overflows after {step} steps. Shorten --horizon.")
    warnings = [
        {"code": code, "message": text} for code, text in _warnings(source, history, outlook)
    ]
    return {
        "times": history.future,
        "values": outlook.values,
        "lower": outlook.lower,
        "upper": outlook.upper,
        "season": history.series.season,
        "rows": len(history.series.values),
        "bridged": len(history.bridged),
        "jumps": [{"kind": own.kind, "time": history.time_at(own.time)} for own in outlook.jumps],
        "effects": [
            {
                "input": source.inputs[term.input].name,
                "lag": term.lag,
                "size": term.coefficient,
                "is_relative": outlook.effects_multiply,
                "carried": term.carried,
            }
            for term in outlook.effects
        ],
        "models": [vars(member) for member in outlook.members],
        "backtest": {
            "origins": outlook.origins,
            "error": outlook.error,
            "naive_error": outlook.naive_error,
            "ratio": outlook.error / outlook.naive_error if outlook.naive_error else None,
        },
        "warnings": [*(notice.to_json() for notice in history.notices), *warnings],
    }


def _warnings(source: Source, history: History, outlook: Outlook) -> Iterator[tuple[str, str]]:
    series = history.series
    if len(history.bridged):
        first = time_text(history.time_at(history.bridged[0]))
        yield (
            "gaps_bridged",
            f"{len(history.bridged):,} period(s) with no row or a blank cell were bridged from "
            f"their neighbours, the first at {first}. If they mean zero, write that.",
        )
    if outlook.jumps and outlook.jumps[-1].time == len(series.values) - 1:
        yield (
            "last_value_jumps",
            "The last value is far from the others, and only later ones can show whether that "
            f"lasts. It was taken for a {outlook.jumps[-1].kind}; the interval allows for either.",
        )
    used = {source.inputs[term.input].column for term in outlook.effects}
    if idle := [
        name for name in dict.fromkeys(own.column for own in source.inputs) if name not in used
    ]:
        yield (
            "idle_inputs",
            f"The past shows no effect of {listed(idle)}, so the forecast allows for none.",
        )
    for number in sorted({term.input for term in outlook.effects}):
        past, future = np.split(series.inputs[number], [len(series.values)])
        if np.abs(future - future.clip(past.min(), past.max())).max() > _FAR_BEYOND * np.ptp(past):
            yield (
                "inputs_beyond_range",
                f"The future of '{source.inputs[number].column}' goes far beyond its past, from "
                f"{past.min():g} to {past.max():g}. Its effect was continued as a straight line.",
            )
    chance = 1 + 1 / math.sqrt(outlook.origins)  # A smaller ratio says little, in so few trials.
    if outlook.error > chance * outlook.naive_error > 0:
        yield (
            "no_skill",
            f"In the backtest, repeating the last {series.season} value(s) did better. "
            "Check --season, and don't rely on the forecast's shape.",
        )
