"""The multistart for a batch: a few starts for every member at once, and more where in doubt.

A member is in doubt if its starts disagree, or if its best optimum looks unsound.
"""

from typing import NamedTuple

import numpy as np

from fitmill.curvefit.auto.multistart import BATCHED, alias_order, winners
from fitmill.curvefit.auto.plausibility import has_pole
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.local.levenberg import projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_FORERUNNERS = 16  # Groups tend to be alike, so a few are fitted first to show the way.
_BORROWED = 2  # A member's tournaments among other members' optima.
_SECOND_EFFORT = 5  # Times the starts, for the members in doubt.
_PATTERN = 2.5  # Standard errors of the residuals' serial correlation: 0.6% by chance.
_ODD_VARIANCE = 1.5  # Times the median member's.


class _Best(NamedTuple):
    """Each member's best optimum."""

    values: Array  # (members, nonlinear parameters)
    finds: Array  # How many starts reached it.
    is_sound: Array  # It is finite, and has no pole.
    is_patternless: Array  # Its residuals look like noise.
    variance: Array


def search_batch(batch: Problem, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return each member's nonlinear parameters, and the members that are still in doubt."""
    members = len(batch.response)
    size = len(batch.model.nonlinear)
    starts = 1 + size * (3 if batch.model.structure.angles else 1)  # Angles make many optima.
    if size > 1 and members > 4 * _FORERUNNERS:
        forerunners = batch.members(rng.permutation(members)[:_FORERUNNERS])
        known = _multistart(forerunners, rng, 2 * starts).values
        first = _multistart(batch, rng, starts - _BORROWED, _borrowed(rng, known, members))
    else:
        first = _multistart(batch, rng, starts)
    values = first.values
    doubtful = np.flatnonzero((first.finds < 2) | ~first.is_sound | ~first.is_patternless)
    if not len(doubtful):
        return values, doubtful
    suggested = _borrowed(rng, values, len(doubtful))
    suggested[:, : len(doubtful)] = values[doubtful]  # So that none ends worse than it was.
    second = _multistart(batch.members(doubtful), rng, _SECOND_EFFORT * starts, suggested)
    values[doubtful] = second.values
    # If all members have a pattern, the formula is at fault, and no search would help.
    is_odd = ~second.is_patternless & (second.variance > _ODD_VARIANCE * np.median(first.variance))
    return values, doubtful[(second.finds < 3) | ~second.is_sound | is_odd]


def _borrowed(rng: np.random.Generator, optima: Array, members: int) -> Array:
    return rng.choice(optima, (BATCHED.entrants, _BORROWED * members))


def _multistart(
    batch: Problem, rng: np.random.Generator, starts: int, suggested: Array | None = None
) -> _Best:
    """Hold `starts` tournaments of drawn candidates a member, and any `suggested`.

    Entrants have the shape (entrants, tournaments, parameters). Tournaments take members in turn.
    """
    members = len(batch.response)
    entrants = draw(batch, rng, BATCHED.entrants * starts * members, first_residual(batch))
    entrants = entrants.reshape(BATCHED.entrants, starts * members, -1)
    if suggested is not None:
        entrants = np.hstack([entrants, suggested])
    repeated = batch.members(np.resize(np.arange(members), entrants.shape[1]))
    scores = np.array([projected(repeated, candidates).rss for candidates in entrants])
    chosen = winners(entrants.swapaxes(0, 1), scores.T)
    points, _ = BATCHED.race(repeated, chosen, np.full(members, np.inf))
    rss = points.rss.reshape(-1, members)  # (starts, members)
    lowest = rss.min(axis=0)
    is_lowest = BATCHED.agree(batch, lowest, rss)
    order = rss
    if batch.model.structure.angles:
        order = np.where(is_lowest, alias_order(repeated, points.values).reshape(rss.shape), np.inf)
    values = winners(points.values.reshape(*rss.shape, -1).swapaxes(0, 1), order.T)
    fit = projected(batch, values)
    is_sound = np.isfinite(lowest) & ~has_pole(batch, batch.model.joined(values, fit.coefficients))
    neighbours = np.vecdot(fit.residual[:, 1:], fit.residual[:, :-1])
    correlation = neighbours / (lowest + batch.negligible(lowest))
    is_patternless = correlation < _PATTERN / np.sqrt(batch.counts)
    return _Best(values, is_lowest.sum(axis=0), is_sound, is_patternless, lowest / batch.counts)
