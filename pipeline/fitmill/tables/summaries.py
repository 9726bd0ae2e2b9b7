"""Rows that sum up others, such as a mean or a total.

A word alone doesn't tell, since SD may be a strain or a state, and a summary may have any label.
So a row's numbers are held against those of the rows above it.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.body import Body
from fitmill.tables.cells import as_number
from fitmill.tables.records import WORD, Record, sort_of

Statistic = Callable[[Array], Any]

_SAMPLE_DEVIATION = partial(np.std, ddof=1)
_STATISTICS: dict[str, list[Statistic]] = {
    r"(grand |sub ?)?totals?|sum": [np.sum],
    r"average|mean|avg": [np.mean],
    r"median": [np.median],
    r"s\.?d|st(d|andard)?\.? ?(dev(iation)?)?": [_SAMPLE_DEVIATION, np.std],
    r"s\.?e\.?m?|std\.? ?err(or)?": [lambda values: _SAMPLE_DEVIATION(values) / len(values) ** 0.5],
    r"min(imum)?": [np.min],
    r"max(imum)?": [np.max],
    r"n|count": [len],
    r"%? ?(cv|rsd) ?\(?%?\)?": [lambda values: 100 * np.std(values, ddof=1) / np.mean(values)],
}
_KNOWN = rf"(?i)^\s*({'|'.join(_STATISTICS)})[.:]?\s*$"
# These label nothing else, so as a table's last rows they need no proof.
_PLAIN = re.compile(r"((grand )?totals?|sum|average|mean|median|std\.? ?dev\.?):?", re.IGNORECASE)
_LONGEST_BLOCK = 12
_MOST_FAILURES = 20  # In a row; after that, the word is a group's name.
_CHECKED_COLUMNS = 6
_ROUNDED_INPUTS = 1e-3  # The statistic may have been taken before its inputs were rounded.
_TELLING = 0.01  # Of the spread. A match to fewer digits could be chance.


def summary_rows(body: Body, rows: Array) -> list[int]:
    """Which of the rows that are otherwise data are summaries."""
    if not body.layout.numeric or len(rows) < 2:
        return []
    checker = _Checker(body)
    is_known = np.zeros(body.rows, bool)
    for position in _label_columns(body):
        is_known |= body.matches(position, _KNOWN)
    within = _subtotals(checker, rows, is_known)
    others = np.setdiff1d(rows, within, assume_unique=True) if within else rows
    # A summary's last rows may have labels that aren't known, so it is sought whole.
    last = rows[-_LONGEST_BLOCK:].tolist()
    return sorted({*within, *_closing(checker, others, last, set(within), is_known)})


def _label_columns(body: Body) -> list[int]:
    layout = body.layout
    texts = (place for place in range(len(layout.names)) if place not in layout.numeric)
    return sorted({0, *list(texts)[:_CHECKED_COLUMNS]})


def _label(record: Record) -> str:
    return next((text for text in record.texts if sort_of(text) == WORD), "")


def _subtotals(checker: _Checker, rows: Array, is_known: Array) -> list[int]:
    """Rows with a known label that sum up the rows since the last such."""
    layout = checker.body.layout
    candidates = np.flatnonzero(is_known[rows])
    found: list[int] = []
    start = 0
    failures = 0
    for index in candidates.tolist():
        [record] = checker.body.records(rows[[index]])
        is_asked_for = record.texts.index(_label(record)) in layout.mentioned
        follows_one = index == start and bool(found)
        if not is_asked_for and (follows_one or checker.proves(record, rows[start:index])):
            found.append(int(rows[index]))
            start = index + 1
            failures = 0
        elif (failures := failures + 1) > _MOST_FAILURES:
            break
    return found


def _closing(
    checker: _Checker, others: Array, last: list[int], proved: set[int], is_known: Array
) -> list[int]:
    """The block of summaries that ends the table. Its labels are words that occur once."""
    records = checker.body.records(np.array(last))
    labels = [_label(record) for record in records]
    for start in range(1, len(last)):
        block = labels[start:]
        if not all(block) or len(set(block)) < len(block) or set(block) & set(labels[:start]):
            continue
        if any(_is_numbered_like(label, labels[start - 1]) for label in block):
            continue
        above = others[: np.searchsorted(others, last[start])]
        is_plain = is_known[last[start:]].all() and any(map(_PLAIN.fullmatch, block))
        is_lone = not (is_known[above] & is_plain).any()  # Unlike a group that is named Total.
        if last[start] in proved or (is_plain and is_lone) or checker.proves(records[start], above):
            return last[start:]
    return []


def _is_numbered_like(label: str, other: str) -> bool:
    """As s7 is like s6."""
    first, second = (re.sub(r"\d+", "0", text) for text in (label, other))
    return "0" in first and first == second


class _Checker:
    def __init__(self, body: Body) -> None:
        self.body = body
        self._numbers = cache(body.numbers)

    def proves(self, record: Record, rows: Array) -> bool:
        """Whether a record's numbers are one statistic of those in some rows."""
        if len(rows) < 2:
            return False
        label = _label(record)
        for words, statistics in _STATISTICS.items():
            if re.fullmatch(rf"({words})[.:]?", label, re.IGNORECASE):
                verdicts = (self._verdicts(record, rows, statistic) for statistic in statistics)
                return any(found and sum(found) >= len(found) / 2 for found in verdicts)
        unlabelled = (
            self._verdicts(record, rows, statistic, _TELLING) for statistic in (np.sum, np.mean)
        )
        return len(rows) > 2 and any(len(found) > 1 and all(found) for found in unlabelled)

    def _verdicts(
        self, record: Record, rows: Array, statistic: Statistic, coarsest: float = np.inf
    ) -> list[bool]:
        """For each of the record's numbers, whether it is the statistic, to the digits written."""
        layout = self.body.layout
        verdicts = []
        for position in layout.numeric[:_CHECKED_COLUMNS]:
            cell = record.cells[position] if position < len(record.cells) else ""
            written = as_number(cell, layout.conventions.decimal or ".")
            if written is None or not np.isfinite(written):
                continue
            values = self._numbers(position)[rows]
            values = values[np.isfinite(values)]
            if len(values) < 2 or not np.ptp(values):
                continue
            half_digit = 0.5 * 10.0 ** int(Decimal(repr(written)).normalize().as_tuple().exponent)
            tolerance = min(half_digit, 0.5) + _ROUNDED_INPUTS * values.std()
            with np.errstate(all="ignore"):
                error = abs(statistic(values) - written)
            verdicts.append(bool(error <= min(tolerance, coarsest * values.std())))
            if coarsest < np.inf and not verdicts[-1]:
                break
        return verdicts
