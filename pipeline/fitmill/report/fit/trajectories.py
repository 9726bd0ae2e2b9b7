"""Fitted differential equations against time: each response and hidden state of each experiment."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitmill.formula.nodes import state
from fitmill.kinds.fitting.predict import Curves
from fitmill.kinds.fitting.trajectories import Trajectories
from fitmill.kinds.group_keys import grouping, natural_order
from fitmill.numerics.arrays import Array
from fitmill.report import marks
from fitmill.report.charts import BLUE, GREEN, ORANGE, Key, chart
from fitmill.report.diagnostics import Input
from fitmill.report.figures import Figure
from fitmill.report.fit.readings import Response, lines_of
from fitmill.report.readings import Readings
from fitmill.report.scales import Frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A chart holds as many experiments as there are colours.
_COLOURS = (BLUE, ORANGE, GREEN, "#8a4fb0", "#b8960c", "#c23b6e", "#1b9aaa", "#555b66")
_MOST_CHARTS = 12  # Of one response.
_CURVE_POINTS = 400


class _Experiment(NamedTuple):
    label: str
    rows: Array
    colour: str


def hidden_states(responses: list[Response]) -> Iterator[Trajectories]:
    every = [own.curves for own in responses if isinstance(own.curves, Trajectories)]
    for name in every[0].equations.rates if every else ():
        if all(own.formula is not state(name) for own in every):
            yield every[0].of_state(name)


def response_charts(response: Response) -> Iterator[Figure]:
    title = f"{response.name}, with its 95% confidence band"
    return _charts(title, response.curves, response.inputs[0], response.readings)


def hidden_state_charts(responses: list[Response]) -> Iterator[Figure]:
    for curves in hidden_states(responses):
        title = f"Hidden state {curves.model.response}"
        yield from _charts(title, curves, responses[0].inputs[0], None)


def _charts(title: str, curves: Curves, time: Input, readings: Readings | None) -> Iterator[Figure]:
    assert isinstance(curves, Trajectories)
    every = _experiments(curves)
    size = len(_COLOURS)
    for first in range(0, len(every), size)[:_MOST_CHARTS]:
        own = every[first : first + size]
        which = f", in experiments {first + 1} to {first + len(own)} of {len(every)}"
        legend = [Key("━", colour, label) for label, _, colour in own if label]
        if readings is not None:
            shown = readings[np.concatenate([rows for _, rows, _ in own])]
            legend += marks.legend_of(shown, with_bars=True)
        plot = partial(_draw, curves, time, readings, own)
        heading = title + which * (len(every) > size)
        yield chart(heading, time.label, curves.model.response, plot, legend)
    if (rest := len(every) - size * _MOST_CHARTS) > 0:
        yield f"{title}: {rest:,} more experiments aren't drawn."


def _experiments(curves: Trajectories) -> list[_Experiment]:
    keys = curves.equations.experiment
    rows = np.flatnonzero(np.isfinite(curves.values))
    if not keys:
        return [_Experiment("", rows, BLUE)]
    found = grouping(curves.table, keys, rows)
    return [
        _Experiment(
            f"{', '.join(keys)} {found.labels[number]}",
            rows[found.groups == number],
            _COLOURS[place % len(_COLOURS)],
        )
        for place, number in enumerate(natural_order(found.keys))
    ]


def _draw(
    curves: Curves,
    time: Input,
    readings: Readings | None,
    experiments: list[_Experiment],
    axes: Axes,
) -> None:
    lines = [lines_of(curves, time, own.rows, _CURVE_POINTS) for own in experiments]
    x = np.concatenate([line.x for line in lines])
    values = np.concatenate([line.value for line in lines])
    together = np.zeros(len(x), int)
    marks.set_across(axes, time.scale, Frame.around(time.scale.places(x), together, 1))
    if readings is None:
        marks.set_up(axes, Frame.around(values, together, 1))
    else:
        shown = readings[np.concatenate([own.rows for own in experiments])]
        marks.set_up(axes, shown.frame(1).stretched(values, together))
    for (_, rows, colour), line in zip(experiments, lines, strict=True):
        marks.draw_line(axes, line, colour)
        if readings is not None:
            own = readings[rows]
            marks.draw_bars(axes, time.values[rows], own, colour)
            marks.draw_points(axes, time.values[rows], own.observed, own.roles, colour)
