"""Numbers such as -999, which stand for a missing value."""

import re
from collections.abc import Callable

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text
from fitmill.tables.table import Column

# Nines, and the overflow marks of instruments, of GIS rasters and of 16-bit integers.
_CODE = re.compile(
    r"-?99+(\.9+)?|-999\.25|-?(9\.9\d*e\+3[67]|3\.40\d*e\+38|1e\+(20|3\d))|-?3276[78]|-8888?"
)
_FAR = 5  # Times the range of the other values.
_FEWEST_OTHERS = 3


def refuse_missing_code(
    name: str, column: Column, kept: Array, place: Callable[[int], str]
) -> None:
    """Refuse a likely code that lies far outside the other kept values of its column."""
    if column.kind != "number":
        return
    is_whole = column.is_complete and kept.all()
    values = column.values if is_whole else column.values[kept]
    if not len(values):
        return
    for end in column.extent if is_whole else (values.min(), values.max()):
        if _CODE.fullmatch(code := number_text(end)) and _stands_apart(end, values[values != end]):
            row = int(np.argmax(kept & (column.values == end)))
            raise InputError(
                f"{code} in column '{name}', {place(row)}, is far from the other values, and looks "
                f"like a code for a missing one. If it is, give --missing {code}. If it is a "
                "reading, give --missing NA."
            )


def _stands_apart(code: float, others: Array) -> bool:
    if len(others) < _FEWEST_OTHERS:
        return False
    gap = max(others.min() - code, code - others.max())
    is_only_negative = code < 0 <= others.min()
    return bool(is_only_negative or gap > _FAR * np.ptp(others))
