"""The rows that have a value, series by series, and what their columns show of further series."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from fitmill.numerics.arrays import Array
from fitmill.tables.table import Column, Table

_ROWS_A_SERIES = 3  # The fewest, on average, for a column to be taken as naming series.
_MOST_REPEATS_LEFT = 0.7  # As a share, by a column that helps to tell series apart.


class Observed:
    def __init__(self, table: Table, rows: Array, groups: Array) -> None:
        """`groups` holds the series of each of the `rows`."""
        self.table = table
        order = np.argsort(groups, kind="stable")
        self.rows = rows[order]
        self.groups = groups[order]

    @cached_property
    def readable(self) -> list[str]:
        return [name for name in self.table.header if name and self.table.is_readable(name)]

    def moves(self, times: Column, order: Array | slice = slice(None)) -> Array:
        """From each row to the next of its series."""
        moves = np.diff(times.values[self.rows][order])[np.diff(self.groups) == 0]
        return np.asarray(moves[~np.isnan(moves)])

    def repeats(self, *columns: Array) -> int:
        """How many rows are like an earlier one of their series, in all of these."""
        keys = np.array([*(values[self.rows] for values in columns), self.groups])
        return int(np.count_nonzero((np.diff(keys[:, np.lexsort(keys)]) == 0).all(axis=0)))

    def likely_by(self, times: Array, others: Collection[str]) -> list[str]:
        """The columns that would tell apart the rows which share a time."""
        most = len(self.rows) / _ROWS_A_SERIES
        every = {name: self.table[name].values for name in self.readable if name not in others}
        few = {name: own for name, own in every.items() if len(np.unique(own[self.rows])) <= most}
        chosen: dict[str, Array] = {}
        left = self.repeats(times)
        while left and few:
            repeats = {name: self.repeats(times, *chosen.values(), few[name]) for name in few}
            best = min(few, key=lambda name: (repeats[name], len(np.unique(few[name]))))
            if repeats[best] > _MOST_REPEATS_LEFT * left:
                break
            chosen[best] = few.pop(best)
            left = repeats[best]
        return list(chosen)

    def stacked_by(self, others: Collection[str], fewest: int) -> str | None:
        """A column of text whose every label has one block of rows, long enough to be a series."""
        for name in self.readable:
            if name not in others and self.table[name].kind == "text":
                codes = self.table[name].values[self.rows]
                starts = np.flatnonzero((np.diff(codes) != 0) & (np.diff(self.groups) == 0)) + 1
                lengths = np.diff([0, *starts, len(codes)])
                if 0 < len(starts) < len(np.unique(codes)) and lengths.min() >= fewest:
                    return name
        return None
