"""The regular spacing of a series' times, and the season that it suggests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.tables.table import DAY, Column

_SLACK = 0.2  # Of a step; enough for months of 28 to 31 days, and for clocks that change.
_MONTH = 30.44 * DAY
_CYCLES = (DAY, 7 * DAY, 12 * _MONTH)
_LONGEST_SEASON = 1500
_SEASONAL_CORRELATION, _REPEATS = 0.3, 8


@dataclass(frozen=True)
class Clock:
    future: list[str | float | None]
    season: int | None


def read_clock(name: str, times: Column, horizon: int, place: Callable[[int], str]) -> Clock:
    """Continue sorted times, or refuse them if they repeat or have a gap."""
    values, ahead = times.values, np.arange(1, horizon + 1)
    steps = np.diff(values)

    def refuse(row: int, problem: str) -> InputError:
        before, after = (
            str(each).removesuffix(".0")
            for each in Column(times.kind, values[row : row + 2]).cells()
        )
        return InputError(
            f"'{name}' " + problem.format(before=before, after=after, place=place(row + 1))
        )

    if not steps.all():
        remedy = "Keep one row for each time, or pick one series with --where."
        raise refuse(int(steps.argmin()), "repeats {after} on {place}. " + remedy)
    step = float(np.quantile(steps, 0.5, method="lower"))
    uneven = np.abs(steps / step - 1) > _SLACK
    if times.kind == "date" and uneven.any() and step == DAY:
        days = (values // DAY).astype("datetime64[D]")
        if np.is_busday(days).all():
            uneven = np.busday_count(days[:-1], days[1:]) != 1
            if not uneven.any():
                weekdays = np.busday_offset(days[-1], ahead).astype(float) * DAY + values[-1] % DAY
                return Clock(Column("date", weekdays).cells(), 5)
    if uneven.any():
        remedy = "Fill it, or start after it with --where."
        raise refuse(
            int(uneven.argmax()),
            "has a gap or an uneven step between {before} and {after} on {place}. " + remedy,
        )
    if times.kind != "date":
        return Clock(Column("number", values[-1] + steps.mean() * ahead).cells(), None)
    months = round(step / _MONTH)
    by_calendar = (
        months and abs(step / _MONTH - months) < 0.1 and (months % 12 == 0 or np.ptp(steps) > 0)
    )
    future = _months_later(values[-1], months * ahead) if by_calendar else values[-1] + step * ahead
    seasons = (round(cycle / step) for cycle in _CYCLES)
    return Clock(
        Column("date", future).cells(),
        next((each for each in seasons if 1 < each <= _LONGEST_SEASON), None),
    )


def _months_later(seconds: float, months: Array) -> Array:
    """The same day of later months, or their last day if that is what it was."""
    day = np.datetime64(int(seconds // DAY), "D")
    month = day.astype("datetime64[M]")
    starts, ends = ((month + months + shift).astype("datetime64[D]") for shift in (0, 1))
    is_last = (day + 1).astype("datetime64[M]") != month
    days = ends - 1 if is_last else np.minimum(starts + (day - month), ends - 1)
    return np.asarray(days.astype(float) * DAY + seconds % DAY)


def season_in(series: Array) -> int:
    """The first lag at which the series' changes clearly repeat, or 1 if there is none."""
    changes = np.diff(series) - np.diff(series).mean()
    power = np.abs(np.fft.rfft(changes, 2 * len(changes))) ** 2
    covariance = np.fft.irfft(power)[: len(changes)] / np.arange(len(changes), 0, -1)
    if not covariance[0]:
        return 1
    correlation = covariance[: min(len(series) // 3, _LONGEST_SEASON) + 1] / covariance[0]
    correlation[: np.argmax(correlation < 0) + 1] = 0  # Mere smoothness is no season.
    best = correlation.max()
    if best < max(_SEASONAL_CORRELATION, 3 / np.sqrt(len(series))):
        return 1
    is_peak = (correlation >= np.roll(correlation, 1)) & (correlation >= np.roll(correlation, -1))
    season = int(np.argmax(is_peak & (correlation > 0.85 * best)))
    # A season keeps its phase, where a mere cycle, such as the sunspots', drifts.
    repeats = covariance[season : len(changes) * 3 // 4 : season][:_REPEATS]
    return season if repeats.mean() > 0.6 * covariance[season] else 1
