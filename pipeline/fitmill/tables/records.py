"""The lines of a text file or rows of a sheet, and what sort of thing each cell is."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fitmill.tables.dates import is_date, may_lack_year
from fitmill.tables.distinct import spelt
from fitmill.tables.durations import to_duration
from fitmill.tables.numbers import MISSING_NUMBERS, is_number

# A record's shape has one of these letters for each cell.
BLANK = " "
GAP = "-"  # A missing value, or part of a ruled line.
VALUE = "v"  # A number, a date or a time.
WORD = "w"

_JUDGED_COLUMNS = 200
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_RULE = re.compile(r"[-–=_*+:]+")
_DIGIT = re.compile(r"\d")


def sort_of(text: str) -> str:
    if not text:
        return BLANK
    return VALUE if _PLAIN_NUMBER.fullmatch(text) else _sort_of_unusual(text)


@lru_cache(maxsize=4096)
def _sort_of_unusual(text: str) -> str:
    if text.lower() in MISSING_NUMBERS or _RULE.fullmatch(text):
        return GAP
    if is_number(text):
        return WORD if text.endswith(",") else VALUE
    if _DIGIT.search(text) and (
        is_date(text) or may_lack_year(text) or to_duration(text) is not None
    ):
        return VALUE
    return WORD


class Record(NamedTuple):
    cells: Sequence[Any]
    line: int  # The one on which it ends.
    is_quoted: bool = False  # Whether its first cell was.

    @property
    def texts(self) -> list[str]:
        return list(map(spelt, self.cells))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.texts))

    @property
    def shape(self) -> str:
        return "".join(sort_of(spelt(cell)) for cell in self.cells[:_JUDGED_COLUMNS]).rstrip(BLANK)

    @property
    def is_ruled(self) -> bool:
        """Whether it is only a line, as ----- is."""
        return all(len(text) > 2 and _RULE.fullmatch(text) for text in self.texts if text)

    @property
    def is_marked(self) -> bool:
        """Whether it starts as a comment does. So may a label, as #1 does, or a header, as #id."""
        first = spelt(self.cells[0]) if self.cells else ""
        return first.startswith(("#", "//")) and first.lower() not in MISSING_NUMBERS

    @property
    def is_comment(self) -> bool:
        if not self.is_marked:
            return False
        return spelt(self.cells[0]).startswith(("//", "# ", "##")) or self.filled == 1


def count_in(shape: str, positions: Sequence[int], sort: str) -> int:
    """How many of a shape's cells at these positions are of one sort."""
    return sum(shape[position : position + 1] == sort for position in positions)
