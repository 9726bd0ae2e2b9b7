"""Building blocks of every report, and their form as plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitmill.kinds.result import Result
    from fitmill.report.group_table import GroupTable

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Spell out control characters, so that users' text can't command a terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def figure(value: float | None, digits: int = 6) -> str:
    return "–" if value is None else f"{value:.{digits}g}"


def shortened(text: str, most: int) -> str:
    """Without its middle, since names that begin alike differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


@dataclass(frozen=True)
class Grid:
    rows: Sequence[Sequence[str]]
    sides: str  # < or > for each column.
    has_header: bool = True

    def __str__(self) -> str:
        rows = [[inert(" ".join(cell.splitlines())) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = (zip(row, self.sides, widths, strict=True) for row in rows)
        return "\n".join(
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in line).rstrip()
            for line in lines
        )


def facts(rows: Sequence[tuple[str, str]]) -> Grid:
    return Grid(rows, "<<", has_header=False)


@dataclass(frozen=True)
class Summary:
    """A result at a glance, for a terminal or a page."""

    verdict: str
    equation: str
    tables: Sequence[Grid]
    whole_equation: str = ""  # If it is too long for a terminal. A page folds it away.
    footnote: str = ""
    usable_equation: str = ""  # With every digit of its constants, to be copied.
    groups: GroupTable | None = None

    def __str__(self) -> str:
        equation = "\n".join(f"  {line}" for line in self.equation.splitlines())
        groups = (self.groups.beginning, self.groups.rest) if self.groups else ()
        return paragraphs(self.verdict, equation, *self.tables, *groups, self.footnote)


def verdict(outcome: str, result: Result) -> str:
    if codes := dict.fromkeys(notice.code for notice in result.warnings):
        return f"{outcome}, but see the warnings: {', '.join(codes)}."
    return f"{outcome}, with no warnings."


def with_time_units(equation: str, origins: dict[str, str], units: dict[str, str]) -> str:
    dates = (f"where {name} is days since {origin}" for name, origin in origins.items())
    elapsed = (f"where {name} is in {unit}" for name, unit in units.items())
    return "\n".join(filter(None, [equation, *dates, *elapsed]))


def paragraphs(*parts: object) -> str:
    return inert("\n\n".join(filter(None, map(str, parts))))
