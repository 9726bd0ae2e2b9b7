"""A table whose columns are converted on first use, so that one nobody uses can't fail a job."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.tables.dates import date_text, to_date
from fitmill.tables.numbers import to_number

DAY = 86_400.0
_COPY_ROWS = 4096


@dataclass(frozen=True)
class Column:
    """Values are floats, NaN where missing: seconds since 1970 for dates, and codes for text."""

    kind: Literal["number", "date", "text"]
    values: Array
    labels: tuple[str, ...] = ()  # In sorted order; a code is a position here.
    complaint: str | None = None  # Why it can't be used as numbers, though it looks like them.

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest value; both are NaN if any value is missing."""
        return float(self.values.min(initial=np.inf)), float(self.values.max(initial=-np.inf))

    @property
    def is_complete(self) -> bool:
        return all(map(math.isfinite, self.extent))

    def is_among(self, labels: Iterable[str]) -> Array:
        return np.isin(self.values, [self._value_of(label) for label in labels])

    def equals(self, label: str) -> Array:
        """1 where the cell is the label, 0 where it is something else, and NaN where missing."""
        return np.where(np.isnan(self.values), np.nan, self.values == self._value_of(label))

    def _value_of(self, label: str) -> float:
        if self.kind == "text":
            return self.labels.index(label) if label in self.labels else np.nan
        value = to_number(label, ".") if self.kind == "number" else to_date(label, "dmy")
        return np.nan if value is None else value

    def cells(self) -> list[str | float | None]:
        """The values as a user would write them."""
        spellings: dict[str, Callable[[float], str | float]] = {
            "number": float,
            "date": date_text,
            "text": lambda code: self.labels[int(code)],
        }
        spell = spellings[self.kind]
        return [spell(value) if math.isfinite(value) else None for value in self.values.tolist()]


class Table:
    def __init__(
        self,
        header: Sequence[str],
        rows: int,
        load: Callable[[int], Column],
        source: str | None = None,
        place: Callable[[int], str] = lambda row: f"row {row + 1}",
    ) -> None:
        """`load` converts the column at a position, and `place` says where a row came from."""
        self.header = list(header)
        self.rows = rows
        self.source = source
        self.place = place
        self._load = load
        self._positions = {name: position for position, name in enumerate(header)}
        self._repeated = {name for name, count in Counter(header).items() if count > 1}
        self._loaded: dict[int, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name in self._repeated:
            raise InputError(f"More than one column is named '{name}'. Rename one of them.")
        return self.at(self._positions[name])

    def at(self, position: int) -> Column:
        if position not in self._loaded:
            self._loaded[position] = self._load(position)
        return self._loaded[position]

    def to_dict(self) -> dict[str, list[str | float | None]]:
        return {name: self[name].cells() for name in self.header if name}

    def subset(self, rows: Array) -> "Table":
        def load(position: int) -> Column:
            return replace(self.at(position), values=self.at(position).values[rows])

        return Table(self.header, len(rows), load, self.source, lambda row: self.place(rows[row]))

    def is_readable(self, name: str) -> bool:
        try:
            self[name]
        except (InputError, KeyError):
            return False
        return True

    def compact(self, names: Iterable[str]) -> None:
        """Copy columns that are slices of a row-major matrix, a block of rows at a time.

        Reading them one after another would drag the whole matrix through the cache for each.
        """
        scattered = [name for name in names if not self[name].values.flags.contiguous]
        sources = [self[name].values for name in scattered]
        copies = np.empty((len(sources), self.rows))
        for start in range(0, self.rows if sources else 0, _COPY_ROWS):
            block = slice(start, start + _COPY_ROWS)
            for copy, source in zip(copies[:, block], sources, strict=True):
                copy[:] = source[block]
        for name, values in zip(scattered, copies, strict=True):
            self._loaded[self._positions[name]] = replace(self[name], values=values)

    def numbers(self, name: str) -> Array:
        """A column of numbers or dates, or an error that says why it isn't one."""
        column = self[name]
        if column.kind == "text" or column.complaint:
            raise InputError(
                column.complaint
                or f"The column '{name}' holds text, such as {column.labels[0]!r}, not numbers. "
                f'A formula can only compare it, as in {name} == "{column.labels[0]}".'
            )
        return column.values
