"""The table of a result with --by: the doubtful groups first, and otherwise in natural order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fitmill.kinds.group_keys import natural_order
from fitmill.report.text import Grid

_MOST_ROWS = 400  # In a terminal or a notebook.


@dataclass(frozen=True)
class GroupTable:
    by: Sequence[str]
    groups: Mapping[str, Any]  # By label.
    header: Sequence[str]  # Of the figures.
    sides: str
    figures: Callable[[Any], Sequence[str]]  # Of a group that didn't fail.

    @cached_property
    def natural(self) -> list[int]:
        return natural_order([group["key"] for group in self.groups.values()])

    def remarks(self, outliers: Sequence[int] = ()) -> list[str]:
        """For each group, why to doubt it."""
        remarks = [
            group["error"] or ", ".join(notice["code"] for notice in group["warnings"])
            for group in self.groups.values()
        ]
        for position, count in enumerate(outliers):
            if count:
                remarks[position] = ", ".join(
                    filter(None, [remarks[position], f"{count} outlier(s)"])
                )
        return remarks

    def order(self, remarks: Sequence[str]) -> list[int]:
        has_figures = [group["error"] is None for group in self.groups.values()]
        return sorted(self.natural, key=lambda own: has_figures[own] + (not remarks[own]))

    def grid(self, order: Sequence[int], remarks: Sequence[str]) -> Grid:
        every = list(self.groups.items())
        blank = [""] * len(self.header)
        rows = [(", ".join(self.by), *self.header, "warnings")]
        for position in order:
            label, group = every[position]
            rows.append(
                (label, *(blank if group["error"] else self.figures(group)), remarks[position])
            )
        return Grid(rows, f"<{self.sides}<")

    @property
    def beginning(self) -> Grid:
        remarks = self.remarks()
        return self.grid(self.order(remarks)[:_MOST_ROWS], remarks)

    @property
    def rest(self) -> str:
        """What to say of the groups that `beginning` lacks."""
        hidden = len(self.groups) - _MOST_ROWS
        more = (
            "`fitmill report` shows them all, and `fitmill runs export --what groups` writes them."
        )
        return f"… and {hidden:,} more; {more}" if hidden > 0 else ""
