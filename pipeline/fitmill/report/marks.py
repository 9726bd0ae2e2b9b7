"""Readings and curves on a chart. However long the table, the marks are few."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fitmill.kinds.trace import Role
from fitmill.numerics.arrays import Array
from fitmill.report.charts import BLUE, GREEN, GREY, ORANGE, RED, Key
from fitmill.report.readings import Lines, Readings
from fitmill.report.scales import Frame, Scale
from fitmill.report.text import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = (80, 50)  # A dense scatter keeps one point in each cell of this grid.
_MOST_BARS = 300
_MOST_LABELLED = 4  # Of the points beyond the axes.
_MARKERS = {Role.FITTED: "o", Role.HELD_OUT: "D", Role.OUTLIER: "X", Role.LEFT_OUT: "o"}
_KEYS = {
    Role.FITTED: Key("●", BLUE, "fitted"),
    Role.HELD_OUT: Key("◆", GREEN, "held out of the search"),
    Role.OUTLIER: Key("✖", RED, "outlier, fitted all the same"),
    Role.LEFT_OUT: Key("○", GREY, "left out of the fit"),
}


def legend_of(readings: Readings, with_bars: bool = False) -> list[Key]:
    counts = np.bincount(readings.roles[np.isfinite(readings.observed)], minlength=len(Role))
    keys = [
        key._replace(text=f"{counts[role]:,} {key.text}")
        for role, key in _KEYS.items()
        if counts[role]
    ]
    return keys + [Key("│", BLUE, "± σ")] * (with_bars and readings.has_deviations)


def has_room_for_bars(readings: Readings) -> bool:
    return len(readings.observed) <= _MOST_BARS


def set_across(axes: Axes, scale: Scale, frame: Frame) -> None:
    """The frame is of the scale's places."""
    low, high = _limits(frame)
    if scale.threshold is None:
        axes.set_xlim(low, high)
        return
    if frame.low[0] >= 1:  # There is no zero to find a place for.
        axes.set_xscale("log")
        axes.set_xlim(*scale.threshold * 10 ** np.array([low - 1, high - 1]))
    else:
        axes.set_xscale("symlog", linthresh=scale.threshold, linscale=0.9)
        axes.set_xlim(*scale.values(np.array([max(low, -0.5), high])))
    axes.locator_params("x", numticks=7)


def set_up(axes: Axes, frame: Frame) -> None:
    axes.set_ylim(*_limits(frame))


def _limits(frame: Frame) -> tuple[float, float]:
    frame = frame.padded()
    return np.nan_to_num(frame.low[0]), np.nan_to_num(frame.high[0], nan=1)


def draw_points(axes: Axes, x: Array, y: Array, roles: Array, colour: str = BLUE) -> None:
    """On axes whose limits are set. A point beyond them becomes an arrow at the edge."""
    is_known = np.isfinite(x) & np.isfinite(y)
    points = np.column_stack([x[is_known], y[is_known]])
    roles = roles[is_known]
    to_shares = axes.transScale + axes.transLimits
    shares = to_shares.transform(points)
    is_beyond = ~((shares >= 0) & (shares <= 1)).all(axis=1)
    shares = np.clip(np.nan_to_num(shares), 0, 1)
    size = 4.0 if len(points) < 200 else 2.2
    for role, marker in _MARKERS.items():
        own = colour if role is Role.FITTED else _KEYS[role].colour
        style: dict[str, Any] = {"color": own, "linestyle": "", "markeredgewidth": 0, "alpha": 0.8}
        if role is Role.LEFT_OUT:
            style |= {"markerfacecolor": "none", "markeredgewidth": 0.9}
        if len(rows := _thinned(shares, (roles == role) & ~is_beyond)):
            style["rasterized"] = len(rows) > _MOST_BARS  # As a picture, it is a tenth the size.
            size_of_role = {Role.OUTLIER: 7, Role.HELD_OUT: 0.9 * size}.get(role, size)
            axes.plot(
                *points[rows].T,
                marker=marker,
                markersize=size_of_role,
                gid=role.name.lower(),
                **style,
            )
        rows = _thinned(shares, (roles == role) & is_beyond)
        for number, row in enumerate(rows):
            _draw_beyond(axes, points[row], shares[row], own, number < _MOST_LABELLED)


def _thinned(shares: Array, is_wanted: Array) -> Array:
    rows = np.flatnonzero(is_wanted)
    if len(rows) <= _MOST_BARS:
        return rows
    examples = np.full(np.add(_CELLS, 1), -1)
    examples[tuple((shares[rows] * _CELLS).astype(int).T)] = rows
    return np.asarray(examples[examples >= 0])


def _draw_beyond(axes: Axes, point: Array, share: Array, colour: str, is_labelled: bool) -> None:
    axis = int(share[1] in (0, 1))
    arrow = (("<", ">"), ("v", "^"))[axis][int(share[axis])]
    axes.plot(*share, arrow, color=colour, transform=axes.transAxes, clip_on=False, gid="beyond")
    if is_labelled:
        is_left = share[0] < 0.7
        axes.annotate(
            figure(point[axis], 4),
            tuple(share),
            (6 if is_left else -6, 0),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="left" if is_left else "right",
            va="center",
            color=colour,
            fontsize=8,
        )


def draw_bars(axes: Axes, x: Array, readings: Readings, colour: str = BLUE) -> None:
    if readings.has_deviations and has_room_for_bars(readings):
        ends = readings.observed - readings.deviations, readings.observed + readings.deviations
        axes.vlines(x, *ends, color=colour, linewidth=0.7, alpha=0.7, gid="error_bars")


def draw_line(axes: Axes, line: Lines, colour: str = ORANGE) -> None:
    axes.fill_between(
        line.x, line.lower, line.upper, color=colour, alpha=0.2, linewidth=0, gid="band"
    )
    axes.plot(line.x, line.value, color=colour, linewidth=1.4, gid="curve")
