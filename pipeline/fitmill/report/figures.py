"""A run's charts: those of its result, and that of its history."""

from typing import Any

import numpy as np

from fitmill.kinds.registry import kind_named
from fitmill.kinds.selection import Selection
from fitmill.report.charts import Chart, progress
from fitmill.runs.run import Run
from fitmill.tables.table import Table


def charts_of(run: Run, history: list[dict[str, Any]], data: Table | None) -> list[Chart]:
    kind = kind_named(run.kind)
    found: list[Chart] = []
    if run.result and data:
        kept = np.flatnonzero(Selection(data, run.job["where"]).kept)
        found += kind.draw(run.result, data.subset(kept))
    if len(history) > 1 and kind.history_chart:
        found.append(progress(*kind.history_chart, history))
    return found
