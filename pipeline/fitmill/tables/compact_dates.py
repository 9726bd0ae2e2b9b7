"""Dates that are written as numbers: 202501, 20250131, and those with a time after them."""

import re

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.table import Column

_YEARS = (1900, 2100)
_FIRST_YEAR = 1500  # Of a yearly series.
_TIMELY_NAME = re.compile(
    r"date|datum|fecha|stamp|month|monat|mois"
    r"|^(time|period)$|(\b|_)(day|dt|ds|ym|ymd|yyyymm(dd)?)(\b|_)",
    re.IGNORECASE,
)
_ENOUGH_DATES = 8  # By chance, so many distinct numbers wouldn't all be dates.
_SERIAL_DAYS = (18264, 73051)  # From 1950 to 2100, as a spreadsheet counts.


def may_be_serial_dates(name: str, column: Column) -> bool:
    """They can't be converted, since such numbers may as well be Julian dates."""
    if column.kind != "number" or not _TIMELY_NAME.search(name):
        return False
    is_outside = (column.values < _SERIAL_DAYS[0]) | (column.values > _SERIAL_DAYS[1])
    return not is_outside.any()


def dates_in_numbers(name: str, values: Array) -> Array | None:
    """Seconds, if every number is a date, and its name or its values say that they are meant so."""
    if not len(values) or values[0] < _YEARS[0] * 100:  # Nearly every column stops here.
        return None
    seconds = compact_dates(values)
    if seconds is None or _TIMELY_NAME.search(name):
        return seconds
    distinct = np.unique(values[~np.isnan(values)])
    # A run of serial numbers, such as 202401 to 202412, never jumps as months and years do.
    has_jump = distinct[0] // 100 != distinct[-1] // 100
    is_dense = len(distinct) > 1 and np.median(np.diff(distinct)) <= 100
    return seconds if has_jump and is_dense and len(distinct) >= _ENOUGH_DATES else None


def compact_dates(values: Array) -> Array | None:
    """Seconds since 1970, or None unless every number that is there is a valid date."""
    is_there = ~np.isnan(values)
    present = values[is_there]
    if not len(present) or not 1e5 < present[0] < 1e14 or (present % 1).any():
        return None
    digits = len(str(int(present[0])))
    if (
        digits not in (6, 8, 12, 14)
        or present.min() < 10 ** (digits - 1)
        or present.max() >= 10**digits
    ):
        return None
    full = (present * 100 + 1 if digits == 6 else present).astype(np.int64)
    full *= 10 ** (14 - max(digits, 8))
    year = full // 10**10
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_valid = (year >= _YEARS[0]) & (year <= _YEARS[1]) & (month >= 1) & (month <= 12)
    is_valid &= (days.astype(months.dtype) == months) & (hour < 24) & (minute < 60) & (second < 60)
    if not is_valid.all():
        return None
    seconds = np.full(len(values), np.nan)
    seconds[is_there] = (
        days.astype("datetime64[s]").astype(float) + hour * 3600 + minute * 60 + second
    )
    return seconds


def may_be_years(values: Array) -> bool:
    """Whether they are whole numbers in the range of years, with few gaps between them."""
    years = np.unique(values[~np.isnan(values)])
    is_within = len(years) > 1 and years[0] >= _FIRST_YEAR and years[-1] <= _YEARS[1]
    return bool(is_within and not (years % 1).any() and np.median(np.diff(years)) in (1, 5, 10))
