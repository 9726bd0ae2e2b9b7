"""Which columns put a table's rows in the order of time."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.jobs.base import split_names
from fitmill.kinds.forecasting.observed import Observed
from fitmill.kinds.forecasting.time_parts import (
    Part,
    Unit,
    date_readings,
    joined,
    part_of,
    unit_named,
)
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Column

FILE_ORDER = "row"
_MOSTLY = 0.7  # The share of its moves that go one way, in a time that starts again now and then.
_FILLED = 0.75  # The share of its distinct values that are one step apart, in a likely time.


@dataclass(frozen=True)
class Timeline:
    columns: list[str]
    times: Column | None  # None if only the rows' order counts.
    is_asked: bool = False
    is_reversed: bool = False

    @property
    def name(self) -> str | None:
        """As --time would give it."""
        if len(self.columns) < 2:
            return next(iter(self.columns), None)
        return ",".join(f"`{name}`" if "," in name else name for name in self.columns)

    def ordered(self, rows: Array) -> Array:
        if self.times is None:
            return rows[::-1] if self.is_reversed else rows
        return np.asarray(rows[np.argsort(self.times.values[rows], kind="stable")])


class Finder:
    def __init__(self, observed: Observed) -> None:
        self._observed = observed
        self._table = observed.table
        self._rows = observed.rows
        self._groups = observed.groups

    def asked(self, text: str) -> Timeline:
        header = self._table.header
        if text == FILE_ORDER and text not in header:
            return Timeline([], None, is_asked=True)
        parts = []
        for written in [text] if text in header else split_names(text):
            name = find_column(written, header, "in --time")
            if (part := part_of(self._table, name)) is None:
                self._table.numbers(name)  # Says what is wrong with it.
            assert part is not None
            parts.append(part)
        names = [part.name for part in parts]
        return self._cycling(parts) or Timeline(names, joined(parts), is_asked=True)

    def found(self, others: Collection[str], inputs: Collection[str]) -> Timeline:
        """`others` are the columns that can't be the time. One of the `inputs` seldom is."""
        names = (name for name in self._observed.readable if name not in others)
        parts = [part for name in names if (part := part_of(self._table, name))]
        parts = [part for part in parts if self._may_be_time(part)]
        dates = [part for part in parts if part.unit is Unit.DATE]
        if distinct := [part for part in dates if not self._observed.repeats(part.column.values)]:
            return self._of([min(distinct, key=self._irregularity)])
        for name in self._table.header if not dates else ():
            if name and name not in others:
                self._refuse_unread_dates(name)
        if likely := _coarse_to_fine(parts):
            return self._of(self._needed(likely))
        for part in parts:
            if part.name not in inputs:
                self._refuse_disorder(part)
        return Timeline([], None)

    def _needed(self, parts: list[Part]) -> list[Part]:
        """As many as tell the rows apart."""
        needed = parts[:1]
        for part in parts[1:]:
            left = self._observed.repeats(joined(needed).values)
            is_of_calendar = part.unit not in (Unit.DATE, Unit.STEP, needed[-1].unit)
            if left and (
                is_of_calendar or self._observed.repeats(joined([*needed, part]).values) < left
            ):
                needed.append(part)
        return needed

    def _of(self, parts: list[Part]) -> Timeline:
        if cycling := self._cycling(parts):
            return cycling
        times = joined(parts)
        order = np.lexsort((times.values[self._rows], self._groups))
        if times.kind != "date" and (self._observed.moves(parts[-1].column, order) > 0).all():
            parts = parts[-1:]  # It never starts again, so it needs no other.
        return Timeline([part.name for part in parts], joined(parts))

    def _may_be_time(self, part: Part) -> bool:
        """A measurement may be named as a time is, but it is neither in order nor evenly spaced."""
        moves = self._observed.moves(part.column)
        if len(moves) < np.count_nonzero(np.diff(self._groups) == 0) / 2 or not moves.any():
            return False
        if part.unit is Unit.DATE:
            return True
        values = part.column.values[self._rows]
        gaps = np.diff(np.unique(values[~np.isnan(values)]))
        is_even = np.mean(np.abs(gaps / gaps.min() - 1) < 0.2) >= _FILLED
        is_ordered = (moves >= 0).all() or (moves <= 0).all()
        named = unit_named(part.name)
        is_year = (
            named is Unit.YEAR
            and not (np.nan_to_num(values) % 1).any()
            and np.nanmin(values) > 1000
        )
        return bool(is_even or is_year or (is_ordered and (named, part.unit) != (None, None)))

    def _irregularity(self, part: Part) -> int:
        order = np.lexsort((part.column.values[self._rows], self._groups))
        return len(np.unique(self._observed.moves(part.column, order)))

    def _cycling(self, parts: list[Part]) -> Timeline | None:
        """Months with no year can't be sorted, but they show which way the rows run."""
        times = joined(parts)
        moves = self._observed.moves(times)
        if not parts[0].may_cycle or not moves.all() or (moves > 0).all() or (moves < 0).all():
            return None
        is_reversed = np.mean(moves < 0) >= _MOSTLY
        if not (is_reversed or np.mean(moves > 0) >= _MOSTLY):
            return None
        restarts = moves[(moves > 0) == is_reversed]
        if (np.abs(restarts) < _MOSTLY * np.ptp(times.values[self._rows])).any():
            return None
        return Timeline([part.name for part in parts], None, is_reversed=bool(is_reversed))

    def _refuse_disorder(self, part: Part) -> None:
        """A column that counts the rows, but not downwards, may or may not be their time."""
        if (
            not self._observed.repeats(part.column.values)
            and (self._observed.moves(part.column) < 0).any()
        ):
            raise InputError(
                f"'{part.name}' numbers the rows, but not in their order. If it is the time, give "
                f"--time {part.name}. If the rows already run from oldest to newest, give "
                f"--time {FILE_ORDER}."
            )

    def _refuse_unread_dates(self, name: str) -> None:
        """Dates that are ambiguous or mistyped can't be sorted, so the rows must be in order."""
        table = self._table
        if table.header.count(name) > 1:
            return
        if table.is_readable(name) and table[name].kind != "text" and not table[name].complaint:
            return
        if any((self._observed.moves(own) <= 0).any() for own in date_readings(table.labels(name))):
            try:
                table.numbers(name)
            except InputError as error:
                raise InputError(
                    f"'{name}' seems to be the time, and the rows aren't in its order. {error} If "
                    f"they already run from oldest to newest, give --time {FILE_ORDER}."
                ) from None


def _coarse_to_fine(parts: list[Part]) -> list[Part]:
    """Those that are likely times, without any that the others make needless."""
    units = {part.unit for part in parts}
    needless: set[Unit | None] = {None}
    if Unit.DATE in units:
        needless |= {Unit.YEAR, Unit.QUARTER, Unit.MONTH, Unit.WEEK, Unit.DAY}
    if Unit.MONTH in units:
        needless |= {Unit.QUARTER, Unit.WEEK} if Unit.DAY in units else {Unit.QUARTER}
    return sorted((part for part in parts if part.unit not in needless), key=lambda p: p.unit or 0)
