"""Spreadsheets: xlsx, xls and ods."""

from typing import BinaryIO

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from fitmill.errors import InputError, listed, suggestion
from fitmill.tables.body import RecordBody
from fitmill.tables.layout import SAMPLE_SIZES, Finding, find_table, layout_of
from fitmill.tables.options import ReadOptions
from fitmill.tables.records import Record
from fitmill.tables.table import Table
from fitmill.tables.trimming import table_of, trimmed

MOST_CELLS = 200_000_000


def read_workbook(stream: BinaryIO, source: str, options: ReadOptions, mentions: str) -> Table:
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        names = _sheet_names(workbook, source, options.sheet)
        sheets = {name: _records(workbook, name, source) for name in names}
    except CalamineError as error:
        raise InputError(f"Can't read {source} as a workbook: {error}.") from None
    findings = {name: _find(records, options, mentions) for name, records in sheets.items()}
    name = _only_table(findings, source)
    layout = layout_of(findings[name], source, options, mentions)
    below = [record for record in sheets[name] if record.line >= layout.first_line]
    body = RecordBody(layout, below, lambda row: f"row {row} of sheet '{name}' in {source}")
    return table_of(body, trimmed(body), source)


def _sheet_names(workbook: CalamineWorkbook, source: str, wanted: str | None) -> list[str]:
    names = workbook.sheet_names
    if wanted is None:
        sheets = workbook.sheets_metadata
        return [
            sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible
        ] or names
    named = [name for name in names if name.casefold() == wanted.casefold()]
    numbered = [name for number, name in enumerate(names, 1) if str(number) == wanted]
    if not (named or numbered):
        raise InputError(f"{source} has no sheet '{wanted}'. {suggestion(wanted, names, 'sheets')}")
    return named or numbered


def _records(workbook: CalamineWorkbook, name: str, source: str) -> list[Record]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # In ods.
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height * sheet.width > MOST_CELLS:
        raise InputError(
            f"Sheet '{name}' of {source} spans more than the limit of {MOST_CELLS:,} cells."
        )
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges or ():
        if first_row >= top and 0 <= column - left < sheet.width:  # Its label is carried down.
            merged = rows[first_row - top : last_row - top + 1]
            for cells in merged[1:]:
                cells[column - left] = merged[0][column - left]
    return [Record(cells, number) for number, cells in enumerate(rows, top + 1)]


def _find(records: list[Record], options: ReadOptions, mentions: str) -> Finding:
    records = [record for record in records if record.line >= (options.header or 1)]
    for size in SAMPLE_SIZES:
        finding = find_table(records[:size], options, mentions)
        if len(records) <= size or finding.is_sure(mentions):
            break
    return finding


def _only_table(findings: dict[str, Finding], source: str) -> str:
    """Covers and pages of notes don't count, nor do sheets with none of the job's names."""
    names = [name for name, finding in findings.items() if finding.block and finding.header]
    names = [name for name in names if findings[name].mentioned] or names
    names = names or [name for name, finding in findings.items() if finding.block] or list(findings)
    if len(names) != 1:
        raise InputError(f"{source} has several sheets. Choose one with --sheet: {listed(names)}.")
    return names[0]
