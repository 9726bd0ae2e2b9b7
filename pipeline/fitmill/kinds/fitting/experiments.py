"""A table's rows as the experiments of some differential equations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.ode.experiments import Experiments
from fitmill.errors import InputError
from fitmill.formula.binding import column_names
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import Node, leaves
from fitmill.formula.printer import quoted, to_text
from fitmill.kinds.fitting.records import Equations
from fitmill.kinds.group_keys import grouping
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

_INTERLEAVED = 3  # Times as many changes in order of time as down the table.


class Course(NamedTuple):
    """Each row's time and drivers, with NaN for a blank, and its experiment, or −1 for none."""

    dynamics: Dynamics
    values: Mapping[Node, Array]
    numbers: Array

    @property
    def times(self) -> Array:
        return self.values[self.dynamics.time]

    def experiments(self) -> Experiments:
        used = self.numbers >= 0
        drivers = {leaf: self.driver(leaf)[used] for leaf in self.dynamics.drivers}
        count = int(self.numbers.max(initial=-1)) + 1
        return Experiments.of(
            count, self.numbers[used], self.times[used], drivers, self.dynamics.start
        )

    def known(self, leaf: Node) -> Array:
        values = self.driver(leaf)
        return np.asarray(values[(self.numbers >= 0) & np.isfinite(values)])

    def is_in_rate(self, leaf: Node) -> bool:
        return leaf in leaves(self.dynamics.rates, leaf.op)

    def driver(self, leaf: Node) -> Array:
        """A dose is often written at the start, with zeros below it, which then are blanks."""
        values = self.values[leaf]
        if self.is_in_rate(leaf):
            return values
        is_start = self.times == self.dynamics.start
        has_own = np.isin(self.numbers, self.numbers[is_start & (np.abs(values) > 0)])
        return np.where(has_own & ~is_start & (values == 0), np.nan, values)

    def clash(self, leaf: Node) -> Array:
        """Two rows of one experiment that give a driver unlike values at once, if there are any.

        What only initial values use can have just one value in an experiment.
        """
        values = self.driver(leaf)
        times = self.times if self.is_in_rate(leaf) else 0 * self.times
        rows = np.flatnonzero((self.numbers >= 0) & np.isfinite(values) & np.isfinite(times))
        rows = rows[np.lexsort([times[rows], self.numbers[rows]])]
        is_together = (np.diff(self.numbers[rows]) == 0) & (np.diff(times[rows]) == 0)
        firsts = np.flatnonzero(is_together & (np.diff(values[rows]) != 0))[:1]
        return np.concatenate([rows[firsts], rows[firsts + 1]])

    def refuse_stacking(self) -> None:
        """Blocks with one value of a driver each, whose times interleave, are experiments."""
        for leaf in filter(self.is_in_rate, self.dynamics.drivers):
            values = self.values[leaf]
            rows = np.flatnonzero((self.numbers >= 0) & np.isfinite(values + self.times))
            changes = np.count_nonzero(np.diff(values[rows]))
            in_time = rows[np.argsort(self.times[rows], kind="stable")]
            is_in_blocks = changes == len(np.unique(values[rows])) - 1
            if is_in_blocks and np.count_nonzero(np.diff(values[in_time])) > _INTERLEAVED * changes:
                [name] = column_names(leaf)
                raise InputError(
                    f"The time starts again where '{name}' changes. If the rows are of several "
                    "experiments, give --experiment. If they are of one, sort them by time."
                )

    def refuse_clashes(self, table: Table, remedy: str) -> None:
        for leaf in self.dynamics.drivers:
            if not len(rows := self.clash(leaf)):
                continue
            [name] = column_names(leaf)
            places = " and ".join(table.place(row) for row in rows.tolist())
            if not self.is_in_rate(leaf):
                raise InputError(
                    f"'{name}' gives an initial value, but differs between {places}. {remedy}"
                )
            time = to_text(self.dynamics.time)
            raise InputError(
                f"'{name}' drives a rate, but has two values at {time} = {self.times[rows[0]]:g}, "
                f"on {places}. {remedy} For a sudden change, give the two rows slightly unlike "
                f"times, or write it in the rate, as with {time} > {self.times[rows[0]]:g}."
            )


def read_course(selection: Selection, dynamics: Dynamics, keys: Sequence[str]) -> Course:
    """`keys` are the columns that tell experiments apart. A row without one is dropped."""
    table = selection.table
    selection.require_labels(list(keys))
    values = selection.values_with_blanks([dynamics.time, *dynamics.drivers])
    rows = np.flatnonzero(selection.kept)
    numbers = np.full(table.rows, -1)
    numbers[rows] = grouping(table, keys, rows).groups if keys else 0
    course = Course(dynamics, values, numbers)
    course.refuse_clashes(table, "If the rows are of several experiments, give --experiment.")
    if not keys:
        course.refuse_stacking()
    return course


def refuse_unreachable(
    selection: Selection, course: Course, experiments: Experiments, is_reading: Array
) -> None:
    """Refuse the readings that no integration leads to."""
    dynamics = course.dynamics
    selection.refuse(is_reading & (course.times < dynamics.start), before_start(dynamics))
    for leaf, values in zip(dynamics.drivers, experiments.at_start.T, strict=True):
        is_lacking = np.isin(course.numbers, np.flatnonzero(np.isnan(values)))
        [name] = column_names(leaf)
        selection.refuse(is_reading & is_lacking, f"'{name}' is blank throughout the experiment")


def before_start(dynamics: Dynamics) -> str:
    first = f"{quoted(dynamics.states[0].value)}({dynamics.start:g})"
    return f"The time, {to_text(dynamics.time)}, is before the start that {first} sets,"


def equations_of(dynamics: Dynamics, keys: Sequence[str], experiments: Experiments) -> Equations:
    names = [leaf.value for leaf in dynamics.states]
    return Equations(
        time=dynamics.time.value,
        start=dynamics.start,
        rates=dict(zip(names, map(to_text, dynamics.rates), strict=True)),
        initials=dict(zip(names, map(to_text, dynamics.initials), strict=True)),
        experiment=list(keys),
        varying=column_names(*(leaf for leaf in dynamics.drivers if leaf in experiments.varying)),
    )
