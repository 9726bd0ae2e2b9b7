"""A fit's curve against its data, and its residuals."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from fitmill.formula.binding import column_names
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
from fitmill.tables.table import Table

_CURVE_POINTS = 400
_MOST_GROUPS = 8


def draw(fit: Fit | GroupFits, table: Table) -> Iterator[Chart]:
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
    inputs = column_names(curves.formula) if fit.model is None else fit.columns[1:]
    return inputs[0] if len(inputs) == 1 and curves.table[inputs[0]].kind != "text" else None


def _label(fit: Fit | GroupFits, name: str) -> str:
    if name in fit.time_units:
        return f"{name}, in {fit.time_units[name]}"
    return f"{name}, in days since {fit.date_origins[name]}" if name in fit.date_origins else name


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
        label = _label(fit, name)
        yield chart(
            "Data, curve and 95% confidence band",
            label,
            response,
            partial(_draw_curve, curves, name),
        )

    def residuals(axes: Axes) -> None:
        _scale_for(axes, along)
        scatter(axes, along, observed - fitted)
        axes.axhline(0, color=ORANGE, linewidth=1)

    yield chart(
        f"Residuals of {response}" if fit.responses else "Residuals",
        label,
        "observed − predicted",
        residuals,
    )


def _scale_for(axes: Axes, x: Array) -> None:
    """Doses and the like, whose median is lost near zero, get a log axis that still shows zero."""
    positive = x[x > 0]
    if not (x < 0).any() and len(positive) and np.median(positive) < positive.max() / 20:
        if len(positive) == np.isfinite(x).sum():
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive.min())


def _grid(axes: Axes, x: Array, fitted: Array) -> Array:
    """Even steps along the axis, and the curve's extremes, so that no narrow peak is missed."""
    scale = axes.xaxis.get_transform()
    low, high = scale.transform(np.array([np.nanmin(x), np.nanmax(x)]))
    steps = scale.inverted().transform(np.linspace(low, high, _CURVE_POINTS))
    return np.concatenate([steps, x[[np.nanargmin(fitted), np.nanargmax(fitted)]]])


def _draw_curve(curves: Curves, name: str, axes: Axes) -> None:
    x = numbers(curves.table, name, curves.origins.get(name))
    _scale_for(axes, x)
    scatter(axes, x, _observed(curves))
    axes.set_ylim(axes.get_ylim())  # So that a pole or a wide band doesn't flatten the data.
    if curves.function is None:
        x = _grid(axes, x, curves.values)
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
        yield chart(f"{', '.join(fits.by)} {label}", _label(fits, name), whole.model.response, plot)
