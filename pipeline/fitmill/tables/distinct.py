"""A column's distinct cells, on which each way of reading it is tried."""

import math
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text
from fitmill.tables.dates import date_text, to_seconds
from fitmill.tables.numbers import MISSING, MISSING_NUMBERS

_PROBED = 200  # Distinct cells, to see whether a way of reading is worth trying on all.


@dataclass(frozen=True)
class Conventions:
    """What the options or the rest of the file say, for cells that could be read two ways."""

    decimal: str | None = None
    dates: str | None = None  # As the user gave it.
    missing: Collection[str] = ()
    usual_dates: str | None = None  # As other columns show it.
    trusts_points: bool = True  # Whether 1.250, alone, has a decimal point.

    @property
    def has_points(self) -> bool:
        return self.decimal == "." or (self.decimal is None and self.trusts_points)


def spelt(cell: Any) -> str:
    """A cell as text, without its padding. None, NaN and their like are empty."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())  # A Mac may save ü as two letters.
    if isinstance(cell, float):
        return "" if math.isnan(cell) else number_text(cell)
    text = "" if cell is None else str(cell).strip()
    if text.lower() in MISSING:
        return ""
    return date_text(to_seconds(cell)) if isinstance(cell, datetime) else text


class Distinct:
    def __init__(
        self,
        name: str,
        cells: Sequence[Any],
        positions: Array,
        conventions: Conventions,
        place: Callable[[int], str],
    ) -> None:
        """Row n has the cell at `positions[n]`."""
        self.name = name
        self.positions = positions
        self.conventions = conventions
        self.place = place
        self.texts = ["" if text in conventions.missing else text for text in map(spelt, cells)]
        self.is_present = np.array(
            [text.lower() not in MISSING_NUMBERS for text in self.texts], bool
        )
        self.present = [
            text if isinstance(cell, str) else cell
            for cell, text, is_present in zip(cells, self.texts, self.is_present, strict=True)
            if is_present
        ]

    def reading(self, read: Callable[[Any], float | None]) -> Array | None:
        """A value for each distinct cell, NaN where it fails. None if it reads none of a sample."""
        probed = self.present[:: math.ceil(len(self.present) / _PROBED) or 1]
        if probed and all(read(cell) is None for cell in probed):
            return None
        values = np.full(len(self.texts), np.nan)
        values[self.is_present] = np.array([read(cell) for cell in self.present], float)
        return values

    def is_whole(self, values: Array) -> bool:
        return not np.isnan(values[self.is_present]).any()

    def first_difference(self, values: Array, others: Array) -> int | None:
        """The first row on which two whole readings disagree."""
        differs = ((values != others) & self.is_present)[self.positions]
        return int(differs.argmax()) if differs.any() else None

    def complaint(self, values: Array, kind: str) -> str | None:
        """What is wrong, if most cells are of this kind."""
        strays = (np.isnan(values) & self.is_present)[self.positions]
        if strays.sum() >= self.is_present[self.positions].sum() / 2:
            return None
        remedy = "Correct it, or empty the cell or name it with --missing to leave the row out."
        return f"{self.where(int(strays.argmax()))} is not {kind}. {remedy}"

    def text(self, row: int) -> str:
        return str(self.texts[self.positions[row]])

    def where(self, row: int) -> str:
        return f"{self.text(row)[:40]!r} in column '{self.name}', {self.place(row)},"


def fullest(readings: Sequence[Array | None]) -> list[Array]:
    """The readings that read anything, those that fail least first."""
    found = [values for values in readings if values is not None]
    return sorted(found, key=lambda values: int(np.isnan(values).sum()))
