"""Linear least squares for many candidates at once, by modified Gram–Schmidt.

A column is an array of shape (candidates, rows), or (1, rows) if the candidates share it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.curvefit.box import EVERYWHERE, Box
from fitmill.curvefit.es.operators import as_fitness
from fitmill.numerics.arrays import Array

# A column that keeps less of its length than this is rounding error. Extended precision sees finer,
# but its answer must still hold in doubles.
_DEPENDENT = 1e-13
_DEPENDENT_IF_EXTENDED = _DEPENDENT / 50
_LEAST_SAFE_SQUARE = 1e-280  # Below this, the smaller terms of a sum of squares have underflowed.


def as_columns(outputs: Sequence[Any], rows: int) -> list[Array]:
    """Give a program's outputs two axes and their full length."""
    return [
        column if column.shape[1] == rows else np.repeat(column, rows, axis=1)
        for column in map(np.atleast_2d, outputs)
    ]


def _length(column: Array) -> Array:
    squares = np.vecdot(column, column)
    lengths: Array = np.sqrt(squares)
    if squares.min() > _LEAST_SAFE_SQUARE and squares.max() < np.inf:
        return lengths
    # As for exp(k*x) with years as x.
    is_extreme = ~((squares > _LEAST_SAFE_SQUARE) & (squares < np.inf))
    largest = np.abs(column[is_extreme]).max(axis=1)
    scaled = column[is_extreme] / np.where(largest > 0, largest, 1)[:, None]
    lengths[is_extreme] = largest * np.sqrt(np.vecdot(scaled, scaled))
    return lengths


class GrowingQR:
    """A QR factorisation that grows by a column at a time, and drops dependent columns."""

    def __init__(self, candidates: int, size: int, dtype: Any) -> None:
        self.directions: list[Array] = []  # Q's columns.
        self.triangle = np.zeros((candidates, size, size), dtype)  # R

    def split(self, column: Array, shares: Array) -> Array:
        """Write the column's share of each direction into `shares`, and return the rest of it."""
        for index, direction in enumerate(self.directions):
            share = np.vecdot(direction, column)
            shares[:, index] = share
            column = column - share[:, None] * direction
        return column

    def extend(self, column: Array) -> None:
        index = len(self.directions)
        rest = self.split(column, self.triangle[:, :, index])
        kept = _length(rest)
        if index:
            least = _DEPENDENT if kept.itemsize == 8 else _DEPENDENT_IF_EXTENDED
            whole = np.abs(self.triangle[: len(kept), :index, index]).max(axis=1)
            kept[kept < least * whole] = 0
        self.triangle[:, index, index] = kept
        self.directions.append(rest * np.where(kept == 0, 0, 1 / kept)[:, None])

    def solve(self, shares: Array) -> Array:
        """Back-substitute for the columns so far. A dropped column gets the coefficient zero."""
        size = len(self.directions)
        solution = shares[:, :size].copy()
        for index in reversed(range(size)):
            pivot = self.triangle[:, index, index]
            solution[:, index] /= np.where(pivot == 0, np.inf, pivot)
            solution[:, :index] -= self.triangle[:, :index, index] * solution[:, index, None]
        return solution


@dataclass
class Projection:
    qr: GrowingQR
    coefficients: Array  # (candidates, columns)
    residual: Array  # (candidates, rows)
    rss: Array  # Infinite for a candidate that overflowed.


def project(columns: list[Array], target: Array, box: Box, spare: int = 0) -> Projection:
    """Fit the columns to the target within bounds, leaving room for `spare` more columns."""
    free = _unbounded(columns, target, spare)
    if box.is_open or box.holds(free.coefficients).all():
        return free
    pins = _pinned_values(free, box)
    bounded = project_pinned(columns, target, pins, EVERYWHERE, spare)
    bounded.coefficients = box.clip(bounded.coefficients)
    return bounded


def project_pinned(
    columns: list[Array], target: Array, pins: Array, box: Box, spare: int = 0
) -> Projection:
    """Fit with some coefficients held. `pins`, (candidates, columns), is NaN for the others."""
    is_free = np.isnan(pins)
    held = np.where(is_free, 0, pins)
    columns = list(columns)
    for index in np.flatnonzero(~is_free.all(axis=0)):
        target = target - held[:, index, None] * columns[index]
        columns[index] = columns[index] * is_free[:, index, None]
    projection = project(columns, target, box, spare)
    projection.coefficients = np.where(is_free, projection.coefficients, pins)
    return projection


def _unbounded(columns: list[Array], target: Array, spare: int) -> Projection:
    candidates = max(len(column) for column in (*columns, target))
    qr = GrowingQR(candidates, len(columns) + spare, target.dtype)
    for column in columns:
        qr.extend(column)
    shares = np.zeros((candidates, len(columns)), target.dtype)
    residual = qr.split(target, shares)
    coefficients = qr.solve(shares)
    # Zero times a coefficient that overflowed is NaN, which disqualifies its candidate.
    rss = np.vecdot(residual, residual) + 0 * coefficients.sum(axis=1)
    return Projection(qr, coefficients, residual, as_fitness(rss))


def _pinned_values(free: Projection, box: Box) -> Array:
    """Find the bounds that hold at the optimum, by an active-set search on the small triangle.

    This is BVLS (Stark and Parker, Computational Statistics 10, 1995): move towards the fit of the
    free coefficients, pin the first to meet a bound, and else release the pin that pulls hardest.
    """
    count, size = free.coefficients.shape
    triangle = free.qr.triangle[:, :size, :size]
    columns = [triangle[:, :, index] for index in range(size)]
    target = np.matvec(triangle, free.coefficients)
    everyone = np.arange(count)
    point = box.clip(free.coefficients)
    pins = np.where(point == free.coefficients, np.nan, point)
    for _ in range(4 * size):
        trial = project_pinned(columns, target, pins, EVERYWHERE)
        inside = box.clip(trial.coefficients)
        move = trial.coefficients - point
        reach = np.where(inside == trial.coefficients, 1, (inside - point) / move)
        first = reach.argmin(axis=1)
        blocked = reach[everyone, first] < 1
        point = point + reach[everyone, first, None] * move
        pull = np.vecmat(trial.residual, triangle)
        inward = np.where(pins == box.lower, pull, np.where(pins == box.upper, -pull, 0))
        released = ~blocked & (inward.max(axis=1) > 0)
        if not (blocked | released).any():
            break
        pins[blocked, first[blocked]] = inside[blocked, first[blocked]]
        pins[released, inward.argmax(axis=1)[released]] = np.nan
    return pins
