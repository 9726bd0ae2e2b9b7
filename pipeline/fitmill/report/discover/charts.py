"""A discovered model against its data: each input's importance, effect and residuals."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitmill.kinds.columns import as_column, date_origins
from fitmill.kinds.discovery.result import Model
from fitmill.kinds.trace import Role, Trace, traced_rows
from fitmill.numerics.arrays import Array
from fitmill.report import marks
from fitmill.report.charts import BLUE, ORANGE, Chart, Key, chart
from fitmill.report.diagnostics import (
    MOST_INPUTS,
    Input,
    against_predicted,
    predictions_as_input,
    residual_chart,
    sampled,
    undrawn,
)
from fitmill.report.figures import Figure
from fitmill.report.readings import Readings
from fitmill.report.scales import Frame
from fitmill.tables.table import Column, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EFFECT_POINTS = 40
_AVERAGED_ROWS = 100
_NAME_WIDTH = 54  # Characters.


def draw(model: Model, table: Table, trace: Trace) -> Iterator[Figure]:
    yield from sampled(table.rows)
    table = table.subset(traced_rows(table.rows))
    readings = _readings(model, table, trace)
    held_out = "The R² is of the held-out rows. The constants were then refitted to all rows."
    yield against_predicted(model.target, readings)._replace(note=held_out * bool(model.r2))
    yield residual_chart(
        "Residuals against the prediction", predictions_as_input(readings), readings
    )
    used = sorted(model.importance, key=lambda name: -model.importance[name])
    if used:
        yield _importance(model, used[:MOST_INPUTS])
    names = [*used, *model.unused]
    for name in names[:MOST_INPUTS]:
        origins = date_origins(table, [name]) | model.date_origins
        along = Input.of(table, name, origins, model.time_units)
        if name in used:
            yield _effect(model, table, along, readings)
        title = f"Residuals against {name}" + ", which isn't used" * (name not in used)
        yield residual_chart(title, along, readings)
    yield from undrawn(names)


def _readings(model: Model, table: Table, trace: Trace) -> Readings:
    observed = table.numbers(model.target)
    predicted = model.predict(table)
    roles = np.array(list(trace.roles), int) if trace.roles else np.zeros(table.rows, int)
    roles[np.isnan(observed - predicted)] = Role.LEFT_OUT
    unknown = np.full(table.rows, np.nan)
    return Readings(np.zeros(table.rows, int), observed, predicted, unknown, roles)


def _importance(model: Model, names: list[str]) -> Chart:
    """Each name stands above its bar, where there is room for all of it."""
    labels = [textwrap.wrap(name, _NAME_WIDTH) for name in names]
    places = np.cumsum([len(lines) + 1 for lines in labels])

    def bars(axes: Axes) -> None:
        axes.barh(places, [model.importance[name] for name in names], 0.7, color=BLUE)
        for place, lines in zip(places, labels, strict=True):
            axes.annotate(
                "\n".join(lines), (0, place - 0.4), (2, 0), textcoords="offset points", va="bottom"
            )
        axes.set(yticks=[], ylim=(places[-1] + 0.7, 0.3))

    height = 0.8 + 0.19 * places[-1]
    return chart("Importance", "share of the prediction's variation", "", bars, height=height)


def _effect(model: Model, table: Table, along: Input, readings: Readings) -> Chart:
    """The partial dependence (Friedman, 2001), with each row's residual added to it."""
    rows = np.flatnonzero(readings.is_used)
    if along.categories:
        places = np.arange(len(along.categories))
    else:
        ends = Frame.around(along.values[rows], readings.groups[rows], 1)
        [places] = along.scale.steps(ends.low, ends.high, _EFFECT_POINTS)
    rows = rows[:: len(rows) // _AVERAGED_ROWS + 1]
    column = _column(model, along, np.repeat(places, len(rows)))
    moved = table.subset(np.tile(rows, len(places))).with_column(along.name, column)
    predicted = model.predict(moved).reshape(len(places), len(rows))
    effect = np.ma.masked_invalid(predicted).mean(axis=1).filled(np.nan)
    at_rows = np.interp(along.values, places, effect)
    partial = replace(readings, observed=at_rows + readings.residuals, predicted=at_rows)

    def plot(axes: Axes) -> None:
        along.set_across(axes, readings)
        marks.set_up(axes, partial.frame(1))
        marks.draw_points(axes, along.spread, partial.observed, readings.roles)
        style = "_" if along.categories else "-"
        axes.plot(
            places, effect, style, color=ORANGE, markersize=22, markeredgewidth=2, gid="curve"
        )

    legend = [
        Key("━", ORANGE, "mean prediction, with the other inputs as they are"),
        Key("●", BLUE, "that plus each residual"),
        *along.legend,
    ]
    return chart(f"Effect of {along.name}", along.label, model.target, plot, legend)


def _column(model: Model, along: Input, values: Array) -> Column:
    if along.categories:
        return Column.of_texts(along.categories, values)
    return as_column(values, model.date_origins.get(along.name))
