"""From a table to arrays: the values of an expression's columns."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import column_names, find_column
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate_rows
from fitmill.numerics.arrays import Array
from fitmill.tables.dates import date_text, to_seconds
from fitmill.tables.table import DAY, Table


def date_origins(table: Table, names: Iterable[str]) -> dict[str, str]:
    """The earliest value of each date column, from which formulas count its days."""
    dates = (name for name in names if table[name].kind == "date")
    return {name: date_text(float(np.nanmin(table[name].values))) for name in dates}


def rising_date(table: Table, kept: Array) -> str | None:
    """The first date column that runs one way down the table, through enough dates to split by."""
    for name in table.header:
        if name and table.is_readable(name) and table[name].kind == "date":
            dates = table[name].values[kept]
            steps = np.diff(dates[~np.isnan(dates)])
            is_ordered = (steps >= 0).all() or (steps <= 0).all()
            if is_ordered and len(steps) >= len(dates) / 2 and np.count_nonzero(steps) >= 2:
                return name
    return None


def matched_by_name(table: Table, names: list[str]) -> Table:
    """A model's inputs, found in new data and spelt as the model spells them."""
    found = [find_column(name, table.header, "which the model needs") for name in names]
    return Table(names, table.rows, lambda index: table[found[index]], table.source, table.place)


def predicted(
    model: Node,
    table: Table,
    origins: Mapping[str, str],
    estimates: Mapping[Node, Array] | None = None,
) -> Array:
    """An expression of columns for each row of new data, or NaN where an input is missing."""
    table = matched_by_name(table, column_names(model))
    table.compact(table.header)
    values = evaluate_rows(
        model, {**leaf_values(table, [model], origins), **(estimates or {})}, table.rows
    )
    for name in table.header:
        if not table[name].is_complete:
            values[~np.isfinite(table[name].values)] = np.nan
    return values


def leaf_values(
    table: Table, roots: Iterable[Node], origins: Mapping[str, str]
) -> dict[Node, Array]:
    """Look up the columns, and the comparisons with text, that expressions use."""
    return {leaf: _leaf_value(table, leaf, origins) for leaf in leaves(roots, "column", "match")}


def _leaf_value(table: Table, leaf: Node, origins: Mapping[str, str]) -> Array:
    if leaf.op == "match":
        return table[leaf.value[0]].equals(leaf.value[1])
    return numbers(table, leaf.value, origins.get(leaf.value))


def numbers(table: Table, name: str, origin: str | None) -> Array:
    """A column as a model sees it: numbers, or days since the origin if it has one."""
    values = table.numbers(name)
    if (table[name].kind == "date") != (origin is not None) and not np.isnan(values).all():
        wanted = "numbers" if origin is None else "dates"
        raise InputError(f"The column '{name}' must hold {wanted}, as it did for the model.")
    return values if origin is None else (values - to_seconds(datetime.fromisoformat(origin))) / DAY
