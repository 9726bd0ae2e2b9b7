"""From a table to arrays: the values of a formula's columns, and the rows that a job can use."""

from collections.abc import Iterable, Mapping

import numpy as np

from fitmill.arrays import Array
from fitmill.errors import InputError, listed, suggestion
from fitmill.formula.binding import bind_columns, column_names, find_column
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate
from fitmill.results import Notice
from fitmill.tables.table import DAY, Table, date_seconds, date_text


def date_origins(table: Table, names: Iterable[str]) -> dict[str, str]:
    """The earliest value of each date column, from which formulas count its days."""
    dates = (name for name in names if table[name].kind == "date")
    return {name: date_text(float(np.nanmin(table[name].values))) for name in dates}


def matched_by_name(table: Table, names: list[str]) -> Table:
    """A model's inputs, found in new data and spelt as the model spells them."""
    found = [find_column(name, table.header, "which the model needs") for name in names]
    return Table(names, table.rows, lambda index: table[found[index]], table.source, table.place)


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
    return values if origin is None else (values - date_seconds(origin)) / DAY


class Selection:
    """The rows that a job uses, narrowed step by step, and the columns that it has read."""

    def __init__(self, table: Table, where: str | None) -> None:
        self.table = table
        self.columns: list[str] = []
        self.kept = np.ones(table.rows, bool)
        self._missing: dict[str, int] = {}
        self._dropped = 0
        if where is not None:
            condition = bind_columns(where, table.header, "in --where")
            values = self._look_up([condition])
            self.kept &= np.nan_to_num(evaluate(condition, values)) != 0
            self.require_present(column_names(condition))
            if not self.kept.any():
                raise InputError(f"No row satisfies --where {where}.")

    def _look_up(self, roots: list[Node]) -> dict[Node, Array]:
        for leaf in leaves(roots, "match"):
            name, label = leaf.value
            if not np.nansum(self.table[name].equals(label)):
                labels = self.table[name].labels
                hint = suggestion(label, labels, "values") if labels else ""
                raise InputError(f"The column '{name}' is never \"{label}\". {hint}".strip())
        return leaf_values(self.table, roots, date_origins(self.table, column_names(*roots)))

    def require_present(self, names: Iterable[str]) -> None:
        """Drop the rows that lack a value in any of these columns, and refuse infinities."""
        before = self.kept.copy()
        for name in names:
            if name not in self.columns:
                self.columns.append(name)
            values = self.table[name].values
            if np.isfinite(values).all():
                continue
            self.refuse(np.isinf(values), f"The column '{name}' is infinite")
            if count := int((missing := before & np.isnan(values)).sum()):
                self._missing[name] = self._missing.get(name, 0) + count
                self.kept &= ~missing
        self._dropped += int(before.sum() - self.kept.sum())

    def values(self, *roots: Node) -> list[Array]:
        """Evaluate expressions of columns on all rows, and keep only the rows that have them."""
        known = self._look_up(list(roots))
        self.require_present(column_names(*roots))
        return [np.broadcast_to(evaluate(root, known), self.table.rows) for root in roots]

    def refuse(self, bad: Array, problem: str) -> None:
        if (found := np.flatnonzero(bad & self.kept)).size:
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
