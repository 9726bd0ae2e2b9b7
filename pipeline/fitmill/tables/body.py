"""The cells under a header, whichever reader parsed them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.cells import Place, as_number, as_written, distinct_of, from_cells
from fitmill.tables.distinct import spelt
from fitmill.tables.layout import Layout
from fitmill.tables.records import VALUE, Record, sort_of
from fitmill.tables.table import Column

Kept = Array | slice


class Body(Protocol):
    """Has a row for every line, blank ones too. Masks have an entry for each row."""

    layout: Layout

    @property
    def rows(self) -> int: ...

    def records(self, rows: Array) -> list[Record]:
        """Their `line` is not to be relied on; `place` says where a row is."""

    def place(self, row: int) -> str: ...

    def has_value(self, position: int) -> Array:
        """Where a column holds a number, a date or a time."""

    def matches(self, position: int, pattern: str) -> Array:
        """Where a column's words have a pattern, which Python and Rust must read alike."""

    def widths(self, rows: Array) -> Array:
        """These rows' cells, up to the last that isn't empty."""

    def long_rows(self) -> Array:
        """Where a row has something beyond the header's columns."""

    def numbers(self, position: int) -> Array:
        """NaN where a cell isn't plainly a number."""

    def column(self, position: int, kept: Kept, place: Place) -> Column: ...

    def labels(self, position: int, kept: Kept, place: Place) -> Column: ...


@dataclass
class RecordBody:
    """Records that Python has split into cells."""

    layout: Layout
    every: Sequence[Record]
    line_text: Callable[[int], str]

    @property
    def rows(self) -> int:
        return len(self.every)

    def records(self, rows: Array) -> list[Record]:
        return [self.every[row] for row in rows.tolist()]

    def place(self, row: int) -> str:
        return self.line_text(self.every[row].line)

    def has_value(self, position: int) -> Array:
        cells = self._columns[position]
        return np.array(
            [type(cell) is float or sort_of(spelt(cell)) == VALUE for cell in cells], bool
        )

    def matches(self, position: int, pattern: str) -> Array:
        cells = self._columns[position]
        search = re.compile(pattern).search
        found = {cell for cell in set(cells) if isinstance(cell, str) and search(cell)}
        return np.array([cell in found for cell in cells] if found else np.zeros(len(cells)), bool)

    def widths(self, rows: Array) -> Array:
        return np.array([_width(record.cells) for record in self.records(rows)], int)

    def long_rows(self) -> Array:
        width = len(self.layout.names)
        rows = (record.cells for record in self.every)
        return np.array([len(cells) > width and _width(cells) > width for cells in rows], bool)

    def numbers(self, position: int) -> Array:
        mark = self.layout.conventions.decimal or "."
        return np.array([as_number(cell, mark) for cell in self._columns[position]], float)

    def column(self, position: int, kept: Kept, place: Place) -> Column:
        name = self.layout.names[position]
        return from_cells(name, self._kept(position, kept), self.layout.conventions, place)

    def labels(self, position: int, kept: Kept, place: Place) -> Column:
        name = self.layout.names[position]
        return as_written(
            distinct_of(name, self._kept(position, kept), self.layout.conventions, place)
        )

    def _kept(self, position: int, kept: Kept) -> list[Any]:
        cells = self._columns[position]
        return cells[kept] if isinstance(kept, slice) else [cells[row] for row in kept.tolist()]

    @cached_property
    def _columns(self) -> list[list[Any]]:
        width = len(self.layout.names)
        rows = [record.cells for record in self.every]
        rows = [cells if len(cells) == width else _fitted(cells, width) for cells in rows]
        return [list(map(itemgetter(position), rows)) for position in range(width)]


def _width(cells: Sequence[Any]) -> int:
    width = len(cells)
    while width and not spelt(cells[width - 1]):
        width -= 1
    return width


def _fitted(cells: Sequence[Any], width: int) -> list[Any]:
    """The last cell takes the rest of any remark that had separators in it."""
    if _width(cells) <= width:
        return [*cells, *[""] * width][:width]
    return [*cells[: width - 1], ", ".join(filter(None, map(spelt, cells[width - 1 :])))]
