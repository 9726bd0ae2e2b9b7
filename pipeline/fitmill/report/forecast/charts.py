"""A forecast, after the recent past."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from fitmill.kinds.forecasting.observed import Observed
from fitmill.kinds.forecasting.result import Forecast, GroupForecasts
from fitmill.kinds.forecasting.timeline import FILE_ORDER, Finder
from fitmill.kinds.trace import Trace
from fitmill.numerics.arrays import Array, rows_by_group
from fitmill.report.charts import BLUE, GREY, ORANGE, Key, chart
from fitmill.report.diagnostics import Input
from fitmill.report.figures import Figure
from fitmill.report.gallery import Gallery, View, readings_a_card
from fitmill.report.readings import Lines, Readings
from fitmill.report.scales import Scale
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PAST = 3000
_LEGEND = [Key("━", BLUE, "observed"), Key("━", ORANGE, "forecast and 95% interval")]


def draw(result: Forecast | GroupForecasts, table: Table, trace: Trace) -> Iterator[Figure]:
    if isinstance(result, GroupForecasts):
        every = list(result.groups.values())
        view = _view(result, every, result.positions(table), table, readings_a_card(len(every)))
        yield Gallery.of([view], len(every), _LEGEND)
    else:
        view = _view(result, [result.to_json()], np.zeros(table.rows, int), table, _MOST_PAST)
        yield chart("Forecast", view.along.label, result.target, partial(_draw, view), _LEGEND)


def _view(
    result: Forecast | GroupForecasts,
    every: list[Mapping[str, Any]],
    groups: Array,
    table: Table,
    most: int,
) -> View:
    """With at most so many values of each series' past. Dates are in seconds."""
    values = table.numbers(result.target)
    known = np.flatnonzero(np.isfinite(values) & (groups >= 0))
    timeline = Finder(Observed(table, known, groups[known])).asked(result.time or FILE_ORDER)
    is_dated = np.zeros(len(every), bool)
    shown = []
    times = []
    lines = []
    count = 0
    for number, own in rows_by_group(groups[known]):
        figures = every[number]
        future = figures.get("times", [])
        recent = max(8 * len(future), 6 * figures.get("season", 1), 60)
        rows = timeline.ordered(known[own])[-min(recent, most) :]
        is_uneven = any(notice["code"] == "uneven_times" for notice in figures.get("warnings", []))
        if timeline.times is None or is_uneven:
            times.append(
                np.arange(-len(rows), 0) + float(future[0] or 0 if future else len(own) + 1)
            )
        else:
            times.append(timeline.times.values[rows])
            is_dated[number] = timeline.times.kind == "date"
        if future:
            x = np.array(future, "datetime64[s]" if is_dated[number] else float).astype(float)
            band = figures["values"], figures["lower"], figures["upper"]
            lines.append((np.full(len(x), count), x, *band))
        shown.append(rows)
        count += len(rows)
    rows = np.concatenate(shown)
    unknown = np.full(len(rows), np.nan)
    readings = Readings(groups[rows], values[rows], unknown, unknown, np.zeros(len(rows), int))
    name = result.time or "step"
    along = Input(name, name, np.concatenate(times), Scale())
    ahead = Lines(*map(np.concatenate, zip(*lines, strict=True)))
    return View(result.target, along, readings, ahead, is_dated=is_dated)


def _draw(view: View, axes: Axes) -> None:
    is_timed = np.isfinite(view.along.values)
    past = view.along.values[is_timed]
    _, future, values, lower, upper = view.lines
    if view.is_dated is not None and view.is_dated[0]:
        past, future = past.astype("datetime64[s]"), future.astype("datetime64[s]")
        axes.xaxis.axis_date()
        ticks = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
    axes.plot(past, view.readings.observed[is_timed], color=BLUE, linewidth=1.2)
    if len(future) == 1:  # A band would have no width.
        axes.vlines(future, lower, upper, color=ORANGE, alpha=0.35, linewidth=7, gid="band")
    else:
        axes.fill_between(future, lower, upper, color=ORANGE, alpha=0.25, linewidth=0, gid="band")
    axes.plot(future, values, color=ORANGE, marker="o" if len(future) < 30 else "", markersize=2.5)
    axes.axvline(past[-1], color=GREY, linewidth=0.6)
