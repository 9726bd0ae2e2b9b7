"""A table whose columns are converted on first use, so that one nobody uses can't fail a job."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text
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
    unit: str | None = None  # Of numbers that were converted from elapsed times.

    @classmethod
    def of_texts(cls, texts: Sequence[str], positions: Array) -> Column:
        """Row n has the text at `positions[n]`. Empty text is missing."""
        labels = sorted(set(texts) - {""})
        code_of = {label: code for code, label in enumerate(labels)}
        codes = np.array([code_of.get(text, np.nan) for text in texts], float)
        return cls("text", codes[positions], tuple(labels))

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest value; both are NaN if any value is missing."""
        return float(self.values.min(initial=np.inf)), float(self.values.max(initial=-np.inf))

    @property
    def is_complete(self) -> bool:
        return all(map(math.isfinite, self.extent))

    def codes(self) -> Array:
        """Of text: each row's position among the labels, or one past them for a blank."""
        return np.nan_to_num(self.values, nan=len(self.labels)).astype(int)

    def subset(self, rows: Array | slice) -> Column:
        return replace(self, values=self.values[rows])

    def as_labels(self) -> Column:
        """As text, with each value in its plainest spelling."""
        if self.kind == "text":
            return self
        distinct, positions = np.unique(self.values, return_inverse=True)
        spell = date_text if self.kind == "date" else number_text
        texts = ["" if math.isnan(value) else spell(value) for value in distinct.tolist()]
        return Column.of_texts(texts, positions)

    def cells(self) -> list[str | float | None]:
        """The values as a user would write them."""
        spellings: dict[str, Callable[[float], str | float]] = {
            "number": float,
            "date": date_text,
            "text": lambda code: self.labels[int(code)],
        }
        spell = spellings[self.kind]
        return [spell(value) if math.isfinite(value) else None for value in self.values.tolist()]


@dataclass(eq=False, repr=False)
class Table:
    header: list[str]
    rows: int
    load: Callable[[int], Column]  # Converts the column at a position.
    source: str | None = None
    place: Callable[[int], str] = lambda row: f"row {row + 1}"  # Says where a row came from.
    # Gives a column's cells as they were written, where that may differ from `Column.as_labels`.
    spell: Callable[[int], Column | None] = lambda position: None
    skipped: dict[str, int] = field(default_factory=dict)  # Rows with values, by the reason.
    header_line: int | None = None  # If there were other lines that could have been the header.
    has_named_codes: bool = False  # Whether any code for a missing value is known to be gone.

    def __post_init__(self) -> None:
        self._positions = {name: position for position, name in enumerate(self.header)}
        self._repeated = {name for name, count in Counter(self.header).items() if count > 1}
        self._loaded: dict[int, Column] = {}
        self._labelled: dict[int, Column] = {}

    def __getitem__(self, name: str) -> Column:
        return self.at(self.position(name))

    def position(self, name: str) -> int:
        if name in self._repeated:
            raise InputError(
                f"More than one column is named '{name}', or stands under that name. If they are "
                f"replicates, give --stack '{name}={name}'. If not, rename them with --columns."
            )
        return self._positions[name]

    def at(self, position: int) -> Column:
        if position not in self._loaded:
            self._loaded[position] = self.load(position)
        return self._loaded[position]

    def labels(self, name: str) -> Column:
        """A column as labels, each as it is spelt: 2.1 isn't 2.10, and only a blank is missing."""
        return self.labels_at(self.position(name))

    def labels_at(self, position: int) -> Column:
        if position not in self._labelled:
            self._labelled[position] = self.spell(position) or self.at(position).as_labels()
        return self._labelled[position]

    def is_labelled(self, name: str) -> bool:
        return self.position(name) in self._labelled

    def spelling(self, position: int) -> Column | None:
        """The labels of a column that has been used as labels, if its values don't give them."""
        labels = self._labelled.get(position)
        with suppress(InputError):
            if labels is not None and labels.labels == self.at(position).as_labels().labels:
                return None
        return labels

    def equals(self, name: str, label: str) -> Array:
        """1 where the cell is the label, 0 where it is something else, and NaN where missing."""
        labels = self.labels(name)
        if label not in labels.labels:
            label = unicodedata.normalize("NFC", label)
        if label in labels.labels:
            is_equal = labels.values == labels.labels.index(label)
        else:  # It may be a number or a date in another spelling.
            column = self[name]
            value = to_date(label, "dmy") if column.kind == "date" else to_number(label, ".")
            is_equal = column.values == (np.nan if value is None or column.labels else value)
        return np.where(np.isnan(labels.values), np.nan, is_equal)

    def to_dict(self) -> dict[str, list[str | float | None]]:
        names = filter(None, self.header)
        return {name: (self.spelling(self.position(name)) or self[name]).cells() for name in names}

    def subset(self, rows: Array) -> Table:
        return replace(
            self,
            rows=len(rows),
            load=lambda position: self.at(position).subset(rows),
            spell=lambda position: self.labels_at(position).subset(rows),
            place=lambda row: self.place(rows[row]),
        )

    def selected(self, columns: Mapping[str, str]) -> Table:
        """Some of the columns: each key is a new name, and its value the name here."""
        names = list(columns.values())
        return replace(
            self,
            header=list(columns),
            load=lambda position: self[names[position]],
            spell=lambda position: self.labels(names[position]),
        )

    def with_column(self, name: str, column: Column) -> Table:
        """With a column added, in place of any that has its name."""
        others = [own for own in self.header if own != name]
        rest = self.selected({own: own for own in others})
        return replace(
            rest,
            header=[*rest.header, name],
            load=lambda position: rest.at(position) if position < len(rest.header) else column,
            spell=lambda position: rest.spell(position) if position < len(rest.header) else None,
        )

    def is_readable(self, name: str) -> bool:
        try:
            self[name]
        except InputError, KeyError:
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
