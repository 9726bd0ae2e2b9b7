"""Large text files, through Polars. What it can't read exactly is left to the plain reader."""

import codecs
import io
import mmap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitmill.numerics.arrays import Array
from fitmill.tables.layout import Layout
from fitmill.tables.numbers import MISSING, to_number
from fitmill.tables.polars_body import PolarsBody
from fitmill.tables.records import Record
from fitmill.tables.text_files import PADDING, SPACES, TextFile, split, unpadded

_END_BYTES = 1 << 14  # Of the file, in which to look for notes and summaries.
_MOST_COMMENTS = 200
_SPARE_COLUMNS = 16  # For long remarks, where the usual width has failed.
_BLOCK_BYTES = 1 << 18


class Irregular(Exception):
    """The file has stray quotes, or rows far longer than the rest."""


@dataclass(frozen=True)
class _Text:
    """UTF-8 with line feeds, and one separator between cells."""

    content: bytes | mmap.mmap
    origin: bytes | str  # The same for Polars, which maps a file for itself.


def read_bulk(file: TextFile, separator: str, head: Sequence[Record], layout: Layout) -> PolarsBody:
    text = _text_of(file, separator)
    if separator != SPACES and f'{separator} "'.encode() in text.content[:_END_BYTES]:
        raise Irregular  # Polars sees a quote only at the very start of a cell.
    sample = [record for record in head if record.line >= layout.first_line]
    sample += split(_telling_lines(text.content), separator)
    width = max(len(layout.names), *(len(record.cells) for record in sample))
    if separator == SPACES:
        width += 2  # For a space after a comment's mark, and one that ends a line.
    mark = "." if layout.conventions.has_points else layout.conventions.decimal
    typed = [
        place for place in layout.numeric if mark and _is_plain(sample, place, mark, separator)
    ]

    def scan(floats: Sequence[int], nulls: dict[str, str], columns: int) -> pl.LazyFrame:
        return pl.scan_csv(
            text.origin,
            has_header=False,
            separator=separator,
            schema={
                str(place): pl.Float64 if place in floats else pl.String for place in range(columns)
            },
            skip_lines=layout.first_line - 1,
            null_values=nulls or None,
            decimal_comma=mark == "," and separator != ",",
            missing_columns="insert",
            glob=False,
        )

    seen = {str(place): word for place in typed if (word := _missing_word(sample, place))}
    likely = dict.fromkeys(map(str, typed), next(iter(seen.values()), "NA")) | seen
    # From the fastest way to read to the most forgiving.
    attempts = [(typed, seen, width), (typed, likely, width), ([], {}, width + _SPARE_COLUMNS)]
    for floats, nulls, columns in attempts:
        with suppress(pl.exceptions.PolarsError):
            numbers, texts = _collected(scan(floats, nulls, columns), len(text.content))
            if mark == "," and floats and _has_points_in_numbers(text.content, layout, texts):
                continue
            return PolarsBody(layout, numbers, texts, scan([], {}, columns), file.place)
    raise Irregular


def _text_of(file: TextFile, separator: str) -> _Text:
    stream = file.stream
    if isinstance(stream, io.BytesIO):
        content = stream.getvalue()
        text = _Text(content, content)
    else:
        text = _Text(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), stream.name)
    ends = text.content[:_END_BYTES] + text.content[-_END_BYTES:]
    is_padded = any(letter.encode() in ends[3:] for letter in PADDING)
    if file.encoding not in ("utf-8", "utf-8-sig") or is_padded or b"\n" not in ends:
        decoded = unpadded(codecs.decode(text.content[:], file.encoding, "replace"))
        content = (decoded if "\n" in decoded else decoded.replace("\r", "\n")).encode()
        text = _Text(content, content)
    if separator == SPACES:
        content = _single_spaced(text.content)
        text = _Text(content, content)
    return text


def _single_spaced(content: bytes | mmap.mmap) -> bytes:
    """Without the spaces that follow another, or start a line."""
    if content.find(b"\t") >= 0:
        content = content[:].replace(b"\t", b" ")
    letters = np.frombuffer(content, np.uint8)
    blocks = [letters[:1][letters[:1] != ord(" ")]]
    for start in range(0, len(letters) - 1, _BLOCK_BYTES):  # Blocks stay in the cache.
        block = letters[start : start + _BLOCK_BYTES + 1]
        blocks.append(block[1:][(block[1:] != ord(" ")) | (block[:-1] > ord(" "))])
    return b"".join(block.data for block in blocks)


def _telling_lines(content: bytes | mmap.mmap) -> list[str]:
    """The last lines and the comments, which may have words where the rest have numbers."""
    lines = content[-_END_BYTES:].split(b"\n")[1:] if len(content) > _END_BYTES else []
    found = 0
    for _ in range(_MOST_COMMENTS):
        if (found := content.find(b"#", found + 1)) < 0:
            break
        if content[found - 1] == ord("\n") and found > _END_BYTES:
            lines.append(content[found : content.find(b"\n", found)])
    return [line.decode(errors="replace") for line in lines]


def _cells(sample: Sequence[Record], place: int) -> list[str]:
    return [record.cells[place] for record in sample if place < len(record.cells)]


def _is_plain(sample: Sequence[Record], place: int, mark: str, separator: str) -> bool:
    if mark == separator:
        return False
    word = _missing_word(sample, place)
    return all(
        cell in ("", word)
        or (not cell.strip(f"0123456789+-eE{mark}") and to_number(cell, mark) is not None)
        for cell in _cells(sample, place)
    )


def _missing_word(sample: Sequence[Record], place: int) -> str | None:
    return next((cell for cell in _cells(sample, place) if cell and cell.lower() in MISSING), None)


def _collected(scan: pl.LazyFrame, size: int) -> tuple[dict[int, Array], dict[int, pl.Series]]:
    """Copy each batch of numbers straight into NumPy, which halves the memory and is faster."""
    schema = scan.collect_schema()
    numbers = {name: np.empty(0) for name, kind in schema.items() if kind == pl.Float64}
    batches = []
    filled = 0
    for batch in scan.collect_batches():
        end = filled + batch.height
        for name, values in numbers.items():
            if end > len(values):  # Memory that is never touched costs nothing.
                numbers[name] = np.empty(max(2 * end, size // (6 * len(numbers))))
                numbers[name][:filled] = values[:filled]
            numbers[name][filled:end] = batch[name].to_numpy()
        batches.append(batch.drop(*numbers))
        filled = end
    texts = {int(series.name): series for series in pl.concat(batches)} if batches else {}
    return {int(name): values[:filled] for name, values in numbers.items()}, texts


def _has_points_in_numbers(
    content: bytes | mmap.mmap, layout: Layout, texts: dict[int, pl.Series]
) -> bool:
    """Among decimal commas, Polars takes 1.250 for 1.25. So every point must be in a text."""
    start = 0
    for _ in range(layout.first_line - 1):
        start = content.find(b"\n", start) + 1
    if content.find(b".", start) < 0:
        return False
    points = np.count_nonzero(np.frombuffer(content, np.uint8, offset=start) == ord("."))
    return bool(
        points > sum(series.str.count_matches(".", literal=True).sum() for series in texts.values())
    )
