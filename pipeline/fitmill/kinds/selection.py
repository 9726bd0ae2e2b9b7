"""From a table to arrays: the values of a formula's columns, and the rows that a job can use."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import numpy as np

from fitmill.errors import InputError, listed, suggestion
from fitmill.formula.binding import bind_columns, column_names, find_column
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate, evaluate_rows
from fitmill.kinds.result import Notice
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


class Selection:
    """The rows that a job uses, narrowed step by step, and the columns that it has read."""

    def __init__(self, table: Table, where: str | None, tolerant: bool = False) -> None:
        """If `tolerant`, rows that can't be used are listed in `faults` rather than refused."""
        self.table, self._tolerant = table, tolerant
        self.faults: list[tuple[Array, str]] = []
        self.columns: list[str] = []
        self.kept = np.ones(table.rows, bool)
        self._missing: dict[str, int] = {}
        self._dropped = 0
        if where is not None:
            condition = self.bound(where, "--where")
            values = self._look_up([condition])
            self.kept &= np.nan_to_num(evaluate(condition, values)) != 0
            self.require_present(column_names(condition))
            if not self.kept.any():
                raise InputError(f"No row satisfies --where {where}.")

    def bound(self, text: str, option: str) -> Node:
        return bind_columns(text, self.table.header, f"in {option}")

    def _look_up(self, roots: list[Node]) -> dict[Node, Array]:
        for leaf in leaves(roots, "match"):
            name, label = leaf.value
            if not np.nansum(self.table[name].equals(label)):
                labels = self.table[name].labels
                hint = suggestion(label, labels, "values") if labels else ""
                raise InputError(f"The column '{name}' is never \"{label}\". {hint}".strip())
        return leaf_values(self.table, roots, date_origins(self.table, column_names(*roots)))

    def require_present(self, names: list[str]) -> None:
        """Drop the rows that lack a value in any of these columns, and refuse infinities."""
        before = self.kept.copy()
        self.columns = list(dict.fromkeys([*self.columns, *names]))
        for name in names:
            if self.table[name].is_complete:
                continue
            values = self.table[name].values
            self.refuse(np.isinf(values), f"The column '{name}' is infinite")
            if count := int((missing := before & np.isnan(values)).sum()):
                self._missing[name] = self._missing.get(name, 0) + count
                self.kept &= ~missing
        self._dropped += int(np.count_nonzero(before) - np.count_nonzero(self.kept))

    def values(self, *roots: Node) -> list[Array]:
        """Evaluate expressions of columns on all rows, and keep only the rows that have them."""
        known = self._look_up(list(roots))
        self.require_present(column_names(*roots))
        return [np.broadcast_to(evaluate(root, known), self.table.rows) for root in roots]

    def root_weights(self, weights: str | None, sigma: str | None) -> Array:
        """The root of each row's weight, from either option. A weight of zero drops the row."""
        option, text = ("--weights", str(weights)) if sigma is None else ("--sigma", sigma)
        [values] = self.values(self.bound(text, option))
        with np.errstate(all="ignore"):
            roots: Array = np.sqrt(values) if sigma is None else 1 / values
        self.refuse(
            ~(np.isfinite(roots) & (roots >= 0)), f"{option} {text} is not a positive number"
        )
        self.kept &= roots > 0
        return roots

    def require_rows(self, fewest: int, purpose: str) -> None:
        if (rows := np.count_nonzero(self.kept)) < fewest:
            dropped = "".join(f" {notice.message}" for notice in self.notices)
            raise InputError(
                f"There are fewer usable rows ({rows}) than the {fewest} needed for "
                f"{purpose}.{dropped}"
            )

    def refuse(self, bad: Array, problem: str) -> None:
        if (found := np.flatnonzero(bad & self.kept)).size:
            if self._tolerant:
                self.faults.append((bad & self.kept, problem))
                self.kept &= ~bad
                return
            raise InputError(
                f"{problem} on {self.table.place(found[0])}. "
                "Correct the row, or leave it out with --where."
            )

    @property
    def notices(self) -> list[Notice]:
        if not self._dropped:
            return []
        causes = listed(f"{name} ({count:,})" for name, count in self._missing.items())
        message = f"{self._dropped:,} row(s) were left out for a missing value in: {causes}."
        return [Notice(code="rows_dropped", message=message)]
