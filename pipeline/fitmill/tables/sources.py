"""Whatever a user gives as data, as a table."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fitmill.arrays import Array
from fitmill.errors import InputError
from fitmill.jobs import ReadOptions
from fitmill.tables.table import Column, Table


def read(path: str | os.PathLike[str], **options: Any) -> Table:
    """Read a delimited text file, or standard input for `-`. Options: `encoding`, `decimal`."""
    from fitmill.tables.delimited import read_delimited  # Arrow is slow to import.

    source = "standard input" if str(path) == "-" else str(path)
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {source}: {error.strerror}.") from None
    return read_delimited(content, source, ReadOptions(**options))


def as_table(data: Any) -> Table:
    """Accept a path, a mapping of columns, or a pandas or Polars frame."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise InputError(
            "Data must be a path, a mapping of columns, or a pandas or Polars frame, "
            f"not {type(data).__name__}."
        )
    keys = list(data if isinstance(data, Mapping) else data.columns)
    lengths = {key: len(data[key]) for key in keys if _is_sequence(data[key])}
    rows = next(iter(lengths.values()), 1)
    for key, length in lengths.items():
        if length != rows:
            first = next(iter(lengths))
            raise InputError(f"The column '{key}' has {length} rows, but '{first}' has {rows}.")

    def load(position: int) -> Column:
        key = keys[position]
        return _column(str(key), data[key] if key in lengths else [data[key]] * rows)

    return Table([str(key) for key in keys], rows, load)


def _is_sequence(values: Any) -> bool:
    return (
        hasattr(values, "__len__")
        and not isinstance(values, str)
        and getattr(values, "ndim", 1) > 0
    )


def _column(name: str, values: Any) -> Column:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(f"The column '{name}' must be a flat sequence of real numbers or text.")
    if array.dtype.kind in "biuf":
        return Column("number", array.astype(float, copy=False))
    if array.dtype.kind == "M":
        return Column("date", (array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if array.dtype.kind == "m":
        return Column("number", array / np.timedelta64(1, "D"))
    return _from_objects(name, array)


def _from_objects(name: str, array: Array) -> Column:
    import pyarrow as pa

    from fitmill.tables.cells import from_text

    def spelt(cell: Any) -> str | None:
        text = str(int(cell) if isinstance(cell, bool) else cell)
        return None if cell is None or text in ("<NA>", "NaT") else text

    cells = pa.array(map(spelt, array.tolist()), pa.large_string())
    return from_text(name, cells, None, lambda row: f"row {row + 1}")
