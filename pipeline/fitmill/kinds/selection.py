"""The rows that a job can use."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import reduce
from operator import or_

import numpy as np

from fitmill.errors import InputError, listed, suggestion
from fitmill.formula.binding import bind_columns, column_names
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.program import evaluate
from fitmill.kinds.columns import date_origins, leaf_values, with_dates_as_days
from fitmill.kinds.result import Notice
from fitmill.numerics.arrays import Array
from fitmill.tables.codes import refuse_missing_code
from fitmill.tables.compact_dates import may_be_serial_dates
from fitmill.tables.table import Column, Table


class Selection:
    """The rows that a job uses, narrowed step by step, and the columns that it has read."""

    def __init__(self, table: Table, where: str | None, tolerant: bool = False) -> None:
        """If `tolerant`, rows that can't be used are listed in `faults` rather than refused."""
        self.table = table
        self._tolerant = tolerant
        self.faults: list[tuple[Array, str]] = []
        self.columns: list[str] = []
        self.kept = np.ones(table.rows, bool)
        self._missing: Counter[str] = Counter()
        self._dropped = 0
        if where is not None:
            condition = self.bound(where, "--where")
            values = self._look_up([condition])
            condition = with_dates_as_days(condition, table)
            self.kept &= np.nan_to_num(evaluate(condition, values)) != 0
            self._require_leaves([condition])
            if not self.kept.any():
                raise InputError(f"No row satisfies --where {where}.")
        self.wanted = self.kept.copy()  # By --where, whether or not they can be used.

    def branch(self, names: list[str]) -> Selection:
        """A selection of its own, of the rows that have these columns, with no word of the rest."""
        branch = Selection(self.table, None, self._tolerant)
        branch.kept = self.kept.copy()
        for name in names:
            branch.kept &= ~np.isnan(self.table[name].values)
        return branch

    def join(self, branches: Sequence[Selection]) -> None:
        """Keep the rows that any branch has kept."""
        self.kept = np.any([branch.kept for branch in branches], axis=0)
        for branch in branches:
            self.faults += branch.faults
            self.columns = list(dict.fromkeys([*self.columns, *branch.columns]))
        self._missing += reduce(or_, (branch._missing for branch in branches))
        self._dropped += max(branch._dropped for branch in branches)

    def bound(self, text: str, option: str) -> Node:
        return bind_columns(text, self.table.header, f"in {option}")

    def _look_up(self, roots: list[Node]) -> dict[Node, Array]:
        for leaf in leaves(roots, "match"):
            name, label = leaf.value
            if not np.nansum(self.table.equals(name, label)):
                labels = self.table.labels(name).labels
                hint = suggestion(label, labels, "values") if labels else ""
                raise InputError(f"The column '{name}' is never \"{label}\". {hint}".strip())
        return leaf_values(self.table, roots, date_origins(self.table, column_names(*roots)))

    def require_present(self, names: list[str], allows_codes: bool = False) -> None:
        """Drop the rows that lack a value in any of these columns, and refuse infinities."""
        self._require([(name, self.table[name]) for name in names], allows_codes)

    def refuse_codes(self, names: list[str], rows: Array) -> None:
        """Refuse what looks like a code for a missing value, such as −999, on a mask of rows."""
        self._refuse_codes([(name, self.table[name]) for name in names], rows)

    def _refuse_codes(self, columns: list[tuple[str, Column]], rows: Array) -> None:
        if not self.table.has_named_codes:
            for name, column in columns:
                refuse_missing_code(name, column, rows, self.table.place)

    def require_labels(self, names: list[str]) -> None:
        """Drop the rows that are blank in any of these columns."""
        self._require([(name, self.table.labels(name)) for name in names])

    def _require_leaves(self, roots: Sequence[Node]) -> None:
        self._require(
            [
                (leaf.value, self.table[leaf.value])
                if leaf.op == "column"
                else (leaf.value[0], self.table.labels(leaf.value[0]))
                for leaf in leaves(roots, "column", "match")
            ]
        )

    def _require(self, columns: list[tuple[str, Column]], allows_codes: bool = False) -> None:
        before = self.kept.copy()
        self.columns = list(dict.fromkeys([*self.columns, *dict(columns)]))
        counts: dict[str, int] = {}
        for name, column in columns:
            if not column.is_complete:
                self._refuse_infinity(name, column)
                is_missing = before & np.isnan(column.values)
                counts[name] = max(counts.get(name, 0), int(is_missing.sum()))
                self.kept &= ~is_missing
        self._missing += Counter(counts)
        self._dropped += int(np.count_nonzero(before) - np.count_nonzero(self.kept))
        if not allows_codes:
            self._refuse_codes(columns, self.kept)

    def _refuse_infinity(self, name: str, column: Column) -> None:
        if not column.is_complete:
            self.refuse(np.isinf(column.values), f"The column '{name}' is infinite")

    def values(self, *roots: Node) -> list[Array]:
        """Evaluate expressions of columns on all rows, and keep only the rows that have them."""
        known = self._look_up(list(roots))
        self._require_leaves(roots)
        return [np.broadcast_to(evaluate(root, known), self.table.rows) for root in roots]

    def values_with_blanks(self, roots: Sequence[Node]) -> dict[Node, Array]:
        """The leaves of some expressions, with NaN for a blank, which drops no row."""
        branch = self.branch([])
        for leaf in leaves(roots, "column", "match"):
            branch.kept = self.kept.copy()
            branch.values(leaf)
        self.faults += branch.faults
        self.columns = list(dict.fromkeys([*self.columns, *branch.columns]))
        return self._look_up(list(roots))

    def also_requiring(self, names: list[str]) -> Selection:
        """A copy, without the rows that lack a value in any of these columns."""
        narrower = copy(self)
        narrower.kept = self.kept.copy()
        narrower._missing = self._missing.copy()
        narrower.require_present(names, allows_codes=True)
        return narrower

    def allow_blanks(self, names: list[str]) -> None:
        """Note that these columns are read, and refuse their infinities, but drop no row."""
        for name in names:
            self._refuse_infinity(name, self.table[name])
        self.columns = list(dict.fromkeys([*self.columns, *names]))

    def root_weights(
        self, weights: str | None, sigma: str | None, option: str = "--weights"
    ) -> Array:
        """The root of each row's weight, from either option. A weight of zero drops the row."""
        option, text = (option, str(weights)) if sigma is None else ("--sigma", sigma)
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
        notices = []
        if self._dropped:
            causes = listed(f"{name} ({count:,})" for name, count in self._missing.items())
            message = f"{self._dropped:,} row(s) were left out for a missing value in: {causes}."
            notices.append(Notice(code="rows_dropped", message=message))
        if skipped := self.table.skipped:
            reasons = listed(f"{reason} ({count:,})" for reason, count in skipped.items())
            message = (
                f"{sum(skipped.values()):,} row(s) of the file were skipped as no data: {reasons}. "
                "If any is data, write it as the other rows are."
            )
            notices.append(Notice(code="rows_skipped", message=message))
        for name in filter(self.table.is_readable, self.columns):
            if may_be_serial_dates(name, self.table[name]):
                message = (
                    f"'{name}' may hold a spreadsheet's dates as serial numbers. They were used as "
                    "they are. To count days from the earliest, save the column as dates."
                )
                notices.append(Notice(code="serial_dates", message=message))
        return notices
