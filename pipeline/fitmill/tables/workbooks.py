"""Spreadsheets: xlsx, xls and ods."""

import zipfile
from typing import BinaryIO

from python_calamine import CalamineError, CalamineWorkbook

from fitmill.errors import InputError, listed, suggestion
from fitmill.tables.layout import SAMPLE_RECORDS, Record, as_rows, find_layout
from fitmill.tables.options import ReadOptions
from fitmill.tables.table import Table

MOST_UNPACKED_BYTES = 4 << 30
MOST_CELLS = 200_000_000


def read_workbook(stream: BinaryIO, source: str, options: ReadOptions) -> Table:
    try:
        if zipfile.is_zipfile(stream):
            unpacked = sum(each.file_size for each in zipfile.ZipFile(stream).infolist())
            if unpacked > MOST_UNPACKED_BYTES:
                raise InputError(
                    f"{source} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB. "
                    "Save it as CSV."
                )
        stream.seek(0)
        sheets = _sheets(CalamineWorkbook.from_filelike(stream), source, options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Can't read {source} as a workbook: {error}.") from None
    tables = {}
    refusals = []
    for name, records in sheets.items():
        try:
            layout = find_layout(records[:SAMPLE_RECORDS], source, options, trusts_points=True)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        if any(layout.numeric) or len(sheets) == 1:  # Not a cover or a page of notes.
            tables[name] = records, layout
    if len(tables) != 1:
        if len(sheets) == 1:
            raise refusals[0]
        raise InputError(
            f"{source} has several sheets. Choose one with --sheet: {listed(tables or sheets)}."
        )
    [(name, (records, layout))] = tables.items()
    return as_rows(records, layout, source, lambda row: f"row {row} of sheet '{name}' in {source}")


def _sheets(workbook: CalamineWorkbook, source: str, wanted: str | None) -> dict[str, list[Record]]:
    names = workbook.sheet_names
    if wanted is not None:
        numbered = [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not (
            chosen := [name for name in names if name.casefold() == wanted.casefold()] or numbered
        ):
            raise InputError(
                f"{source} has no sheet '{wanted}'. {suggestion(wanted, names, 'sheets')}"
            )
        names = chosen
    found = {}
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height * sheet.width > MOST_CELLS:
            raise InputError(
                f"Sheet '{name}' of {source} spans more than the limit of {MOST_CELLS:,} cells."
            )
        found[name] = [
            Record(cells, number)
            for number, cells in enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
        ]
    return found
