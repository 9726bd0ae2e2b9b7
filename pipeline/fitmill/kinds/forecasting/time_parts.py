"""A time from the columns that hold it, such as a year and a month's name."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fitmill.kinds.forecasting.spacing import first_days
from fitmill.numerics.arrays import Array
from fitmill.tables.compact_dates import may_be_years
from fitmill.tables.dates import MONTH_OF, ORDERS, to_date
from fitmill.tables.table import DAY, Column, Table


class Unit(IntEnum):
    """From the coarsest to the finest."""

    YEAR = 0
    QUARTER = 1
    MONTH = 2
    WEEK = 3
    DATE = 4
    DAY = 5
    HOUR = 6
    MINUTE = 7
    STEP = 8


_WORDS = {
    Unit.YEAR: "year yr fy jahr année annee año ano anno",
    Unit.QUARTER: "quarter qtr quartal trimestre",
    Unit.MONTH: "month mon mo monat mois mes",
    Unit.WEEK: "week wk woche semaine semana",
    Unit.DAY: "day doy jour día dia",
    Unit.HOUR: "hour hr stunde heure hora",
    Unit.MINUTE: "minute",
    Unit.STEP: "t time timestamp date ds period step timestep epoch zeit temps tiempo",
}
_UNIT_OF = {word: unit for unit, words in _WORDS.items() for word in words.split()}
_CYCLES = {
    Unit.QUARTER: 4,
    Unit.MONTH: 12,
    Unit.WEEK: 53,
    Unit.DAY: 366,
    Unit.HOUR: 24,
    Unit.MINUTE: 60,
}
_SECONDS = {Unit.HOUR: 3600, Unit.MINUTE: 60}
_LABELS_TRIED = 100
_NUMBER = re.compile(r"\d+")


class Part(NamedTuple):
    name: str
    unit: Unit | None  # None if neither its name nor its values suggest a time.
    column: Column

    @property
    def may_cycle(self) -> bool:
        """Whether it may start again, as a month does each year."""
        return self.unit in _CYCLES and np.nanmax(self.column.values) <= _CYCLES[self.unit]


def part_of(table: Table, name: str) -> Part | None:
    """None for text that doesn't count anything."""
    column = table[name]
    unit = unit_named(name)
    if column.kind == "text" or column.complaint:
        return _counted(name, unit, table.labels(name))
    if column.kind == "date":
        return Part(name, Unit.DATE, column)
    is_years = unit in (None, Unit.STEP) and may_be_years(column.values)
    return Part(name, Unit.YEAR if is_years else unit, column)


def unit_named(text: str) -> Unit | None:
    words = re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower())
    return next((_UNIT_OF[word] for word in words if word in _UNIT_OF), None)


def _counted(name: str, unit: Unit | None, column: Column) -> Part | None:
    """Labels such as March, Q1, Week 12 or FY2019/20, as numbers."""
    labels = [label.lower() for label in column.labels]
    if labels and all(label in MONTH_OF for label in labels):
        unit = Unit.MONTH
        numbers = [MONTH_OF[label] for label in labels]
    elif len({_NUMBER.sub("0", label) for label in labels}) == 1 and _NUMBER.search(labels[0]):
        found = np.array([_NUMBER.findall(label) for label in labels], float).T
        years = [own for own in found if may_be_years(own)]
        if years and len(np.unique(years[0])) == len(labels):
            unit, numbers = Unit.YEAR, years[0].tolist()
        elif years and len(found) == 2:
            other = found[1] if may_be_years(found[0]) else found[0]
            unit, numbers = Unit.STEP, _in_turn(years[0], other).tolist()
        elif len(found) == 1:
            if unit is None:
                unit = Unit.QUARTER if re.fullmatch(r"q\d", labels[0]) else unit_named(labels[0])
            numbers = found[0].tolist()
        else:
            return None
    else:
        return None
    return Part(name, unit, Column("number", np.append(numbers, np.nan)[column.codes()]))


def date_readings(labels: Column) -> list[Column]:
    """For text that couldn't be read as dates, each way in which most of it can."""
    codes = labels.codes()
    readings = []
    for order in ORDERS:
        tried = (to_date(label, order) is not None for label in labels.labels[:_LABELS_TRIED])
        if sum(tried) > min(len(labels.labels), _LABELS_TRIED) / 2:
            seconds = np.array([*(to_date(label, order) for label in labels.labels), None], float)
            readings.append(Column("date", seconds[codes]))
    # An order that reads fewer of them is not the one that was meant.
    counts = [np.count_nonzero(~np.isnan(own.values)) for own in readings]
    return [own for own, count in zip(readings, counts, strict=True) if count == max(counts)]


def joined(parts: list[Part]) -> Column:
    """One time from parts that run from coarse to fine: a date if they give one, or a count."""
    whole = parts[0].column
    unit = parts[0].unit
    for part in parts[1:]:
        values = part.column.values
        if unit is Unit.YEAR and part.unit in (Unit.QUARTER, Unit.MONTH) and part.may_cycle:
            months = 12 * (whole.values - 1970) + (values - 1) * (12 // _CYCLES[part.unit])
            days = first_days(np.nan_to_num(months))
            whole = Column("date", np.where(np.isnan(months), np.nan, days * DAY))
        elif whole.kind == "date" and (unit, part.unit) == (Unit.MONTH, Unit.DAY):
            whole = Column("date", whole.values + (values - 1) * DAY)
        elif whole.kind == "date" and part.unit in _SECONDS:
            whole = Column("date", whole.values + values * _SECONDS[part.unit])
        else:
            whole = Column("number", _in_turn(whole.values, values))
        unit = part.unit
    return whole


def _in_turn(coarse: Array, fine: Array) -> Array:
    """Count the pairs in order. A gap shows only where the fine part skips."""
    is_known = ~np.isnan(coarse + fine)
    pairs, positions = np.unique(
        np.column_stack([coarse, fine])[is_known], axis=0, return_inverse=True
    )
    coarse_moves, fine_moves = np.diff(pairs, axis=0).T
    step = fine_moves[coarse_moves == 0].min(initial=np.inf)
    moves = np.where(coarse_moves == 0, fine_moves / step, 1)
    counts = np.full(len(coarse), np.nan)
    counts[is_known] = np.cumsum([1, *moves])[positions.ravel()]
    return counts
