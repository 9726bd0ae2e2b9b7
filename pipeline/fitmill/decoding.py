"""Which encoding some bytes of text have."""

import codecs

import chardet

JUDGED_BYTES = 16 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(head: bytes) -> str:
    found = chardet.detect(head, max_bytes=JUDGED_BYTES, include_encodings=_ENCODINGS)
    return codecs.lookup(found["encoding"] or "latin-1").name
