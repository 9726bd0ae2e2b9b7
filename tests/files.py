"""Rows as the contents of files."""

import io

import openpyxl


def text(rows, delimiter=",", number=str, end="\n"):
    return "".join(
        delimiter.join(number(cell) if isinstance(cell, float) else cell for cell in row) + end
        for row in rows
    )


def aligned(rows, side=">"):
    return "".join("".join(f"{cell!s:{side}12}" for cell in row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()
