"""Fitted differential equations on new rows: at other times, doses and inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from fitmill.curvefit.model.ode import FINE, OdeModel
from fitmill.curvefit.observations import EXPERIMENT_NUMBER, Observations
from fitmill.curvefit.ode.experiments import Experiments
from fitmill.errors import InputError, listed
from fitmill.formula.binding import bind_names, column_names
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import Node, column, number, parameter, state
from fitmill.formula.nodes import replace as substitute
from fitmill.formula.parser import parse_expression
from fitmill.formula.printer import quoted
from fitmill.kinds.columns import as_column, leaf_values, matched_by_name
from fitmill.kinds.fitting.experiments import Course, before_start
from fitmill.kinds.fitting.figures import FitFigures
from fitmill.kinds.fitting.predict import Curves
from fitmill.kinds.fitting.records import Equations
from fitmill.kinds.group_keys import grouping
from fitmill.numerics.arrays import Array, rows_by_group

_PRECISION = replace(FINE, patience=1000)  # A few rows may lie far beyond the readings.


@dataclass(frozen=True)
class Trajectories(Curves):
    equations: Equations
    dynamics: Dynamics
    experiments: Experiments
    numbers: Array  # Each row's experiment, or −1 if it has none.

    @cached_property
    def formula(self) -> Node:
        return _bound(self.model.expression, self.equations, self.fits[0])

    @property
    def inputs(self) -> list[str]:
        """The time comes first."""
        return column_names(self.dynamics.time, self.formula, *self.dynamics.drivers)

    @cached_property
    def values(self) -> Array:
        return self._solved(has_slopes=False)[0]

    def of_state(self, name: str) -> Trajectories:
        model = self.model.model_copy(update={"response": name, "expression": quoted(name)})
        return replace(self, model=model)

    def at(self, rows: Array, name: str, places: Array) -> Trajectories:
        """A new time stays in its row's experiment. A new driver makes an experiment of its own."""
        table = self.table.subset(rows).with_column(name, as_column(places, self.origins.get(name)))
        moved = replace(self, table=table, members=self.members[rows], numbers=self.numbers[rows])
        drivers = self.dynamics.drivers
        if column(name) not in drivers:
            return moved
        if changing := [
            *self.equations.varying,
            *column_names(*self.experiments.varying - {column(name)}),
        ]:
            raise InputError(
                f"Can't solve for {name} while {listed(set(changing))} varies in time."
            )
        held = dict(zip(drivers, self.experiments.at_start[moved.numbers].T, strict=True))
        values = held | {column(name): places, self.dynamics.time: np.zeros(len(rows))}
        course = Course(self.dynamics, values, np.arange(len(rows)))
        numbers = np.where(moved.numbers < 0, -1, course.numbers)
        return replace(moved, experiments=course.experiments(), numbers=numbers)

    def _slopes(self, names: list[str]) -> Array:
        return self._solved(has_slopes=True)[1].T

    def _solved(self, has_slopes: bool) -> tuple[Array, Array]:
        """The values, and the slopes by the free parameters: (rows, parameters or none)."""
        is_free = [not own["fixed"] for own in self.fits[0]["parameters"].values()]
        free = tuple(map(parameter, compress(self._names, is_free)))
        model = OdeModel(self.dynamics, (self.formula,), free, self.experiments, _PRECISION)
        table = matched_by_name(self.table, column_names(*model.inputs))
        inputs = leaf_values(table, model.inputs, self.origins)
        is_usable = np.isfinite(list(inputs.values())).all(axis=0) & (self.numbers >= 0)
        is_usable &= inputs[self.dynamics.time] >= self.dynamics.start
        is_usable[is_usable] = np.isfinite(self.experiments.at_start[self.numbers[is_usable]]).all(
            axis=1
        )
        every = Observations(inputs | {EXPERIMENT_NUMBER: self.numbers}, np.zeros(table.rows))
        values = np.full(table.rows, np.nan)
        slopes = np.zeros((table.rows, len(free) * has_slopes))
        for member, rows in rows_by_group(np.where(is_usable, self.members, -1)):
            estimates = self._estimates[[member]][:, is_free]
            with np.errstate(all="ignore"):
                found = model.solve(estimates, model.schedule(every.subset(rows)), has_slopes)
            values[rows] = found[0][0]
            slopes[rows] = found[1][0]
        return values, slopes


def trajectories(
    every: Mapping[str, Curves], equations: Equations
) -> Iterator[tuple[str, Trajectories]]:
    """Join each response's curves to the equations, and to the experiments of their table."""
    first = next(iter(every.values()))
    course = _course(first, equations)
    _refuse_early_times(list(every.values()), course, equations)
    experiments = course.experiments()
    for name, own in every.items():
        given: dict[str, Any] = {field.name: getattr(own, field.name) for field in fields(own)}
        given |= {"dynamics": course.dynamics, "numbers": course.numbers}
        yield name, Trajectories(**given, equations=equations, experiments=experiments)


def _refuse_early_times(every: list[Curves], course: Course, equations: Equations) -> None:
    """A row before the start may give an input, or be blank, but can't be predicted."""
    is_early = course.times < equations.start
    if not is_early.any() or equations.varying:
        return
    readings = [observed for own in every if (observed := own.observed) is not None]
    is_asked = np.isfinite(readings).any(axis=0) if readings else True
    for row in np.flatnonzero(is_early & is_asked)[:1].tolist():
        raise InputError(f"{before_start(course.dynamics)} on {every[0].table.place(row)}.")


def _course(curves: Curves, equations: Equations) -> Course:
    """Without their column, experiments are told apart by what was constant in each when fitted."""
    table = curves.table
    dynamics = Dynamics(
        tuple(map(state, equations.rates)),
        tuple(_bound(text, equations, curves.fits[0]) for text in equations.rates.values()),
        tuple(_bound(text, equations, curves.fits[0]) for text in equations.initials.values()),
        column(equations.time),
        equations.start,
    )
    leaves = [dynamics.time, *dynamics.drivers]
    values = leaf_values(matched_by_name(table, column_names(*leaves)), leaves, curves.origins)
    folded = [name.casefold() for name in table.header]
    keys = [name for name in equations.experiment if name.casefold() in folded]
    labels = [curves.members]
    if keys:
        labels.append(grouping(matched_by_name(table, keys), keys, np.arange(table.rows)).groups)
    course = Course(dynamics, values, _numbered(labels, curves.members >= 0))
    if not keys and any(len(course.clash(leaf)) for leaf in dynamics.drivers):
        constants = [
            own for own in dynamics.drivers if column_names(own)[0] not in equations.varying
        ]
        labels += [np.nan_to_num(values[leaf], nan=np.inf) for leaf in constants]
        course = course._replace(numbers=_numbered(labels, curves.members >= 0))
    remedy = "Predict one experiment at a time."
    if equations.experiment:
        remedy = f"Tell the experiments apart by {listed(equations.experiment)}."
    course.refuse_clashes(table, remedy)
    return course


def _numbered(labels: list[Array], is_used: Array) -> Array:
    numbers = np.full(len(is_used), -1)
    numbers[is_used] = 0
    for own in labels:
        levels, codes = np.unique(own[is_used], return_inverse=True)
        numbers[is_used] = np.unique(numbers[is_used] * len(levels) + codes, return_inverse=True)[1]
    return numbers


def _bound(text: str, equations: Equations, fit: FitFigures) -> Node:
    """A fixed parameter is a number, as it was in the fit."""
    meanings = {
        name: number(own["value"]) if own["fixed"] else parameter(name)
        for name, own in fit["parameters"].items()
    }
    states = {column(name): state(name) for name in equations.rates}
    return substitute(bind_names(parse_expression(text), meanings), states)
