"""Large delimited files, through Polars. What it can't read exactly is left to the plain reader."""

import codecs
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import polars as pl

from fitmill.numerics.arrays import Array
from fitmill.tables.frames import from_series
from fitmill.tables.layout import Layout, Record, is_aside
from fitmill.tables.numbers import to_number
from fitmill.tables.table import Column, Table

_NOTE_LINES = 20
_COMMON_MISSING = ["NA", "N/A", "n/a", "#N/A", "null", "NULL", "-", "?"]


class Irregular(Exception):
    """The file has ragged rows, stray quotes, notes or the like."""


def read_bulk(
    stream: BinaryIO,
    size: int,
    encoding: str,
    delimiter: str,
    sample: Sequence[Record],
    layout: Layout,
    source: str,
) -> Table:
    stream.seek(0)
    if b"\n" not in stream.read(1 << 20):
        raise Irregular
    stream.seek(0)
    origin: BinaryIO | str = stream if isinstance(stream, io.BytesIO) else stream.name
    if encoding not in ("utf-8", "utf-8-sig"):
        origin = io.BytesIO(codecs.decode(stream.read(), encoding, "replace").encode())
    body = [
        each
        for each in sample
        if each.line > layout.last_line and len(each.cells) == len(layout.header)
    ]
    # Polars' own decimal commas would take 1.250 for 1.25, so such files are read as text.
    is_plain = [
        layout.conventions.has_points and all(_is_plain(each.cells[position]) for each in body[:20])
        for position in range(len(layout.header))
    ]
    # From the fastest way to read to the most forgiving.
    for typed, nulls in (
        (is_plain, None),
        (is_plain, _COMMON_MISSING),
        ([False] * len(is_plain), None),
    ):
        schema = {
            str(position): pl.Float64 if each else pl.String for position, each in enumerate(typed)
        }
        scan = pl.scan_csv(
            origin,
            has_header=False,
            separator=delimiter,
            schema=schema,
            skip_lines=layout.last_line,
            null_values=nulls,
            glob=False,
        )
        with suppress(pl.exceptions.PolarsError):
            return _table(*_collected(scan, size), layout, source)
    raise Irregular


def _is_plain(cell: str) -> bool:
    return cell in ("", *_COMMON_MISSING) or (
        not cell.strip("0123456789+-eE.") and to_number(cell, ".") is not None
    )


def _collected(scan: pl.LazyFrame, size: int) -> tuple[dict[str, Array], pl.DataFrame]:
    """Copy each batch of numbers straight into NumPy, which halves the memory and is faster."""
    schema = scan.collect_schema()
    numbers = {name: np.empty(0) for name, kind in schema.items() if kind == pl.Float64}
    texts = []
    filled = 0
    for batch in scan.collect_batches():
        end = filled + batch.height
        for name, values in numbers.items():
            if end > len(values):  # Memory that is never touched costs nothing.
                numbers[name] = np.empty(max(2 * end, size // (6 * len(schema))))
                numbers[name][:filled] = values[:filled]
            numbers[name][filled:end] = batch[name].to_numpy()
        texts.append(batch.drop(*numbers))
        filled = end
    return {name: values[:filled] for name, values in numbers.items()}, pl.concat(texts)


def _table(numbers: dict[str, Array], texts: pl.DataFrame, layout: Layout, source: str) -> Table:
    # Only a row with no number in its first cell can be blank, a comment, a header or a note.
    if "0" in numbers:
        suspects = np.flatnonzero(np.isnan(numbers["0"]))
        for values in numbers.values():
            suspects = suspects[np.isnan(values[suspects])]
    else:
        first = texts["0"].str.strip_chars().fill_null("")
        suspects = np.flatnonzero(
            (first.is_in(["", layout.header[0]]) | first.str.contains("^(#|//)")).to_numpy()
        )

    def record(row: int) -> Record:
        names = map(str, range(len(layout.header)))
        cells = [numbers[name][row] if name in numbers else texts[name][row] for name in names]
        return Record([cell if cell == cell else None for cell in cells], row)

    count = len(next(iter(numbers.values()))) if numbers else texts.height
    asides = [row for row in suspects.tolist() if is_aside(record(row), layout)]
    last = [record(row) for row in range(max(0, count - _NOTE_LINES), count)]
    if len(layout.header) > 1 and any(each.filled == 1 or each.is_summary for each in last):
        raise Irregular
    kept = np.delete(np.arange(count), asides) if asides else slice(None)

    def place(row: int) -> str:
        row = row if isinstance(kept, slice) else int(kept[row])
        wrapped = sum(each[:row].str.count_matches("\n").sum() for each in texts)
        return f"line {layout.last_line + row + 1 + int(wrapped)} of {source}"

    def load(position: int) -> Column:
        if (name := str(position)) in numbers:
            return Column("number", numbers[name][kept])
        return from_series(layout.header[position], texts[name][kept], layout.conventions, place)

    return Table(layout.header, count - len(asides), load, source, place)
