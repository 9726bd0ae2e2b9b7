"""Drawing, as inline SVG. However long the table, a chart has a bounded number of marks."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitmill.numerics.arrays import Array

BLUE = "#2563a8"
ORANGE = "#d9662b"
GREY = "#8a919c"
_CELLS = (80, 50)  # A scatter keeps one point in each cell of this grid, and so every outlier.
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # Users' text stays text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "date.converter": "concise",  # Whole dates would overprint.
    "legend.frameon": False,
}
_drawing = threading.Lock()  # Matplotlib's style is the whole process's.


class Chart(NamedTuple):
    title: str
    svg: str


def chart(title: str, x_label: str, y_label: str, draw: Callable[[Axes], object]) -> Chart:
    with (
        _drawing,
        matplotlib.rc_context(_STYLE),
        np.errstate(all="ignore"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # The browser has the glyphs that Matplotlib lacks.
        figure = Figure((5.2, 3.3))
        axes = figure.add_subplot(xlabel=x_label[:70], ylabel=y_label[:50])
        figure.subplots_adjust(0.15, 0.15, 0.97, 0.94)
        draw(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() != "linear":  # The default labels are in mathematical markup.
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        figure.savefig(
            stream := io.StringIO(),
            format="svg",
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    svg = stream.getvalue()
    return Chart(title, svg[svg.index("<svg") :])


def scatter(axes: Axes, x: Array, y: Array, colour: str = BLUE) -> None:
    shown = np.isfinite(x) & np.isfinite(y)
    x = x[shown]
    y = y[shown]
    if len(x) > _CELLS[0] * _CELLS[1] // 2:
        across, up = (
            ((values - values.min()) / (np.ptp(values) or 1) * cells).astype(int)
            for values, cells in zip(
                (axes.xaxis.get_transform().transform(x), y), _CELLS, strict=True
            )
        )
        examples = np.full((_CELLS[0] + 1, _CELLS[1] + 1), -1)
        examples[across, up] = np.arange(len(x))
        x = x[examples[examples >= 0]]
        y = y[examples[examples >= 0]]
    axes.plot(
        x, y, "o", color=colour, markersize=4 if len(x) < 200 else 2, markeredgewidth=0, alpha=0.75
    )


def against_observed(name: str, observed: Array, predicted: Array) -> Chart:
    def draw(axes: Axes) -> None:
        scatter(axes, observed, predicted)
        axes.axline((float(np.nanmean(observed)),) * 2, slope=1, color=ORANGE, linewidth=1)

    return chart("Predicted against observed", f"observed {name}", "predicted", draw)


def progress(title: str, x_label: str, y_label: str, history: list[dict[str, Any]]) -> Chart:
    def draw(axes: Axes) -> None:
        steps, best, median = (
            np.array([row[key] for row in history], float) for key in ("step", "best", "median")
        )
        marker = "o" if len(steps) < 40 else ""
        if np.isfinite(median).any():
            axes.plot(steps, median, color=GREY, linewidth=1, label="median")
        axes.plot(steps, best, color=BLUE, marker=marker, markersize=3, label="best")
        if np.nanmin(best, initial=np.inf) > 0 and np.nanmax([*median, *best, 0]) > 20 * np.nanmin(
            best, initial=np.inf
        ):
            axes.set_yscale("log")
        axes.locator_params("x", integer=True)
        axes.legend()

    return chart(title, x_label, y_label, draw)
