"""Which of a table's columns are inputs, and how they become numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fitmill.errors import InputError, listed
from fitmill.formula.nodes import Node, make, number
from fitmill.gmdh.features import Features
from fitmill.gmdh.scope import FEWEST_BLANKS
from fitmill.kinds.columns import date_origins, numbers, time_units
from fitmill.numerics.arrays import Array
from fitmill.tables.numbers import MISSING
from fitmill.tables.table import Column, Table

_MOST_CATEGORIES = 64  # Of one column; the rarer ones are not told apart.
_COUNTER_NAME = re.compile(r"(.*[\W_])?(id|idx|index|row|no|nr|#)\.?|unnamed.*", re.IGNORECASE)
_COUNTER = "a row counter"


_Feature = tuple[Node, Array, tuple[float, float]]  # Its expression, values and extent.


def screen(table: Table, names: list[str], kept: Array) -> tuple[list[str], dict[str, str]]:
    """Sort columns into inputs, and those to leave out, each with its reason."""
    reasons = {name: _objection(name, table[name], kept) for name in names}
    if all(reasons.values()):  # Then 1, 2, 3… is the experiment's setting.
        reasons |= {name: None for name in names if reasons[name] == _COUNTER}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return [name for name in names if name not in left_out], left_out


def _objection(name: str, column: Column, kept: Array) -> str | None:
    if _is_mostly_empty(column, kept):
        return "mostly empty"
    if column.kind == "date":
        return "a date"
    if column.kind == "text":  # Numbers with a stray word among them are refused later.
        is_unique = len(column.labels) > np.isfinite(column.values).sum() / 2
        return "near-unique text" if is_unique and not column.complaint else None
    return _COUNTER if column.is_complete and _is_counter(name, column) else None


def _is_mostly_empty(column: Column, kept: Array) -> bool:
    """Among words, NA is a category, such as North America, unless it fills most rows."""
    stand_ins = [code for code, label in enumerate(column.labels) if label.lower() in MISSING]
    if column.is_complete and not stand_ins:
        return False
    values = column.values[kept]
    return bool(np.mean(np.isnan(values) | np.isin(values, stand_ins)) > 0.5)


def _is_counter(name: str, column: Column) -> bool:
    """Whole numbers, all different, that either leave no gap or go by the name of an id."""
    (low, high) = column.extent
    values = column.values
    if low % 1 or high % 1 or not (high - low + 1 == len(values) or _COUNTER_NAME.fullmatch(name)):
        return False
    return not (values % 1).any() and len(np.unique(values)) == len(values)


@dataclass
class Encoding:
    """Inputs as features, with what `predict` must know of them later."""

    names: list[str] = field(default_factory=list)
    leaves: list[Node] = field(default_factory=list)  # Each feature, in the formula language.
    categories: dict[str, list[str]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def encode(
    table: Table, names: list[str], kept: Array, marks_blanks: bool
) -> tuple[Features, Encoding]:
    """Make features of the kept rows, leaving out constant columns and copies of others.

    A blank gets a stand-in. With `marks_blanks`, a column with many gets a feature that shows them.
    """
    encoding = Encoding(origins=date_origins(table, names), units=time_units(table, names))
    rows = slice(None) if kept.all() else kept
    columns = []
    extents = []
    owners = []
    blanks = {}
    by_extent: dict[tuple[float, float], list[tuple[str, Array]]] = defaultdict(list)
    for name in names:
        column = table[name]
        if column.kind != "text" or column.complaint:
            values = numbers(table, name, encoding.origins.get(name))
            column = column if values is column.values else Column("number", values)
        column = (
            column
            if isinstance(rows, slice)
            else Column(column.kind, column.values[rows], column.labels)
        )
        is_blank = None if column.is_complete else np.isnan(column.values)
        given = (
            column
            if is_blank is None
            else Column(column.kind, column.values[~is_blank], column.labels)
        )
        extent = given.extent if len(given.values) else (0.0, 0.0)
        peers = by_extent[extent]
        twin = next((other for other, values in peers if _equal(values, column.values)), None)
        if twin or extent[0] == extent[1]:
            encoding.left_out[name] = f"a copy of {twin}" if twin else "constant"
            continue
        peers.append((name, column.values))
        every = list(_features_of(name, given, encoding))
        if is_blank is not None:
            blanks[len(encoding.names)] = is_blank
            every = _with_stand_ins(every, is_blank, marks_blanks and column.kind != "text")
        for leaf, values, extent in every:
            encoding.leaves.append(leaf)
            columns.append(values)
            extents.append(extent)
            owners.append(len(encoding.names))
        encoding.names.append(name)
    if not columns:
        reasons = listed(f"{name} is {reason}" for name, reason in encoding.left_out.items())
        raise InputError(f"No column varies enough to be an input: {reasons}.")
    lowest, highest = np.array(extents).T
    return Features(columns, lowest, highest, np.array(owners), blanks), encoding


def _equal(first: Array, second: Array) -> bool:
    return first[:64].tobytes() == second[:64].tobytes() and np.array_equal(
        first, second, equal_nan=True
    )


def _features_of(name: str, column: Column, encoding: Encoding) -> Iterator[_Feature]:
    if column.kind != "text":
        yield make("column", value=name), column.values, column.extent
        return
    counts = np.bincount(column.values.astype(int))
    present = np.flatnonzero(counts)
    encoding.categories[name] = [column.labels[code] for code in present]
    commonest = present[np.argsort(-counts[present], kind="stable")]
    for code in np.sort(commonest[1:] if len(present) == 2 else commonest[:_MOST_CATEGORIES]):
        match = make("match", value=(name, column.labels[code]))
        yield match, column.values == code, (0, 1)


def _with_stand_ins(features: list[_Feature], is_blank: Array, is_marked: bool) -> list[_Feature]:
    """From the features of the rows that aren't blank. A blank is the median, or of no category."""
    found: list[_Feature] = []
    for leaf, values, extent in features:
        stand_in = 0.0 if leaf.op == "match" else float(np.quantile(values, 0.5, method="lower"))
        filled = np.full(len(is_blank), stand_in, values.dtype)
        filled[~is_blank] = values
        found.append((make("ifblank", leaf, number(stand_in)), filled, extent))
    if is_marked and is_blank.sum() >= FEWEST_BLANKS:
        found.append((make("isblank", features[0][0]), is_blank, (0, 1)))
    return found
