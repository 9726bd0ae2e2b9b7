"""Where a sheet's table is. The block of data is found first, and then the header that fits it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fitmill.errors import InputError
from fitmill.tables.blocks import Block, find_blocks
from fitmill.tables.dates import to_date
from fitmill.tables.distinct import Conventions
from fitmill.tables.frames import UNNAMED_INDEX, is_year_index
from fitmill.tables.headers import Header, find_header, header_of, is_mentioned
from fitmill.tables.numbers import MARKS, only_way, to_number
from fitmill.tables.options import ReadOptions
from fitmill.tables.records import VALUE, WORD, Record, count_in, sort_of

SAMPLE_SIZES = (120, 5000)  # Records. The second is for tables under very many settings.
MOST_COLUMNS = 100_000
_SAMPLE_CELLS = 1500
_ALIKE = 2  # Standard deviations, within which the columns of replicates lie of each other.


@dataclass(frozen=True)
class Finding:
    """A guess at the table in a sample. One with no numbers at all has no block."""

    sample: Sequence[Record]
    block: Block | None
    header: Header | None

    @property
    def mentioned(self) -> int:
        return self.header.mentioned if self.header else 0

    @property
    def width(self) -> int:
        if self.block:
            return self.block.width
        widths = Counter(len(record.cells) for record in self.sample if record.filled)
        return widths.most_common(1)[0][0] if widths else 0

    @property
    def is_exact(self) -> bool:
        """Whether the header has a cell for each column of data, and no names beyond them."""
        if not self.header:
            return False
        names = self.header.names
        needed = max(self.block.filled) + 1 if self.block else self.width
        return len(names) >= needed and not any(names[self.width :])

    @property
    def is_settings(self) -> bool:
        """Whether it is only keys and their values, under no header."""
        return bool(self.block and self.block.numeric == [1] and not self.header)

    def is_sure(self, mentions: str) -> bool:
        """Whether a longer sample could hardly show a better table."""
        if not (self.block and self.header) or (mentions and not self.mentioned):
            return False
        may_be_settings = self.block.numeric == [1] and not self.mentioned
        return len(self.block.records) > len(self.sample) / 3 and not may_be_settings


@dataclass(frozen=True)
class Layout:
    names: list[str]
    heading: list[list[str]]  # The header's lines as they are written, units and all.
    header_line: int | None  # If other lines could have been the header.
    first_line: int  # The first that is under the header.
    numeric: list[int]  # The columns of numbers, dates or times.
    conventions: Conventions
    has_marked_labels: bool  # Whether rows that start with # are data, as most rows do.
    is_chosen: bool  # Whether the user gave the header's line.
    mentioned: list[int]  # The columns that the job uses.


def find_table(sample: Sequence[Record], options: ReadOptions, mentions: str) -> Finding:
    """With --header, the sample starts at that line."""
    if options.header and sample:
        block = min(find_blocks(sample[1:]), key=_distance, default=None)
        return Finding(sample, block, header_of(sample[0], block, mentions))
    findings = [
        Finding(sample, block, find_header(sample, block, mentions))
        for block in find_blocks(sample)
    ]
    if findings:
        best = max(findings, key=lambda finding: (finding.mentioned, not finding.is_settings))
        is_prose = best.header and len(list(filter(None, best.header.names))) > best.width
        return replace(best, header=None) if is_prose and options.columns else best
    width = Finding(sample, None, None).width
    full = (row for row in sample if len(row.cells) == width and row.filled and not row.is_comment)
    first = next(full, None)
    return Finding(sample, None, first and header_of(first, None, mentions))


def _distance(block: Block) -> tuple[bool, int]:
    return not block.is_solid, block.records[0].line


def layout_of(
    finding: Finding, source: str, options: ReadOptions, mentions: str, trusts_points: bool = True
) -> Layout:
    block = finding.block
    header = finding.header
    if finding.width > MOST_COLUMNS:
        raise InputError(
            f"{source} has {finding.width:,} columns, and the limit is {MOST_COLUMNS:,}."
        )
    if not block and not header:
        raise InputError(f"{source} has no rows of data.")
    heading, body = _heading_and_body(finding)
    if header and not body:
        raise InputError(
            f"{source} has no rows of data under its header on line {header.record.line}."
        )
    if header:
        names = _names(header.names, block, source, options, mentions)
    elif block and options.columns:
        filled = range(block.width) if len(options.columns) == block.width else block.filled
        names = [f"column {place + 1}" if place in filled else "" for place in range(block.width)]
    else:
        raise InputError(
            f"Line {body[0].line} of {source} holds data, but no header of column names is above "
            "it. Name the columns with --columns, or give the header's line with --header."
        )
    is_open = sum(record.line < body[0].line for record in finding.sample if record.filled) > 1
    is_open |= bool(mentions) and not finding.mentioned
    is_open |= bool(header and any(sort_of(name) == VALUE for name in header.names))
    return Layout(
        names=names,
        heading=[record.texts for record in heading],
        header_line=header.record.line if header and is_open else None,
        first_line=heading[-1].line + 1 if heading else body[0].line,
        numeric=[place for place in block.numeric if place < len(names)] if block else [],
        conventions=_conventions(block.records if block else body, options, trusts_points),
        has_marked_labels=_has_marked_labels(body, block),
        is_chosen=bool(options.header),
        mentioned=[place for place, name in enumerate(names) if is_mentioned(name, mentions)],
    )


def _heading_and_body(finding: Finding) -> tuple[list[Record], list[Record]]:
    """The header with any rows of units or rules under it, and the sample's rows below those."""
    rows = [record for record in finding.sample if record.filled]
    block = finding.block
    if not finding.header:
        assert block
        return [], [record for record in rows if record.line >= block.records[0].line]
    heading = [finding.header.record]
    body = [record for record in rows if record.line > heading[0].line]
    while block and body and not body[0].is_comment:
        shape = body[0].shape
        is_ruled = all(not text.strip("-–=_*+: ") for text in body[0].texts)
        has_words = count_in(shape, block.numeric, WORD) > 0
        if count_in(shape, block.numeric, VALUE) or not (has_words or is_ruled):
            break
        heading.append(body.pop(0))
    return heading, body


def _names(
    written: list[str], block: Block | None, source: str, options: ReadOptions, mentions: str
) -> list[str]:
    names = list(written)
    if not block:
        return names
    if len(names) == block.width - 1 == max(block.filled):
        if options.columns:
            return [*names, f"column {block.width}"]
        if _has_row_names(block, source):
            names.insert(0, "")
    given = len(names)
    names += [""] * (block.width - given)
    first = [record.texts[0] for record in block.records]
    is_index = not _is_counter(first) or is_year_index([text or "nan" for text in first], mentions)
    if not names[0] and UNNAMED_INDEX not in names and is_index:
        names[0] = UNNAMED_INDEX
    for place in range(1, given):  # As in Control,,,Treated,,
        if not names[place] and _are_replicates(block, place - 1, place):
            names[place] = names[place - 1]
    return names


def _is_counter(texts: list[str]) -> bool:
    """Whole numbers, or nothing. Those of six or eight digits may be dates."""
    return all(not text or (text.isdecimal() and len(text) not in (6, 8)) for text in texts)


def _has_row_names(block: Block, source: str) -> bool:
    """A header that is one name short may lack its first, as R writes it, or its last."""
    first = [record.texts[0] for record in block.records]
    if len(set(first)) < len(first):
        return False
    if all(record.is_quoted for record in block.records) or 0 not in block.numeric:
        return True
    if first in ([str(start + row) for row in range(len(first))] for start in (0, 1)):
        return True
    raise InputError(
        f"The header of {source} has {block.width - 1} names for {block.width} columns. The first "
        "may hold the rows' names, as R writes them. Name every column with --columns."
    )


def _are_replicates(block: Block, left: int, right: int) -> bool:
    pairs = [
        [to_number(text, "," if "," in text else ".") for text in record.texts[left : right + 1]]
        for record in block.records
        if len(record.cells) > right
    ]
    values = np.array([pair for pair in pairs if None not in pair], float)
    if len(values) < 2:
        return False
    return bool(np.abs(values[:, 0] - values[:, 1]).mean() <= _ALIKE * values.std(axis=0).min())


def _has_marked_labels(body: list[Record], block: Block | None) -> bool:
    rows = [record for record in body if not record.is_comment]
    is_text = not block or 0 not in block.numeric
    return is_text and sum(record.is_marked for record in rows) >= len(rows) / 2


def _conventions(rows: Sequence[Record], options: ReadOptions, trusts_points: bool) -> Conventions:
    cells = (cell.strip() for row in rows for cell in row.cells if isinstance(cell, str))
    texts = list(islice(cells, _SAMPLE_CELLS))
    return Conventions(
        decimal=options.decimal or only_way(texts, to_number, MARKS),
        dates=options.dates,
        missing=options.missing,
        usual_dates=only_way(texts, to_date, ("dmy", "mdy")),
        trusts_points=trusts_points,
    )
