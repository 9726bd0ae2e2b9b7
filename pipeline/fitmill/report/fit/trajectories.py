"""Fitted differential equations against time: each response and hidden state of each experiment."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fitmill.formula.nodes import state
from fitmill.kinds.columns import numbers
from fitmill.kinds.fitting.result import Fit
from fitmill.kinds.fitting.trajectories import Trajectories
from fitmill.kinds.group_keys import grouping
from fitmill.numerics.arrays import Array
from fitmill.report.charts import BLUE, ORANGE, Chart, against_observed, chart, scatter
from fitmill.report.fit.axis import draw_residuals, grid, label_of, scale_for
from fitmill.tables.table import Table

# A chart holds as many experiments as there are colours.
_COLOURS = (BLUE, ORANGE, "#2f8f5b", "#8a4fb0", "#b8960c", "#c23b6e", "#1b9aaa", "#555b66")
_MOST_CHARTS = 6  # Of one response.


class _Experiment(NamedTuple):
    label: str
    rows: Array


def draw(fit: Fit, table: Table, prefix: str = "") -> Iterator[Chart]:
    """`prefix` starts each title."""
    every = [own for own in fit.curves(table).values() if isinstance(own, Trajectories)]
    first = every[0]
    time_label = label_of(fit, first.equations.time)
    parts = list(_parts(first))
    for curves in every:
        name = curves.model.response
        observed = curves.observed
        assert observed is not None  # These are the rows that were fitted.
        if len(curves.dynamics.inputs_of([curves.formula])) > 1:  # Time alone doesn't settle it.
            yield against_observed(name, observed, curves.values)
        else:
            for which, experiments in parts:
                title = f"{prefix}{name}, with its 95% confidence band{which}"
                yield chart(title, time_label, name, partial(_draw, curves, observed, experiments))
        if not prefix:
            residuals = partial(draw_residuals, _times(curves), observed - curves.values)
            yield chart(f"Residuals of {name}", time_label, "observed − predicted", residuals)
    for name in first.equations.rates:
        if all(own.formula is not state(name) for own in every):
            for which, experiments in parts:
                plot = partial(_draw, first.of_state(name), None, experiments)
                yield chart(f"{prefix}Hidden state {name}{which}", time_label, name, plot)


def _times(curves: Trajectories) -> Array:
    time = curves.equations.time
    return numbers(curves.table, time, curves.origins.get(time))


def _parts(curves: Trajectories) -> Iterator[tuple[str, list[_Experiment]]]:
    """The experiments of each chart, with the end of its title."""
    keys = curves.equations.experiment
    rows = np.flatnonzero(np.isfinite(curves.values))
    if not keys:
        yield "", [_Experiment("", rows)]
        return
    found = grouping(curves.table, keys, rows)
    count = len(found.labels)
    for first in range(0, count, len(_COLOURS))[:_MOST_CHARTS]:
        own = range(first, min(first + len(_COLOURS), count))
        which = f", in experiments {first + 1} to {own.stop} of {count}" * (count > len(own))
        labels = (f"{', '.join(keys)} {found.labels[number]}" for number in own)
        yield which, list(map(_Experiment, labels, (rows[found.groups == each] for each in own)))


def _draw(
    curves: Trajectories, observed: Array | None, experiments: list[_Experiment], axes: Axes
) -> None:
    times = _times(curves)
    scale_for(axes, np.concatenate([times[own.rows] for own in experiments]))
    bands = []
    for (_, rows), colour in zip(experiments, _COLOURS, strict=False):
        if observed is not None:
            scatter(axes, times[rows], observed[rows], colour)
        start = curves.equations.start if axes.get_xscale() != "log" else times[rows].min()
        places = np.sort(grid(axes, np.append(times[rows], start)))
        band = curves.at(np.full(len(places), rows[0]), curves.equations.time, places)
        value, lower, upper = band.band("confidence")
        axes.plot(places, value, color=colour, linewidth=1.3)
        bands.append((places, lower, upper, colour))
    axes.set_ylim(axes.get_ylim())  # So that a wide band doesn't flatten the curves.
    for places, lower, upper, colour in bands:
        axes.fill_between(places, lower, upper, color=colour, alpha=0.2, linewidth=0)
    if experiments[0].label:
        # Handles are given, since Matplotlib would pass over a label that starts with _.
        lines = [line for line in axes.get_lines() if line.get_linestyle() == "-"]
        axes.legend(lines, [own.label[:40] for own in experiments], fontsize=7, ncols=2)
