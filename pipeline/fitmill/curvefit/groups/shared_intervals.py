"""Intervals where groups share parameters.

A shared parameter's profile refits every group. That would cost too much for each group's own
parameters, so theirs refit one group with the shared values held, to a height that makes up for
holding them. They are then stretched to any value that a shared parameter's profile reached.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.joint import BatchFit, Joint
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.inference.crossings import Probes, crossings
from fitmill.curvefit.inference.derived import quantities
from fitmill.curvefit.inference.profile import (
    NEARLY_LINEAR,
    TOLERANCES,
    USUAL_PASSES,
    needs_profile,
    profiled_ends,
)
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import leaves
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Stage, Step, UnitStage, run_inline

_SIDES = np.array([-1, 1])


def begin(problem: Groups, shared: Array, found: Inference) -> Stage[Groups, Inference] | Inference:
    """`found` has the scale and the degrees of freedom of the joint fit."""
    interval = problem.method.interval
    is_uneven = found.is_uneven
    if is_uneven.any():  # A shared parameter draws on the rows of all groups.
        widening = np.where(is_uneven[:, None], found.widening, 1)[:, shared]
        dof = np.where(is_uneven[:, None], found.uneven_dof, found.rows[:, None])[:, shared]
        found.widening[:, shared] = np.sqrt(np.mean(widening**2, axis=0))
        found.uneven_dof[:, shared] = np.minimum(dof.sum(axis=0), found.dof[0])
    found.set_t_intervals(problem.whole.noise, interval)
    found.ends[:, shared] = found.ends[_spokesman(found), shared]
    return SharedProfiles(shared, found) if needs_profile(problem.whole, interval) else found


def _followers(whole: Problem, index: int) -> list[int]:
    """The quantities that are derived from one parameter alone."""
    numbered = enumerate(whole.derived, len(whole.start))
    alone = [whole.model.parameters[index]]
    return [number for number, node in numbered if leaves([node], "parameter") == alone]


def _around(estimates: Array, reached: Array) -> Array:
    """Where both ends fall on one side, the way between them had a pole or a turn."""
    lower, upper = np.sort(reached).T
    lower = np.where(lower > estimates, -np.inf, lower)
    return np.column_stack([lower, np.where(upper < estimates, np.inf, upper)])


def _spokesman(found: Inference) -> int:
    """A group that was fitted, and has uneven scatter if any has."""
    return int(np.lexsort([~found.is_uneven, ~np.isfinite(found.rss)])[0])


@portable
@dataclass(frozen=True)
class SharedProfiles(UnitStage[Groups, Inference]):
    """There is a unit for each batch, and then one for each shared parameter."""

    shared: Array
    found: Inference

    def plan(self, problem: Groups) -> Plan:
        plan = problem.plan(USUAL_PASSES * len(problem.whole.start))
        return Plan(plan.units + len(self.shared), plan.work)

    def _own(self, problem: Groups) -> Array:
        return np.delete(self.found.every_quantity, self.shared)

    def evaluate_unit(self, problem: Groups, unit: int) -> Array:
        if unit >= len(problem.batches):
            index = self.shared[unit - len(problem.batches)]
            working = problem.working(self.found.values)
            return _JointProfile(working, self.shared, self.found, index).reached()
        found = self.found[problem.batches[unit]]
        pins = np.full_like(found.values, np.nan)
        pins[:, self.shared] = found.values[:, self.shared]
        batch = replace(problem.batch(unit), pins=pins)
        own = self._own(problem)
        return profiled_ends(batch, found, problem.method.interval, own)[:, own]

    def advance(self, problem: Groups, outputs: Sequence[Array]) -> Step[Inference]:
        batches = len(problem.batches)
        own = self._own(problem)
        ends = self.found.ends.copy()
        ends[np.ix_(np.concatenate(problem.batches), own)] = np.concatenate(outputs[:batches])
        for index, reached in zip(self.shared, outputs[batches:], strict=True):
            ends[:, index] = reached[:, index]
            for follower in _followers(problem.whole, index):
                ends[:, follower] = _around(
                    self.found.quantities[:, follower], reached[:, follower]
                )
            ends[:, own, 0] = np.minimum(ends[:, own, 0], reached[:, own].min(axis=2))
            ends[:, own, 1] = np.maximum(ends[:, own, 1], reached[:, own].max(axis=2))
        return Step(replace(self.found, ends=ends))


class _JointProfile:
    """Of one shared parameter. A probe's `values` are those of all groups, in one row."""

    def __init__(self, problem: Groups, shared: Array, found: Inference, index: int) -> None:
        self.problem = problem
        self.shared = shared
        self.found = found
        self.index = index
        self.is_fitted = np.isfinite(found.rss)
        self.lowest = problem.rss(found.values)[self.is_fitted].sum()
        self.member = _spokesman(found)
        self.ends = found.ends[self.member, index]
        self.error = np.hypot.reduce(found.root[self.member, index])
        self.height = (np.ptp(self.ends) / 2 / self.error) ** 2
        self.tolerance = TOLERANCES[problem.method.interval]
        self.last = np.stack([found.values, found.values])  # At each side's latest probe.

    def reached(self) -> Array:
        """Every quantity's value at each end of the interval: (groups, quantities, 2)."""
        found = self.found
        size = found.values.shape[1]
        covariances = np.matvec(found.root[:, :size], found.root[:, self.index] / self.error)
        guessed = found.values + _SIDES[:, None, None] * covariances * np.sqrt(self.height)
        ends = self.ends
        if self._needs_refits(guessed):
            box = self.problem.whole.box[self.index]
            places = np.full(2, found.values[self.member, self.index])
            centre = Probes(places, np.zeros(2), self.last.reshape(2, -1).copy())
            guess = Probes(self.ends, np.ones(2), guessed.reshape(2, -1))
            bounds = np.array([box.lower, box.upper])
            ends = crossings(self._refit, centre, guess, bounds, self.tolerance).place
        else:
            self.last = guessed
        reached = np.stack([quantities(self.problem.whole, own) for own in self.last], axis=2)
        reached[:, self.index] = ends
        return reached

    def _needs_refits(self, guessed: Array) -> bool:
        whole = self.problem.whole
        if not (self.height > 0 and whole.is_noisy(self.lowest).all()):
            return False
        rises = self._rise(
            np.array([self.problem.rss(own)[self.is_fitted].sum() for own in guessed])
        )
        is_allowed = whole.box.holds(guessed[:, self.is_fitted]).all()
        is_nearly_linear = is_allowed and (np.abs(rises - 1) < NEARLY_LINEAR).all()
        return self.problem.method.interval == "profile" or not is_nearly_linear

    def _rise(self, rss: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(rss - self.lowest, 0) / self.height))

    def _refit(self, sides: Array, places: Array, starts: Array) -> Probes:
        rss = np.empty(len(sides))
        for turn, side in enumerate(sides):
            fits = self._fits(places[turn], starts[turn].reshape(self.found.values.shape))
            order = np.concatenate(self.problem.batches)
            self.last[side, order] = np.concatenate([fit.values for fit in fits])
            rss[turn] = np.concatenate([fit.rss for fit in fits])[self.is_fitted[order]].sum()
        return Probes(places, self._rise(rss), self.last[sides].reshape(len(sides), -1))

    def _fits(self, place: float, starts: Array) -> list[BatchFit]:
        whole = self.problem.whole
        box = Box(whole.box.lower.copy(), whole.box.upper.copy())
        box.lower[self.index] = box.upper[self.index] = place
        starts = box.clip(starts)
        found = self.found
        fits = [
            BatchFit(starts[members], found.confirmed[members], found.rss[members], np.empty(0))
            for members in self.problem.batches
        ]
        trial = starts[np.newaxis, self.member, self.shared]
        tolerance = self.tolerance * self.height / (self.lowest + self.height)
        stage = Joint(self.shared, trial, fits, is_local=True, searches_left=0, tolerance=tolerance)
        return run_inline(stage, replace(self.problem, whole=replace(whole, box=box)))
