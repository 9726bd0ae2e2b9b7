"""Columns that are already in memory: mappings, and pandas, Polars or Arrow tables."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.tables.cells import Place, as_written, distinct_of, from_cells
from fitmill.tables.compact_dates import may_be_years
from fitmill.tables.distinct import Conventions
from fitmill.tables.headers import is_mentioned
from fitmill.tables.polars_text import distinct_texts, from_polars_text
from fitmill.tables.table import Column, Table
from fitmill.tables.times import ELAPSED_UNIT

UNNAMED_INDEX = "index"
BULK_BYTES = 2 << 20  # Of a text file. From here, loading Polars pays for itself.


def import_polars() -> Any:
    # Polars knows zones only by name, and panics at +05:30. Only the instants are read here.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    import polars  # Slow to import.

    return polars


def from_frame(
    data: Any, conventions: Conventions, source: str | None = None, mentions: str = ""
) -> Table:
    columns = _columns_of(data, mentions)
    header = [str(key).strip() for key, _ in columns]
    lengths = {str(key): len(values) for key, values in columns if _is_sequence(values)}
    rows = next(iter(lengths.values()), 1)
    for key, length in lengths.items():
        if length != rows:
            first = next(iter(lengths))
            raise InputError(f"The column '{key}' has {length} rows, but '{first}' has {rows}.")
    series = [values if _is_sequence(values) else [values] * rows for _, values in columns]

    def place(row: int) -> str:
        return f"row {row + 1}" + (f" of {source}" if source else "")

    def load(position: int) -> Column:
        return _converted(header[position], series[position], conventions, place)

    def spell(position: int) -> Column | None:
        return _spelling(header[position], series[position], conventions, place)

    return Table(header, rows, load, source, place, spell)


def _columns_of(data: Any, mentions: str = "") -> list[tuple[Any, Any]]:
    if isinstance(data, Mapping):
        return list(data.items())
    if hasattr(type(data), "to_frame"):  # A series is a table of one column.
        data = data.to_frame()
    if hasattr(data, "index") and hasattr(data, "columns"):  # pandas
        return [*_index_columns(data, mentions), *data.items()]
    if hasattr(data, "collect_schema"):  # Polars, lazy or not.
        return list(data.lazy().collect().to_dict().items())
    if hasattr(data, "__arrow_c_stream__"):
        return _columns_of(import_polars().DataFrame(data))
    raise InputError(
        "Data must be a path, a mapping of columns, or a pandas, Polars or Arrow table, "
        f"not {type(data).__name__}."
    )


def _index_columns(frame: Any, mentions: str) -> list[tuple[Any, Any]]:
    """The levels of a pandas index that have a name, or that are times."""
    found = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        is_time = values.dtype.kind in "mM" or hasattr(values, "to_timestamp")
        is_time |= values.dtype.kind in "iu" and is_year_index(values, mentions)
        if name is None and is_time:
            name = UNNAMED_INDEX
        if name is not None and name not in frame.columns:
            found.append((name, values))
    return found


def is_year_index(numbers: Any, mentions: str) -> bool:
    """Rows may happen to be numbered as years are, so those count only if the job asks for it."""
    return is_mentioned(UNNAMED_INDEX, mentions) and may_be_years(np.asarray(numbers, float))


def _is_sequence(values: Any) -> bool:
    has_length = hasattr(values, "__len__") and not isinstance(values, str)
    return has_length and getattr(values, "ndim", 1) > 0


def _is_polars_text(values: Any) -> bool:
    return str(getattr(values, "dtype", "")) == "String"


def _as_array(name: str, values: Any) -> Array:
    if getattr(getattr(values, "dtype", None), "time_zone", None):  # Polars' physical time is UTC.
        values = values.to_physical().cast(type(values.dtype)(values.dtype.time_unit))
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.ma.filled(values.astype(float), np.nan)
    # NumPy would make text of a list's NaN if it has words, and floats of its long integers.
    is_mixed = isinstance(values, list | tuple) and len(set(map(type, values))) > 1
    array = np.asarray(values, object if is_mixed else None)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(f"The column '{name}' must be a flat sequence of real numbers or text.")
    return array


def _cells(array: Array) -> list[Any]:
    """Cells such as lists can only be labels."""
    return [cell if cell.__hash__ else str(cell) for cell in array.tolist()]


def _converted(name: str, values: Any, conventions: Conventions, place: Place) -> Column:
    if _is_polars_text(values):
        return from_polars_text(name, values, conventions, place)
    array = _as_array(name, values)
    if array.dtype.kind == "f" and array.itemsize < 8:
        return Column("number", _widened(array))
    if array.dtype.kind in "biuf":
        return Column("number", array.astype(float, copy=False))
    if array.dtype.kind == "M":
        seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Column("number" if np.isnat(array).all() else "date", seconds)
    if array.dtype.kind == "m":
        return Column("number", array / np.timedelta64(1, "D"), unit=ELAPSED_UNIT)
    return from_cells(name, _cells(array), conventions, place)


def _spelling(name: str, values: Any, conventions: Conventions, place: Place) -> Column | None:
    if _is_polars_text(values):
        return as_written(distinct_texts(name, values, conventions, place))
    array = _as_array(name, values)
    if array.dtype.kind in "iu":  # Long ids differ in digits that doubles lack.
        distinct, positions = np.unique(array, return_inverse=True)
        return Column.of_texts(list(map(str, distinct.tolist())), positions)
    if array.dtype.kind in "OUST":
        return as_written(distinct_of(name, _cells(array), conventions, place))
    return None


def _widened(narrow: Array) -> Array:
    """The short decimals that single precision stands for: 0.1, rather than 0.10000000149."""
    exact = narrow.astype(float)
    widened = exact
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(exact)))
        digits = np.finfo(narrow.dtype).precision
        for shift in (digits - magnitude, digits - 1 - magnitude):
            # Whole powers of ten are exact, and their reciprocals are not.
            up = 10 ** np.maximum(shift, 0)
            down = 10 ** np.maximum(-shift, 0)
            rounded = np.rint(exact * up / down) * down / up
            widened = np.where(rounded.astype(narrow.dtype) == narrow, rounded, widened)
    return widened
