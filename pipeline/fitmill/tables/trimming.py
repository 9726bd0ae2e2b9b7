"""From the lines under a header to a table: without comments, summaries, notes and other tables."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.tables.body import Body, Kept
from fitmill.tables.layout import Layout
from fitmill.tables.records import VALUE, WORD, Record, count_in, sort_of
from fitmill.tables.summaries import summary_rows
from fitmill.tables.table import Table

_MARKED = r"^\s*(#|//)|:\s*$"  # A comment, or the name of a setting.
_LONGEST_TITLE = 6  # Lines, between one table and the header of the next.


class Trimmed(NamedTuple):
    rows: Array
    skipped: dict[str, int]  # Of the other rows, those that have values, by the reason.


def trimmed(body: Body) -> Trimmed:
    layout = body.layout
    has_first = body.has_value(layout.numeric[0]) if layout.numeric else np.zeros(body.rows, bool)
    odd = _odd_rows(body, has_first)
    is_data = np.ones(body.rows, bool)
    skipped: Counter[str] = Counter()
    for row, record in odd.items():
        reason = _reason_to_skip(record, layout)
        is_data[row] = reason is None
        if reason and _has_values(record, layout):
            skipped[reason] += 1
    end = _end_of_table(body, odd, has_first & is_data, is_data)
    rows = np.flatnonzero(is_data[:end])
    if summaries := summary_rows(body, rows):
        rows = np.setdiff1d(rows, summaries, assume_unique=True)
    skipped["summaries of other rows"] = len(summaries)
    below = (row for row in range(end, body.rows) if is_data[row])
    skipped["under the table"] = sum(
        row not in odd or _has_values(odd[row], layout) for row in below
    )
    return Trimmed(rows, dict(+skipped))


def _odd_rows(body: Body, has_first: Array) -> dict[int, Record]:
    """The rows that may not be data. Few are, so only those are looked at one by one."""
    is_valueless = ~has_first
    for position in body.layout.numeric[1:]:
        if not is_valueless.any():
            break
        is_valueless &= ~body.has_value(position)
    follows_valueless = np.append(False, is_valueless[:-1])
    rows = np.flatnonzero(is_valueless | follows_valueless | body.matches(0, _MARKED))
    return dict(zip(rows.tolist(), body.records(rows), strict=True))


def _reason_to_skip(record: Record, layout: Layout) -> str | None:
    """Empty for a line that isn't a row at all, such as a blank one, and None for data."""
    if record.is_ruled or _is_heading(record, layout):
        return ""
    if record.is_marked and (record.filled == 1 or not layout.has_marked_labels):
        return "commented out"
    is_setting = record.texts[0].endswith(":") and record.filled <= 2 and record.shape[0] == WORD
    return "settings" if is_setting and 0 in layout.numeric else None


def _is_heading(record: Record, layout: Layout) -> bool:
    filled = list(filter(None, record.texts))
    return any(filled == list(filter(None, line)) for line in layout.heading)


def _has_values(record: Record, layout: Layout) -> bool:
    """Enough of them for it to have been a row of data."""
    return count_in(record.shape, layout.numeric, VALUE) >= max(1, len(layout.numeric) / 2)


def _end_of_table(body: Body, odd: dict[int, Record], has_first: Array, is_data: Array) -> int:
    """The first row of the notes, or of another table, under this one."""
    layout = body.layout
    if not has_first.any():
        return body.rows
    first_data = has_first.argmax()
    last_data = body.rows - 1 - has_first[::-1].argmax()
    for row, record in odd.items():
        if row < first_data or not is_data[row] or WORD not in record.shape:
            continue
        follows_blank = row - 1 in odd and not odd[row - 1].filled
        if has_first[row]:
            is_end = follows_blank and _starts_settings(body, record, row)
        elif row > last_data:
            is_end = _is_note(record, layout, follows_blank)
        else:
            is_end = _is_title(record, layout, follows_blank) and _starts_another_table(
                body, odd, row
            )
        if is_end:
            return row
    return body.rows


def _starts_settings(body: Body, record: Record, row: int) -> bool:
    """A key with its value, under which no row reaches the table's last column of numbers."""
    last = body.layout.numeric[-1]
    return record.shape == WORD + VALUE and last > 1 and not body.has_value(last)[row:].any()


def _is_title(record: Record, layout: Layout, follows_blank: bool) -> bool:
    has_stray = count_in(record.shape, layout.numeric, WORD) > 0
    if record.filled == 1:
        return has_stray or follows_blank or " " in record.texts[0]
    return has_stray and follows_blank


def _is_note(record: Record, layout: Layout, follows_blank: bool) -> bool:
    """Unlike a last row whose readings are all OVER, which must be refused."""
    if len(layout.names) == 1:
        return follows_blank
    cells = enumerate(record.texts)
    strays = {text for place, text in cells if place in layout.numeric and sort_of(text) == WORD}
    is_sentence = len(strays) > 1 or (len(strays) == 1 and record.filled != len(layout.names))
    return is_sentence or _is_title(record, layout, follows_blank)


def _starts_another_table(body: Body, odd: dict[int, Record], start: int) -> bool:
    layout = body.layout
    for row in range(start, start + _LONGEST_TITLE):
        if row not in odd:
            break
        if odd[row].filled > 1 and _is_heading(odd[row], layout):
            if layout.is_chosen:
                return True
            raise InputError(
                f"Another table with the same header starts on {body.place(row)}. Choose one by "
                "its line, with --header."
            )
    lines = (odd[row] for row in range(start, start + _LONGEST_TITLE) if row in odd)
    return any(record.shape.count(WORD) >= max(2, len(layout.numeric) / 2) for record in lines)


def table_of(body: Body, data: Trimmed, source: str) -> Table:
    layout = body.layout
    _refuse_long_rows(body, data.rows)
    count = len(data.rows)
    is_whole = count == 0 or data.rows[-1] == count - 1
    kept: Kept = slice(count) if is_whole else data.rows

    def place(row: int) -> str:
        return body.place(int(data.rows[row]))

    return Table(
        header=layout.names,
        rows=count,
        load=lambda position: body.column(position, kept, place),
        source=source,
        place=place,
        spell=lambda position: body.labels(position, kept, place),
        skipped=data.skipped,
        header_line=layout.header_line,
    )


def _refuse_long_rows(body: Body, rows: Array) -> None:
    """Unless they end in a remark with separators in it."""
    width = len(body.layout.names)
    is_long = body.long_rows()
    long = rows[is_long[rows]] if is_long.any() else rows[:0]
    for row, record in zip(long.tolist(), body.records(long), strict=True):
        if width - 1 in body.layout.numeric or record.shape[width - 1 : width] != WORD:
            [cells] = body.widths(np.array([row]))
            raise InputError(
                f"There are {cells} cells on {body.place(row)}, but only {width} columns."
            )
