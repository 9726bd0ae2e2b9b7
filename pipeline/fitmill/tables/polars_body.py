"""The cells under a header, as Polars parsed them: some columns as numbers, the rest as text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitmill.numerics.arrays import Array
from fitmill.tables.body import Kept
from fitmill.tables.cells import Place, as_written
from fitmill.tables.layout import Layout
from fitmill.tables.polars_text import distinct_texts, from_polars_text
from fitmill.tables.records import VALUE, Record, sort_of
from fitmill.tables.table import Column

_NUMBER = r"-?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?"
_DATE = r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}([T ][0-9:.]+(Z| [AP]M)?)?"
_TIME = r"[0-9]+:[0-9:.]+"
_SURELY_VALUE = f"^ *({_NUMBER}|{_DATE}|{_TIME}) *$"


@dataclass
class PolarsBody:
    layout: Layout
    floats: dict[int, Array]
    texts: dict[int, pl.Series]  # Beyond the header's columns, too.
    as_text: pl.LazyFrame  # Reads the file again, for the spelling of a column of numbers.
    line_text: Callable[[int], str]

    def __post_init__(self) -> None:
        self._casts: dict[int, pl.Series] = {}

    @property
    def rows(self) -> int:
        return len(self.floats[0] if 0 in self.floats else self.texts.get(0, ()))

    def records(self, rows: Array) -> list[Record]:
        if not len(rows):
            return []
        columns = [
            self.floats[place][rows].tolist()
            if place in self.floats
            else self.texts[place].gather(rows).to_list()
            for place in range(len(self.floats) + len(self.texts))
        ]
        records = [Record(cells, 0) for cells in zip(*columns, strict=True)]
        if 0 in self.floats and not all(record.filled for record in records):
            # A row of NA is a row, though as numbers it looks like a blank line.
            columns[0] = self._text(0).gather(rows).to_list()
            return [Record(cells, 0) for cells in zip(*columns, strict=True)]
        return records

    def place(self, row: int) -> str:
        wrapped = sum(
            series[: row + 1].str.count_matches("\n").sum() for series in self.texts.values()
        )
        return self.line_text(self.layout.first_line + row + int(wrapped))

    def has_value(self, position: int) -> Array:
        if position in self.floats:
            return np.asarray(~np.isnan(self.floats[position]))
        texts = self.texts[position]
        is_value = self._plain_numbers(position).is_not_nan().fill_null(False)
        doubtful = texts.filter(~is_value).drop_nulls()
        if len(doubtful) > len(texts) / 2:  # As for dates, or decimal commas.
            is_value = texts.str.contains(_SURELY_VALUE).fill_null(False)
            doubtful = texts.filter(~is_value).drop_nulls()
        values = [text for text in doubtful.unique() if sort_of(text.strip()) == VALUE]
        return (is_value | texts.is_in(values).fill_null(False) if values else is_value).to_numpy()

    def matches(self, position: int, pattern: str) -> Array:
        found = np.zeros(self.rows, bool)
        if position in self.texts:
            is_word = self._plain_numbers(position).is_null()
            words = self.texts[position].filter(is_word)
            found[is_word.to_numpy()] = words.str.contains(pattern).fill_null(False).to_numpy()
        return found

    def widths(self, rows: Array) -> Array:
        widths = np.zeros(len(rows), np.int32)
        for place in reversed(range(len(self.floats) + len(self.texts))):
            is_filled = self._is_filled(place)[rows]
            if place in self.floats and not is_filled.all():  # NA is a cell, though no number.
                is_filled = self._text(place).is_not_null().to_numpy()[rows]
            np.copyto(widths, place + 1, where=is_filled & (widths == 0))
            if widths.all():
                break
        return widths

    def long_rows(self) -> Array:
        is_long = np.zeros(self.rows, bool)
        for place in range(len(self.layout.names), len(self.floats) + len(self.texts)):
            is_long |= self._is_filled(place)
        return is_long

    def numbers(self, position: int) -> Array:
        if position in self.floats:
            return self.floats[position]
        texts = self.texts[position].str.strip_chars()
        if self.layout.conventions.decimal == ",":
            texts = texts.str.replace(",", ".", literal=True)
        return texts.cast(float, strict=False).to_numpy()

    def column(self, position: int, kept: Kept, place: Place) -> Column:
        if position in self.floats:
            return Column("number", self.floats[position][kept])
        name = self.layout.names[position]
        return from_polars_text(name, self._text(position)[kept], self.layout.conventions, place)

    def labels(self, position: int, kept: Kept, place: Place) -> Column:
        name = self.layout.names[position]
        return as_written(
            distinct_texts(name, self._text(position)[kept], self.layout.conventions, place)
        )

    def _plain_numbers(self, position: int) -> pl.Series:
        if position not in self._casts:
            self._casts[position] = self.texts[position].cast(float, strict=False)
        return self._casts[position]

    def _is_filled(self, position: int) -> Array:
        if position in self.floats:
            return np.asarray(~np.isnan(self.floats[position]))
        if self.texts[position].null_count() == self.rows:
            return np.zeros(self.rows, bool)
        return self.texts[position].str.contains(r"\S").fill_null(False).to_numpy()

    def _text(self, position: int) -> pl.Series:
        if position in self.floats:
            return self.as_text.select(str(position)).collect().to_series()
        if position < len(self.layout.names) - 1:
            return self.texts[position]
        # The last column takes the rest of any remark that had separators in it.
        rest = [self.texts[place] for place in self.texts if place > position]
        parts = [series.str.strip_chars() for series in rest if series.null_count() < self.rows]
        if not parts or position in self.layout.numeric:
            return self.texts[position]
        joined = pl.concat_str([self.texts[position], *parts], separator=", ", ignore_nulls=True)
        return pl.select(joined).to_series()
