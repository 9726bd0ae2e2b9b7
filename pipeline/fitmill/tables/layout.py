"""Where a sheet's table is: its header, and the rows under it, among titles, units and notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from fitmill.errors import InputError
from fitmill.tables.cells import Conventions, from_cells, spelt
from fitmill.tables.dates import ORDERS, is_date, to_date
from fitmill.tables.numbers import MARKS, MISSING_NUMBERS, is_number, only_way, to_number
from fitmill.tables.options import ReadOptions
from fitmill.tables.table import Column, Table

SAMPLE_RECORDS = 200
MOST_COLUMNS = 100_000
_SAMPLE_CELLS = 1500
_JUDGED_COLUMNS = 40
_DATA_RUN = 3  # This many rows of data in a row mean that the header is behind.
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|average|mean|median|std\.? ?dev\.?|sd):?", re.IGNORECASE
)
_UNIT = re.compile(
    r"[\[(].*[\])]|[-–%#]|.{0,6}[°º/^²³·*].{0,10}"
    r"|[pnuµμmcdhkMG]?(m|g|s|[lL]|A|V|W|J|N|K|Pa|Hz|M|T|F|C|Ω|eV|Wh|mol|bar|Da|[oO]hm)[23]?"
    r"|(?i:sec|min|h|hr|d|yr|in|ft|lb|oz|psi|atm|ppm|ppb|rpm|rad|db|au|a\.u\.|usd|eur|gbp|text"
    r"|deg ?[cf]?|pct|percent|kelvin|celsius"
    r"|(unit|count|second|minute|hour|day|week|month|year|metre|meter|gram|volt|degree|newton)s?)"
)


class Record(NamedTuple):
    cells: Sequence[Any]
    line: int  # The one on which it ends.

    @property
    def texts(self) -> list[str]:
        return list(map(spelt, self.cells))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.texts))

    @property
    def is_blank(self) -> bool:
        return not any(map(spelt, self.cells))

    @property
    def is_summary(self) -> bool:
        return bool(_SUMMARY.fullmatch(next(filter(None, self.texts), "")))

    @property
    def is_comment(self) -> bool:
        """Unlike a header whose first column is named # or #id."""
        first = spelt(self.cells[0]) if self.cells else ""
        return first.startswith(("//", "# ", "##")) or (first.startswith("#") and self.filled == 1)


@dataclass(frozen=True)
class Layout:
    header: list[str]
    last_line: int  # Of the header, or of its units.
    numeric: list[bool]  # Which columns are mostly numbers or dates, in the first rows.
    conventions: Conventions


def _is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def find_layout(
    sample: Sequence[Record], source: str, options: ReadOptions, trusts_points: bool
) -> Layout:
    records = [each for each in sample if each.filled and not each.is_comment]
    if not records:
        raise InputError(f"{source} has no rows of data.")
    bulk = records[len(records) // 2 :]
    [(width, _)] = Counter(len(each.cells) for each in bulk).most_common(1)
    if width > MOST_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    numeric = [_is_numeric(bulk[-20:], position) for position in range(width)]
    header, last = _header(sample, records, numeric, source)
    body = [each for each in records if each.line > last.line]
    if len(body) > 1 and set(body[0].texts) <= {"", "-", "–"}:  # The units of pure numbers.
        last = body.pop(0)
    if not body:
        raise InputError(f"{source} has no rows of data under its header on line {header.line}.")
    cells = (cell.strip() for each in body for cell in each.cells if isinstance(cell, str))
    texts = list(islice(cells, _SAMPLE_CELLS))
    conventions = Conventions(
        options.decimal or only_way(texts, to_number, MARKS),
        options.dates or only_way(texts, to_date, ORDERS),
        trusts_points,
    )
    names = [
        unicodedata.normalize("NFC", " ".join(text.strip("\ufeff\u200b").split()))
        for text in header.texts
    ]
    names += [""] * (width - len(names))
    return Layout(names, last.line, numeric + [False] * (len(names) - width), conventions)


def _is_numeric(records: Sequence[Record], position: int) -> bool:
    texts = (spelt(each.cells[position]) for each in records if position < len(each.cells))
    verdicts = [
        _is_value(text)
        for text in islice((text for text in texts if text.lower() not in MISSING_NUMBERS), 5)
    ]
    return sum(verdicts) > len(verdicts) / 2


def _header(
    sample: Sequence[Record], records: list[Record], numeric: list[bool], source: str
) -> tuple[Record, Record]:
    """Return the header, and the last record that isn't data."""
    usual = sorted(each.filled for each in records[len(records) // 2 :][:20])
    enough = min(usual[len(usual) // 2], max(2, usual[len(usual) // 2] * 2 // 3))
    worded: list[Record] = []
    run: list[Record] = []
    for each in records:
        judged = [
            text
            for text, is_numeric in zip(each.texts, numeric, strict=False)
            if is_numeric and text
        ][:_JUDGED_COLUMNS]
        if any(map(_is_value, judged)):
            run += [each] * (each.filled >= enough)
            if len(run) == _DATA_RUN:
                break
        elif any(text.lower() not in MISSING_NUMBERS for text in judged) and (
            each.filled >= enough or _is_units(each)
        ):
            is_repeat = bool(worded and run) and each.texts == worded[-1].texts
            worded, run = (worded, run) if is_repeat else ([*worded, each], [])
    full = [each for each in worded if each.filled >= enough]
    if (
        len(worded) > 1
        and worded[-2] in full
        and worded[-2].line + 1 == worded[-1].line
        and _is_units(worded[-1])
        and not _is_metadata(worded[-2])
    ):
        return worded[-2], worded[-1]
    if full:
        return full[-1], full[-1]
    first = next((each for each in records if each.filled >= enough), records[0])
    if not any(numeric) or not all(
        _is_value(text)
        for text, is_numeric in zip(first.texts, numeric, strict=False)
        if text and is_numeric
    ):
        return first, first  # Such as wavelength,400,410.
    for each in reversed([each for each in sample if each.line < first.line and each.is_comment]):
        names = [text for text in (each.texts[0].lstrip("#/ "), *each.texts[1:]) if text]
        if len(names) == first.filled:  # As NumPy writes it.
            return Record(names, each.line), each
    if any(text and not _is_value(text) for text in first.texts):
        return first, first
    raise InputError(
        f"Line {first.line} of {source} holds data, but no header of column names is above it."
    )


def _is_units(record: Record) -> bool:
    verdicts = [bool(_UNIT.fullmatch(text)) for text in record.texts if text]
    return sum(verdicts) > len(verdicts) / 2


def _is_metadata(record: Record) -> bool:
    return record.texts[0].endswith(":")


def is_aside(record: Record, layout: Layout) -> bool:
    """Whether a record under the header is blank, a comment, or the header again."""
    first = spelt(record.cells[0]) if record.cells else ""
    if first.startswith(("#", "//")) and first.lower() not in MISSING_NUMBERS:
        return record.filled == 1 or (layout.numeric[0] and record.is_comment)
    return (not first and record.is_blank) or (
        first == layout.header[0] and record.texts == layout.header
    )


def as_rows(
    records: Sequence[Record], layout: Layout, source: str, place: Callable[[int], str]
) -> Table:
    """Make the table from all of a sheet's records. `place` names a line."""
    width = len(layout.header)
    body = [each for each in records if each.line > layout.last_line and not is_aside(each, layout)]
    body = body[: _before_notes(body, layout)]
    body = body[: _before_summaries(body)]
    rows = [
        each.cells if len(each.cells) == width else _fitted(each, layout, place) for each in body
    ]

    def place_of_row(row: int) -> str:
        return place(body[row].line)

    def load(position: int) -> Column:
        return from_cells(
            layout.header[position],
            [row[position] for row in rows],
            layout.conventions,
            place_of_row,
        )

    return Table(layout.header, len(rows), load, source, place_of_row)


def _before_notes(body: list[Record], layout: Layout) -> int:
    """Notes under a table are words in its first column, after a blank line or with no cells."""
    end = len(body)
    while (
        end > 1
        and len(layout.header) > 1
        and body[end - 1].filled == 1
        and body[end - 1].texts[0]
        and not _is_value(body[end - 1].texts[0])
    ):
        end -= 1
    for index in range(end, len(body)):
        if len(body[index].cells) == 1 or body[index].line > body[index - 1].line + 1:
            return index
    return len(body)


def _before_summaries(body: list[Record]) -> int:
    """Totals and the like close a table, unless the same word labels a row of data above."""
    end = len(body)
    while end > 1 and body[end - 1].is_summary and body[end - 1].filled > 1:
        end -= 1
    return end if end == len(body) or not any(each.is_summary for each in body[:end]) else len(body)


def _fitted(record: Record, layout: Layout, place: Callable[[int], str]) -> list[Any]:
    """Pad a short row. A long one is refused, unless it ends in a remark with separators in it."""
    width = len(layout.header)
    texts = record.texts
    if not any(texts[width:]):
        return [*record.cells, *[""] * width][:width]
    if not layout.numeric[-1] and texts[width - 1] and not _is_value(texts[width - 1]):
        return [*record.cells[: width - 1], ", ".join(texts[width - 1 :])]
    raise InputError(
        f"There are {len(texts)} cells on {place(record.line)}, but only {width} columns."
    )
