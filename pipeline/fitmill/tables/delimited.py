"""Text files: CSV and its kin, and columns aligned with spaces."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import BinaryIO

import chardet

from fitmill.errors import InputError
from fitmill.tables.layout import SAMPLE_RECORDS, Layout, Record, as_rows, find_layout
from fitmill.tables.numbers import is_number
from fitmill.tables.options import ReadOptions
from fitmill.tables.table import Table

SPACES = " "
_DELIMITERS = ("\t", ";", "|", ",", SPACES)  # The last two may also occur within cells.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WORDS = re.compile(r'"[^"]*"|\S+')
_CONTROLS = re.compile(r"[\x00-\x08]")
_JUDGED_BYTES = 16 << 20
BULK_BYTES = 2 << 20  # From here, loading Polars pays for itself.


def read_text(stream: BinaryIO, size: int, source: str, options: ReadOptions) -> Table:
    encoding = _encoding(stream, options.encoding)

    def lines() -> Iterator[str]:
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding)
        try:
            for line in text:
                yield line.lstrip("\ufeff").rstrip("\x1a")
        except UnicodeError:
            raise InputError(f"{source} is not all {encoding} text. Name its --encoding.") from None
        finally:
            text.detach()

    first_lines = list(islice(lines(), SAMPLE_RECORDS))
    if len(_CONTROLS.findall(head := "".join(first_lines))) > max(2, len(head) / 100):
        raise InputError(
            f"{source} is not text, a workbook or Parquet. If it is compressed, unpack it; if it "
            "is text, name its --encoding."
        )
    delimiter = max(_DELIMITERS, key=lambda each: _regularity(first_lines, each))
    sample = list(_records(first_lines, delimiter, source))
    layout = find_layout(sample, source, options, trusts_points=delimiter != ";")

    if delimiter == SPACES:
        return _read_aligned(list(lines()), layout, source, options)
    if size >= BULK_BYTES:
        from fitmill.tables.polars_reader import Irregular, read_bulk

        with suppress(Irregular):
            return read_bulk(stream, size, encoding, delimiter, sample, layout, source)
    records = list(_records(lines(), delimiter, source, is_whole=True))
    return as_rows(records, layout, source, lambda line: f"line {line} of {source}")


def _encoding(stream: BinaryIO, given: str | None) -> str:
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise InputError(f"There is no --encoding '{given}'. Try utf-8 or cp1252.") from None
    found = chardet.detect(
        stream.read(_JUDGED_BYTES), max_bytes=_JUDGED_BYTES, include_encodings=_ENCODINGS
    )
    return codecs.lookup(found["encoding"] or "latin-1").name


def _records(
    lines: Iterable[str], delimiter: str, source: str, is_whole: bool = False
) -> Iterator[Record]:
    if delimiter == SPACES:
        for number, line in enumerate(lines, 1):
            cells = (
                [each.strip('"') for each in _WORDS.findall(line)] if '"' in line else line.split()
            )
            yield Record(
                [f"# {cells[1]}", *cells[2:]] if cells[:1] == ["#"] and cells[1:] else cells, number
            )
        return
    has_ended = False

    def watched() -> Iterator[str]:
        nonlocal has_ended
        yield from lines
        has_ended = True

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    start = 1
    is_unclosed = False
    try:
        for cells in reader:
            if is_unclosed := has_ended:  # Only an open quote reads past the last line.
                break
            yield Record(cells, reader.line_num)
            start = reader.line_num + 1
    except csv.Error:  # Or past the limit of a cell's size.
        is_unclosed = True
    if is_unclosed and is_whole:
        raise InputError(f"A quote that opens on line {start} of {source} is never closed.")


def _regularity(lines: list[str], delimiter: str) -> float:
    """How well a delimiter splits the later lines, and a header above them, into like rows."""
    records = [each for each in _records(lines, delimiter, "") if each.filled]
    widths = [len(each.cells) for each in records[len(records) // 2 :] if not each.is_comment]
    if not widths or sum(width > 1 for width in widths) <= 0.6 * len(widths):
        return 0.5 if delimiter == "\t" else 0  # A lone column, unless another does better.
    [(width, _)] = Counter(widths).most_common(1)
    worded = (each for each in records[:50] if not any(map(is_number, each.texts[:9])))
    is_headed = len(records[0].cells) == width or any(len(each.cells) >= width for each in worded)
    return 0.9 if delimiter == SPACES else 1 if is_headed or width > 2 else 0.4


def _read_aligned(lines: list[str], layout: Layout, source: str, options: ReadOptions) -> Table:
    """Split at spaces, or by position if a name has a space in it or a cell is empty."""
    records = list(_records(lines, SPACES, source))
    body = [each for each in records[layout.last_line :] if each.cells and not each.is_comment]
    if odd := next((each for each in body if len(each.cells) != len(layout.header)), None):
        above = (
            lines[each.line - 1] for each in reversed(records[: layout.last_line]) if each.filled
        )
        gaps = _shared_gaps([next(above), *(lines[each.line - 1] for each in body)])
        records = [
            each
            if each.is_comment
            else Record([line[start:end] for start, end in pairwise(gaps)], each.line)
            for each, line in zip(records, lines, strict=True)
        ]
        layout = find_layout(records[:SAMPLE_RECORDS], source, options, trusts_points=True)
        is_merged = any(
            len(text.split()) > 1 and all(map(is_number, text.split()))
            for each in records[layout.last_line :]
            for text in each.texts
        )
        if is_merged or not all(layout.header):
            raise InputError(
                f"Can't tell which column each cell on line {odd.line} of {source} belongs to. "
                "Align the columns, or separate them with tabs or commas."
            )
    return as_rows(records, layout, source, lambda line: f"line {line} of {source}")


def _shared_gaps(lines: list[str]) -> list[int]:
    """Where each column starts, and the last ends. A word over no data joins its neighbour."""
    width = max(map(len, lines))
    header, *body = (line.rstrip().ljust(width) for line in lines)
    used = [any(each != " " for each in column) for column in zip(*body, strict=True)]
    outline = "".join(
        "x" if is_used else " " if each == " " else "h"
        for each, is_used in zip(header, used, strict=True)
    )
    starts = [0]
    for before, block in pairwise(re.finditer(r"\S+", outline)):
        if block.start() - before.end() > 1 or ("x" in before[0] and "x" in block[0]):
            starts.append(block.start())
    return [*starts, width]
