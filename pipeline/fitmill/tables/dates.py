"""Dates as people write them."""

import re
from datetime import UTC, datetime, timedelta

ORDERS = ("dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1969  # As in POSIX, 69 is 1969, and 68 is 2068.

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
MONTH_OF = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.\s])[.\s]*"
    r"(?P<second>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s]+(?P<third>\d{1,4})(?![\d:]))?"
    r"(?:[t,\s]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?)?(?:\s*(?:z|utc|gmt))?"
)
_PERIOD = re.compile(
    r"(?P<year>\d{4})[-/: ]?(?P<unit>[qmw])(?P<count>\d\d?)|q(?P<quarter>[1-4])[-/ ](?P<of>\d{4})"
)


def to_seconds(moment: datetime) -> float:
    """Since 1970. A time with no zone is taken as it stands."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def date_text(seconds: float) -> str:
    moment = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def to_date(text: str, order: str, first_short_year: int = FIRST_SHORT_YEAR) -> float | None:
    """Read stripped text as seconds. `order` settles only what the text itself doesn't.

    A year of two digits falls in the hundred years from `first_short_year`.
    """
    lower = text.lower()
    try:
        if _ISO.match(text) and not lower.endswith(("m", "utc", "gmt")) and text[12:13] != ":":
            return to_seconds(datetime.fromisoformat(text))
        if period := _PERIOD.fullmatch(lower):
            return to_seconds(_start_of(period))
        if not (found := _WRITTEN.fullmatch(lower)):
            return None
        year, month, day = _parts(found, order)
        number = int(year)
        if len(year) == 2:
            number = first_short_year + (number - first_short_year) % 100
        start = datetime(number, int(month) if month.isdigit() else MONTH_OF[month], int(day))
        return to_seconds(start) + _time_of_day(found)
    except ValueError, KeyError:
        return None


def short_year(text: str, order: str) -> int | None:
    """The year of a date that `to_date` reads, if it has only two digits."""
    found = None if _ISO.match(text) else _WRITTEN.fullmatch(text.lower())
    year = _parts(found, order)[0] if found else ""
    return int(year) if len(year) == 2 else None


def _start_of(period: re.Match[str]) -> datetime:
    year = int(period["year"] or period["of"])
    count = int(period["count"] or period["quarter"])
    if period["unit"] == "w":
        return datetime.fromisocalendar(year, count, 1)
    return datetime(year, count if period["unit"] == "m" else 3 * count - 2, 1)


def _parts(found: re.Match[str], order: str) -> tuple[str, str, str]:
    """The year, the month and the day."""
    first, second, third = found.group("first", "second", "third")
    if len(first) == 4 and first.isdigit():
        parts = first, second, third or "1"
    elif third is None:
        parts = second, first, "1"
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        parts = third, first, second
    elif order == "ymd":
        parts = first, second, third
    else:
        parts = third, second, first
    year, month, day = parts
    # Such as 3-5, 2019.5, Mar 10 12:00 or the version 1.2.3.
    is_month_of_year = len(year) == 4 and len(month) == 2 and found["mark"] in "-/"
    is_bare = third is None and (found["hour"] or (month.isdigit() and not is_month_of_year))
    if is_bare or len(year) not in (2, 4) or not year.isdigit() or len(day) > 2:
        raise ValueError(found[0])
    return year, month, day


def _time_of_day(found: re.Match[str]) -> float:
    hour = int(found["hour"] or 0)
    minute = int(found["minute"] or 0)
    if hour > 24 or minute > 59:
        raise ValueError(found[0])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    return hour * 3600 + minute * 60 + float((found["seconds"] or "0").replace(",", "."))


def is_date(text: str) -> bool:
    return any(to_date(text, order) is not None for order in ORDERS)


def may_lack_year(text: str) -> bool:
    """Whether it is a month's name and a small number, as Mar 10 and 10-Mar are."""
    found = _WRITTEN.fullmatch(text.lower())
    if not found or found["third"]:
        return False
    number, name = sorted(found.group("first", "second"))
    return name in MONTH_OF and number.isdigit() and int(number) <= 31
