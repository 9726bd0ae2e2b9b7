"""Which line above a block of data is its header."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fitmill.tables.blocks import Block
from fitmill.tables.records import VALUE, WORD, Record, count_in, sort_of

_LINES_SEARCHED = 8
_FULL = 2 / 3  # Of the filled columns, that a header names.
_LEAD_IN = re.compile(r"[#%;!/]+|\w+:")  # As in "# x y" and "Data: y x".
_BRACKETED = re.compile(r"[\[(].*[\])]")
_UNIT = re.compile(
    r"[\[(].*[\])]|[-–%#]|.{0,6}[°º/^²³·*].{0,10}"
    r"|[pnuµμmcdhkMG]?(m|g|s|[lL]|A|V|W|J|N|K|Pa|Hz|M|T|F|C|Ω|eV|Wh|mol|bar|Da|[oO]hms?)[23]?"
    r"|(?i:sec|min|h|hr|d|yr|in|ft|lb|oz|psi|atm|ppm|ppb|rpm|rad|db|m?au|a\.u\.|usd|eur|gbp|text"
    r"|deg ?[cf]?|pct|percent|kelvin|celsius|r[fl]u|cps|avg|smp|tot"
    r"|(unit|count|second|minute|hour|day|week|month|year|metre|meter|gram|volt|degree|newton)s?)"
)


class Header(NamedTuple):
    record: Record
    names: list[str]
    mentioned: int  # How many of the names the job uses.


def is_mentioned(name: str, mentions: str) -> bool:
    if not name or name.casefold() not in mentions.casefold() or sort_of(name) == VALUE:
        return False
    return bool(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", mentions, re.IGNORECASE))


def header_of(record: Record, block: Block | None, mentions: str) -> Header:
    names = [" ".join(text.strip("\ufeff\u200b").split()) for text in record.texts]
    if record.is_comment:
        names[0] = names[0].lstrip("#/ ")
    if block and len(names) > block.width:
        if _LEAD_IN.fullmatch(names[0]) or (record.is_comment and not names[0]):
            names = names[1:]
        bare = [name for name in names if not _BRACKETED.fullmatch(name)]  # As in "x [mm] y [N]".
        names = bare if len(bare) == block.width else names
    return Header(record, names, sum(is_mentioned(name, mentions) for name in set(names)))


def find_header(sample: Sequence[Record], block: Block, mentions: str) -> Header | None:
    """The line with most of the job's names; or else the nearest that has names, and not units."""
    above = list(_above(sample, block, mentions))
    units = {
        lower.record.line
        for lower, upper in pairwise(above)
        if _is_units(lower)
        and _could_have_units(upper)
        and lower.record.line - upper.record.line <= 2
    }

    within = _within(block, mentions)

    def merit(header: Header) -> tuple[int, ...]:
        record = header.record
        return (
            header.mentioned,
            _named(header, block) >= _FULL * len(block.filled),
            header is not within,
            record.line not in units,
            not record.is_comment,
            VALUE not in record.shape,
            record.line,
        )

    return max([*above, within] if within else above, key=merit, default=None)


def _above(sample: Sequence[Record], block: Block, mentions: str) -> Iterator[Header]:
    """The lines above a block that could be its header, from the nearest."""
    first_line = block.records[0].line
    earlier = [record for record in sample if record.line < first_line and record.filled]
    is_past_values = False
    for record in earlier[::-1][:_LINES_SEARCHED]:
        shape = record.shape
        values = count_in(shape, block.numeric, VALUE)
        if values and not count_in(shape, block.numeric, WORD) and not record.is_comment:
            return  # Another block, whose header is its own.
        header = header_of(record, block, mentions)
        names = [name for name in header.names if name]
        words = sum(sort_of(name) == WORD for name in names)
        if record.is_comment and len(names) != len(block.filled):
            continue
        # A title has one cell. A header with only one name stands over a lone column, or an index.
        is_wide = _named(header, block) >= min(2, len(block.filled)) or not header.names[0]
        is_one_short = len(header.names) == block.width - 1 and header.mentioned > 0
        is_setting = is_past_values or (header.names[0].endswith(":") and values > 0)
        is_past_values |= values > 0
        if is_setting and not header.mentioned:
            continue
        if words and words >= len(names) / 2 and (is_wide or is_one_short):
            yield header


def _within(block: Block, mentions: str) -> Header | None:
    """A header that has numbers among its names, as wavelength,400,410 has."""
    found = None
    for record, shape in zip(block.records[:-1], block.shapes, strict=False):
        if count_in(shape, block.numeric[:1], WORD) == 0:
            break
        found = header_of(record, block, mentions)
    if found or len(block.records) < 2:
        return found
    header = header_of(block.records[0], block, mentions)
    return header if header.mentioned or _stands_out(block) else None


def _stands_out(block: Block) -> bool:
    """Whether the first row's numbers rise in whole steps, as years do, unlike any other row's."""

    def rises(record: Record) -> bool:
        texts = record.texts
        cells = [texts[position] if position < len(texts) else "" for position in block.numeric]
        is_whole = all(map(str.isdecimal, cells))
        return is_whole and all(int(low) < int(high) for low, high in pairwise(cells))

    first, *others = block.records
    has_room = len(block.numeric) > 1 and block.numeric[0] > 0
    return has_room and rises(first) and not any(map(rises, others))


def _named(header: Header, block: Block) -> int:
    return sum(bool(header.names[place]) for place in block.filled if place < len(header.names))


def _is_units(header: Header) -> bool:
    verdicts = [bool(_UNIT.fullmatch(name)) for name in header.names if name]
    return sum(verdicts) >= len(verdicts) / 2


def _could_have_units(header: Header) -> bool:
    return not header.names[0].endswith(":") and not header.record.is_comment
