"""Whatever a user gives as data, as a table."""

import io
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Unpack

from fitmill.errors import InputError
from fitmill.jobs.signatures import showing
from fitmill.tables.cells import Conventions
from fitmill.tables.frames import from_frame
from fitmill.tables.options import ReadKeywords, ReadOptions
from fitmill.tables.table import Table

MOST_BYTES = 32 << 30
MOST_PARQUET_CELLS = 4_000_000_000
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@showing(ReadOptions)
def read(path: str | os.PathLike[str], **options: Unpack[ReadKeywords]) -> Table:
    """Read a text file, a workbook or Parquet, or standard input for `-`.

    The options, needed only where a file leaves them open, are those of `ReadOptions`.
    """
    checked = ReadOptions(**options)
    source = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            return _read_stream(sys.stdin.buffer, source, checked, is_file=False)
        with Path(path).open("rb") as stream:
            return _read_stream(stream, source, checked, stream.seekable())
    except OSError as error:
        raise InputError(f"Can't read {source}: {error.strerror or error}.") from None


def _read_stream(stream: BinaryIO, source: str, options: ReadOptions, is_file: bool) -> Table:
    """A file's first bytes say what it is, whatever its name. Each reader is imported if needed."""
    if not is_file:
        pipe = stream
        stream = io.BytesIO()
        while stream.tell() <= MOST_BYTES and stream.write(pipe.read(1 << 24)):
            pass
    if (size := stream.seek(0, os.SEEK_END)) > MOST_BYTES:
        raise InputError(f"{source} is larger than the limit of {MOST_BYTES >> 30} GiB.")
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    if start in _WORKBOOK_STARTS:
        from fitmill.tables.workbooks import read_workbook

        return read_workbook(stream, source, options)
    if options.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no --sheet.")
    if start == b"PAR1" and stream.seek(-4, os.SEEK_END) and stream.read() == start:
        return _read_parquet(stream, source, options)
    from fitmill.tables.delimited import read_text

    stream.seek(0)
    return read_text(stream, size, source, options)


def _read_parquet(stream: BinaryIO, source: str, options: ReadOptions) -> Table:
    import polars as pl

    try:
        stream.seek(0)
        scan = pl.scan_parquet(stream)
        if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MOST_PARQUET_CELLS:
            raise InputError(f"{source} has more than the limit of {MOST_PARQUET_CELLS:,} cells.")
        return from_frame(scan.collect(), source, Conventions(options.decimal, options.dates))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Can't read {source} as Parquet: {error}") from None


def as_table(data: Any) -> Table:
    """Accept a path, a mapping of columns, or a pandas or Polars frame."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise InputError(
            "Data must be a path, a mapping of columns, or a pandas or Polars frame, "
            f"not {type(data).__name__}."
        )
    return from_frame(data)
