"""Cells of text to a column of numbers, dates or labels."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitmill.arrays import Array
from fitmill.errors import InputError
from fitmill.tables.table import Column

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "-", "--", "–", "—", "?", ".")
# These are missing among numbers, but could be meant among words.
_MISSING_NUMBERS = ("none", "missing", "nil", "<na>", "nat")

_SPACES = " '\u00a0\u202f\u2019"
_EXPONENT = r"([eE][-+]?\d+)?"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([{between}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    rf"{_EXPONENT}$|^[-+]?(?i:inf|infinity)$"
    for mark, between in _THOUSANDS.items()
}


def is_number(cell: str) -> bool:
    return any(re.match(pattern, cell.strip()) for pattern in _NUMBER.values())


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks without which some cell would be no number. `1,250` shows neither."""
    marks = set()
    for cell in cells:
        possible = [mark for mark, pattern in _NUMBER.items() if re.match(pattern, cell.strip())]
        if len(possible) == 1:
            marks.add(possible[0])
    return marks


def from_text(name: str, cells: Any, decimal: str | None, place: Callable[[int], str]) -> Column:
    """Convert an Arrow array of strings. `decimal` is None if nothing else has shown the mark."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return Column("number", _floats(cells.cast(pa.float64())))
    cells = pc.utf8_trim_whitespace(cells)
    words = _without(cells, MISSING)
    cells = _without(words, _MISSING_NUMBERS)
    fits = {mark: _matching(cells, pattern) for mark, pattern in _NUMBER.items()}
    present = _flags(cells.is_valid())
    mark = max(fits, key=lambda mark: (fits[mark].sum(), mark == (decimal or ".")))
    strays = np.flatnonzero(present & ~fits[mark])
    if not len(strays):
        commas = np.flatnonzero(_matching(cells, ","))
        if decimal is None and len(commas) and (fits["."] == fits[","]).all():
            raise InputError(
                f"'{cells[commas[0]]}' in column '{name}', {place(commas[0])}, could have a "
                "decimal comma or a thousands separator. Give --decimal , or --decimal . to say."
            )
        return Column("number", _numbers(cells, mark))
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            microseconds = cells.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return Column("date", _floats(microseconds.cast(pa.float64(), safe=False)) / 1e6)
    complaint = None
    if len(strays) < present.sum() / 2:
        complaint = (
            f"{cells[strays[0]].as_py()!r} in column '{name}', {place(strays[0])}, is not a "
            "number. Correct it, or empty the cell to leave the row out."
        )
    labels = pc.unique(words).drop_null().sort()
    codes = _floats(pc.index_in(words, labels).cast(pa.float64()))
    return Column("text", codes, tuple(labels.to_pylist()), complaint)


def _numbers(cells: Any, mark: str) -> Array:
    cells = pc.replace_substring_regex(cells, f"[{_THOUSANDS[mark]}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), ",", ".")
    return _floats(cells.cast(pa.float64()))


def _without(cells: Any, spellings: tuple[str, ...]) -> Any:
    absent = pc.is_in(pc.utf8_lower(cells), pa.array(spellings))
    return pc.if_else(absent, pa.scalar(None, cells.type), cells)


def _matching(cells: Any, pattern: str) -> Array:
    return _flags(pc.match_substring_regex(cells, pattern).fill_null(False))


def _flags(booleans: Any) -> Array:
    return np.asarray(booleans, bool)


def _floats(numbers: Any) -> Array:
    return np.asarray(numbers, float)
