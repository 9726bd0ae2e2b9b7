"""The regular spacing of a series' times, and the season that it suggests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.series.season import LONGEST_SEASON
from fitmill.tables.table import DAY, Column

_SLACK = 0.2  # Of a step; enough for months of 28 to 31 days, and for clocks that change.
_MONTH = 30.44 * DAY
_CYCLES = (DAY, 7 * DAY, 12 * _MONTH)


@dataclass(frozen=True)
class Clock:
    future: list[str | float | None]
    season: int | None


def read_clock(name: str, times: Column, horizon: int, place: Callable[[int], str]) -> Clock:
    """Continue sorted times, or refuse them if they repeat or have a gap."""
    values = times.values
    ahead = np.arange(1, horizon + 1)
    steps = np.diff(values)

    def refuse(row: int, problem: str) -> InputError:
        before, after = (
            str(cell).removesuffix(".0")
            for cell in Column(times.kind, values[row : row + 2]).cells()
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
        next((season for season in seasons if 1 < season <= LONGEST_SEASON), None),
    )


def _months_later(seconds: float, months: Array) -> Array:
    """The same day of later months, or their last day if that is what it was."""
    day = np.datetime64(int(seconds // DAY), "D")
    month = day.astype("datetime64[M]")
    starts, ends = ((month + months + shift).astype("datetime64[D]") for shift in (0, 1))
    is_last = (day + 1).astype("datetime64[M]") != month
    days = ends - 1 if is_last else np.minimum(starts + (day - month), ends - 1)
    return np.asarray(days.astype(float) * DAY + seconds % DAY)
