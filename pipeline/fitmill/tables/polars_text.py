"""A Polars series of text as a column. Polars converts far faster than Python, so it goes first."""

import re
from typing import Any

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.cells import Place, from_distinct
from fitmill.tables.distinct import Conventions, Distinct
from fitmill.tables.numbers import MISSING_NUMBERS
from fitmill.tables.table import DAY, Column
from fitmill.tables.times import ELAPSED_UNIT, as_dates, date_readings, row_past_midnight

_ISO_FORMS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d [\d:]{8}[.\d]*": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}
_CLOCK_FORMS = {
    r"\d\d?:\d\d": "%H:%M",
    r"\d\d?:\d\d:\d\d[.\d]*": "%H:%M:%S%.f",
    r"\d\d?:\d\d [AP]M": "%I:%M %p",
    r"\d\d?:\d\d:\d\d[.\d]* [AP]M": "%I:%M:%S%.f %p",
}
_DAY_AND_CLOCK = re.compile(r"\w+[-/.]\w+[-/.]\w+ (.+)")
_ELAPSED = r"^[0-9]+:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?$"
_MOST_MISSING_SPELLINGS = 100


def from_polars_text(name: str, texts: Any, conventions: Conventions, place: Place) -> Column:
    first = texts.drop_nulls().first() or ""
    if first != first.strip():
        texts = texts.str.strip_chars()
        first = first.strip()
    column = (
        _iso_dates(texts, first)
        or _days_with_clocks(name, texts, first, conventions, place)
        or _elapsed(texts, first)
        or _numbers(texts, conventions)
    )
    if column and _has_read_all(texts, column, conventions):
        return column
    return from_distinct(distinct_texts(name, texts, conventions, place))


def _has_read_all(texts: Any, column: Column, conventions: Conventions) -> bool:
    is_unread = np.isnan(column.values)
    if is_unread.all():
        return False
    unread = texts.filter(is_unread).drop_nulls().unique().head(_MOST_MISSING_SPELLINGS)
    words = {text.strip() for text in unread}.difference(conventions.missing)
    return MISSING_NUMBERS.issuperset(map(str.lower, words))


def _form_of(text: str, forms: dict[str, str]) -> str | None:
    return next((form for shape, form in forms.items() if re.fullmatch(shape, text)), None)


def _iso_dates(texts: Any, first: str) -> Column | None:
    if not (form := _form_of(first, _ISO_FORMS)):
        return None
    dates = texts.str.to_datetime(form, time_unit="us", strict=False)
    return Column("date", dates.to_physical().to_numpy() / 1e6)


def _days_with_clocks(
    name: str, texts: Any, first: str, conventions: Conventions, place: Place
) -> Column | None:
    """However many rows there are, few days are distinct. So those are read as any dates are."""
    found = _DAY_AND_CLOCK.fullmatch(first)
    if not (found and (form := _form_of(found[1], _CLOCK_FORMS))):
        return None
    written_days, clocks = texts.str.splitn(" ", 2).struct.unnest()
    cells = distinct_texts(name, written_days, conventions, place)
    days = as_dates(cells, date_readings(cells))
    if days is None or days.complaint:
        return None
    nanoseconds = clocks.str.to_time(form, strict=False).to_physical().to_numpy()
    return Column("date", days.values + nanoseconds / 1e9)


def _elapsed(texts: Any, first: str) -> Column | None:
    if not re.fullmatch(_ELAPSED, first):
        return None
    parts = texts.str.splitn(":", 3).struct.unnest().cast(float, strict=False)
    hours, minutes, seconds = (part.to_numpy() for part in parts)
    is_read = texts.str.contains(_ELAPSED).fill_null(False).to_numpy()
    total: Array = np.where(is_read, (hours * 60 + minutes) * 60 + seconds, np.nan)
    if row_past_midnight(total) is not None:
        return None
    return Column("number", total / DAY, unit=ELAPSED_UNIT)


def _numbers(texts: Any, conventions: Conventions) -> Column | None:
    if conventions.decimal == "," and not texts.str.contains(".", literal=True).any():
        texts = texts.str.replace(",", ".", literal=True)
    elif not conventions.has_points:
        return None
    return Column("number", texts.cast(float, strict=False).to_numpy())


def distinct_texts(name: str, texts: Any, conventions: Conventions, place: Place) -> Distinct:
    texts = texts.fill_null("")
    distinct = texts.unique().sort()
    positions = distinct.search_sorted(texts).to_numpy()
    return Distinct(name, distinct.to_list(), positions, conventions, place)
