"""A fit's curve against its data, and its residuals."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fitmill.errors import InputError
from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.kinds.fitting.python_models import registered
from fitmill.kinds.fitting.result import Fit
from fitmill.kinds.fitting.trajectories import Trajectories
from fitmill.kinds.trace import Trace, traced_rows
from fitmill.report import marks
from fitmill.report.charts import Chart, chart
from fitmill.report.diagnostics import (
    MOST_INPUTS,
    Input,
    against_predicted,
    pooled,
    predictions_as_input,
    residual_chart,
    sampled,
    undrawn,
)
from fitmill.report.figures import Figure
from fitmill.report.fit import trajectories
from fitmill.report.fit.cards import gallery_of
from fitmill.report.fit.readings import Recorded, Response, lines_of
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 400


def draw(fit: Fit | GroupFits, table: Table, trace: Trace) -> Iterator[Figure]:
    if trace.values:
        yield from sampled(table.rows)
        table = table.subset(traced_rows(table.rows))
    groups = np.zeros(table.rows, int)
    if isinstance(fit, GroupFits):
        groups = fit.positions(table)
        if (groups < 0).any():  # Rows with no label.
            table = table.subset(np.flatnonzero(groups >= 0))
            trace = trace.of_rows(groups >= 0)
            groups = groups[groups >= 0]
    every = list(fit.curves(table).values())
    if trace.values:
        every = [Recorded.of(every[0], *np.array([trace.values, trace.errors], float))]
    elif fit.model and not fit.function:
        try:
            registered(fit.model)
        except InputError as error:
            yield f"Only the data can be drawn. {error}"
            every = [Recorded.of(every[0], *np.full((2, table.rows), np.nan))]
    responses = [Response.of(fit, curves, groups) for curves in every]
    if isinstance(fit, GroupFits):
        yield gallery_of(fit, responses)
        for response in responses:
            if response.along is None:
                yield from _residual_charts(response, " in all groups")
        return
    for response in responses:
        yield from _response_charts(response)
    yield from trajectories.hidden_state_charts(responses)


def _response_charts(response: Response) -> Iterator[Figure]:
    if not response.has_curve:
        for along in response.inputs[:MOST_INPUTS]:
            yield _curve_chart(response, along)
        return
    if response.along is None:
        yield against_predicted(response.name, response.readings)
    elif isinstance(response.curves, Trajectories):
        yield from trajectories.response_charts(response)
    else:
        yield _curve_chart(response, response.along)
    yield from _residual_charts(response)


def _residual_charts(response: Response, where: str = "") -> Iterator[Figure]:
    if not response.has_curve:
        return
    readings = pooled(response.readings)
    inputs = response.inputs
    if response.along is None:
        inputs = [predictions_as_input(readings), *inputs]
    elif not isinstance(response.curves, Trajectories):
        inputs = [response.along]
    for along in inputs[:MOST_INPUTS]:
        title = f"Residuals of {response.name}{where} against {along.name}"
        yield residual_chart(title, along, readings)
    yield from undrawn([own.name for own in inputs])


def _curve_chart(response: Response, along: Input) -> Chart:
    readings = response.readings

    def plot(axes: Axes) -> None:
        along.set_across(axes, readings)
        marks.set_up(axes, readings.frame(1))
        marks.draw_bars(axes, along.spread, readings)
        marks.draw_points(axes, along.spread, readings.observed, readings.roles)
        if response.has_curve:
            rows = np.flatnonzero(readings.is_used)
            marks.draw_line(axes, lines_of(response.curves, along, rows, _CURVE_POINTS))

    title = "Data, curve and 95% confidence band" if response.has_curve else "Data"
    legend = marks.legend_of(readings, marks.has_room_for_bars(readings)) + along.legend
    return chart(title, along.label, response.name, plot, legend)
