"""Columns that only their positions tell apart, since a name has a space or a cell is empty."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fitmill.tables.dates import is_date
from fitmill.tables.numbers import is_number
from fitmill.tables.records import Record


def column_starts(header: str, rows: Sequence[str]) -> list[int]:
    """Where each column starts, and the last ends. A word over no data joins its neighbour."""
    letters = np.array([line.rstrip() for line in (header, *rows)])
    is_used = letters.view(np.uint32).reshape(len(letters), -1) > ord(" ")
    outline = "".join(np.where(is_used[1:].any(axis=0), "x", np.where(is_used[0], "h", " ")))
    starts = [0]
    for before, word in pairwise(re.finditer(r"\S+", outline)):
        has_two_names = all(header[part.start() : part.end()].strip() for part in (before, word))
        if not has_two_names and rows and is_date(rows[0][before.start() : word.end()].strip()):
            continue  # A date and its time.
        if word.start() - before.end() > 1 or ("x" in before[0] and "x" in word[0]):
            starts.append(word.start())
    return [*starts, len(outline)]


def cut(record: Record, line: str, starts: list[int]) -> Record:
    if record.is_comment:
        return record
    return Record([line[start:end] for start, end in pairwise(starts)], record.line)


def has_merged_numbers(record: Record) -> bool:
    """Then the columns weren't aligned after all."""
    pairs = (pair for text in record.texts for pair in pairwise(text.replace('"', "").split()))
    return any(is_number(left) and is_number(right) for left, right in pairs)
