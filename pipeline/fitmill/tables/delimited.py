"""Text files: CSV and its kin, and columns aligned with spaces."""

import re
from contextlib import suppress
from itertools import compress, islice

from fitmill.errors import InputError
from fitmill.tables import frames
from fitmill.tables.aligned import column_starts, cut, has_merged_numbers
from fitmill.tables.body import Body, RecordBody
from fitmill.tables.layout import SAMPLE_SIZES, Finding, Layout, find_table, layout_of
from fitmill.tables.options import ReadOptions
from fitmill.tables.table import Table
from fitmill.tables.text_files import SPACES, TextFile, split, unpadded
from fitmill.tables.trimming import table_of, trimmed
lazy from fitmill.tables.polars_reader import Irregular, read_bulk

_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # The last two may also occur within cells.
_CONTROLS = re.compile(r"[\x00-\x08]")
_SERIOUS = 0.6  # Of the digits that the best separator makes sense of.


def read_text(file: TextFile, options: ReadOptions, mentions: str) -> Table:
    separator, finding = _find(file, options, mentions)
    if separator == SPACES:
        return _read_spaced(file, finding, options, mentions)
    layout = layout_of(finding, file.source, options, mentions, trusts_points=separator != ";")
    body = _body(file, separator, finding, layout)
    return table_of(body, trimmed(body), file.source)


def _find(file: TextFile, options: ReadOptions, mentions: str) -> tuple[str, Finding]:
    """Look for the table with each separator, and take the one that makes most sense of it."""
    first_line = options.header or 1
    for size in SAMPLE_SIZES:
        lines = list(islice(file.raw_lines(), first_line - 1, first_line - 1 + size))
        _refuse_binary(lines, file.source)
        lines = list(map(unpadded, lines))
        present = [
            mark for mark in _SEPARATORS if mark == "\t" or any(mark in line for line in lines)
        ]
        findings = {
            mark: find_table(list(split(lines, mark, first_line)), options, mentions)
            for mark in present
        }
        separator = _best_separator(findings, options)
        if len(lines) < size or findings[separator].is_sure(mentions):
            break
    return separator, findings[separator]


def _refuse_binary(lines: list[str], source: str) -> None:
    spoilt = sum(bool(_CONTROLS.search(line.rstrip("\0\n"))) for line in lines)
    if spoilt > len(lines) / 3:
        raise InputError(
            f"{source} is not text, a workbook, Parquet, gzip or zip. If it is text, name its "
            "--encoding."
        )


def _best_separator(findings: dict[str, Finding], options: ReadOptions) -> str:
    digits = {mark: found.block.digits if found.block else 0 for mark, found in findings.items()}

    def merit(mark: str) -> tuple[int, ...]:
        found = findings[mark]
        is_exact = found.is_exact or (not found.header and found.width == len(options.columns))
        has_tabs = mark == "\t" and found.width > 1  # Split at spaces, empty cells would be lost.
        return found.mentioned, is_exact, has_tabs, digits[mark], found.width > 1

    return max(
        (mark for mark in findings if digits[mark] >= _SERIOUS * max(digits.values())), key=merit
    )


def _body(file: TextFile, separator: str, finding: Finding, layout: Layout) -> Body:
    if file.size >= frames.BULK_BYTES:
        with suppress(Irregular):
            return read_bulk(file, separator, finding.sample, layout)
    lines = islice(file.lines(), layout.first_line - 1, None)
    records = list(split(lines, separator, layout.first_line, file.source))
    return RecordBody(layout, records, file.place)


def _read_spaced(file: TextFile, finding: Finding, options: ReadOptions, mentions: str) -> Table:
    """Split at spaces, or by position if that leaves a row with too many cells or too few."""
    if (
        finding.header
        and not finding.is_exact
        and (table := _by_position(file, finding, options, mentions))
    ):
        return table
    layout = layout_of(finding, file.source, options, mentions)
    body = _body(file, SPACES, finding, layout)
    data = trimmed(body)
    uneven = data.rows[body.widths(data.rows) != len(layout.names)]
    if not len(uneven):
        return table_of(body, data, file.source)
    if finding.is_exact and (table := _by_position(file, finding, options, mentions)):
        return table
    raise InputError(
        f"Can't tell which column each cell on {body.place(uneven[0])} belongs to. Align the "
        "columns, separate them with tabs or commas, or name them with --columns."
    )


def _by_position(
    file: TextFile, finding: Finding, options: ReadOptions, mentions: str
) -> Table | None:
    if not (finding.header and finding.block):
        return None
    start = finding.header.record.line
    lines = list(islice(file.lines(), start - 1, None))
    records = list(split(lines, SPACES, start))
    is_row = [finding.block.could_hold(record) for record in records]
    starts = column_starts(lines[0], list(compress(lines[1:], is_row[1:])))
    records = [cut(record, line, starts) for record, line in zip(records, lines, strict=True)]
    chosen = options.model_copy(update={"header": start})
    found = find_table(records[: SAMPLE_SIZES[0]], chosen, mentions)
    if not (found.block and found.header and found.is_exact and all(found.header.names[1:])):
        return None
    if any(map(has_merged_numbers, compress(records, is_row))):
        return None
    layout = layout_of(found, file.source, options, mentions)
    body = RecordBody(layout, records[layout.first_line - start :], file.place)
    return table_of(body, trimmed(body), file.source)
