"""A fit's curve against its data, and its residuals."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from fitmill.kinds.columns import numbers
from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.kinds.fitting.predict import Curves
from fitmill.kinds.fitting.result import Fit
from fitmill.numerics.arrays import Array
from fitmill.report.charts import (
    ORANGE,
    Chart,
    against_observed,
    chart,
    scatter,
)
from fitmill.report.fit import trajectories
from fitmill.report.fit.axis import draw_residuals, grid, label_of, scale_for
from fitmill.tables.table import Table

_MOST_GROUPS = 8


def draw(fit: Fit | GroupFits, table: Table) -> Iterator[Chart]:
    if fit.equations and isinstance(fit, GroupFits):
        for label, own, rows in islice(fit.matched(table), _MOST_GROUPS):
            yield from trajectories.draw(own, table.subset(rows), f"{', '.join(fit.by)} {label}: ")
        return
    if fit.equations and isinstance(fit, Fit):
        yield from trajectories.draw(fit, table)
        return
    for name, curves in fit.curves(table).items():
        if isinstance(fit, GroupFits):
            yield from _group_charts(fit, curves, name)
        else:
            yield from _fit_charts(fit, curves)


def _observed(curves: Curves) -> Array:
    observed = curves.observed
    assert observed is not None  # These are the rows that were fitted.
    return observed


def _lone_input(fit: Fit | GroupFits, curves: Curves) -> str | None:
    # A function's inputs are the columns after its response.
    inputs = curves.inputs if fit.model is None else fit.columns[1:]
    return inputs[0] if len(inputs) == 1 and curves.table[inputs[0]].kind != "text" else None


def _fit_charts(fit: Fit, curves: Curves) -> Iterator[Chart]:
    observed = _observed(curves)
    fitted = curves.values
    response = curves.model.response
    name = _lone_input(fit, curves)
    if name is None:
        yield against_observed(response, observed, fitted)
        along = fitted
        label = "predicted"
    else:
        along = numbers(curves.table, name, fit.date_origins.get(name))
        label = label_of(fit, name)
        yield chart(
            "Data, curve and 95% confidence band",
            label,
            response,
            partial(_draw_curve, curves, name),
        )

    yield chart(
        f"Residuals of {response}" if fit.responses else "Residuals",
        label,
        "observed − predicted",
        partial(draw_residuals, along, observed - fitted),
    )


def _draw_curve(curves: Curves, name: str, axes: Axes) -> None:
    x = numbers(curves.table, name, curves.origins.get(name))
    scale_for(axes, x)
    scatter(axes, x, _observed(curves))
    axes.set_ylim(axes.get_ylim())  # So that a pole or a wide band doesn't flatten the data.
    if curves.function is None:
        extremes = x[[np.nanargmin(curves.values), np.nanargmax(curves.values)]]
        x = np.concatenate([grid(axes, x), extremes])  # So that no narrow peak is missed.
        curves = curves.at(np.zeros(len(x), int), name, x)
    order = np.argsort(x)[:: len(x) // 2000 + 1]
    value, lower, upper = (line[order] for line in curves.band("confidence"))
    axes.fill_between(x[order], lower, upper, color=ORANGE, alpha=0.2, linewidth=0)
    axes.plot(x[order], value, color=ORANGE, linewidth=1.4)


def _group_charts(fits: GroupFits, whole: Curves, response: str) -> Iterator[Chart]:
    table = whole.table
    if (name := _lone_input(fits, whole)) is None:
        yield against_observed(whole.model.response, _observed(whole), whole.values)
        return
    for label, fit, rows in islice(fits.matched(table), _MOST_GROUPS):
        plot = partial(_draw_curve, fit.curves(table.subset(rows))[response], name)
        yield chart(
            f"{', '.join(fits.by)} {label}", label_of(fits, name), whole.model.response, plot
        )
