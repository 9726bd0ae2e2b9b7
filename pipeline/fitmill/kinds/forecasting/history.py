"""One series' rows as an evenly spaced past, with the future of its inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.errors import InputError
from fitmill.jobs.forecast import ForecastJob
from fitmill.kinds.forecasting.result import Time
from fitmill.kinds.forecasting.spacing import Clock, read_clock
from fitmill.kinds.forecasting.timeline import Timeline
from fitmill.kinds.result import Notice
from fitmill.numerics.arrays import Array
from fitmill.series.backtest import Series
from fitmill.series.repair import bridged
from fitmill.series.season import season_in
from fitmill.tables.table import Table

FEWEST_VALUES = 10
# The past that is used is whichever of these reaches further back.
_MOST_VALUES = 20_000
_MOST_SEASONS = 20
_MOST_BRIDGED = 0.25  # Of the periods.


class RepeatedTimeError(InputError):
    """Its message lacks the remedy, which depends on the other columns."""


class Input(NamedTuple):
    column: str
    name: str  # A column of text gives one for each label.
    values: Array


@dataclass(frozen=True)
class Source:
    """What every series of a job is read from."""

    job: ForecastJob
    table: Table
    target: str
    timeline: Timeline
    inputs: list[Input]


class History:
    def __init__(self, source: Source, rows: Array) -> None:
        """`rows` include those with a blank target. Raises `InputError` if they won't do."""
        self._source = source
        self.notices: list[Notice] = []
        values = source.table.numbers(source.target)
        rows = source.timeline.ordered(rows)
        is_known = ~np.isnan(values[rows])
        if (count := np.count_nonzero(is_known)) < FEWEST_VALUES:
            raise InputError(
                f"There are fewer usable rows ({count}) than the {FEWEST_VALUES} needed for a "
                "forecast."
            )
        first, last = np.flatnonzero(is_known)[[0, -1]]
        self._rows = rows[first : last + 1]
        if source.timeline.times and not source.inputs:  # Then blank rows have nothing to add.
            self._rows = rows[is_known]
        self._clock = self._read_clock()
        self._positions = self._clock.positions.astype(int)
        self.future = self._clock.later(np.arange(1, source.job.horizon + 1)).cells()
        past = self._spaced(values)
        is_blank = np.isnan(past)
        self._refuse_many_blanks(source.target, is_blank)
        inputs = np.empty((len(source.inputs), len(past) + source.job.horizon))
        for own, (column, _, every) in zip(inputs, source.inputs, strict=True):
            known = self._spaced(every)
            self._refuse_many_blanks(column, np.isnan(known))
            is_blank |= np.isnan(known)
            ahead = self._ahead(column, every, rows[last + 1 :])
            own[:] = bridged(np.append(known, ahead), season=1)
        season = self._season(past)
        start = max(len(past) - max(_MOST_VALUES, _MOST_SEASONS * season), 0)
        self._start = start + int(np.isnan(past[start:]).argmin())
        self.series = Series(past[self._start :], season, inputs[:, self._start :])
        self.bridged = np.flatnonzero(is_blank[self._start :])

    def time_at(self, position: int) -> Time:
        """Of a position in `series`."""
        [time] = self._clock.later(np.array([self._start + position - self._positions[-1]])).cells()
        return time

    @cached_property
    def _name(self) -> str:
        return f"'{self._source.timeline.name}'"

    def _spelt(self, index: int) -> str:
        assert self._source.timeline.times
        [cell] = self._source.timeline.times.subset(self._rows[[index]]).cells()
        return time_text(cell)

    def _read_clock(self) -> Clock:
        timeline = self._source.timeline
        if timeline.times is None:
            return Clock.counting(len(self._rows))
        times = timeline.times.subset(self._rows)
        place = self._source.table.place
        if not (moves := np.diff(times.values)).all():
            index = int(moves.argmin()) + 1
            raise RepeatedTimeError(
                f"{self._name} repeats {self._spelt(index)} on {place(self._rows[index])}."
            )
        clock = read_clock(times)
        periods = clock.positions[-1] + 1
        if clock.is_uneven.any():
            index = int(clock.is_uneven.argmax()) + 1
            problem = f"{self._name} has an uneven step"
        elif len(self._rows) < (1 - _MOST_BRIDGED) * periods:
            index = int(np.diff(clock.positions).argmax()) + 1
            problem = (
                f"{self._name} lacks {periods - len(self._rows):,.0f} of its {periods:,.0f} "
                "periods, too many to bridge. The longest gap is"
            )
        else:
            return clock
        problem += (
            f" between {self._spelt(index - 1)} and {self._spelt(index)} on "
            f"{place(self._rows[index])}."
        )
        if timeline.is_asked:
            raise InputError(f"{problem} Fill it, or start after it with --where.")
        message = f"{problem} The rows were put in order, and taken as evenly spaced."
        self.notices.append(Notice(code="uneven_times", message=message))
        return Clock.counting(len(self._rows))

    def _spaced(self, values: Array) -> Array:
        spaced = np.full(self._positions[-1] + 1, np.nan)
        spaced[self._positions] = values[self._rows]
        return spaced

    def _refuse_many_blanks(self, name: str, is_blank: Array) -> None:
        if is_blank.mean() > _MOST_BRIDGED:
            raise InputError(
                f"'{name}' has no value in {is_blank.sum():,} of {len(is_blank):,} periods, too "
                "many to bridge. If they mean zero, write that."
            )

    def _ahead(self, name: str, values: Array, rows: Array) -> Array:
        """An input's values over the horizon, from the rows after the target's last value."""
        horizon = self._source.job.horizon
        ahead = np.full(horizon, np.nan)
        times = self._source.timeline.times
        if times is None or self.notices:
            ahead[: len(rows)] = values[rows[:horizon]]
        else:  # Each row belongs to the nearest of the times to come.
            expected = self._clock.later(np.arange(horizon + 2)).values
            steps = np.interp(times.values[rows], expected, np.arange(-1, horizon + 1)).round()
            is_wanted = (steps >= 0) & (steps < horizon)
            ahead[steps[is_wanted].astype(int)] = values[rows[is_wanted]]
        if np.isnan(ahead).any():
            time = time_text(self.future[np.isnan(ahead).argmax()])
            raise InputError(
                f"The input '{name}' has no future value for {time}. End the table with a row for "
                f"each of the {horizon} step(s), with the inputs and a blank "
                f"'{self._source.target}', or shorten --horizon."
            )
        return ahead

    def _season(self, past: Array) -> int:
        asked = self._source.job.season
        season = asked or self._clock.season or season_in(bridged(past[-_MOST_VALUES:], season=1))
        if len(past) >= 2 * season:
            return season
        if asked:
            raise InputError(
                f"A season of {season} needs at least {2 * season} values, and there are "
                f"{len(past)}."
            )
        return 1


def time_text(time: Time) -> str:
    return str(time).removesuffix(".0")
