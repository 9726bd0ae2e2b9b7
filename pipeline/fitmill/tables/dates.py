"""Dates as people write them."""

import re
from datetime import UTC, datetime, timedelta

ORDERS = ("dmy", "mdy")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_MONTH_OF = {
    name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.\s])[.\s]*"
    r"(?P<second>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s]+(?P<third>\d{1,4})(?![\d:]))?"
    r"(?:[t,\s]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?)?(?:\s*(?:z|utc|gmt))?"
)
_CENTURY_TURNS = 69  # As in POSIX, 69 is 1969, and 68 is 2068.


def to_seconds(moment: datetime) -> float:
    """Since 1970. A time with no zone is taken as it stands."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def date_text(seconds: float) -> str:
    moment = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def to_date(text: str, order: str) -> float | None:
    """Read stripped text as seconds. `order` settles only what the text itself doesn't."""
    try:
        if (
            _ISO.match(text)
            and not text.lower().endswith(("m", "utc", "gmt"))
            and text[12:13] != ":"
        ):
            return to_seconds(datetime.fromisoformat(text))
        if not (found := _WRITTEN.fullmatch(text.lower())):
            return None
        hour = int(found["hour"] or 0)
        hour = hour % 12 + 12 * (found["half"] == "pm") if found["half"] else hour
        moment = datetime(*_day(found, order), hour, int(found["minute"] or 0))
        return to_seconds(moment) + float((found["seconds"] or "0").replace(",", "."))
    except (ValueError, KeyError):
        return None


def _day(found: re.Match[str], order: str) -> tuple[int, int, int]:
    first = found["first"]
    second = found["second"]
    third = found["third"]
    if len(first) == 4 and first.isdigit():
        year = first
        month = second
        day = third or "1"
    elif third is None:
        year = second
        month = first
        day = "1"
    elif first.isalpha() or (order == "mdy" and second.isdigit() and found["mark"] != "."):
        month = first
        day = second
        year = third
    else:
        day = first
        month = second
        year = third
    # Such as 3-5, 2019.5 or the version 1.2.3.
    is_bare = (
        third is None
        and month.isdigit()
        and (len(year) < 4 or len(month) < 2 or found["mark"] not in "-/")
    )
    if is_bare or len(year) not in (2, 4):
        raise ValueError
    century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_TURNS else 2000
    return century + int(year), int(month) if month.isdigit() else _MONTH_OF[month], int(day)


def is_date(text: str) -> bool:
    return to_date(text, "dmy") is not None or to_date(text, "mdy") is not None
