"""Files that hold one other file: gzip, bzip2, xz, zstd, and a zip of one table."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from typing import IO, Any, BinaryIO

from fitmill.errors import InputError, listed

MOST_UNPACKED_BYTES = 4 << 30
ZIP = b"PK\x03\x04"

_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_FAILURES = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    zlib.error,
    zstd.ZstdError,
    zipfile.BadZipFile,
)


def unpacked(stream: BinaryIO, start: bytes, source: str) -> BinaryIO | None:
    """The file within, or None if this is no archive. A workbook counts as none."""
    try:
        if start.startswith(ZIP) and zipfile.is_zipfile(stream):
            return _only_member(zipfile.ZipFile(stream), source)
        stream.seek(0)
        for magic, opened in _OPENERS.items():
            if start.startswith(magic):
                return _in_memory(opened(stream), source)
    except _FAILURES as error:
        raise InputError(f"Can't unpack {source}: {error}.") from None
    return None


def _only_member(archive: zipfile.ZipFile, source: str) -> BinaryIO | None:
    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise _too_large(source)
    if not _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
        return None
    # Not folders, nor the hidden files that a Mac adds.
    names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if len(names) != 1:
        raise InputError(
            f"{source} holds {len(names)} files, not one table: {listed(names)}. Unpack it."
        )
    return _in_memory(archive.open(names[0]), source)


def _in_memory(packed: IO[bytes], source: str) -> BinaryIO:
    stream = io.BytesIO()
    while stream.write(packed.read(1 << 24)):
        if stream.tell() > MOST_UNPACKED_BYTES:
            raise _too_large(source)
    return stream


def _too_large(source: str) -> InputError:
    return InputError(
        f"{source} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB. "
        "Give it as a plain CSV file."
    )
