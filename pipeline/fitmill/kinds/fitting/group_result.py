"""The result of fits by group."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np
from pydantic import GetPydanticSchema

from fitmill.kinds.columns import matched_by_name
from fitmill.kinds.fitting.figures import FitFigures, FittedGroup, Group
from fitmill.kinds.fitting.records import ModelFields
from fitmill.kinds.fitting.result import Fit, Fitted
from fitmill.kinds.group_keys import grouping, respelt
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

# Checking every figure of every group would take a good part of the time of fitting them.
_AS_PLAIN_JSON = GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, dict[str, Any]]))


class GroupFits(Fitted, Mapping[Any, Fit]):
    """A mapping from each group to its `Fit`. Groups that couldn't be fitted are in `failures`.

    A group's key is its cell, or a tuple of them if it is grouped by several columns. Cells are
    numbers if the whole column is plainly written ones, and otherwise text, as it is spelt.
    """

    stored_type = "group_fits"
    compared = ("rss", "rows", "aic", "bic")
    by: list[str]
    shared: list[str]
    groups: Annotated[dict[str, Group], _AS_PLAIN_JSON]  # By label.

    @property
    def description(self) -> str:
        sharing = f", sharing {', '.join(self.shared)}" if self.shared else ""
        return f"by {', '.join(self.by)}{sharing}: {self.formula}"

    @cached_property
    def _by_key(self) -> dict[Any, Group]:
        if len(self.by) == 1:
            return {group["key"][0]: group for group in self.groups.values()}
        return {tuple(group["key"]): group for group in self.groups.values()}

    @cached_property
    def _fitted(self) -> dict[str, FittedGroup]:
        return {label: group for label, group in self.groups.items() if group["error"] is None}

    @property
    def failures(self) -> dict[Any, str]:
        every = self._by_key.items()
        return {key: group["error"] for key, group in every if group["error"] is not None}

    def __getitem__(self, key: Any) -> Fit:
        if key not in self._by_key:
            key = self._respelt(key)
        group = self._by_key[key]
        if group["error"] is not None:
            raise KeyError(f"{key}: {group['error']}")
        return self._fit(group)

    def _respelt(self, key: Any) -> Any:
        cells = key if isinstance(key, tuple) else (key,)
        if len(cells) != len(self.by):
            raise KeyError(key)
        [cells] = respelt([cells], [tuple(group["key"]) for group in self.groups.values()])
        return cells if len(cells) > 1 else cells[0]

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return (key for key, group in self._by_key.items() if group["error"] is None)

    def __len__(self) -> int:
        return len(self._fitted)

    def table(self) -> list[dict[str, Any]]:
        """A flat row for each group, as `pandas.DataFrame` takes them."""
        return [self._row(group) for group in self.groups.values()]

    def _row(self, group: Group) -> dict[str, Any]:
        row: dict[str, Any] = dict(zip(self.by, group["key"], strict=True))
        codes = []
        limits = {}
        if group["error"] is None:
            codes = [notice["code"] for notice in group["warnings"]]
            for name, parameter in (group["parameters"] | group["derived"]).items():
                row[name] = parameter["value"]
                row[f"{name}_stderr"] = parameter["stderr"]
                limits[f"{name}_lower"], limits[f"{name}_upper"] = parameter["interval"] or (
                    None,
                    None,
                )
        figures = {name: group.get(name) for name in ("rows", "rss", "r2", "error")}
        for name, figure in (figures | {"warnings": " ".join(codes)}).items():
            row[f"fit_{name}" if name in row else name] = figure
        return row | {name: limit for name, limit in limits.items() if name not in row}

    def estimates(self) -> Iterator[tuple[str, float | None]]:
        for label, group in self._fitted.items():
            for name, parameter in (group["parameters"] | group["derived"]).items():
                yield f"{name} in {label}", parameter["value"]

    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        fitted = list(self._fitted.values())
        positions = {tuple(group["key"]): position for position, group in enumerate(fitted)}
        found = grouping(matched_by_name(table, self.by), self.by, np.arange(table.rows))
        keys = respelt(found.keys, [tuple(group["key"]) for group in self.groups.values()])
        return fitted, np.array([positions.get(key, -1) for key in keys], int)[found.groups]

    def matched(self, table: Table) -> Iterator[tuple[str, Fit, Array]]:
        """Each fitted group's label and fit, and its rows in a table."""
        _, members = self._fits_for(table)
        for position, (label, group) in enumerate(self._fitted.items()):
            yield label, self._fit(group), np.flatnonzero(members == position)

    def _fit(self, group: FittedGroup) -> Fit:
        model = {name: getattr(self, name) for name in ModelFields.__required_keys__}
        return Fit.of(cast(ModelFields, model), group)
