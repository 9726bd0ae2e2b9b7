"""The keys and labels of groups of rows.

A group's label is its cells as they are spelt. Its key is the same, but with numbers where a
column holds nothing but plainly written ones.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fitmill.errors import InputError
from fitmill.numerics.arrays import Array, mixed
from fitmill.tables.dates import to_date
from fitmill.tables.distinct import spelt
from fitmill.tables.numbers import to_number
from fitmill.tables.table import Table

Cell = str | float | None
Key = tuple[Cell, ...]

_MOST_GROUPS = 1_000_000
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


class Grouping(NamedTuple):
    keys: list[Key]
    labels: list[str]
    groups: Array  # Each row's position in those lists.


class _Levels(NamedTuple):
    """One column's distinct cells in order, and each row's position among them."""

    cells: list[Cell]
    texts: list[str]
    positions: Array


def refuse_too_many_groups(table: Table, by: Sequence[str], rows: Array) -> None:
    """Judged by the cells' values, since spelling a label for each would take long."""
    if len(rows) <= _MOST_GROUPS:
        return
    keys = np.zeros(len(rows), np.uint64)
    for name in by:
        column = table[name] if table.is_readable(name) else table.labels(name)
        keys = mixed(keys, column.values[rows])
    if (count := 1 + np.count_nonzero(np.diff(np.sort(keys)))) > _MOST_GROUPS:
        raise InputError(
            f"--by gives {count:,} groups, and the limit is {_MOST_GROUPS:,}. Check its columns, "
            "or split the job with --where."
        )


def grouping(table: Table, by: Sequence[str], rows: Array) -> Grouping:
    """List the groups among some rows, in order."""
    columns = [_levels(table, name, rows) for name in by]
    groups = columns[0].positions
    for levels in columns[1:]:
        groups = np.unique(groups * len(levels.cells) + levels.positions, return_inverse=True)[1]
    examples = np.empty(groups.max(initial=-1) + 1, int)
    examples[groups] = np.arange(len(rows))
    cells = []
    texts = []
    for levels in columns:
        positions = levels.positions[examples].tolist()
        cells.append([levels.cells[position] for position in positions])
        texts.append([levels.texts[position] for position in positions])
    labels = [_label(own) for own in zip(*texts, strict=True)]
    return Grouping(list(zip(*cells, strict=True)), labels, groups)


def _levels(table: Table, name: str, rows: Array) -> _Levels:
    column = table.labels(name)
    every = [*column.labels, ""]
    codes = column.subset(rows).codes()
    examples = np.full(len(every), -1)
    examples[codes] = rows
    present = np.flatnonzero(examples >= 0)
    if table.is_readable(name):  # Numbers and dates come in their own order.
        present = present[np.argsort(table[name].values[examples[present]], kind="stable")]
    texts = [every[code] for code in present.tolist()]
    position_of = np.empty(len(every), int)
    position_of[present] = np.arange(len(present))
    return _Levels(_as_numbers(texts) or list(texts), texts, position_of[codes])


def _as_numbers(texts: list[str]) -> list[Cell] | None:
    """None unless each number would be written back as it stands, and no two are equal."""
    try:
        numbers = [_plain_number(text) if text else None for text in texts]
    except ValueError:
        return None
    return list(numbers) if len(set(numbers)) == len(numbers) else None


def _plain_number(text: str) -> float:
    number = int(text) if text.removeprefix("-").isdecimal() else float(text)
    if repr(number) != text or not abs(number) < np.inf:
        raise ValueError(text)
    return int(number) if number % 1 == 0 else number


def _label(texts: tuple[str, ...]) -> str:
    if len(texts) == 1:
        return texts[0]
    return ", ".join(repr(text) if "," in text else text for text in texts)


def natural_order(keys: Sequence[Key]) -> list[int]:
    """The positions of some keys as people would sort them, with A2 before A10."""
    columns = [_natural_ranks(cells) for cells in zip(*keys, strict=True)]
    return list(np.lexsort(columns[::-1]).tolist())


def _natural_ranks(cells: Sequence[Cell]) -> list[int]:
    distinct = dict.fromkeys(cells)
    if all(_value(cell) is not None for cell in distinct):
        ordered = sorted(distinct, key=lambda cell: _value(cell) or 0)
    else:
        ordered = sorted(distinct, key=_words_and_numbers)
    ranks = {cell: rank for rank, cell in enumerate(ordered)}
    return [ranks[cell] for cell in cells]


def _words_and_numbers(cell: Cell) -> list[str | float]:
    parts = _NUMBER.split(str(cell).casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def respelt(keys: Sequence[Key], known: Collection[Key]) -> list[Key]:
    """Spell keys as the `known` ones do, where a number or date can only mean one of theirs.

    A data frame has 2.5 for a file's 2.50. But if either side has both, they are two groups.
    """
    if not keys:
        return []
    columns = zip(zip(*keys, strict=True), zip(*known, strict=True), strict=True)
    return list(zip(*(_respelt_cells(ours, theirs) for ours, theirs in columns), strict=True))


def _respelt_cells(cells: Sequence[Cell], known: Sequence[Cell]) -> list[Cell]:
    distinct = set(known)
    if distinct.issuperset(cells):
        return list(cells)
    by_text = {spelt(cell): cell for cell in distinct}
    theirs = _unique_by_value(distinct)
    ours = _unique_by_value(set(cells))
    spellings = {ours[value]: theirs[value] for value in ours.keys() & theirs.keys()}
    return [by_text.get(spelt(cell), spellings.get(cell, cell)) for cell in cells]


def _unique_by_value(cells: Collection[Cell]) -> dict[float, Cell]:
    values = {cell: _value(cell) for cell in cells}
    counts = Counter(values.values())
    return {
        value: cell for cell, value in values.items() if value is not None and counts[value] == 1
    }


def _value(cell: Cell) -> float | None:
    if not isinstance(cell, str):
        return cell
    is_plain = not any(map(str.isalpha, cell)) or cell.lower() in ("true", "false")  # Unlike 1E3.
    number = to_number(cell, ".") if is_plain else None
    return to_date(cell, "dmy") if number is None else number
