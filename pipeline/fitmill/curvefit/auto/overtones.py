"""Candidates at a known optimum's related frequencies.

A periodogram shows the strongest line, which may be a harmonic, a sideband or the next fringe of
the true frequency. Descent can't leave it, but the right one is a simple ratio or step away.
"""

import numpy as np

from fitmill.curvefit.auto.multistart import ALONE
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.es.operators import reflect
from fitmill.curvefit.problem import Problem
from fitmill.formula.algebra import derivative
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_RATIOS = np.array([2, 3, 4, 5, 3 / 2, 4 / 3])  # And their reciprocals.
_MOST_FRINGES = 4  # Half turns over the data.
_FROM_BEST = 0.6  # The chance of each parent, given that no better one was taken.


def overtones(
    problem: Problem, rng: np.random.Generator, parents: Array, tournaments: int
) -> Array:
    """(tournaments, entrants, parameters). Each tournament retunes its entrants in one way."""
    structure = problem.model.structure
    tuning = structure.frequencies
    fresh = draw(problem, rng, tournaments * ALONE.entrants, first_residual(problem))
    entrants = fresh.reshape(tournaments, ALONE.entrants, -1)
    # At another frequency, a parent's phases mean nothing.
    inherited = [index for index in range(parents.shape[1]) if index not in structure.phases]
    for turn, own in enumerate(entrants):
        parent = parents[min(rng.geometric(_FROM_BEST), len(parents)) - 1]
        if len(tuning) > 1 and turn % 2:
            pair = rng.choice(tuning, 2, replace=False)
            if turn // 2 % 2:
                _beat(rng, own, pair)
            else:
                _sidebands(rng, own, parent, pair)
            continue
        own[:, inherited] = parent[inherited]
        index = rng.choice(tuning)
        if turn // 2 % 2:
            fringes = rng.integers(1, _MOST_FRINGES + 1) * rng.choice([-1, 1])
            own[:, index] += _half_turn(problem, parent, index) * rng.normal(fringes, 0.5, len(own))
        else:
            own[:, index] *= rng.permutation(np.resize([*_RATIOS, *1 / _RATIOS], len(own)))
    return reflect(entrants, problem.nonlinear_box)


def _beat(rng: np.random.Generator, entrants: Array, pair: Array) -> None:
    """From two lines of the spectrum, the carrier and the modulation that would make them.

    The parameters may be frequencies or periods, so entrants take them as either.
    """
    power = rng.choice([1, -1], len(entrants))
    first, second = np.abs(entrants[:, pair].T) ** power
    are_sidebands = rng.random(len(entrants)) < 0.5  # Or else the first is the carrier itself.
    carrier = np.where(are_sidebands, (first + second) / 2, first)
    entrants[:, pair] = (np.array([carrier, np.abs(second - carrier)]) ** power).T


def _sidebands(rng: np.random.Generator, entrants: Array, parent: Array, pair: Array) -> None:
    """The parent's carrier may be a sideband, and its modulation a multiple of the true one."""
    slow, fast = sorted(pair, key=lambda index: abs(parent[index]))
    entrants[:, slow] = parent[slow] / rng.choice([1, 2, 2, 3])
    steps = rng.choice([1, 1, 2, 2, 3, 4]) * rng.choice([-1, 1], len(entrants))
    entrants[:, fast] = parent[fast] + steps * entrants[:, slow]


def _half_turn(problem: Problem, values: Array, index: int) -> float:
    """The change in a parameter that winds an angle by half a turn more over the data."""
    structure = problem.model.structure
    known = problem.known | dict(zip(structure.nonlinear, values, strict=True))
    slopes = (derivative(angle, structure.nonlinear[index]) for angle in structure.angles)
    steepest = max(np.ptp(evaluate(slope, known)) for slope in slopes)
    return float(np.pi / steepest) if steepest > 0 else 0.0
