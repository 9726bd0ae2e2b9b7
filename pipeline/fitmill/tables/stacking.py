"""Wide tables, with a column for each well or replicate, as long ones."""

from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from fitmill.errors import InputError, listed
from fitmill.jobs.base import split_names
from fitmill.tables.table import Column, Table

SOURCE = "series"


def stacked(table: Table, request: str) -> Table:
    """Put some columns one under another, and repeat the rest beside them."""
    name, equals, patterns = (part.strip() for part in request.partition("="))
    if not (name and equals and patterns):
        raise InputError(f"--stack takes NAME=COLUMNS, as in 'od=A*,B*', not '{request}'.")
    sources = sorted(
        {found for pattern in split_names(patterns) for found in _matching(table, pattern)}
    )
    others = [position for position in range(len(table.header)) if position not in sources]
    header = [*(table.header[position] for position in others), name, SOURCE]
    for added in (name, SOURCE):
        if header.count(added) > 1:
            raise InputError(
                f"--stack makes a column '{added}', but there is another. Rename one of them."
            )
    names = [table.header[position] for position in sources]
    repeated = table.subset(np.tile(np.arange(table.rows), len(sources)))

    def load(position: int) -> Column:
        if position < len(others):
            return repeated.at(others[position])
        if header[position] == SOURCE:
            return Column.of_texts(names, np.repeat(np.arange(len(names)), table.rows))
        return _joined(table, sources)

    return replace(
        repeated,
        header=header,
        load=load,
        spell=lambda position: (
            repeated.labels_at(others[position]) if position < len(others) else None
        ),
        place=lambda row: f"{repeated.place(row)} (column '{names[row // table.rows]}')",
    )


def _matching(table: Table, pattern: str) -> list[int]:
    named = [(position, name) for position, name in enumerate(table.header) if name]
    found = [position for position, name in named if name == pattern]
    found = found or [position for position, name in named if fnmatchcase(name, pattern)]
    if not found:
        columns = listed(name for _, name in named)
        raise InputError(f"No column matches '{pattern}' (in --stack). The columns are: {columns}.")
    return found


def _joined(table: Table, sources: list[int]) -> Column:
    columns = [table.at(position) for position in sources]
    for position, column in zip(sources, columns, strict=True):
        if column.kind != "number" or column.complaint or column.unit:
            raise InputError(
                column.complaint
                or f"--stack matches the column '{table.header[position]}', which doesn't hold "
                "plain numbers. Narrow the pattern."
            )
    return Column("number", np.concatenate([column.values for column in columns]))
