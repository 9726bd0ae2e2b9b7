"""A run's figures: those of its result, and the chart of its history."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fitmill.errors import InputError
from fitmill.kinds.registry import kind_named
from fitmill.kinds.selection import Selection
from fitmill.kinds.trace import Trace
from fitmill.report.charts import BLUE, GREY, Chart, Key, chart
from fitmill.report.gallery import Gallery
from fitmill.runs.run import Run
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Figure = Chart | Gallery | str  # Text is a note on what is drawn, or isn't.

_SAME_SCORE = 1e-3
_STEEP = 20  # A history that falls by more than this factor gets a log axis.


def result_figures(run: Run, data: Table) -> list[Figure]:
    figures: list[Figure] = []
    kept = np.flatnonzero(Selection(data, run.job["where"]).kept)
    if len(kept) < data.rows:
        figures.append(f"The {data.rows - len(kept):,} row(s) that --where left out aren't drawn.")
    try:
        with np.errstate(all="ignore"):
            figures += kind_named(run.kind).draw(
                run.model(), data.subset(kept), run.trace or Trace()
            )
    except InputError as error:  # As when differential equations need an extra that is absent.
        figures.append(f"The data can't be drawn. {error}")
    return figures


def history_charts(run: Run, history: list[dict[str, Any]]) -> list[Chart]:
    kind = kind_named(run.kind)
    if len(history) < 2 or not kind.history_chart:
        return []
    steps, best, median = (
        np.array([row[key] for row in history], float) for key in ("step", "best", "median")
    )
    title, step, measure, note = kind.history_chart
    if run.result is None:
        note = ""
    elif note and math.isclose(best[-1], run.score or 0, rel_tol=_SAME_SCORE):
        measure, note = kind.score_name, ""

    def draw(axes: Axes) -> None:
        axes.plot(steps, median, color=GREY, linewidth=1)
        axes.plot(steps, best, color=BLUE, marker="o" if len(steps) < 40 else "", markersize=3)
        least = np.nanmin(best, initial=np.inf)
        if 0 < least * _STEEP < np.nanmax([*median, *best, 0]):
            axes.set_yscale("log")
        axes.locator_params("x", integer=True)

    legend = [Key("━", BLUE, "best")] + [Key("━", GREY, "median")] * bool(np.isfinite(median).any())
    return [chart(title, step, measure, draw, legend)._replace(note=note)]
