"""A chart as inline SVG. It looks the same whatever the user's own Matplotlib settings."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

lazy import matplotlib
lazy from matplotlib.figure import Figure

from fitmill.report.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#2563a8"
ORANGE = "#d9662b"
GREEN = "#2f8f5b"
RED = "#c0182b"
GREY = "#8a919c"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fitmill",  # The same chart is then the same text.
    "text.parse_math": False,  # Users' text stays text.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 5),
}
# In inches.
_WIDTH = 4.7
_HEIGHT = 3.0
_LINE = 0.17
_LABEL_LINES = 3
_drawing = threading.Lock()  # Matplotlib's style is the whole process's.


class Key(NamedTuple):
    """An entry of a legend. The page sets it, so that a long name wraps and hides nothing."""

    symbol: str
    colour: str
    text: str


class Chart(NamedTuple):
    title: str
    svg: str
    legend: Sequence[Key] = ()
    note: str = ""


def chart(
    title: str,
    x_label: str,
    y_label: str,
    draw: Callable[[Axes], object],
    legend: Sequence[Key] = (),
    height: float = _HEIGHT,
) -> Chart:
    defaults: Any = {
        key: own for key, own in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    across = _lines(x_label, 48)
    up = _lines(y_label, 32)
    with _drawing, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The browser has the glyphs that Matplotlib lacks.
        figure = Figure((_WIDTH, height))
        axes = figure.add_subplot(xlabel="\n".join(across), ylabel="\n".join(up))
        left = 0.66 + _LINE * len(up) if up else _LINE
        bottom = 0.32 + _LINE * len(across)
        figure.subplots_adjust(left / _WIDTH, bottom / height, 0.96, 1 - 0.2 / height)
        axes.locator_params(nbins=6)
        draw(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() != "linear":  # The default labels are in mathematical markup.
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        figure.savefig(
            stream := io.StringIO(),
            format="svg",
            dpi=160,
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    svg = stream.getvalue()
    return Chart(title, svg[svg.index("<svg") :], legend)


def _lines(label: str, width: int) -> list[str]:
    return textwrap.wrap(shortened(label, width * _LABEL_LINES), width)
