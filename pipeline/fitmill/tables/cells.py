"""Cells, from a file of any kind or a data frame, to a column of numbers, dates or labels."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text
from fitmill.tables.dates import ORDERS, to_date, to_seconds
from fitmill.tables.numbers import MARKS, MISSING, MISSING_NUMBERS, to_number
from fitmill.tables.table import Column

_PROBED = 200  # Distinct cells, to see whether a column is worth reading as numbers or dates.


@dataclass(frozen=True)
class Conventions:
    """What the options or the rest of the file say, for cells that could be read two ways."""

    decimal: str | None = None
    dates: str | None = None
    trusts_points: bool = True  # Whether 1.250, alone, has a decimal point.

    @property
    def has_points(self) -> bool:
        return self.decimal == "." or (self.decimal is None and self.trusts_points)


def from_cells(
    name: str, cells: Sequence[Any], conventions: Conventions, place: Callable[[int], str]
) -> Column:
    if conventions.has_points:
        with suppress(ValueError, TypeError):
            # Python would read 1_2 as twelve.
            if set(map(type, cells)) == {float} or "_" not in "".join(cells):
                return Column("number", np.array(list(map(float, cells))))
    positions: dict[Any, int] = {}
    codes = np.array([positions.setdefault(cell, len(positions)) for cell in cells], int)
    return from_distinct(name, list(positions), codes, conventions, place)


def from_distinct(
    name: str,
    distinct: Sequence[Any],
    codes: Array,
    conventions: Conventions,
    place: Callable[[int], str],
) -> Column:
    """Convert a column that is given as its distinct cells, and the position of each row's."""
    cells = _Cells(name, distinct, codes, place)
    numbers = cells.readings(_as_number, MARKS[:: -1 if conventions.decimal == "," else 1])
    if numbers and cells.is_whole(numbers[0]):
        row = cells.first_difference(numbers)
        is_settled = conventions.decimal or (
            row is not None and conventions.trusts_points and "," not in cells.text(row)
        )
        if row is not None and not is_settled:
            raise InputError(
                f"{cells.where(row)} could have a decimal mark or a thousands separator. "
                "Give --decimal , or --decimal . to say which the file's decimal mark is."
            )
        return Column("number", numbers[0][codes])
    dates = cells.readings(_as_date, ORDERS[:: -1 if conventions.dates == "mdy" else 1])
    if dates and cells.is_whole(dates[0]):
        row = None if conventions.dates else cells.first_difference(dates)
        if row is None:
            return Column("date", dates[0][codes])
        # Only a job that uses the dates' values needs to know; their order is enough to split by.
        steadiest = min(
            (each[codes] for each in dates), key=lambda each: np.nansum(np.abs(np.diff(each)))
        )
        complaint = f"{cells.where(row)} could be day or month first. Give --dates dmy or mdy."
        return Column("date", steadiest, complaint=complaint)
    return cells.as_text(cells.complaint(numbers, "number") or cells.complaint(dates, "date"))


def _as_number(cell: Any, mark: str) -> float | None:
    if isinstance(cell, str):
        return to_number(cell, mark)
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else None


def _as_date(cell: Any, order: str) -> float | None:
    if isinstance(cell, date):
        return to_seconds(
            cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
        )
    return to_date(cell, order) if isinstance(cell, str) else None


def spelt(cell: Any) -> str:
    """A cell as text, without its padding."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return number_text(cell)
    return "" if cell is None else str(cell).strip()


class _Cells:
    def __init__(
        self, name: str, distinct: Sequence[Any], codes: Array, place: Callable[[int], str]
    ) -> None:
        self.name = name
        self.codes = codes
        self.place = place
        self.texts = list(map(spelt, distinct))
        self.cells = [
            text if isinstance(cell, str) else cell
            for cell, text in zip(distinct, self.texts, strict=True)
        ]
        self.present = np.array([text.lower() not in MISSING_NUMBERS for text in self.texts], bool)

    def readings(
        self, read: Callable[[Any, str], float | None], ways: Sequence[str]
    ) -> list[Array]:
        """The values by each way that reads any cell, NaN where it fails. The best is first."""
        cells = [cell for cell, is_there in zip(self.cells, self.present, strict=True) if is_there]
        found = []
        for way in ways:
            if not cells or any(
                read(cell, way) is not None for cell in cells[:: math.ceil(len(cells) / _PROBED)]
            ):
                values = np.full(len(self.cells), np.nan)
                values[self.present] = np.array([read(cell, way) for cell in cells], float)
                found.append(values)
        return sorted(found, key=lambda values: int(np.isnan(values).sum()))

    def is_whole(self, values: Array) -> bool:
        return not np.isnan(values[self.present]).any()

    def first_difference(self, readings: list[Array]) -> int | None:
        """The first row on which two whole readings disagree."""
        if len(readings) < 2 or not self.is_whole(readings[1]):
            return None
        differs = (readings[0] != readings[1]) & self.present
        return int(differs[self.codes].argmax()) if differs.any() else None

    def complaint(self, readings: list[Array], kind: str) -> str | None:
        """What is wrong, if most cells are of this kind."""
        strays = (np.isnan(readings[0]) & self.present)[self.codes] if readings else None
        if strays is None or strays.sum() >= self.present[self.codes].sum() / 2:
            return None
        remedy = "Correct it, or empty the cell to leave the row out."
        return f"{self.where(int(strays.argmax()))} is not a {kind}. {remedy}"

    def text(self, row: int) -> str:
        return str(self.texts[self.codes[row]])

    def where(self, row: int) -> str:
        return f"{self.text(row)[:40]!r} in column '{self.name}', {self.place(row)},"

    def as_text(self, complaint: str | None) -> Column:
        labels = sorted({text for text in self.texts if text.lower() not in MISSING})
        code_of = {label: code for code, label in enumerate(labels)}
        codes = np.array([code_of.get(text, np.nan) for text in self.texts], float)
        return Column("text", codes[self.codes], tuple(labels), complaint)
