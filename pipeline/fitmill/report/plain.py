"""Building blocks for plain text that reads the same on a terminal and in a file."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitmill.results import Result

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Spell out control characters, so that users' text can't command a terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def figure(value: float | None, digits: int = 6) -> str:
    return "–" if value is None else f"{value:.{digits}g}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay out cells in columns. `sides` has < or > for each."""
    rows = [[inert(" ".join(cell.splitlines())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def verdict(outcome: str, result: "Result") -> str:
    if codes := dict.fromkeys(notice.code for notice in result.warnings):
        return f"{outcome}, but see the warnings: {', '.join(codes)}."
    return f"{outcome}, with no warnings."


def paragraphs(*parts: str) -> str:
    return inert("\n\n".join(filter(None, parts)))
