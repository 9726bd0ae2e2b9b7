"""Inverse prediction: the input at which a fitted curve meets a reading.

Its interval holds the inputs whose prediction band has the reading, which for a line is Fieller's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.errors import InputError, listed
from fitmill.kinds.fitting.predict import Curves
from fitmill.kinds.fitting.records import Band
from fitmill.numerics.arrays import Array, Rows
from fitmill.numerics.parts import count_parts

_GRID_POINTS = 300  # In the fitted range, and as many again on a log scale.
_DECADES = 9  # Of that scale, where the range starts at zero.
_BEYOND = np.geomspace(1e-3, 1e3, 40)  # Distances outside the range, in ranges or as factors.
_CHUNK_VALUES = 1_000_000
_MOST_BISECTIONS = 60
_ROOT_PRECISION = 1e-12
_END_PRECISION = 1e-8
_FIRST_STEP = 1e-3  # Of the solution or the range, in the search for an interval's end.
_MOST_DOUBLINGS = 40
_MET = 1e-6  # Of the curve's step across a bracket. At a pole or a jump, the gap doesn't close.


class Solved(Band):
    """Unpacks as a band. `cautions` has a text for each row, empty if nothing is amiss."""

    cautions: list[str]


def solve(every: Sequence[Curves], name: str, span: tuple[float, float]) -> Solved:
    """`every` has each response's curves, and `span` is the range in which `name` was fitted."""
    curves, readings = _readings(every, name)
    inverse = _Inverse(curves, name, readings)
    grid, inner = _grid(*span)
    with np.errstate(all="ignore"):
        values, cautions = inverse.roots(grid, inner)
        ends = [inverse.ends(values, side * (span[1] - span[0])) for side in (-1, 1)]
    solved = Solved(values, *ends)
    solved.cautions = cautions.tolist()
    return solved


def _readings(every: Sequence[Curves], name: str) -> tuple[Curves, Array]:
    users = [own for own in every if len(every) == 1 or name in own.inputs]
    found = [(own, readings) for own in users if (readings := own.observed) is not None]
    if not found:
        responses = listed(own.model.response for own in users)
        raise InputError(f"To solve for {name}, the rows need readings of: {responses}.")
    if len(found) > 1:
        responses = listed(own.model.response for own, _ in found)
        raise InputError(f"Each of {responses} would give its own {name}. Leave only one in.")
    return found[0]


def _grid(low: float, high: float) -> tuple[Array, slice]:
    """Places to look at, in order, and those of them that are in the fitted range."""
    inner = np.linspace(low, high, _GRID_POINTS)
    below = low - (high - low) * _BEYOND
    if low >= 0 and high > 0:
        inner = np.union1d(inner, np.geomspace(low or high / 10**_DECADES, high, _GRID_POINTS))
        below = np.append(below, low / (1 + _BEYOND))
    below = np.unique(below[below < low])
    grid = np.concatenate([below, inner, high + (high - low) * _BEYOND])
    return grid, slice(len(below), len(below) + len(inner))


@dataclass
class _Brackets(Rows):
    """Cells of the grid in which a row's curve passes its reading."""

    row: Array
    cell: Array
    starts_above: Array
    step: Array  # Of the curve, across the cell.


class _Inverse:
    def __init__(self, curves: Curves, name: str, readings: Array) -> None:
        self.curves = curves
        self.name = name
        self.readings = readings
        self.is_incomplete = np.zeros(len(readings), bool)

    def _gaps(self, rows: Array, places: Array) -> Array:
        return np.asarray(self.curves.at(rows, self.name, places).values - self.readings[rows])

    def _brackets(self, rows: Array, grid: Array, inner: slice) -> _Brackets:
        gaps = self._gaps(np.repeat(rows, len(grid)), np.tile(grid, len(rows)))
        gaps = gaps.reshape(len(rows), len(grid))
        self.is_incomplete[rows] = np.isnan(gaps).all(axis=1)
        is_above = gaps > 0
        own, cells = np.divmod(np.flatnonzero(is_above[:, :-1] != is_above[:, 1:]), len(grid) - 1)
        found = _Brackets(
            rows[own], cells, is_above[own, cells], gaps[own, cells + 1] - gaps[own, cells]
        )
        is_usable = np.isfinite(found.step)
        beyond = np.flatnonzero(~_is_within(cells, inner))
        is_usable[beyond] &= _continuations(gaps[own[beyond]], inner)[
            np.arange(len(beyond)), cells[beyond]
        ]
        return found[is_usable]

    def roots(self, grid: Array, inner: slice) -> tuple[Array, Array]:
        """Each row's one solution or NaN, and its caution. One in the range ousts any outside."""
        rows = np.arange(len(self.readings))
        chunks = np.array_split(rows, max(1, count_parts(len(rows) * len(grid), _CHUNK_VALUES)))
        found = _Brackets.stacked([self._brackets(chunk, grid, inner) for chunk in chunks])
        own = found.row
        places = _bisected(
            lambda going, places: (self._gaps(own[going], places) > 0) == found.starts_above[going],
            grid[found.cell],
            grid[found.cell + 1],
            _ROOT_PRECISION,
        )
        is_met = np.abs(self._gaps(own, places)) <= _MET * np.abs(found.step)
        is_within = _is_within(found.cell, inner)
        within = np.bincount(own[is_met & is_within], minlength=len(rows))
        is_kept = is_met & (is_within | (within[own] == 0))
        counts = np.bincount(own[is_kept], minlength=len(rows))
        values = np.full(len(rows), np.nan)
        values[own[is_kept]] = places[is_kept]
        cautions = np.select(
            [self.is_incomplete, counts == 0, counts > 1, within == 0],
            ["incomplete", "beyond the curve", "several solutions", "outside the fitted range"],
            "",
        )
        return np.where(counts == 1, values, np.nan), cautions

    def ends(self, values: Array, span: float) -> Array:
        """Go from each solution in the direction of `span`, until the band loses the reading."""
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[
            np.isfinite(self.curves.at(rows, self.name, values[rows]).band("prediction").lower)
        ]
        steps = (
            _FIRST_STEP * np.sign(span) * np.clip(np.abs(values[rows]), 1e-9 * abs(span), abs(span))
        )
        inside = values[rows]
        outside = np.full(len(rows), np.sign(span) * np.inf)
        for doubling in range(_MOST_DOUBLINGS):
            going = np.flatnonzero(np.isinf(outside))
            if not len(going):
                break
            places = values[rows[going]] + steps[going] * 2.0**doubling
            has_reading = self._has_reading(rows[going], places)
            inside[going[has_reading]] = places[has_reading]
            outside[going[~has_reading]] = places[~has_reading]
        ends = np.full(len(values), np.nan)
        ends[rows] = outside
        closed = np.isfinite(outside)
        rows = rows[closed]
        ends[rows] = _bisected(
            lambda going, places: self._has_reading(rows[going], places),
            inside[closed],
            outside[closed],
            _END_PRECISION,
        )
        return ends

    def _has_reading(self, rows: Array, places: Array) -> Array:
        _, lower, upper = self.curves.at(rows, self.name, places).band("prediction")
        return np.asarray((lower <= self.readings[rows]) & (self.readings[rows] <= upper))


def _is_within(cells: Array, inner: slice) -> Array:
    return np.asarray((cells >= inner.start) & (cells < inner.stop - 1))


def _continuations(gaps: Array, inner: slice) -> Array:
    """A mask of the grid's cells: those in range, and those outside until the curve turns."""
    slopes = np.sign(np.diff(gaps))
    usable = np.ones(slopes.shape, bool)
    for cells in (slice(inner.start, None, -1), slice(inner.stop - 2, None)):
        outwards = slopes[:, cells]
        usable[:, cells] = np.logical_and.accumulate(outwards * outwards[:, :1] >= 0, axis=1)
    return usable


def _bisected(
    holds: Callable[[Array, Array], Array], inside: Array, outside: Array, precision: float
) -> Array:
    """The last places, from `inside` towards `outside`, at which a test holds.

    It is given some of their positions, and a place for each. `precision` is a share of the
    bracket, or of the place if that is less.
    """
    inside = inside.copy()
    outside = outside.copy()
    widths = np.abs(outside - inside)
    for _ in range(_MOST_BISECTIONS):
        enough = precision * np.minimum(widths, np.abs(inside))
        going = np.flatnonzero(np.abs(outside - inside) > enough)
        if not len(going):
            break
        middle = (inside[going] + outside[going]) / 2
        is_inside = holds(going, middle)
        inside[going] = np.where(is_inside, middle, inside[going])
        outside[going] = np.where(is_inside, outside[going], middle)
    return inside
