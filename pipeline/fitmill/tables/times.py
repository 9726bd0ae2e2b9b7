"""A column of dates or of elapsed times. What one cell leaves open, the others may settle."""

from datetime import date, datetime
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.dates import (
    FIRST_SHORT_YEAR,
    ORDERS,
    may_lack_year,
    short_year,
    to_date,
    to_seconds,
)
from fitmill.tables.distinct import Distinct
from fitmill.tables.durations import HOURS_AND_MINUTES
from fitmill.tables.table import DAY, Column

ELAPSED_UNIT = "days"
_LATEST_START = 2035  # Of a column whose years have two digits. Any later one is a century ago.
_LONGEST_MONTHLY_STEP = 200 * DAY


def date_readings(cells: Distinct) -> dict[str, Array]:
    """The seconds by each order that is allowed, and that reads any cell."""
    orders = [cells.conventions.dates] if cells.conventions.dates else ORDERS
    found = {order: cells.reading(partial(_as_date, order=order)) for order in orders}
    return {order: values for order, values in found.items() if values is not None}


def as_dates(cells: Distinct, readings: dict[str, Array]) -> Column | None:
    """None unless some order reads every cell."""
    whole = {
        order: _in_one_century(cells, order, values)
        for order, values in readings.items()
        if cells.is_whole(values)
    }
    if not whole:
        return None
    best, *rivals = _likely(cells, whole)
    for rival in rivals:
        if (row := cells.first_difference(whole[best], whole[rival])) is not None:
            # Only a job that uses their values needs to know; their order is enough to split by.
            both = (whole[order][cells.positions] for order in (best, rival))
            steadier = min(both, key=lambda values: np.nansum(np.abs(np.diff(values))))
            complaint = f"{cells.where(row)} can be read two ways. Give --dates {best} or {rival}."
            return Column("date", steadier, complaint=complaint)
    values = whole[best][cells.positions]
    # Mar 10 is March 2010 only if the rows then step by months, rather than by whole years.
    if (np.diff(np.unique(whole[best])) > _LONGEST_MONTHLY_STEP).any():
        return Column("date", values, complaint=yearless_complaint(cells))
    return Column("date", values)


def yearless_complaint(cells: Distinct) -> str | None:
    if not all(isinstance(cell, str) and may_lack_year(cell) for cell in cells.present):
        return None
    row = int(cells.is_present[cells.positions].argmax())
    return f"{cells.where(row)} has no year, or only two digits of one. Write the year in full."


def _as_date(cell: Any, order: str, first_short_year: int = FIRST_SHORT_YEAR) -> float | None:
    if isinstance(cell, str):
        return to_date(cell, order, first_short_year)
    if hasattr(cell, "to_timestamp"):  # A pandas period.
        cell = cell.to_timestamp()
    if isinstance(cell, datetime):
        return to_seconds(cell)
    return to_seconds(datetime(cell.year, cell.month, cell.day)) if isinstance(cell, date) else None


def _likely(cells: Distinct, whole: dict[str, Array]) -> list[str]:
    """The orders that could be meant, of those that read every cell."""
    texts = [cell for cell in cells.present if isinstance(cell, str)]
    usual: list[str] = [order for order in ("dmy", "mdy") if order in whole]
    if cells.conventions.usual_dates in usual:
        usual = [str(cells.conventions.usual_dates)]
    elif len(usual) > 1:
        is_open = (whole["dmy"] != whole["mdy"]) & cells.is_present
        if all("." in text[:3] for text in compress(cells.texts, is_open)):
            usual = ["dmy"]  # With dots, the day comes first.
    if not usual or "ymd" not in whole or any(map(str.isalpha, "".join(texts)[:6])):
        return usual or ["ymd"]
    # Nearly any 21.04.08 could have its year first. That is likely only if they then draw closer.
    spans = {order: np.nanmax(values) - np.nanmin(values) for order, values in whole.items()}
    return [*usual, "ymd"] if all(spans["ymd"] < spans[order] for order in usual) else usual


def _in_one_century(cells: Distinct, order: str, values: Array) -> Array:
    """Put years of two digits in the shortest span that holds them, so that 68 is next to 69."""
    first = cells.present[0]
    if not isinstance(first, str) or short_year(first, order) is None:
        return values
    found = {short_year(cell, order) for cell in cells.present if isinstance(cell, str)}
    years = np.array(sorted(year for year in found if year is not None))
    gaps = np.diff(years, prepend=years[-1] - 100)
    start = 2000 + int(years[gaps.argmax()])
    if start > _LATEST_START or start + 100 - gaps.max() >= FIRST_SHORT_YEAR + 100:
        start -= 100
    shifted = cells.reading(partial(_as_date, order=order, first_short_year=start))
    return values if shifted is None or not cells.is_whole(shifted) else shifted


def as_elapsed(cells: Distinct, seconds: Array) -> Column:
    unit = ELAPSED_UNIT
    if any(HOURS_AND_MINUTES.fullmatch(text) for text in cells.texts):
        unit += ", read from hours:minutes"
    values = seconds[cells.positions]
    complaint = None
    if (row := row_past_midnight(values)) is not None:
        complaint = f"{cells.where(row)} is past midnight. Add the date to each time."
    return Column("number", values / DAY, complaint=complaint, unit=unit)


def row_past_midnight(seconds: Array) -> int | None:
    """A clock falls to before its first time, where the next well's stopwatch starts at it."""
    rows = np.flatnonzero(~np.isnan(seconds))
    times = seconds[rows]
    steps = np.diff(times)
    wraps = (steps < -DAY / 2) & (times[1:] < times[0])
    if times.max() >= DAY or not wraps.any() or (steps[: wraps.argmax()] < 0).any():
        return None
    return int(rows[wraps.argmax() + 1])
