"""The regular spacing of a series' times, and the season that it suggests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.series.season import LONGEST_SEASON
from fitmill.tables.table import DAY, Column

_SLACK = 0.2  # Of a step; enough for months of 28 to 31 days, and for clocks that change.
_WEEK = 7 * DAY
_MONTH = 30.44 * DAY
_CYCLES = (DAY, _WEEK, 12 * _MONTH)
_WEEKS_OF_HABIT = 3  # A weekday that is absent for so long is no part of the series.
_MONDAY = 4  # The first, in days since 1970.


@dataclass(frozen=True)
class Clock:
    positions: Array  # Of each time, in steps since the first.
    is_uneven: Array  # Which of the moves between times are no whole number of steps.
    later: Callable[[Array], Column]  # The times at some numbers of steps after the last.
    season: int | None = None

    @classmethod
    def counting(cls, length: int) -> Clock:
        """For rows that are taken as evenly spaced."""
        return cls._of(np.ones(length - 1), lambda steps: Column("number", steps + float(length)))

    @classmethod
    def _of(
        cls, moves: Array, later: Callable[[Array], Column], season: int | None = None
    ) -> Clock:
        whole = np.maximum(moves.round(), 1)
        return cls(np.append(0, np.cumsum(whole)), np.abs(moves - whole) > _SLACK, later, season)


def read_clock(times: Column) -> Clock:
    """For times that are sorted and distinct."""
    values = times.values
    moves = np.diff(values)
    step = float(np.sort(moves)[(len(moves) - 1) // 2])
    if times.kind != "date":
        step = (values[-1] - values[0]) / np.maximum((moves / step).round(), 1).sum()
        return Clock._of(moves / step, lambda steps: Column("number", values[-1] + step * steps))
    if step < _WEEK and not (moves % DAY).any() and (clock := _by_weekdays(values)):
        return clock
    months = round(step / _MONTH)
    is_near_months = months and abs(step / _MONTH - months) < 0.1
    if is_near_months and (months % 12 == 0 or (moves % step).any()):
        return Clock._of(
            moves / (months * _MONTH),
            lambda steps: Column("date", _months_later(values[-1], months * steps)),
            _season(months * _MONTH),
        )
    return Clock._of(
        moves / step, lambda steps: Column("date", values[-1] + step * steps), _season(step)
    )


def _season(step: float) -> int | None:
    seasons = (round(cycle / step) for cycle in _CYCLES)
    return next((season for season in seasons if 1 < season <= LONGEST_SEASON), None)


def _by_weekdays(seconds: Array) -> Clock | None:
    """If the series has only some days of the week, such as Monday to Friday."""
    numbers = (seconds // DAY).astype(int)
    weekmask = np.bincount((numbers - _MONDAY) % 7, minlength=7) > 0
    is_habit = seconds[-1] - seconds[0] >= _WEEKS_OF_HABIT * _WEEK
    if weekmask.all() or not (is_habit or not weekmask[5:].any()):
        return None
    days = numbers.astype("datetime64[D]")

    def later(steps: Array) -> Column:
        future = np.busday_offset(days[-1], steps, weekmask=weekmask)
        return Column("date", future.astype(float) * DAY + seconds[-1] % DAY)

    moves = np.busday_count(days[:-1], days[1:], weekmask)
    return Clock._of(moves, later, int(weekmask.sum()))


def _months_later(seconds: float, months: Array) -> Array:
    """The same day of later months, or their last day if that is what it was."""
    day = int(seconds // DAY)
    month = int(np.datetime64(day, "D").astype("datetime64[M]").astype(int))
    last_days = first_days(month + months + 1) - 1
    own_first, next_first = first_days(np.array([month, month + 1]))
    same_days = np.minimum(first_days(month + months) + day - own_first, last_days)
    return np.asarray((last_days if day + 1 == next_first else same_days) * DAY + seconds % DAY)


def first_days(months: Array) -> Array:
    """From months since 1970 to days since then."""
    return months.astype(int).astype("datetime64[M]").astype("datetime64[D]").astype(int)
