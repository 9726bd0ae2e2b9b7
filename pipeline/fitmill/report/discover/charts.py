"""A discovered model against its data, and its inputs' importance."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes

from fitmill.kinds.discovery.result import Model
from fitmill.report.charts import (
    BLUE,
    Chart,
    against_observed,
    chart,
)
from fitmill.tables.table import Table

_MOST_BARS = 15
_MOST_PREDICTED = 50_000


def draw(model: Model, table: Table) -> Iterator[Chart]:
    table = table.subset(np.arange(0, table.rows, table.rows // _MOST_PREDICTED + 1))
    yield against_observed(model.target, table.numbers(model.target), model.predict(table))
    ranked = sorted(model.importance.items(), key=itemgetter(1))[-_MOST_BARS:]

    def bars(axes: Axes) -> None:
        axes.barh(
            range(len(ranked)),
            [share for _, share in ranked],
            color=BLUE,
            tick_label=[name[:22] for name, _ in ranked],
        )
        axes.set_position((0.3, 0.15, 0.67, 0.79))

    if ranked:
        yield chart("Importance", "share of the prediction's variation", "", bars)
