"""Tables for spreadsheets, in which users' text stays text."""

import csv
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TextIO

from fitmill.errors import InputError
from fitmill.report.plain import inert
from fitmill.tables.table import Table

Columns = dict[str, list[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def joined(table: Table, added: Mapping[str, list[Any]]) -> Columns:
    """A table's own columns, then the added ones, each under a heading of its own."""
    own: Columns = {}
    for position, name in enumerate(table.header):
        while name in own or name in added:
            name += "_input"
        with suppress(InputError):  # Only a column that nothing used can still be unreadable.
            cells = table.at(position).cells()
            if name or any(cell is not None for cell in cells):
                own[name] = cells
    return own | dict(added)


def write_csv(stream: TextIO, columns: Columns) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, each) for each in columns.values()), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return "'" * value.lstrip().startswith(_FORMULA_STARTS) + inert(value)
    return value


def as_columns(rows: list[dict[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def as_records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
