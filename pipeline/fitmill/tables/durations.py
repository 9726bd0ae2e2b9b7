"""Elapsed times, such as 0:14:16. Like dates, they are counted in days."""

import re
from datetime import time, timedelta
from typing import Any

_WRITTEN = re.compile(
    r"(?P<sign>-)?(?:(?P<days>\d+)(?: days?,? |[.:](?=\d\d:\d\d:)))?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"(?: ?(?P<half>[ap])m)?",
    re.IGNORECASE,
)
HOURS_AND_MINUTES = re.compile(r"-?\d+:\d\d")


def to_duration(cell: Any) -> float | None:
    """In seconds. As in a spreadsheet, 14:16 is hours and minutes, but 14:16.5 has seconds."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    found = _WRITTEN.fullmatch(cell.isoformat() if isinstance(cell, time) else str(cell))
    if not found:
        return None
    parts = [int(part) for part in found.group("first", "second", "third") if part]
    if len(parts) == 2:
        parts.insert(0 if found["fraction"] else 2, 0)
    hours, minutes, seconds = parts
    if found["half"]:
        hours = hours % 12 + (12 if found["half"].lower() == "p" else 0)
    total = ((int(found["days"] or 0) * 24 + hours) * 60 + minutes) * 60 + seconds
    fraction = float((found["fraction"] or "0").replace(",", "."))
    return -(total + fraction) if found["sign"] else total + fraction
