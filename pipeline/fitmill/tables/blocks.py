"""Where the data is: the blocks of like rows among a file's settings, prose and notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, groupby, zip_longest

from fitmill.tables.records import BLANK, GAP, VALUE, WORD, Record, count_in

_MOST_PATTERNS = 4
_LAST_BONUS = 3  # Data usually runs to the end, where settings come first.
_SOLID_ROWS = 3


@dataclass(frozen=True)
class Block:
    """Consecutive rows that have values in the same columns."""

    records: list[Record]
    shapes: list[str]
    numeric: list[int]  # The columns of numbers, dates or times.
    is_solid: bool  # Whether there is enough of it to be more than a setting or two.

    @cached_property
    def width(self) -> int:
        [(width, _)] = Counter(len(record.cells) for record in self.records).most_common(1)
        return width

    @cached_property
    def filled(self) -> list[int]:
        """The columns that have something in most rows, or in the last."""
        rows = [record.texts for record in self.records[-20:]]
        columns = enumerate(zip_longest(*rows, fillvalue=""))
        return [
            place for place, texts in columns if texts[-1] or sum(map(bool, texts)) > len(rows) / 2
        ]

    @cached_property
    def digits(self) -> int:
        """How many are in its values. Cut at the wrong separator, many of them are in words."""
        return sum(
            sum(map(str.isdigit, text))
            for record, shape in zip(self.records, self.shapes, strict=True)
            for text, sort in zip(record.texts, shape, strict=False)
            if sort == VALUE
        )

    def could_hold(self, record: Record) -> bool:
        """Whether a record has as many values as its rows, give or take half."""
        return not record.is_comment and record.shape.count(VALUE) >= len(self.numeric) / 2


def find_blocks(sample: Sequence[Record]) -> list[Block]:
    """The blocks that may be the table, the likeliest first.

    The largest run of like rows shows which columns hold values. The table is then the first solid
    block of that pattern and width, so that a stray line doesn't cut off the rows above it.
    """
    rows = [(record, record.shape) for record in sample if not record.is_comment]
    rows = [(record, shape) for record, shape in rows if shape.strip(BLANK + GAP)]
    blocks = []
    for numeric, seed in _patterns([shape for _, shape in rows]).items():
        found = list(_blocks_of(rows, list(numeric), seed))
        width = len(rows[seed][0].cells)
        blocks += sorted(found, key=lambda block: (not block.is_solid, block.width != width))
    return blocks


def _patterns(shapes: list[str]) -> dict[tuple[int, ...], int]:
    """The numeric columns of the weightiest runs, each with the position of a row of its run."""
    runs = []
    for start, end, merged in _runs(shapes):
        numeric = tuple(place for place, sort in enumerate(merged) if sort == VALUE)
        weight = float(sum(shape.count(VALUE) for shape in shapes[start:end]))
        if merged.strip() == WORD + VALUE:  # As a list of settings is.
            weight /= 2
        runs.append((weight * (_LAST_BONUS if end == len(shapes) else 1), numeric, start))
    patterns: dict[tuple[int, ...], int] = {}
    for _, numeric, start in sorted(runs, key=lambda run: -run[0])[:_MOST_PATTERNS]:
        patterns.setdefault(numeric, start)
    return patterns


def _runs(shapes: list[str]) -> Iterator[tuple[int, int, str]]:
    """Stretches in which no column has both values and words, with their shapes merged."""
    start = 0
    merged = ""
    for index, shape in enumerate(shapes):
        if shape == merged:
            continue
        pairs = list(zip_longest(merged, shape, fillvalue=BLANK))
        if VALUE not in merged or any({VALUE, WORD} == set(pair) for pair in pairs):
            if VALUE in merged:
                yield start, index, merged
            start = index
            merged = shape
        else:
            merged = "".join(new if old in (BLANK, GAP) else old for old, new in pairs)
    if VALUE in merged:
        yield start, len(shapes), merged


def _blocks_of(rows: list[tuple[Record, str]], numeric: list[int], seed: int) -> Iterator[Block]:
    def fits(index: int) -> bool:
        """A stray word is allowed, so that it gets an error of its own."""
        shape = rows[index][1]
        return count_in(shape, numeric, VALUE) >= max(1, count_in(shape, numeric, WORD))

    def is_setting(index: int) -> bool:
        record, shape = rows[index]
        return count_in(shape, numeric, WORD) > 0 and len(record.cells) < max(numeric) + 1

    for is_block, run in groupby(range(len(rows)), fits):
        if is_block:
            indices = list(dropwhile(is_setting, run))
            records = [rows[index][0] for index in indices]
            shapes = [rows[index][1] for index in indices]
            pure = sum(not count_in(shape, numeric, WORD) for shape in shapes)
            if pure:
                yield Block(records, shapes, numeric, seed in indices or pure >= _SOLID_ROWS)
