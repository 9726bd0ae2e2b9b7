"""A text file's lines, and their cells at any separator."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from fitmill.decoding import JUDGED_BYTES, encoding_of
from fitmill.errors import InputError
from fitmill.tables.records import Record

SPACES = " "
PADDING = "\0\x1a\ufeff"  # Instruments pad with NUL, DOS ends with ^Z, and joined files keep BOMs.

_WITHOUT_PADDING = str.maketrans(dict.fromkeys(PADDING))
_WORDS = re.compile(r'"[^"]*"|\S+')


class TextFile:
    def __init__(self, stream: BinaryIO, source: str, encoding: str | None) -> None:
        self.stream = stream
        self.source = source
        self.size = stream.seek(0, io.SEEK_END)
        self.encoding = _given(encoding) if encoding else self._detected()

    def _detected(self) -> str:
        self.stream.seek(0)
        return encoding_of(self.stream.read(JUDGED_BYTES))

    def raw_lines(self) -> Iterator[str]:
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, self.encoding)
        try:
            for line in text:  # noqa: UP028 - `yield from` would close the stream with the generator.
                yield line
        except UnicodeError:
            message = f"{self.source} is not all {self.encoding} text. Name its --encoding."
            raise InputError(message) from None
        finally:
            text.detach()

    def lines(self) -> Iterator[str]:
        return map(unpadded, self.raw_lines())

    def place(self, line: int) -> str:
        return f"line {line} of {self.source}"


def unpadded(line: str) -> str:
    is_padded = "\0" in line or "\x1a" in line or "\ufeff" in line
    return line.translate(_WITHOUT_PADDING) if is_padded else line


def _given(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"There is no --encoding '{encoding}'. Try utf-8 or cp1252.") from None


def split(
    lines: Iterable[str], separator: str, first_line: int = 1, source: str | None = None
) -> Iterator[Record]:
    """Given the `source`, the lines run to its end, and a quote that never closes is refused."""
    if separator == SPACES:
        yield from (_at_spaces(line, number) for number, line in enumerate(lines, first_line))
        return
    is_quoted = False
    has_ended = False

    def watched() -> Iterator[str]:
        nonlocal is_quoted, has_ended
        for line in lines:
            is_quoted = line.startswith('"')
            yield line
        has_ended = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    start = first_line
    is_unclosed = False
    try:
        for cells in reader:
            if is_unclosed := has_ended:  # Only an open quote reads past the last line.
                break
            start = first_line + reader.line_num
            yield Record(cells, start - 1, is_quoted)
    except csv.Error:  # Or past the limit of a cell's size.
        is_unclosed = True
    if is_unclosed and source:
        raise InputError(f"A quote that opens on line {start} of {source} is never closed.")


def _at_spaces(line: str, number: int) -> Record:
    cells = [word.strip('"') for word in _WORDS.findall(line)] if '"' in line else line.split()
    if len(cells) > 1 and cells[0] in ("#", "//"):
        cells[:2] = [f"{cells[0]} {cells[1]}"]
    return Record(cells, number, line.startswith('"'))
