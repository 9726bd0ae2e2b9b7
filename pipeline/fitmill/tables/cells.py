"""Cells, from a file of any kind or a data frame, to a column of numbers, dates or labels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.tables.distinct import Conventions, Distinct, fullest
from fitmill.tables.durations import to_duration
from fitmill.tables.numbers import MARKS, to_number
from fitmill.tables.table import Column
from fitmill.tables.times import as_dates, as_elapsed, date_readings, yearless_complaint

Place = Callable[[int], str]


def distinct_of(
    name: str, cells: Sequence[Any], conventions: Conventions, place: Place
) -> Distinct:
    seen: dict[Any, int] = {}
    positions = np.array([seen.setdefault(cell, len(seen)) for cell in cells], int)
    return Distinct(name, list(seen), positions, conventions, place)


def from_cells(name: str, cells: Sequence[Any], conventions: Conventions, place: Place) -> Column:
    if conventions.has_points:
        with suppress(ValueError, TypeError):
            # Python would read 1_2 as twelve.
            if set(map(type, cells)) == {float} or "_" not in "".join(cells):
                return Column("number", np.array(list(map(float, cells))))
    return from_distinct(distinct_of(name, cells, conventions, place))


def from_distinct(cells: Distinct) -> Column:
    marks = MARKS[::-1] if cells.conventions.decimal == "," else MARKS
    numbers = fullest([cells.reading(partial(as_number, mark=mark)) for mark in marks])
    if numbers and cells.is_whole(numbers[0]):
        _refuse_open_decimal(cells, numbers)
        return Column("number", numbers[0][cells.positions])
    dates = date_readings(cells)
    if column := as_dates(cells, dates):
        return column
    elapsed = fullest([cells.reading(to_duration)])
    if elapsed and cells.is_whole(elapsed[0]):
        return as_elapsed(cells, elapsed[0])
    attempts = {"a number": numbers, "a date": fullest(list(dates.values())), "a time": elapsed}
    complaints = (cells.complaint(found[0], kind) for kind, found in attempts.items() if found)
    complaint = yearless_complaint(cells) or next(filter(None, complaints), None)
    return replace(Column.of_texts(cells.texts, cells.positions), complaint=complaint)


def as_written(cells: Distinct) -> Column:
    """The cells as labels. Only a decimal comma is respelt, since it is the file's, not theirs."""
    texts = cells.texts
    if cells.conventions.decimal == "," and all(
        to_number(text, ",") is not None for text in texts if text
    ):
        texts = [text if "." in text else text.replace(",", ".") for text in texts]
    return Column.of_texts(texts, cells.positions)


def as_number(cell: Any, mark: str) -> float | None:
    if isinstance(cell, str):
        return to_number(cell.strip(), mark)
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else None


def _refuse_open_decimal(cells: Distinct, readings: list[Array]) -> None:
    conventions = cells.conventions
    if conventions.decimal or len(readings) < 2 or not cells.is_whole(readings[1]):
        return
    row = cells.first_difference(*readings)
    if row is not None and ("," in cells.text(row) or not conventions.trusts_points):
        raise InputError(
            f"{cells.where(row)} could have a decimal mark or a thousands separator. "
            "Give --decimal , or --decimal . to say which the file's decimal mark is."
        )
