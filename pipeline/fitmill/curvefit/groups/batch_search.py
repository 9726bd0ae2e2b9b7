"""The multistart for a batch: a few starts for every member at once, and more where in doubt.

A few members are searched first, to show the way and how hard it is. If no wrong optimum of theirs
could pass for the right one, a member that one start fits closely needs no more. Others need
starts that agree, on an optimum that looks sound.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.auto.contenders import noise_ceiling
from fitmill.curvefit.auto.multistart import BATCHED, form_order, negatives, winners
from fitmill.curvefit.auto.patterns import serial_score
from fitmill.curvefit.auto.plausibility import has_pole
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.groups.batches import BATCH_VALUES, usual_starts
from fitmill.curvefit.local.levenberg import Point, projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.numerics.parts import count_parts, part

_FORERUNNERS = 16
_BORROWED = 2  # A member's tournaments among other members' optima.
_SECOND_EFFORT = 5  # Times the starts, for the members in doubt.
_MOST_STARTS = 35  # More would cost as much as a search of the member's own.
_PATTERN = 2.5  # Standard errors of the residuals' serial correlation: 0.6% by chance.
_ODD_VARIANCE = 2.5  # Times the median member's.
_ODD_TERM = 0.3  # Likewise.
_LOOKS_RIGHT = 2  # A wrong optimum within this many times the RSS may leave no clear pattern.
_CLOSE_FIT = 0.1  # The share of the response's squares that is left.
_ARRIVED = 1e-6  # The share of the RSS that a further step promises.


@dataclass
class _Best(Rows):
    """Each member's best optimum."""

    values: Array  # (members, nonlinear parameters)
    rss: Array
    next_rss: Array  # Of the next best optimum that a start reached.
    finds: Array  # How many starts reached it.
    has_arrived: Array
    is_sound: Array  # It is finite, and has no pole.
    pattern: Array  # Its residuals' serial correlation, in standard errors.
    weakest: Array  # The size of its smallest term, over the response's.


class Searched(NamedTuple):
    values: Array  # (members, nonlinear parameters)
    doubtful: Array  # The members that need a search of their own.
    suspects: Array  # Those that may, the likeliest first. Or the formula may not suit them.


def search_batch(batch: Problem, rng: np.random.Generator) -> Searched:
    starts = usual_starts(batch.model)
    best, is_settled = _first_effort(batch, rng, starts)
    is_settled &= ~_is_odd(batch, best) & ~_has_odd_signs(batch, best)
    _search_again(batch, rng, best, ~is_settled, _more(starts))
    has_rival = best.next_rss <= noise_ceiling(batch, best.rss, batch.counts)
    is_doubtful = (~is_settled & (best.finds < 3)) | ~best.is_sound | has_rival
    suspects = np.flatnonzero(_is_odd(batch, best) & ~is_doubtful)
    unexplained = (best.rss / batch.total_squares)[suspects]
    order = np.argsort(-unexplained, kind="stable")
    return Searched(best.values, np.flatnonzero(is_doubtful), suspects[order])


def _more(starts: int) -> int:
    return min(_SECOND_EFFORT * starts, _MOST_STARTS)


def _first_effort(batch: Problem, rng: np.random.Generator, starts: int) -> tuple[_Best, Array]:
    """Each member's optimum, and a mask of those that can be trusted if nothing is odd."""
    members = len(batch.response)
    if members <= 2 * _FORERUNNERS:
        best = _multistart(batch, rng, _more(starts))
        return best, (best.finds >= 3) & best.is_sound
    known = _multistart(batch.members(rng.permutation(members)[:_FORERUNNERS]), rng, 2 * starts)
    if (known.next_rss < _LOOKS_RIGHT * known.rss).any():
        best = _multistart(batch, rng, 2 * starts, _borrowed(rng, known.values, _BORROWED, members))
        return best, (best.finds > starts) & best.is_sound
    best = _multistart(batch, rng, 0, _borrowed(rng, known.values, 1, members))
    is_close = best.has_arrived & best.is_sound & (best.rss < _CLOSE_FIT * batch.total_squares)
    is_close &= ~_is_odd(batch, best)
    _search_again(batch, rng, best, ~is_close, starts)
    return best, is_close | ((best.finds > max(2, starts / 2)) & best.is_sound)


def _is_odd(batch: Problem, best: _Best) -> Array:
    variances = best.rss / batch.counts
    is_noisier = variances > _ODD_VARIANCE * np.median(variances)
    has_idle_term = best.weakest < _ODD_TERM * np.median(best.weakest)
    is_odd = (best.pattern > _PATTERN) | is_noisier | has_idle_term
    return np.asarray(is_odd & batch.is_noisy(best.rss))


def _has_odd_signs(batch: Problem, best: _Best) -> Array:
    """More negative parameters than most members have may be another form of the same curve."""
    counts = negatives(batch, best.values)
    usual = np.median(counts)
    odd = np.flatnonzero(counts > usual)
    counts[odd] = negatives(batch, canonical(batch.members(odd), best.values[odd]))
    return np.asarray(counts > usual)


def _search_again(
    batch: Problem, rng: np.random.Generator, best: _Best, is_wanted: Array, starts: int
) -> None:
    members = np.flatnonzero(is_wanted)
    if len(members):
        suggested = _borrowed(rng, best.values, _BORROWED, len(members))
        suggested[:, 0] = best.values[members]  # So that none ends worse than it was.
        best[members] = _multistart(batch.members(members), rng, starts, suggested)


def _borrowed(rng: np.random.Generator, optima: Array, tournaments: int, members: int) -> Array:
    return rng.choice(optima, (BATCHED.entrants, tournaments, members))


def _multistart(
    batch: Problem, rng: np.random.Generator, starts: int, suggested: Array | None = None
) -> _Best:
    """Hold `starts` tournaments of drawn candidates a member, and any `suggested`.

    Entrants have the shape (entrants, tournaments, members, parameters).
    """
    members = len(batch.response)
    if suggested is None:
        suggested = np.empty((BATCHED.entrants, 0, members, len(batch.model.nonlinear)))
    size = max(1, BATCH_VALUES // batch.rows // (starts + suggested.shape[1]))
    found = []
    for number in range(count_parts(members, size)):
        own = batch.members(part(number, size))
        entrants = suggested[:, :, part(number, size)]
        if starts:
            count = BATCHED.entrants * starts * len(own.response)
            drawn = draw(own, rng, count, first_residual(own))
            entrants = np.hstack([entrants, drawn.reshape(-1, starts, *entrants.shape[2:])])
        found.append(_race(own, entrants.reshape(BATCHED.entrants, -1, entrants.shape[3])))
    return _Best.stacked(found)


def _race(batch: Problem, entrants: Array) -> _Best:
    """`entrants` is (entrants, tournaments, parameters), and tournaments take members in turn."""
    members = len(batch.response)
    repeated = batch.members(np.resize(np.arange(members), entrants.shape[1]))
    scores = np.array([projected(repeated, candidates).rss for candidates in entrants])
    chosen = winners(entrants.swapaxes(0, 1), scores.T)
    points, _ = BATCHED.race(repeated, chosen, np.full(members, np.inf))
    rss = points.rss.reshape(-1, members)  # (starts, members)
    has_arrived = (points.gain <= _ARRIVED * points.rss).reshape(rss.shape)
    lowest = rss.min(axis=0)
    is_lowest = BATCHED.agree(batch, lowest, rss)
    order = np.where(is_lowest, form_order(repeated, points.values).reshape(rss.shape), np.inf)
    best = points[order.argmin(axis=0) * members + np.arange(members)]
    values = best.joined(batch)
    return _Best(
        values=best.values,
        rss=lowest,
        next_rss=np.where(has_arrived & ~is_lowest, rss, np.inf).min(axis=0),
        finds=is_lowest.sum(axis=0),
        has_arrived=(has_arrived & is_lowest).any(axis=0),
        is_sound=np.isfinite(lowest) & ~has_pole(batch, values),
        pattern=serial_score(batch, batch.residuals(values)),
        weakest=_weakest_term(batch, best),
    )


def _weakest_term(batch: Problem, best: Point) -> Array:
    """Where several terms are searched for, one that is all but idle has often lost its feature."""
    searched = np.flatnonzero([term.has_parameters for term in batch.model.structure.basis])
    if len(searched) < 2 or len(batch.model.structure.term_masks) < 2:
        return np.ones(len(best.rss))
    basis = batch.model.terms(best.values, batch.observations)
    sizes = [
        np.linalg.norm(basis[term] * best.coefficients[:, [term]], axis=1) for term in searched
    ]
    return np.asarray(np.min(sizes, axis=0) / np.sqrt(batch.total_squares))
