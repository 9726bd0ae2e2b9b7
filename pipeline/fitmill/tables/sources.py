"""Whatever a user gives as data, as a table."""

import io
import os
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO, Unpack

from fitmill.errors import InputError
from fitmill.jobs.signatures import showing
from fitmill.tables.archives import ZIP, unpacked
from fitmill.tables.distinct import Conventions
from fitmill.tables.finishing import finished
from fitmill.tables.frames import from_frame, import_polars
from fitmill.tables.options import ReadKeywords, ReadOptions
from fitmill.tables.table import Table
lazy from fitmill.tables.delimited import read_text
lazy from fitmill.tables.json_tables import json_frame
lazy from fitmill.tables.text_files import TextFile
lazy from fitmill.tables.workbooks import read_workbook

MOST_BYTES = 32 << 30
MOST_PARQUET_CELLS = 4_000_000_000
_WORKBOOK_STARTS = (ZIP, b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])')  # Unlike [Settings].


@showing(ReadOptions)
def read(path: Any, **options: Unpack[ReadKeywords]) -> Table:
    """Read a file, standard input for `-`, or a frame, as a table that any job takes.

    The options, needed only where the data leaves them open, are those of `ReadOptions`.
    """
    given: dict[str, Any] = {**options}  # In looser forms than the fields'.
    return as_table(path, ReadOptions(**given))


def as_table(data: Any, options: ReadOptions | None = None, mentions: str = "") -> Table:
    """`mentions` is any text that has the names of columns, which help to find a file's header."""
    options = options or ReadOptions()
    if isinstance(data, Table):
        _refuse(options, "A table that has been read", *ReadOptions.model_fields)
        return data
    if not isinstance(data, str | os.PathLike):
        return finished(_from_memory(data, options, mentions=mentions), options)
    source = "standard input" if str(data) == "-" else str(data)
    mentions = f"{mentions} {options.stack or ''}".strip()
    try:
        if str(data) == "-":
            return finished(_read(_buffered(sys.stdin.buffer), source, options, mentions), options)
        with Path(data).open("rb") as stream:
            seekable = stream if stream.seekable() else _buffered(stream)
            return finished(_read(seekable, source, options, mentions), options)
    except OSError as error:
        raise InputError(f"Can't read {source}: {error.strerror or error}.") from None


def _buffered(pipe: BinaryIO) -> BinaryIO:
    stream = io.BytesIO()
    while stream.tell() <= MOST_BYTES and stream.write(pipe.read(1 << 24)):
        pass
    return stream


def _read(stream: BinaryIO, source: str, options: ReadOptions, mentions: str) -> Table:
    """A file's first bytes say what it is, whatever its name. Each reader is imported if needed."""
    if stream.seek(0, os.SEEK_END) > MOST_BYTES:
        raise InputError(f"{source} is larger than the limit of {MOST_BYTES >> 30} GiB.")
    stream = unpacked(stream, _start(stream), source) or stream
    start = _start(stream)
    if start.startswith(_WORKBOOK_STARTS):
        return read_workbook(stream, source, options, mentions)
    if options.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no --sheet.")
    if _JSON_START.match(start):
        return _from_memory(json_frame(stream.read(), source), options, source)
    if start.startswith(b"PAR1") and stream.seek(-4, os.SEEK_END) and stream.read() == b"PAR1":
        return _from_memory(_parquet_frame(stream, source), options, source)
    return read_text(TextFile(stream, source, options.encoding), options, mentions)


def _start(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(256)
    stream.seek(0)
    return start


def _parquet_frame(stream: BinaryIO, source: str) -> Any:
    pl = import_polars()
    try:
        stream.seek(0)
        scan = pl.scan_parquet(stream)
        if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MOST_PARQUET_CELLS:
            raise InputError(f"{source} has more than the limit of {MOST_PARQUET_CELLS:,} cells.")
        return scan.collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Can't read {source} as Parquet: {error}") from None


def _from_memory(
    data: Any, options: ReadOptions, source: str | None = None, mentions: str = ""
) -> Table:
    _refuse(options, source or "Data in memory", "sheet", "header", "encoding")
    return from_frame(
        data, Conventions(options.decimal, options.dates, options.missing), source, mentions
    )


def _refuse(options: ReadOptions, subject: str, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise InputError(f"{subject} has no use for --{name}.")
