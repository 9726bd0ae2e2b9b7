"""The rows that a job can use."""

import numpy as np

from fitmill.errors import InputError, listed, suggestion
from fitmill.formula.binding import bind_columns, column_names
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate
from fitmill.kinds.columns import date_origins, leaf_values
from fitmill.kinds.result import Notice
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table


class Selection:
    """The rows that a job uses, narrowed step by step, and the columns that it has read."""

    def __init__(self, table: Table, where: str | None, tolerant: bool = False) -> None:
        """If `tolerant`, rows that can't be used are listed in `faults` rather than refused."""
        self.table = table
        self._tolerant = tolerant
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
