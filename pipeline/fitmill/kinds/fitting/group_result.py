"""The result of fits by group."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, cast

import numpy as np

from fitmill.kinds.fitting.figures import FitFigures, FittedGroup, Group
from fitmill.kinds.fitting.records import ModelFields
from fitmill.kinds.fitting.result import Fit, Fitted
from fitmill.kinds.groups import AS_PLAIN_JSON, GroupMapping
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table


class GroupFits(GroupMapping[Fit], Fitted):  # type: ignore[misc]  # It iterates as a mapping.
    """A mapping from each group to its `Fit`."""

    stored_type = "group_fits"
    compared = ("rss", "rows", "aic", "bic")
    by: list[str]
    shared: list[str]
    groups: Annotated[dict[str, Group], AS_PLAIN_JSON]  # By label.

    @property
    def description(self) -> str:
        sharing = f", sharing {', '.join(self.shared)}" if self.shared else ""
        return f"by {', '.join(self.by)}{sharing}: {self.formula}"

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
        for label, group in self.succeeded.items():
            for name, parameter in (group["parameters"] | group["derived"]).items():
                yield f"{name} in {label}", parameter["value"]

    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        is_fitted = np.array([*(group["error"] is None for group in self.groups.values()), False])
        members = np.where(is_fitted, np.cumsum(is_fitted) - 1, -1)
        return list(self.succeeded.values()), members[self.positions(table)]

    def _member(self, group: FittedGroup) -> Fit:
        model = {name: getattr(self, name) for name in ModelFields.__required_keys__}
        return Fit.of(cast(ModelFields, model), group)
