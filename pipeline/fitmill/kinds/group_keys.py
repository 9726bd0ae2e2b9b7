"""The keys and labels of groups of rows."""

from collections.abc import Sequence

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.table import Column, Table

Key = tuple[str | float | None, ...]


def group_keys(table: Table, by: Sequence[str], rows: Array) -> tuple[list[Key], Array]:
    """List the groups among some rows, in order, and give each row its group's position."""
    codes = np.zeros(len(rows), int)
    for name in by:
        distinct, own = np.unique(table[name].values[rows], return_inverse=True)
        codes = (
            own if name == by[0] else np.unique(codes * len(distinct) + own, return_inverse=True)[1]
        )
    examples = np.empty(codes.max(initial=-1) + 1, int)
    examples[codes] = rows
    cells = (
        Column(table[name].kind, table[name].values[examples], table[name].labels).cells()
        for name in by
    )
    return list(zip(*(map(_plain, cell) for cell in cells), strict=True)), codes


def _plain(cell: str | float | None) -> str | float | None:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def label_of(key: Key) -> str:
    if len(key) == 1:
        return str(key[0])
    return ", ".join(repr(cell) if "," in str(cell) else str(cell) for cell in key)
