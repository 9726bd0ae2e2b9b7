"""The charts by which any model is judged: its readings, and its residuals along each input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fitmill.kinds.columns import numbers
from fitmill.kinds.trace import Role, traced_rows
from fitmill.numerics.arrays import Array
from fitmill.report import marks
from fitmill.report.charts import GREY, ORANGE, Chart, Key, chart
from fitmill.report.readings import Readings
from fitmill.report.scales import Scale
from fitmill.report.text import shortened
from fitmill.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_INPUTS = 20  # That get charts of their own.
_MOST_CATEGORIES = 12
_ROWS_A_MEAN = 10  # The fewest, for a step of the running mean.
_MOST_MEANS = 15
_TICK_CHARACTERS = 46  # Across a chart.
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Input:
    """What stands along a chart's horizontal axis."""

    name: str
    label: str
    values: Array
    scale: Scale
    categories: Sequence[str] = ()  # If there are any, a value is a position among them.

    @classmethod
    def of(
        cls, table: Table, name: str, origins: Mapping[str, str], units: Mapping[str, str]
    ) -> Input:
        if not table.is_readable(name) or table[name].kind == "text":
            return cls._of_commonest(table, name)
        label = f"{name}, in {units[name]}" if name in units else name
        label = f"{name}, in days since {origins[name]}" if name in origins else label
        values = numbers(table, name, origins.get(name))
        return cls(name, label, values, Scale.of(values))

    @classmethod
    def _of_commonest(cls, table: Table, name: str) -> Input:
        column = table.labels(name)
        codes = column.codes()
        counts = np.bincount(codes, minlength=len(column.labels) + 1)[:-1]
        shown = np.sort(
            np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CATEGORIES)]
        )
        positions = np.full(len(counts) + 1, np.nan)
        positions[shown] = np.arange(len(shown))
        is_whole = len(shown) == np.count_nonzero(counts)
        label = name if is_whole else f"{name}, its {len(shown)} commonest values"
        return cls(name, label, positions[codes], Scale(), [column.labels[code] for code in shown])

    @property
    def spread(self) -> Array:
        """The values, with those of a category moved apart."""
        if not self.categories:
            return self.values
        return self.values + (np.arange(len(self.values)) * _GOLDEN % 1 - 0.5) / 2

    @property
    def legend(self) -> list[Key]:
        """The names of categories that are too long to be ticks."""
        if all(len(name) < _TICK_CHARACTERS / len(self.categories) for name in self.categories):
            return []
        return [
            Key(f"{number}:", GREY, shortened(name, 250))
            for number, name in enumerate(self.categories, 1)
        ]

    def set_across(self, axes: Axes, readings: Readings) -> None:
        if self.categories:
            ticks = [key.symbol[:-1] for key in self.legend] or self.categories
            axes.set_xticks(range(len(ticks)), ticks)
            axes.set_xlim(-0.6, len(ticks) - 0.4)
        else:
            marks.set_across(
                axes, self.scale, readings.frame_along(self.scale.places(self.values), 1)
            )


def predictions_as_input(readings: Readings) -> Input:
    return Input("the prediction", "predicted", readings.predicted, Scale())


def pooled(readings: Readings) -> Readings:
    return replace(readings, groups=np.zeros(len(readings.groups), int))


def against_predicted(response: str, readings: Readings) -> Chart:
    def draw(axes: Axes) -> None:
        predictions_as_input(readings).set_across(axes, readings)
        marks.set_up(axes, readings.frame(1))
        axes.plot(axes.get_xlim(), axes.get_xlim(), color=ORANGE, linewidth=1)
        marks.draw_bars(axes, readings.predicted, readings)
        marks.draw_points(axes, readings.predicted, readings.observed, readings.roles)

    legend = marks.legend_of(readings, marks.has_room_for_bars(readings))
    return chart(f"Observed {response} against predicted", "predicted", response, draw, legend)


def residual_chart(title: str, along: Input, readings: Readings) -> Chart:
    residuals = readings.residuals
    means = _running_mean(along, np.where(readings.roles < Role.OUTLIER, residuals, np.nan))

    def draw(axes: Axes) -> None:
        along.set_across(axes, readings)
        frame = readings.residual_frame(1)
        marks.set_up(axes, frame)
        axes.axhline(0, color=GREY, linewidth=0.8)
        marks.draw_points(axes, along.spread, residuals, readings.roles)
        style = "_" if along.categories else "-"
        axes.plot(*means, style, color=ORANGE, markersize=22, markeredgewidth=2, gid="running_mean")

    legend = [Key("━", ORANGE, "mean")] * bool(means.size) + along.legend
    return chart(title, along.label, readings.residual_label, draw, legend)


def _running_mean(along: Input, residuals: Array) -> Array:
    """(2, steps). A dense cloud would hide a bend."""
    rows = np.flatnonzero(np.isfinite(residuals) & np.isfinite(along.values))
    x = along.values[rows]
    steps = min(len(rows) // _ROWS_A_MEAN, _MOST_MEANS)
    if along.categories:
        bins = x.astype(int)
    elif steps >= 4:
        bins = np.searchsorted(np.quantile(x, np.arange(1, steps) / steps), x)
    else:
        return np.empty((2, 0))
    counts = np.bincount(bins)
    sums = np.array([np.bincount(bins, own) for own in (x, residuals[rows])])
    return np.asarray(sums[:, counts > 0] / counts[counts > 0])


def undrawn(names: Sequence[str]) -> list[str]:
    """A note on any inputs that are too many to draw."""
    rest = names[MOST_INPUTS:]
    return [f"These {len(rest):,} inputs have no chart: {', '.join(rest)}."] * bool(rest)


def sampled(rows: int) -> list[str]:
    """A note, if not all of so many rows are traced."""
    drawn = len(traced_rows(rows))
    return [f"The charts show {drawn:,} of the {rows:,} rows, evenly spread."] * (drawn < rows)
