"""Charts along a fit's input: the axis's label and scale, a curve's places, and residuals."""

import numpy as np
from matplotlib.axes import Axes

from fitmill.kinds.fitting.result import Fitted
from fitmill.numerics.arrays import Array
from fitmill.report.charts import ORANGE, scatter

_CURVE_POINTS = 400


def label_of(fit: Fitted, name: str) -> str:
    if name in fit.time_units:
        return f"{name}, in {fit.time_units[name]}"
    return f"{name}, in days since {fit.date_origins[name]}" if name in fit.date_origins else name


def scale_for(axes: Axes, x: Array) -> None:
    """Doses and the like, whose median is lost near zero, get a log axis that still shows zero."""
    positive = x[x > 0]
    if not (x < 0).any() and len(positive) and np.median(positive) < positive.max() / 20:
        if len(positive) == np.isfinite(x).sum():
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive.min())


def grid(axes: Axes, x: Array) -> Array:
    """Even steps along the axis, over the range of `x`."""
    scale = axes.xaxis.get_transform()
    low, high = scale.transform(np.array([np.nanmin(x), np.nanmax(x)]))
    steps = scale.inverted().transform(np.linspace(low, high, _CURVE_POINTS))
    return np.asarray(np.clip(steps, np.nanmin(x), np.nanmax(x)))


def draw_residuals(x: Array, residuals: Array, axes: Axes) -> None:
    scale_for(axes, x)
    scatter(axes, x, residuals)
    axes.axhline(0, color=ORANGE, linewidth=1)
