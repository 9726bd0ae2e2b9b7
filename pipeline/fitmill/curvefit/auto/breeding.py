"""The candidates of a generation: fresh draws, partial restarts, and children of the optima.

A fresh draw is an independent restart. A partial restart is a known optimum with one term drawn
anew, which is how a misplaced peak or a missed period is found. Children come from the optima by
the recombination and Cauchy mutation of method `es`, on a signed log scale. Periodic formulas
also get the optima's overtones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitmill.curvefit.auto.canonical import wrapped
from fitmill.curvefit.auto.multistart import ALONE
from fitmill.curvefit.auto.overtones import overtones
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.box import EVERYWHERE, Box
from fitmill.curvefit.es.operators import Mutation, Population, mutate, recombine, reflect
from fitmill.curvefit.local.levenberg import projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_PARENTS = 4
_MOST_TOURNAMENTS = 32
_BRED_EVERY = 4  # One tournament in this many is of children.
_FRESH_EVERY = 3  # Of the rest, one in this many stays a fresh draw, so as to confirm the optimum.
_FROM_BEST = 0.7  # The chance that a partial restart is of the best optimum, not of any.
_TWO_TERMS = 0.3  # The chance that it draws a second term too, as when two peaks share a bump.
_STEP_DECADES = (-2.5, 0)  # Of children's steps: from a fraction of a percent, to a factor of e.
_LARGEST_LOG = 50  # Keeps a Cauchy step from overflowing.


class Brood(NamedTuple):
    entrants: Array  # (tournaments, entrants, nonlinear parameters)
    is_independent: Array  # For each tournament, whether it owes nothing to the known optima.


def breed(
    problem: Problem, rng: np.random.Generator, optima: Array, frequencies: Sequence[Array]
) -> Brood:
    """`optima` are the known ones, best first. `frequencies` are as `draw` takes them."""
    size = len(problem.model.nonlinear)
    a_parameter = 4 if problem.model.abilities.is_vectorised else 2
    tournaments = min(a_parameter * (2 + size), _MOST_TOURNAMENTS)
    shape = (-1, ALONE.entrants, size)
    if not len(optima):
        count = tournaments * ALONE.entrants
        drawn = draw(problem, rng, count, first_residual(problem), frequencies)
        return Brood(drawn.reshape(shape), np.ones(tournaments, bool))
    parents = optima[:_PARENTS]
    bred = tournaments // _BRED_EVERY
    residual = projected(problem, parents[:1]).residual
    drawn = draw(problem, rng, (tournaments - bred) * ALONE.entrants, residual, frequencies)
    children = _children(rng, parents, drawn, bred, problem.nonlinear_box)
    drawn = drawn.reshape(shape)
    is_partial = _restart_partly(rng, parents, drawn, problem.model.structure.term_masks)
    # A Cauchy step may take a phase so far that rounding blurs it.
    related = reflect(wrapped(problem, children), problem.nonlinear_box).reshape(shape)
    if problem.model.structure.frequencies:
        related = np.concatenate(
            [related, overtones(problem, rng, parents, residual, tournaments // 2)]
        )
    return Brood(
        np.concatenate([drawn, related]),
        np.concatenate([~is_partial, np.zeros(len(related), bool)]),
    )


def _restart_partly(
    rng: np.random.Generator, parents: Array, entrants: Array, term_masks: Array
) -> Array:
    """Give most tournaments a parent's values in all but a term, in place. Returns which."""
    terms = term_masks[~term_masks.all(axis=1)]
    if not len(terms):
        return np.zeros(len(entrants), bool)
    is_partial = np.arange(len(entrants)) % _FRESH_EVERY > 0
    for turn, tournament in enumerate(np.flatnonzero(is_partial)):
        parent = parents[0 if rng.random() < _FROM_BEST else rng.integers(len(parents))]
        kept = ~terms[turn % len(terms)]
        if len(terms) > 2 and rng.random() < _TWO_TERMS:
            kept = kept & ~terms[rng.integers(len(terms))]
        entrants[tournament][:, kept] = parent[kept]
    return is_partial


def _children(
    rng: np.random.Generator, parents: Array, drawn: Array, tournaments: int, box: Box
) -> Array:
    """The spread of the `drawn` candidates sets each parameter's scale."""
    low, middle, high = np.quantile(drawn, [0.25, 0.5, 0.75], axis=0)
    centre = np.where(np.abs(middle) > 2 * (high - low), middle, 0)  # As for a year or a timestamp.
    unit = np.quantile(np.abs(drawn - centre), 0.1, axis=0)  # Below this, the scale is linear.
    unit = np.where(unit > 0, unit, 1)
    logs = Population(np.arcsinh((parents - centre) / unit), np.ones_like(parents))
    children = recombine(rng, logs, tournaments * ALONE.entrants)
    # Descent has moved the parents, so their step sizes mean nothing. Each tournament tries one.
    sizes = np.repeat(10 ** rng.uniform(*_STEP_DECADES, tournaments), ALONE.entrants)
    children = Population(children.values, children.steps * sizes[:, None])
    mutated = mutate(rng, children, Mutation(), EVERYWHERE).values
    return reflect(centre + unit * np.sinh(np.clip(mutated, -_LARGEST_LOG, _LARGEST_LOG)), box)
