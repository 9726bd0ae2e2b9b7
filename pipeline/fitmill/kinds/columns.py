"""From a table to arrays: the values of an expression's columns."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import permutations

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import column_names, find_column
from fitmill.formula.nodes import Node, leaves, number, replace, walk
from fitmill.formula.operations import COMPARISONS
from fitmill.formula.program import evaluate_rows
from fitmill.numerics.arrays import Array
from fitmill.tables.compact_dates import compact_dates
from fitmill.tables.dates import date_text, to_seconds
from fitmill.tables.table import DAY, Column, Table


def date_origins(table: Table, names: Iterable[str]) -> dict[str, str]:
    """The earliest value of each date column, from which formulas count its days."""
    dates = (name for name in filter(table.is_readable, names) if table[name].kind == "date")
    return {name: date_text(float(np.nanmin(table[name].values))) for name in dates}


def time_units(table: Table, names: Iterable[str]) -> dict[str, str]:
    return {name: unit for name in filter(table.is_readable, names) if (unit := table[name].unit)}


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
    place = "which the model needs"
    return table.selected({name: find_column(name, table.header, place) for name in names})


def predicted(
    model: Node,
    table: Table,
    origins: Mapping[str, str],
    estimates: Mapping[Node, Array] | None = None,
) -> Array:
    """An expression of columns for each row of new data, or NaN where an input is missing."""
    table = matched_by_name(table, column_names(model))
    table.compact(leaf.value for leaf in leaves([model], "column"))
    inputs = leaf_values(table, [model], origins)
    values = evaluate_rows(model, {**inputs, **(estimates or {})}, table.rows)
    optional = {node.args[0] for node in walk(model) if node.op in ("ifblank", "isblank")}
    for leaf, column in inputs.items():
        if leaf.op == "match" or not table[leaf.value].is_complete:
            values[np.isinf(column) if leaf in optional else ~np.isfinite(column)] = np.nan
    return values


def observed(response: Node, table: Table, origins: Mapping[str, str]) -> Array | None:
    """A response's readings in new data, or None if that lacks them or they aren't numbers."""
    try:
        return predicted(response, table, origins)
    except InputError:
        return None


def as_column(values: Array, origin: str | None) -> Column:
    """From what a model sees, back to numbers or dates."""
    if origin is None:
        return Column("number", values)
    return Column("date", to_seconds(datetime.fromisoformat(origin)) + values * DAY)


def leaf_values(
    table: Table, roots: Iterable[Node], origins: Mapping[str, str]
) -> dict[Node, Array]:
    """Look up the columns, and the comparisons with text, that expressions use."""
    return {leaf: _leaf_value(table, leaf, origins) for leaf in leaves(roots, "column", "match")}


def _leaf_value(table: Table, leaf: Node, origins: Mapping[str, str]) -> Array:
    if leaf.op == "match":
        return table.equals(*leaf.value)
    return numbers(table, leaf.value, origins.get(leaf.value))


def numbers(table: Table, name: str, origin: str | None) -> Array:
    """A column as a model sees it: numbers, or days since the origin if it has one."""
    values = table.numbers(name)
    if (table[name].kind == "date") != (origin is not None) and not np.isnan(values).all():
        values = _other_reading(table, name)
    return values if origin is None else _days_since(origin, values)


def _other_reading(table: Table, name: str) -> Array:
    """Such as 20250131 can be a date or a number, and must be what it was for the model."""
    column = table[name]
    if column.kind == "number":
        if (seconds := compact_dates(column.values)) is not None:
            return seconds
    elif all(map(str.isdecimal, (written := table.labels(name)).labels)):
        return np.array(written.cells(), float)
    wanted = "dates" if column.kind == "number" else "numbers"
    raise InputError(f"The column '{name}' must hold {wanted}, as it did for the model.")


def _days_since(origin: str, seconds: Array) -> Array:
    return (seconds - to_seconds(datetime.fromisoformat(origin))) / DAY


def with_dates_as_days(condition: Node, table: Table) -> Node:
    """In `day >= 20250131`, count that date's days as the column's are counted."""
    origins = date_origins(table, column_names(condition))
    changes = {}
    for node in walk(condition):
        for side, other in permutations(node.args if node.op in COMPARISONS else (), 2):
            if side.op == "column" and side.value in origins and other.op == "number":
                seconds = compact_dates(np.array([other.value]))
                if seconds is not None:
                    days = number(_days_since(origins[side.value], seconds)[0])
                    changes[node] = replace(node, {other: days})
    return replace(condition, changes) if changes else condition
