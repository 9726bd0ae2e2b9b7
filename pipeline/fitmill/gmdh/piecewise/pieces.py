"""The pieces that a piecewise model's terms are products of."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from fitmill.formula.nodes import ONE, ZERO, Node, make, number
from fitmill.gmdh.equation import clipped, shifted
from fitmill.gmdh.features import Features
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable

_KNOTS = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)  # Quantiles.
_FEWEST_BEYOND = 8  # Rows past a knot.
_SKEW = 2  # A skewed input reaches this many times further above its median than below.


@portable
@dataclass(frozen=True, order=True)
class Piece:
    """An input's distance from a knot: on one side only if `side` is ±1, and on both if it is 0."""

    feature: int
    knot: float
    side: int
    function: str = ""  # "log" or "sqrt": the scale on which the distance is taken.
    floor: float = 0.0  # A log sees nothing less, so that it is defined for any new row.

    def values(self, raw: Array) -> Array:
        ends = np.maximum if self.side > 0 else np.minimum
        limited = ends(raw, self.knot) if self.side else raw
        if self.function == "log":
            return np.asarray(
                np.log(np.maximum(limited, self.floor) / self.knot) * (self.side or 1)
            )
        if self.function == "sqrt":
            return np.sqrt(np.maximum(limited, 0))
        return np.asarray((limited - self.knot) * (self.side or 1))

    def written(self, feature: Node) -> Node:
        knot = number(self.knot)
        if self.function == "log":
            if self.side < 0:
                return make("log", make("/", knot, clipped(feature, self.floor, self.knot)))
            least = knot if self.side else number(self.floor)
            return make("log", make("/", make("max", feature, least), knot))
        if self.function == "sqrt":
            return make("sqrt", make("max", feature, ZERO))
        distance = make("-", knot, feature) if self.side < 0 else shifted(feature, self.knot)
        return make("max", distance, ZERO) if self.side else distance


Term = tuple[Piece, ...]  # In order; () is the constant.


def pieces_of(features: Features, index: int) -> Iterator[Piece]:
    sample = features.sample[index]
    lowest, highest = features.lowest[index], features.highest[index]
    distinct = np.unique(sample)
    if len(distinct) <= 2:
        yield Piece(index, float(lowest), 0)
        if len(distinct) == 2 and min(np.sum(sample == own) for own in distinct) > len(sample) / 5:
            yield Piece(index, float(highest), -1)
        return
    low, middle, high = np.quantile(sample, [0.05, 0.5, 0.95])
    is_skewed = high - middle > _SKEW * (middle - low) and high > 3 * low
    function = "log" if is_skewed and lowest > 0 else ""
    floor = float(f"1e{math.floor(math.log10(lowest / 2))}") if function else 0.0
    if is_skewed and lowest == 0:
        yield Piece(index, 0.0, 0, "sqrt")
    knots = np.unique(np.quantile(sample, _KNOTS, method="lower"))
    # Each is rounded to within a tenth of the way to its neighbours.
    gaps = np.diff([lowest - np.ptp(sample), *knots, highest + np.ptp(sample)])
    places = 1 - np.floor(np.log10(np.minimum(gaps[1:], gaps[:-1]).clip(max=np.ptp(sample) / 10)))
    rounded = [round(knot, int(own)) for knot, own in zip(knots.tolist(), places, strict=True)]
    centre = min(rounded, key=lambda knot: abs(knot - middle))
    yield Piece(index, centre, 0)
    if function and centre > floor:
        yield Piece(index, centre, 0, function, floor)
    for knot in rounded:
        for side in (1, -1):
            if np.count_nonzero((sample - knot) * side > 0) >= _FEWEST_BEYOND:
                yield Piece(index, knot, side, function if knot > floor else "", floor)


def term_values(terms: Sequence[Term], raw: Array) -> Array:
    """(terms, rows). `raw` has a row for every feature."""
    known = {piece: piece.values(raw[piece.feature]) for piece in set().union(*terms)}
    values = np.ones((len(terms), raw.shape[1]))
    for row, term in zip(values, terms, strict=True):
        for piece in term:
            row *= known[piece]
    return values


def written_term(term: Term, features: Sequence[Node]) -> Node:
    factors = [piece.written(features[piece.feature]) for piece in term]
    return reduce(partial(make, "*"), factors) if factors else ONE
