"""A forecast, after the recent past."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from fitmill.kinds.forecasting.observed import Observed
from fitmill.kinds.forecasting.result import Forecast, GroupForecasts
from fitmill.kinds.forecasting.timeline import FILE_ORDER, Finder
from fitmill.kinds.group_keys import grouping
from fitmill.numerics.arrays import Array
from fitmill.report.charts import BLUE, GREY, ORANGE, Chart, chart
from fitmill.tables.table import Table

_MOST_GROUPS = 8


def draw(result: Forecast | GroupForecasts, table: Table) -> Iterator[Chart]:
    for title, forecast, own in islice(_series(result, table), _MOST_GROUPS):
        plot = partial(_draw_forecast, forecast, own)
        yield chart(title, forecast.time or "step", forecast.target, plot)


def _series(
    result: Forecast | GroupForecasts, table: Table
) -> Iterator[tuple[str, Forecast, Table]]:
    if isinstance(result, Forecast):
        yield "Forecast", result, table
        return
    found = grouping(table, result.by, np.arange(table.rows))
    positions = {label: position for position, label in enumerate(found.labels)}
    for label, forecast in zip(result.succeeded, result.values(), strict=True):
        rows = np.flatnonzero(found.groups == positions[label])
        yield f"{', '.join(result.by)} {label}", forecast, table.subset(rows)


def _past(forecast: Forecast, table: Table) -> tuple[Array, Array]:
    """The times and values that were observed, with times of the same sort as the forecast's."""
    values = table.numbers(forecast.target)
    rows = np.flatnonzero(np.isfinite(values))
    observed = Observed(table, rows, np.zeros(len(rows), int))
    timeline = Finder(observed).asked(forecast.time or FILE_ORDER)
    rows = timeline.ordered(rows)
    is_counted = any(notice.code == "uneven_times" for notice in forecast.warnings)
    if timeline.times is None or is_counted:
        return np.arange(-len(rows), 0) + float(forecast.times[0] or 0), values[rows]
    times = timeline.times.values[rows]
    return times.astype("datetime64[s]") if timeline.times.kind == "date" else times, values[rows]


def _draw_forecast(forecast: Forecast, table: Table, axes: Axes) -> None:
    past, values = _past(forecast, table)
    future = np.array(forecast.times, "datetime64[s]" if past.dtype.kind == "M" else float)
    recent = slice(-min(max(8 * len(future), 6 * forecast.season, 60), 3000), None)
    axes.plot(past[recent], values[recent], color=BLUE, linewidth=1.2, label="observed")
    axes.fill_between(
        future,
        forecast.lower,
        forecast.upper,
        color=ORANGE,
        alpha=0.25,
        linewidth=0,
        label="95% interval",
    )
    axes.plot(
        future,
        forecast.values,
        color=ORANGE,
        marker="o" if len(future) < 30 else "",
        markersize=2.5,
        label="forecast",
    )
    axes.axvline(past[-1], color=GREY, linewidth=0.6)
    axes.legend()
