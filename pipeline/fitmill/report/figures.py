"""The charts of each kind of run."""

from functools import partial
from typing import Any

import numpy as np

from fitmill.kinds.discovery.result import Model
from fitmill.kinds.fitting.result import Fit, GroupFits
from fitmill.kinds.forecasting.result import Forecast
from fitmill.kinds.selection import Selection
from fitmill.report.charts import (
    Chart,
    chart,
    progress,
)
from fitmill.report.discover.charts import model_charts
from fitmill.report.fit.charts import fit_charts, group_charts
from fitmill.report.forecast.charts import draw_forecast
from fitmill.runs.run import Run
from fitmill.tables.table import Table

_PROGRESS = {
    "fit": ("Convergence", "generation", "RSS"),
    "discover": ("The criterion by layer", "layer", "checking error"),
}


def charts_of(run: Run, history: list[dict[str, Any]], data: Table | None) -> list[Chart]:
    found: list[Chart] = []
    if run.result and data:
        table = data.subset(np.flatnonzero(Selection(data, run.job["where"]).kept))
        match run.result:
            case Fit():
                found += fit_charts(run.result, table)
            case GroupFits():
                found += group_charts(run.result, table)
            case Model():
                found += model_charts(run.result, table)
            case Forecast():
                found.append(
                    chart(
                        "Forecast",
                        run.result.time or "step",
                        run.result.target,
                        partial(draw_forecast, run.result, table),
                    )
                )
    if len(history) > 1 and run.kind in _PROGRESS:
        found.append(progress(*_PROGRESS[run.kind], history))
    return found
