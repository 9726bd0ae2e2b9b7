"""A small chart for every group. The page draws them, from places packed to a pixel's precision.

`scripts/cards.js` reads what is packed here.
"""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.kinds.trace import Role
from fitmill.numerics.arrays import Array
from fitmill.report.charts import ORANGE, Key
from fitmill.report.diagnostics import Input
from fitmill.report.marks import legend_of
from fitmill.report.readings import Lines, Readings
from fitmill.report.scales import Frame

# A gallery has about so many points of curves, and as many readings.
_POINTS = 300_000
_POINTS_A_LINE = (24, 120)
_READINGS_A_CARD = (24, 400)
# Across a frame. With the three codes for below, above and none, the coarser fit in a byte.
_FINE_STEPS = 2000
_COARSE_STEPS = 252
_MANY_CARDS = 1000


@dataclass(frozen=True)
class View:
    """What each group's card shows of one response, state or series."""

    title: str
    along: Input
    readings: Readings
    lines: Lines
    has_readings: bool = True
    # For forecasts, whose readings are joined up: whether each group's times are dates, in seconds.
    is_dated: Array | None = None


@dataclass(frozen=True)
class Gallery:
    views: list[dict[str, Any]]
    outliers: Array  # How many each group has.
    legend: Sequence[Key]
    notes: list[str]

    @classmethod
    def of(cls, views: Sequence[View], count: int, legend: Sequence[Key] = ()) -> Gallery:
        most = readings_a_card(count * len(views))
        read = Readings.stacked([view.readings for view in views if view.has_readings])
        legend = legend or [
            *legend_of(read, with_bars=True),
            Key("━", ORANGE, "curve and 95% band"),
        ]
        notes = []
        if max(np.bincount(view.readings.groups).max() for view in views) > most:
            notes.append(f"A card shows about {most} readings, evenly spread, and every outlier.")
        return cls(
            [_packed_view(view, count, most) for view in views],
            np.bincount(read.groups[read.roles == Role.OUTLIER], minlength=count),
            legend,
            notes,
        )


def points_a_line(lines: int) -> int:
    return int(np.clip(_POINTS // lines, *_POINTS_A_LINE))


def readings_a_card(cards: int) -> int:
    return int(np.clip(_POINTS // cards, *_READINGS_A_CARD))


def packed(values: Array) -> dict[str, str]:
    if values.dtype.kind != "f":
        values = values.astype(np.min_scalar_type(int(values.max(initial=0))))
    content = zlib.compress(values.astype(values.dtype.newbyteorder("<")).tobytes(), 1)
    return {"packed": values.dtype.name, "content": base64.b64encode(content).decode()}


def _packed_view(view: View, count: int, most: int) -> dict[str, Any]:
    steps = _FINE_STEPS if count < _MANY_CARDS else _COARSE_STEPS
    scale = view.along.scale
    readings = view.readings
    places = scale.places(view.along.values)
    lines = view.lines
    line_groups = readings.groups[lines.rows]
    line_places = scale.places(lines.x)
    across = readings.frame_along(places, count).including(line_places, line_groups)
    if not view.has_readings:
        up = Frame.around(lines.value, line_groups, count)
    elif view.is_dated is None:
        up = readings.frame(count).stretched(lines.value, line_groups)
    else:
        up = (
            readings.frame(count)
            .including(lines.lower, line_groups)
            .including(lines.upper, line_groups)
        )
    across, up, residual = (own.padded() for own in (across, up, readings.residual_frame(count)))
    rows = _shown_rows(readings, places, most) if view.has_readings else np.empty(0, int)
    groups = readings.groups[rows]
    order = np.argsort(line_groups, kind="stable")

    def of_readings(values: Array, frame: Frame) -> dict[str, str]:
        return packed(_codes(values[rows], groups, frame, steps))

    def of_lines(values: Array, frame: Frame) -> dict[str, str]:
        return packed(_codes(values, line_groups, frame, steps)[order])

    bars = np.nan_to_num(readings.deviations[rows] / (up.high - up.low)[groups] * steps)
    has_residuals = view.has_readings and np.isfinite(residual.high).any()
    return {
        "title": view.title,
        "along": view.along.label,
        "residualLabel": readings.residual_label if has_residuals else None,
        "threshold": scale.threshold,
        "dated": None if view.is_dated is None else packed(view.is_dated),
        "steps": steps,
        "frames": [
            packed(own) for own in (across.low, across.high, up.low, up.high, residual.high)
        ],
        "readings": {
            "counts": packed(np.bincount(groups, minlength=count)),
            "x": of_readings(places, across),
            "y": of_readings(readings.observed, up),
            "residual": of_readings(readings.residuals, residual),
            "bar": packed(np.minimum(bars, steps).round().astype(int)),
            "role": packed(readings.roles[rows]),
        },
        "lines": {
            "counts": packed(np.bincount(line_groups, minlength=count)),
            "x": of_lines(line_places, across),
            "y": of_lines(lines.value, up),
            "lower": of_lines(lines.lower, up),
            "upper": of_lines(lines.upper, up),
        },
    }


def _shown_rows(readings: Readings, places: Array, most: int) -> Array:
    """Group by group, from left to right."""
    rows = np.flatnonzero(np.isfinite(readings.observed) & np.isfinite(places))
    rows = rows[np.lexsort((places[rows], readings.groups[rows]))]
    groups = readings.groups[rows]
    counts = np.bincount(groups)
    ranks = np.arange(len(rows)) - (np.cumsum(counts) - counts)[groups]
    is_spread = ranks * most % counts[groups] < most
    return np.asarray(rows[is_spread | (readings.roles[rows] == Role.OUTLIER)])


def _codes(values: Array, groups: Array, frame: Frame, steps: int) -> Array:
    """0 below the frame, 1 to `steps` + 1 in it, then one for above it, and one for no value."""
    shares = (values - frame.low[groups]) / (frame.high - frame.low)[groups]
    codes = np.clip(np.rint(shares * steps) + 1, 0, steps + 2)
    return np.where(np.isnan(codes), steps + 3, codes).astype(int)
