"""A fit's curve against its data, and its residuals."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from fitmill.formula.binding import bind_columns, column_names
from fitmill.kinds.columns import numbers, predicted
from fitmill.kinds.fitting.result import Fit, GroupFits
from fitmill.numerics.arrays import Array
from fitmill.report.charts import (
    ORANGE,
    Chart,
    against_observed,
    chart,
    scatter,
)
from fitmill.tables.dates import to_date
from fitmill.tables.table import DAY, Column, Table

_CURVE_POINTS = 400
_MOST_GROUPS = 8


def draw(fit: Fit | GroupFits, table: Table) -> Iterator[Chart]:
    return _group_charts(fit, table) if isinstance(fit, GroupFits) else _fit_charts(fit, table)


def _observed(fit: Fit | GroupFits, table: Table) -> Array:
    return predicted(
        bind_columns(fit.response, table.header, "the response"), table, fit.date_origins
    )


def _lone_input(fit: Fit | GroupFits, table: Table) -> str | None:
    response = column_names(bind_columns(fit.response, table.header, "the response"))
    inputs = [name for name in fit.columns if name not in response]
    return inputs[0] if len(inputs) == 1 and table[inputs[0]].kind != "text" else None


def _label(fit: Fit | GroupFits, name: str) -> str:
    if name in fit.time_units:
        return f"{name}, in {fit.time_units[name]}"
    return f"{name}, in days since {fit.date_origins[name]}" if name in fit.date_origins else name


def _fit_charts(fit: Fit, table: Table) -> Iterator[Chart]:
    observed = _observed(fit, table)
    fitted = fit.predict(table)
    name = _lone_input(fit, table)
    if name is None:
        yield against_observed(fit.response, observed, fitted)
        along = fitted
        label = "predicted"
    else:
        along = numbers(table, name, fit.date_origins.get(name))
        label = _label(fit, name)
        yield chart(
            "Data, curve and 95% confidence band",
            label,
            fit.response,
            partial(_draw_curve, fit, table, name),
        )

    def residuals(axes: Axes) -> None:
        _scale_for(axes, along)
        scatter(axes, along, observed - fitted)
        axes.axhline(0, color=ORANGE, linewidth=1)

    yield chart("Residuals", label, "observed − predicted", residuals)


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


def _draw_curve(fit: Fit, table: Table, name: str, axes: Axes) -> None:
    x = numbers(table, name, fit.date_origins.get(name))
    observed = _observed(fit, table)
    _scale_for(axes, x)
    scatter(axes, x, observed)
    axes.set_ylim(axes.get_ylim())  # So that a pole or a wide band doesn't flatten the data.
    if fit.model is None:
        x = _grid(axes, x, fit.predict(table))
        origin = to_date(fit.date_origins[name], "dmy") if name in fit.date_origins else None
        column = Column("number", x) if origin is None else Column("date", origin + x * DAY)
        table = Table([name], len(x), lambda _: column)
    order = np.argsort(x)[:: len(x) // 2000 + 1]
    value, lower, upper = (line[order] for line in fit.predict(table, "confidence"))
    axes.fill_between(x[order], lower, upper, color=ORANGE, alpha=0.2, linewidth=0)
    axes.plot(x[order], value, color=ORANGE, linewidth=1.4)


def _group_charts(fits: GroupFits, table: Table) -> Iterator[Chart]:
    if (name := _lone_input(fits, table)) is None:
        yield against_observed(fits.response, _observed(fits, table), fits.predict(table))
        return
    for label, fit, rows in islice(fits.matched(table), _MOST_GROUPS):
        plot = partial(_draw_curve, fit, table.subset(rows), name)
        yield chart(f"{', '.join(fits.by)} {label}", _label(fits, name), fits.response, plot)
