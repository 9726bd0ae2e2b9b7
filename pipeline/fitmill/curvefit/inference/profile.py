"""Profile intervals (Bates and Watts, Nonlinear Regression Analysis, 1988, section 6.1).

A parameter is moved, and the others refitted, until the RSS has risen by as much as it would at
the end of the t interval if the model were linear. That is where the F test rejects, and it
carries over any widening of the t interval. With a likelihood, its deviance is the misfit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.inference.covariance import Inference, unit_root
from fitmill.curvefit.inference.crossings import Probes, crossings
from fitmill.curvefit.inference.derived import quantities
from fitmill.curvefit.inference.refits import Holds, Refitter
from fitmill.curvefit.local.reweighting import weighted_at
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage

# How far the profile's t may be from the critical value at both ends of a t interval that is
# kept, as a share. If the two ends are off by this much each way, it still covers 94.6%.
NEARLY_LINEAR = 0.1
# Of the profile's t, before a last secant step, which about squares the error.
TOLERANCES = {"auto": 0.01, "profile": 1e-4}
_HASTY_TOLERANCE = 0.1  # For `auto` in a batch. Most ends then need one refit.
_OVERTAKEN = 1.05  # Times an end's distance from the estimate.
_FURTHER = 0.2  # Likewise: the first step on from there.
USUAL_PASSES = 10  # Over the rows, for each parameter.
_UNIT_VALUES = 16_384  # Parameters × rows, so that a unit's arrays stay in the cache.


@portable
@dataclass(frozen=True)
class Profile(UnitStage[Problem, Array]):
    """For one table, with some quantities to a unit. The result is (1, quantities, 2)."""

    inference: Inference
    interval: str

    def plan(self, problem: Problem) -> Plan:
        size = len(self.inference.every_quantity)
        work = size * USUAL_PASSES * problem.rows * problem.model.terms_and_slopes.operations
        return Plan(count_parts(size, problem.unit_size(_UNIT_VALUES)), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Reached:
        indices = self.inference.every_quantity[part(unit, problem.unit_size(_UNIT_VALUES))]
        return _Profiler(problem, self.inference, self.interval).follow(indices)

    def advance(self, problem: Problem, outputs: Sequence[Reached]) -> Step[Array]:
        return Step(
            _Profiler(problem, self.inference, self.interval).ends(Reached.stacked(outputs))
        )


def needs_profile(problem: Problem, interval: str) -> bool:
    is_straight = problem.model.is_linear and problem.box.is_open and not problem.derived
    is_straight &= problem.noise.is_least_squares or not problem.noise.has_likelihood
    return interval == "profile" or (interval == "auto" and not is_straight)


def profiled_ends(problem: Problem, found: Inference, interval: str, indices: Array) -> Array:
    """All intervals, with those at `indices` profiled as `interval` asks."""
    profiler = _Profiler(problem, found, interval)
    return profiler.ends(profiler.follow(indices))


@portable
@dataclass
class Reached(Rows):
    """Where some profiles end. Each is one side of one quantity of one member."""

    member: Array
    index: Array
    side: Array  # 0 for the lower end, and 1 for the upper.
    place: Array
    values: Array  # Of all parameters there.


class _Profiler:
    def __init__(self, problem: Problem, found: Inference, interval: str) -> None:
        self.found = found
        self.interval = interval
        is_hasty = problem.is_batch and interval == "auto"
        self.tolerance = _HASTY_TOLERANCE if is_hasty else TOLERANCES[interval]
        self.is_noisy = problem.is_noisy(found.rss)
        self.lowest = found.deviance
        self.root = found.root
        if problem.pins is not None or not problem.noise.has_likelihood:
            held = found.at_bound | found.flat
            if problem.pins is not None:
                held = held | ~np.isnan(problem.pins)
            self.root = unit_root(weighted_at(problem, found.values), found.values, held)
        if not problem.noise.has_likelihood:
            problem = weighted_at(problem, found.values)
            self.lowest = problem.rss(found.values)
        self.size = len(problem.start)
        self.errors = np.hypot.reduce(self.root, axis=2)
        self.heights = (np.ptp(found.ends, axis=2) / 2 / self.errors) ** 2  # The critical rises.
        if problem.model.abilities.is_integrated:
            problem = self._roughened(problem)
        self.problem = problem
        self.refitter = Refitter(problem, self.tolerance)

    def _roughened(self, problem: Problem) -> Problem:
        """Integrate no more finely than the profile is followed."""
        values = self.found.values
        length = self.tolerance * np.sqrt(np.fmin.reduce(self.heights, axis=None)) / 2
        observations = weighted_at(problem, values).observations
        problem = replace(problem, model=problem.model.roughened(values, observations, length))
        self.lowest = problem.noise.deviance(problem, values)
        return problem

    def follow(self, indices: Array) -> Reached:
        """Profile some quantities: with `auto`, only where the model isn't nearly linear."""
        heights = self.heights[:, indices]
        directions = self.root[:, indices] / self.errors[:, indices, None]
        # From the estimates to where a linear model would have them at each upper end.
        moves = directions @ self.root[:, : self.size].mT * np.sqrt(heights)[..., None]
        is_wanted = (heights > 0) & (heights < np.inf) & self.is_noisy[:, None]
        if self.interval == "auto":
            is_wanted &= ~self._is_nearly_linear(indices, moves)
        member, own, side = np.nonzero(is_wanted[..., None] & np.ones(2, bool))
        index = indices[own]
        values = self.found.values[member]
        guessed = values + np.where(side, 1, -1)[:, None] * moves[member, own]
        guess = Reached(member, index, side, self.found.ends[member, index, side], guessed)
        centre = Probes(self.found.quantities[member, index], np.zeros(len(member)), values)
        return self._crossings(centre, guess)

    def ends(self, reached: Reached) -> Array:
        """(members, quantities, 2)

        Where one profile has gone beyond another's end, that one was in the wrong valley, and
        goes on from there.
        """
        ends = self.found.ends.copy()
        if not len(reached.member):
            return ends
        ends[reached.member, reached.index, reached.side] = reached.place
        overtaken = self._overtaken(reached)
        if len(overtaken.member):
            centre = self._refit(overtaken, overtaken.place, overtaken.values)
            estimates = self.found.quantities[overtaken.member, overtaken.index]
            further = centre.place + _FURTHER * (centre.place - estimates)
            is_inside = centre.rise < 1
            guess = replace(overtaken, place=further, values=centre.values)
            again = self._crossings(centre[is_inside], guess[is_inside])
            ends[again.member, again.index, again.side] = again.place
        # A profile of an estimate at the edge of doubles may lose its way, and then sets no limit.
        outwards = np.array([-1, 1])
        is_lost = (ends - self.found.quantities[..., None]) * outwards < 0
        return np.where(is_lost, outwards * np.inf, ends)

    def _overtaken(self, reached: Reached) -> Reached:
        """The profiles that others went well beyond, each with the furthest such point."""
        members, count = self.found.quantities.shape
        points = np.full((members, 2 * count, count), np.nan)
        # A refit's mirror image is the same fit, and has gone no further.
        unmirrored = np.copysign(reached.values, self.found.values[reached.member])
        values = np.where(self.problem.model.even, unmirrored, reached.values)
        at_ends = quantities(self.problem, values)
        points[reached.member, 2 * reached.index + reached.side] = at_ends
        estimates = self.found.quantities[reached.member, reached.index]
        places = points[reached.member, :, reached.index]  # (profiles, points)
        shares = np.nan_to_num((places - estimates[:, None]) / (reached.place - estimates)[:, None])
        furthest = points[reached.member, shares.argmax(axis=1)]
        place = furthest[np.arange(len(furthest)), reached.index]
        beyond = replace(reached, place=place, values=furthest[:, : self.size])
        return beyond[shares.max(axis=1) > _OVERTAKEN]

    def _is_nearly_linear(self, indices: Array, moves: Array) -> Array:
        """Whether, at both ends of each move, the misfit and the quantity change as they should."""
        problem = self.problem
        members, count, size = moves.shape
        moved = self.found.values + np.stack([-moves, moves]).swapaxes(1, 2)
        by_call = (
            moved.reshape(-1, members, size) if problem.is_batch else [moved.reshape(-1, size)]
        )
        misfits = np.array([problem.noise.deviance(problem, own) for own in by_call])
        rises = np.sqrt(
            (misfits.reshape(2, count, members) - self.lowest) / self.heights.T[indices]
        )
        places = quantities(problem, moved.reshape(-1, size)).reshape(2, count, members, -1)
        own_places = places[:, np.arange(count), :, indices].swapaxes(0, 1)  # As `rises`.
        estimates = self.found.quantities.T[indices]
        shares = (own_places - estimates) / (self.found.ends.T[:, indices] - estimates)
        is_close = np.maximum(np.abs(rises / shares - 1), np.abs(rises - 1)) < NEARLY_LINEAR
        return np.asarray((is_close & problem.box.holds(moved).all(axis=3)).all(axis=0).T)

    def _crossings(self, centre: Probes, guess: Reached) -> Reached:
        if not len(guess.member):
            return guess
        unbounded = np.full(len(self.problem.derived), np.inf)
        lower = np.append(self.problem.box.lower, -unbounded)[guess.index]
        upper = np.append(self.problem.box.upper, unbounded)[guess.index]
        found = crossings(
            lambda positions, places, starts: self._refit(guess[positions], places, starts),
            centre,
            Probes(guess.place, np.ones(len(guess.place)), guess.values),
            np.where(guess.side, upper, lower),
            self.tolerance,
        )
        return replace(guess, place=found.place, values=found.values)

    def _refit(self, profiles: Reached, places: Array, starts: Array) -> Probes:
        own = profiles.member, profiles.index
        holds = Holds(*own, places, self.found.quantities[own], self.heights[own])
        misfits, values = self.refitter(holds, starts)
        risen = np.maximum(misfits - self.lowest[profiles.member], 0)
        return Probes(places, np.sqrt(risen / holds.height), values)
