"""A Polars series of text as a column. Polars converts far faster than Python, so it goes first."""

import re
from typing import Any

from fitmill.tables.cells import Place, from_distinct
from fitmill.tables.distinct import Conventions, Distinct
from fitmill.tables.numbers import MISSING_NUMBERS
from fitmill.tables.table import Column

_ISO_FORMS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d [\d:]{8}[.\d]*": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:]{8}[.\d]*Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}
_MOST_MISSING_SPELLINGS = 100


def from_polars_text(name: str, texts: Any, conventions: Conventions, place: Place) -> Column:
    first = texts.drop_nulls().first() or ""
    if first != first.strip():
        texts = texts.str.strip_chars()
    column, is_unread = _converted(texts, first.strip(), conventions)
    if column is not None and not is_unread.all():
        unread = texts.filter(is_unread).drop_nulls().unique().head(_MOST_MISSING_SPELLINGS)
        words = {text.strip() for text in unread}.difference(conventions.missing)
        if MISSING_NUMBERS.issuperset(map(str.lower, words)):
            return column
    return from_distinct(distinct_texts(name, texts, conventions, place))


def _converted(texts: Any, first: str, conventions: Conventions) -> tuple[Column | None, Any]:
    """Also returns a mask of the cells that it failed on."""
    for shape, form in _ISO_FORMS.items():
        if re.fullmatch(shape, first):
            dates = texts.str.to_datetime(form, time_unit="us", strict=False)
            return Column("date", dates.to_physical().to_numpy() / 1e6), dates.is_null()
    if conventions.decimal == "," and not texts.str.contains(".", literal=True).any():
        texts = texts.str.replace(",", ".", literal=True)
    elif not conventions.has_points:
        return None, None
    numbers = texts.cast(float, strict=False)
    return Column("number", numbers.to_numpy()), numbers.is_null()


def distinct_texts(name: str, texts: Any, conventions: Conventions, place: Place) -> Distinct:
    texts = texts.fill_null("")
    distinct = texts.unique().sort()
    positions = distinct.search_sorted(texts).to_numpy()
    return Distinct(name, distinct.to_list(), positions, conventions, place)
