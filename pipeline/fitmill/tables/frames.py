"""Columns that are already in memory: sequences, NumPy arrays, and pandas or Polars series."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fitmill.errors import InputError
from fitmill.tables.cells import Conventions, from_cells, from_distinct
from fitmill.tables.numbers import MISSING
from fitmill.tables.table import Column, Table

_ISO_FORMS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d [\d:]{8}[.\d]*": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}


def from_frame(
    data: Any, source: str | None = None, conventions: Conventions | None = None
) -> Table:
    keys = list(data if isinstance(data, Mapping) else data.columns)
    lengths = {key: len(data[key]) for key in keys if _is_sequence(data[key])}
    rows = next(iter(lengths.values()), 1)
    for key, length in lengths.items():
        if length != rows:
            first = next(iter(lengths))
            raise InputError(f"The column '{key}' has {length} rows, but '{first}' has {rows}.")

    def place(row: int) -> str:
        return f"row {row + 1}" + (f" of {source}" if source else "")

    def load(position: int) -> Column:
        values = data[key] if (key := keys[position]) in lengths else [data[key]] * rows
        return from_series(str(key), values, conventions or Conventions(), place)

    return Table([str(key).strip() for key in keys], rows, load, source, place)


def _is_sequence(values: Any) -> bool:
    return (
        hasattr(values, "__len__")
        and not isinstance(values, str)
        and getattr(values, "ndim", 1) > 0
    )


def from_series(
    name: str, values: Any, conventions: Conventions, place: Callable[[int], str]
) -> Column:
    if str(getattr(values, "dtype", "")) == "String":
        return _from_polars_text(name, values, conventions, place)
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(f"The column '{name}' must be a flat sequence of real numbers or text.")
    if array.dtype.kind in "biuf":
        return Column("number", array.astype(float, copy=False))
    if array.dtype.kind == "M":
        seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Column("number" if np.isnat(array).all() else "date", seconds)
    if array.dtype.kind == "m":
        return Column("number", array / np.timedelta64(1, "D"))
    try:
        return from_cells(name, array.tolist(), conventions, place)
    except TypeError:  # Cells such as lists, which can only be labels.
        return from_cells(name, list(map(str, array.tolist())), conventions, place)


def _from_polars_text(
    name: str, texts: Any, conventions: Conventions, place: Callable[[int], str]
) -> Column:
    """Polars converts plain numbers and ISO dates far faster than Python, so it is tried first."""
    first = texts.drop_nulls().first() or ""
    if layout := next(
        (each for shape, each in _ISO_FORMS.items() if re.fullmatch(shape, first)), None
    ):
        converted = texts.str.to_datetime(layout, time_unit="us", strict=False)
    elif conventions.decimal == "," and not texts.str.contains(".", literal=True).any():
        converted = texts.str.replace(",", ".", literal=True).cast(float, strict=False)
    else:
        converted = texts.cast(float, strict=False) if conventions.has_points else None
    if converted is not None and converted.null_count() < len(texts):
        failed = texts.filter(converted.is_null()).drop_nulls().unique().head(4 * len(MISSING))
        if all(text.strip().lower() in MISSING for text in failed):
            return from_series(name, converted, conventions, place)
    distinct = (texts := texts.fill_null("")).unique().sort()
    return from_distinct(
        name, distinct.to_list(), distinct.search_sorted(texts).to_numpy(), conventions, place
    )
