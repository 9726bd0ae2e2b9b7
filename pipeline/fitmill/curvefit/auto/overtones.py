"""Candidates at a known optimum's related frequencies.

A periodogram shows the strongest line, which may be a harmonic, a sideband or the next fringe of
the true frequency. Descent can't leave it, but the right one is a simple ratio or step away.
"""

from enum import Enum, auto
from itertools import cycle

import numpy as np

from fitmill.curvefit.auto.multistart import ALONE
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.es.operators import reflect
from fitmill.curvefit.problem import Problem
from fitmill.formula.algebra import derivative
from fitmill.formula.nodes import Node
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

_RATIOS = np.array([2, 3, 4, 5, 3 / 2, 4 / 3])  # And their reciprocals.
_MOST_FRINGES = 4  # Half turns over the data.
_HOPS = (-3, -2, -1, -1, -0.5, 0.5, 1, 1, 2, 3)  # Half turns.
_RAMPS = (-2, -1, 0, 0, 0, 0, 1, 2)  # Half turns over the data.
_FROM_BEST = 0.6  # The chance of each parent, given that no better one was taken.


class _Move(Enum):
    RATIO = auto()
    FRINGE = auto()
    BEAT = auto()
    SIDEBANDS = auto()
    LEFT_OVER = auto()  # To a frequency in the residuals, where an envelope alone was fitted.
    HOP = auto()  # To other crests, where no free phase can slide there.


def overtones(
    problem: Problem, rng: np.random.Generator, parents: Array, residual: Array, tournaments: int
) -> Array:
    """(tournaments, entrants, parameters). Each tournament retunes its entrants in one way.

    `residual` is that of the best parent.
    """
    structure = problem.model.structure
    tuning = structure.frequencies
    moves = [_Move.RATIO, _Move.FRINGE]
    if len(tuning) > 1 and len(structure.angles) > 1:
        moves += [_Move.SIDEBANDS, _Move.BEAT]
    if structure.anchored_phases or not structure.phases:
        moves += [_Move.HOP, _Move.LEFT_OVER]
    fresh = draw(problem, rng, tournaments * ALONE.entrants, first_residual(problem))
    entrants = fresh.reshape(tournaments, ALONE.entrants, -1)
    # At another frequency, a parent's phases mean nothing.
    loose = set(structure.phases).difference(structure.anchored_phases)
    inherited = [index for index in range(parents.shape[1]) if index not in loose]
    for own, move in zip(entrants, cycle(moves), strict=False):
        parent = parents[min(rng.geometric(_FROM_BEST), len(parents)) - 1]
        index = int(rng.choice(tuning))
        if move not in (_Move.BEAT, _Move.SIDEBANDS):
            own[:, inherited] = parent[inherited]
        match move:
            case _Move.RATIO:
                own[:, index] *= rng.permutation(np.resize([*_RATIOS, *1 / _RATIOS], len(own)))
            case _Move.FRINGE:
                fringes = rng.integers(1, _MOST_FRINGES + 1) * rng.choice([-1, 1])
                step = _half_turn(problem, parent, index)
                own[:, index] += step * rng.normal(fringes, 0.5, len(own))
            case _Move.BEAT:
                _beat(rng, own, rng.choice(tuning, 2, replace=False))
            case _Move.SIDEBANDS:
                _sidebands(rng, own, parent, rng.choice(tuning, 2, replace=False))
            case _Move.LEFT_OVER:
                own[:, index] = draw(problem, rng, len(own), residual)[:, index]
            case _Move.HOP:
                own[:] = _rewound(problem, rng, parent, len(own))
    return reflect(entrants, problem.nonlinear_box)


def _rewound(problem: Problem, rng: np.random.Generator, parent: Array, count: int) -> Array:
    """Move all of an angle's parameters together, so that each crest takes another's place."""
    structure = problem.model.structure
    angle = structure.angles[rng.integers(len(structure.angles))]
    moved = structure.indices(angle)
    slopes = np.array([_slope(problem, parent, angle, index) for index in moved])
    units = np.abs(slopes).max(axis=1)
    slopes = np.nan_to_num(slopes / units[:, None])
    along = np.linspace(0, 1, problem.rows)
    ramps = rng.choice(_RAMPS, (count, 1)) * (along - rng.random((count, 1)))
    wanted = np.pi * (rng.choice(_HOPS, (count, 1)) + ramps)
    entrants = np.tile(parent, (count, 1))
    entrants[:, moved] += np.nan_to_num(wanted @ np.linalg.pinv(slopes) / units)
    return entrants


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
    angles = problem.model.structure.angles
    steepest = max(np.ptp(_slope(problem, values, angle, index)) for angle in angles)
    return float(np.pi / steepest) if steepest > 0 else 0.0


def _slope(problem: Problem, values: Array, angle: Node, index: int) -> Array:
    """An angle's derivative by a parameter, on each row."""
    parameters = problem.model.structure.nonlinear
    known = problem.known | dict(zip(parameters, values, strict=True))
    return np.broadcast_to(evaluate(derivative(angle, parameters[index]), known), problem.rows)
