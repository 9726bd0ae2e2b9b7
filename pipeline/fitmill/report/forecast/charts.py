"""A forecast, after the recent past."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fitmill.kinds.forecasting.result import Forecast
from fitmill.numerics.arrays import Array
from fitmill.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    chart,
)
from fitmill.tables.table import Table


def draw(forecast: Forecast, table: Table) -> Iterator[Chart]:
    plot = partial(_draw_forecast, forecast, table)
    yield chart("Forecast", forecast.time or "step", forecast.target, plot)


def _draw_forecast(forecast: Forecast, table: Table, axes: Axes) -> None:
    values = table.numbers(forecast.target)
    present = np.flatnonzero(np.isfinite(values))
    past: Array = np.arange(1, len(present) + 1)
    future: Array = np.array(forecast.times)
    if forecast.time:
        present = present[np.argsort(table[forecast.time].values[present], kind="stable")]
        if isinstance(forecast.times[0], str):
            past = table[forecast.time].values[present].astype("datetime64[s]")
            future = future.astype("datetime64[s]")
        elif table[forecast.time].kind == "number":
            past = table[forecast.time].values[present]
    recent = slice(-min(max(8 * len(future), 6 * forecast.season, 60), 3000), None)
    axes.plot(past[recent], values[present][recent], color=BLUE, linewidth=1.2, label="observed")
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
