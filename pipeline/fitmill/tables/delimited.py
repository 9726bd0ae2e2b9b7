"""CSV and its kin: work out the layout from the first lines, and give the bulk to Arrow."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fitmill.errors import InputError
from fitmill.jobs import ReadOptions
from fitmill.tables.cells import MISSING, decimal_marks, from_text, is_number
from fitmill.tables.table import Column, Table

_DELIMITERS = "\t;|,"  # A comma comes last, since it also occurs within numbers.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_LINES, _SAMPLE_CELLS = 200, 2000


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    last_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    width: int
    lines_before_data: int
    decimal: str | None


def read_delimited(content: bytes, source: str, options: ReadOptions) -> Table:
    stream = io.StringIO(_decoded(content, source, options.encoding), newline=None)
    layout = _layout(list(islice(stream, _SAMPLE_LINES)), source)
    stream.seek(0)
    for _ in range(layout.lines_before_data):
        stream.readline()
    cells, lines = _cells(stream.read(), layout, source)

    def place(row: int) -> str:
        return f"line {lines[row]} of {source}"

    def load(position: int) -> Column:
        decimal = options.decimal or layout.decimal
        return from_text(layout.header[position], cells.column(position), decimal, place)

    return Table(layout.header, cells.num_rows, load, source, place)


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    candidates = [encoding] if encoding else _ENCODINGS
    match = charset_normalizer.from_bytes(content, cp_isolation=candidates, threshold=1).best()
    if match is None or "\0" in str(match):
        raise InputError(f"Can't read {source} as text. If it is text, name its --encoding.")
    return str(match)


def _layout(lines: list[str], source: str) -> _Layout:
    readings = {each: _records(lines, each, source) for each in _DELIMITERS}
    delimiter = max(readings, key=lambda each: _regularity(readings[each]))
    records = readings[delimiter]
    if len(records) < 2:
        raise InputError(f"{source} has no rows of data under a header.")
    [(width, _)] = Counter(len(each.cells) for each in records[len(records) // 2 :]).most_common(1)
    usual = sorted(each.filled for each in records)[len(records) // 2]
    start = next(
        index
        for index, each in enumerate(records)
        if each.filled >= min(usual, max(2, (usual + 1) // 2 + 1))
    )
    header, *body = records[start:]
    if all(is_number(cell) for cell in header.cells if cell):
        raise InputError(f"Line {header.last_line} of {source} should be a header of column names.")
    last = body.pop(0) if _is_units_row(body) else header
    sample = islice((cell for each in body for cell in each.cells), _SAMPLE_CELLS)
    marks = decimal_marks(sample)
    names = (header.cells + [""] * width)[:width]
    return _Layout(
        delimiter, names, width, last.last_line, marks.pop() if len(marks) == 1 else None
    )


def _records(lines: list[str], delimiter: str, source: str) -> list[_Record]:
    """Split lines into cells, passing over blank lines and comments."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        every = [_Record([cell.strip() for cell in cells], reader.line_num) for cells in reader]
    except csv.Error as error:
        raise InputError(f"Can't read line {reader.line_num} of {source}: {error}.") from None
    return [each for each in every if each.filled and not each.cells[0].startswith("# ")]


def _regularity(records: list[_Record]) -> float:
    """The share of records with the commonest number of cells, if that is more than one."""
    [(width, count)] = Counter(len(each.cells) for each in records).most_common(1) or [(0, 0)]
    return count / len(records) if width > 1 else 0


def _is_units_row(body: list[_Record]) -> bool:
    """Whether the first record has no number, and has words above columns of numbers."""
    if len(body) < 2 or any(map(is_number, body[0].cells)):
        return False
    pairs = zip(body[0].cells, body[1].cells, strict=False)
    return any(is_number(below) and cell.lower() not in MISSING for cell, below in pairs)


def _cells(text: str, layout: _Layout, source: str) -> tuple[Any, Any]:
    """Read the data as strings, without its blank rows. Returns each row's line as well."""
    names = [str(position) for position in range(layout.width)]
    skipped: list[Any] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        is_aside = not row.text.strip(layout.delimiter + " \t") or row.text.startswith("#")
        (skipped if is_aside else ragged).append(row)
        return "skip" if is_aside else "error"

    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"Can't read {source}: {error}") from None
        raise InputError(
            f"Line {ragged[0].number + layout.lines_before_data} of {source} has "
            f"{ragged[0].actual_columns} cell(s), where the other lines have {layout.width}."
        ) from None
    numbers = np.arange(1, cells.num_rows + len(skipped) + 1)
    lines = np.delete(numbers, [row.number - 1 for row in skipped]) + layout.lines_before_data
    if all(column.null_count for column in cells.columns):
        filled = reduce(pc.or_, (column.is_valid() for column in cells.columns))
        cells, lines = cells.filter(filled), lines[np.asarray(filled)]
    return cells, lines
