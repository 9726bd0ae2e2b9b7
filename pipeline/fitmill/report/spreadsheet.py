"""Tables for spreadsheets, in which users' text stays text."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
lazy import polars as pl  # Ten times faster than the csv module.

from fitmill.errors import InputError
from fitmill.report.text import inert
from fitmill.tables.table import DAY, Column, Table

Columns = Mapping[str, Column | list[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@")
_PIECE_ROWS = 50_000


def joined(table: Table, added: Columns) -> Columns:
    """A table's own columns, then the added ones, each under a heading of its own."""
    own: dict[str, Column] = {}
    for position, name in enumerate(table.header):
        while name in own or name in added:
            name += "_input"
        with suppress(InputError):  # Only a column that nothing used can still be unreadable.
            column = table.spelling(position) or table.at(position)
            if not (column.kind == "date" and column.complaint) and (
                name or not np.isnan(column.values).all()
            ):
                own[name] = column
    return {**own, **added}


def csv_pieces(columns: Columns) -> Iterator[str]:
    """The text of a long table would take more memory than its values, so it comes in pieces."""

    def series(column: Column | list[Any]) -> pl.Series:
        if isinstance(column, list):
            return pl.Series(
                [_guarded(cell) if isinstance(cell, str) else cell for cell in column], strict=False
            )
        values = pl.Series(
            np.where(np.isfinite(column.values), column.values, np.nan), nan_to_null=True
        )
        if column.kind == "text":
            return pl.Series(list(map(_guarded, column.labels)), dtype=pl.String).gather(
                values.cast(int)
            )
        if column.kind == "date":
            form = "%Y-%m-%dT%H:%M:%S%.f" if np.nansum(column.values % DAY) else "%Y-%m-%d"
            return (values * 1e6).round().cast(int).cast(pl.Datetime("us")).dt.to_string(form)
        is_whole = ((values == values.floor()) & (values.abs() <= 1e15)).all()
        return values.cast(int) if is_whole else values

    with np.errstate(invalid="ignore"):
        frame = pl.DataFrame(
            {str(_guarded(name) or " "): series(column) for name, column in columns.items()}
        )
    starts = range(0, frame.height or 1, _PIECE_ROWS)
    return (frame.slice(start, _PIECE_ROWS).write_csv(include_header=not start) for start in starts)


def _guarded(text: str) -> str | None:
    """An apostrophe keeps a spreadsheet from running it. Empty text is a missing value."""
    if text.lstrip().startswith(_FORMULA_STARTS):
        return "'" + inert(text)
    return inert(text) or None


def as_columns(rows: list[dict[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def as_records(columns: Columns) -> list[dict[str, Any]]:
    cells = (column if isinstance(column, list) else column.cells() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
