"""What is done to every table, from whatever source: names, missing codes, dates and stacking."""

from dataclasses import replace

import numpy as np

from fitmill.errors import InputError
from fitmill.tables.compact_dates import dates_in_numbers
from fitmill.tables.numbers import to_number
from fitmill.tables.options import ReadOptions
from fitmill.tables.stacking import stacked
from fitmill.tables.table import Column, Table


def finished(table: Table, options: ReadOptions) -> Table:
    header = _renamed(table.header, options.columns) if options.columns else table.header
    numbers = (to_number(text, "," if "," in text else ".") for text in options.missing)
    codes = [code for code in numbers if code is not None]

    def load(position: int) -> Column:
        column = table.load(position)
        if column.kind != "number" or column.unit:
            return column
        if codes:
            column = Column(
                "number", np.where(np.isin(column.values, codes), np.nan, column.values)
            )
        seconds = dates_in_numbers(header[position], column.values)
        return column if seconds is None else Column("date", seconds)

    def spell(position: int) -> Column:
        column = table.labels_at(position)
        if set(column.labels).isdisjoint(options.missing):
            return column
        texts = ["" if label in options.missing else label for label in column.labels]
        return Column.of_texts([*texts, ""], np.nan_to_num(column.values, nan=-1).astype(int))

    result = replace(
        table, header=header, load=load, spell=spell, has_named_codes=bool(options.missing)
    )
    return stacked(result, options.stack) if options.stack else result


def _renamed(header: list[str], names: list[str]) -> list[str]:
    """The names are for all columns, or for those that have any."""
    named = [position for position, name in enumerate(header) if name]
    if len(names) == len(header):
        return names
    if len(names) != len(named):
        raise InputError(
            f"--columns gives {len(names)} name(s), but there are {len(named)} columns."
        )
    new = dict(zip(named, names, strict=True))
    return [new.get(position, "") for position in range(len(header))]
