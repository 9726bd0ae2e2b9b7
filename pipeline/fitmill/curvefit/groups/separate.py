"""A fit for each group of rows. Small groups are searched many at once.

A batch gets a few independent starts a group. Groups whose starts disagree, or whose residuals
keep a pattern, get more; those still in doubt get the full search, one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.auto.plausibility import has_pole, implausibility
from fitmill.curvefit.auto.sampling import SAMPLE_ROWS
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.jacobian import Assess, Solution
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, descend, projected
from fitmill.curvefit.local.reweighting import least_deviant, reweigh
from fitmill.curvefit.method import Method, solve
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, generator, run_inline

_BATCH_VALUES = 24_000
_CONTESTANTS, _PILOTS = 8, 16
_TOLERANCE, _FINAL_TOLERANCE, _MOST_STEPS = 1e-9, 1e-17, 40


@dataclass(frozen=True)
class Groups:
    """A problem whose rows are sorted by group. Groups of like size share a batch."""

    whole: Problem
    starts: Array
    counts: Array
    method: Method

    @cached_property
    def is_batchable(self) -> bool:
        model = self.whole.model
        return model.abilities.is_vectorised and not (self.method.strategy or model.structure.steps)

    @cached_property
    def batches(self) -> list[Array]:
        order = np.argsort(self.counts, kind="stable")
        sizes, found, first = self.counts[order], [], 0
        slack = 1.5 if self.whole.noise.is_least_squares else 1  # Padding would bias a median.
        while first < len(order):
            end = first + 1
            if self.is_batchable and sizes[first] <= SAMPLE_ROWS:
                end = int(
                    np.searchsorted(sizes, min(slack * sizes[first], SAMPLE_ROWS), side="right")
                )
                end = min(end, first + _BATCH_VALUES // sizes[end - 1])
            found.append(order[first:end])
            first = end
        return found

    def batch(self, unit: int) -> Problem:
        """A unit's problem: a batch, or one plain table for a group that is searched alone."""
        members = self.batches[unit]
        starts, counts = self.starts[members, None], self.counts[members, None]
        if len(members) == 1:
            return self.whole.subset(slice(starts[0, 0], starts[0, 0] + counts[0, 0]))
        places = np.arange(counts.max())
        batch = self.whole.subset(starts + np.minimum(places, counts - 1))
        if batch.root_weights is not None:
            batch.root_weights[places >= counts] = 0
        return batch

    def plan(self, passes: int) -> Plan:
        return Plan(
            len(self.batches),
            passes * self.whole.rows * self.whole.model.terms_and_slopes.operations,
        )

    def in_order(self, inferences: Sequence[Inference]) -> Inference:
        return Inference.stacked(inferences)[np.argsort(np.concatenate(self.batches))]


@portable
@dataclass(frozen=True)
class FitEach(UnitStage[Groups, Inference]):
    """The result is an `Inference` with a row for each group; one that failed has NaN."""

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(100)

    def evaluate_unit(self, problem: Groups, unit: int) -> Inference:
        batch = problem.batch(unit)
        values, confirmed = search_each(batch, problem.method, unit)
        return infer(batch, run_inline(Assess(values), batch), confirmed)

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        total = float(found.rss[np.isfinite(found.rss)].sum())
        return Step(found, Progress(total, total, len(found.rss)))


def search_each(batch: Problem, method: Method, unit: int) -> tuple[Array, Array]:
    """Return each member's parameters, and whether restarts confirmed them."""
    if not batch.is_batch:
        solution = _search_alone(batch, method)
        return solution.values[None], np.array([solution.confirmed])
    if batch.noise.is_least_squares:
        return _least_squares(batch, unit)
    starts, confirmed = zip(*(_least_squares(pilot, unit) for pilot in batch.pilots), strict=True)
    optima = [reweigh(batch, values) for values in starts]
    best = least_deviant(batch, optima)
    return np.choose(best[:, None], optima), np.choose(best, confirmed)


def _least_squares(batch: Problem, unit: int) -> tuple[Array, Array]:
    model, count = batch.model, len(batch.response)
    searched, doubtful = np.empty((count, 0)), np.empty(0, int)
    if not model.is_linear:
        searched, doubtful = _search_together(batch, generator(batch.seed, 2, unit))
    confirmed = np.ones(count, bool)
    for member in doubtful:
        own = batch.observations.members(member).subset(slice(batch.counts[member]))
        solution = _search_alone(replace(batch, observations=own, noise=Gaussian()), Method())
        searched[member], confirmed[member] = solution.values[model.nonlinear], solution.confirmed
    point, _ = descend(
        batch, canonical(batch, searched), _FINAL_TOLERANCE, _MOST_STEPS, damping=NEAR_DAMPING
    )
    return np.where(np.isinf(point.rss[:, None]), np.nan, point.joined(batch)), confirmed


def _search_alone(problem: Problem, method: Method) -> Solution:
    try:
        return run_inline(solve(problem, method), problem)
    except InputError:
        return Solution(np.full(len(problem.start), np.nan), False, [])


def _search_together(batch: Problem, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return each member's searched parameters, and the members that are still in doubt."""
    count, size = len(batch.response), len(batch.model.nonlinear)
    starts = 1 + size * (3 if batch.model.structure.angles else 1)
    if size > 1 and count > 4 * _PILOTS:  # Groups tend to be alike, so a few show the way.
        pilots, _, _ = _restart(batch.members(rng.permutation(count)[:_PILOTS]), rng, 2 * starts)
        searched, agreeing, soundness = _restart(
            batch, rng, starts - 2, rng.choice(pilots, (_CONTESTANTS, 2 * count))
        )
    else:
        searched, agreeing, soundness = _restart(batch, rng, starts)
    doubtful = np.flatnonzero((agreeing < 2) | (soundness < 2))
    if len(doubtful):
        suggested = rng.choice(searched, (_CONTESTANTS, 2 * len(doubtful)))
        suggested[:, : len(doubtful)] = searched[doubtful]
        searched[doubtful], agreeing, soundness = _restart(
            batch.members(doubtful), rng, 5 * starts, suggested
        )
        doubtful = doubtful[(agreeing < 3) | (soundness < 1)]
    return searched, doubtful


def _restart(
    batch: Problem, rng: np.random.Generator, starts: int, suggested: Array | None = None
) -> tuple[Array, Array, Array]:
    """Descend from each member's drawn starts, and from any suggested, each a tournament's winner.

    Returns the best, how many reached it, and its soundness: 0 if it is infinite or has a pole,
    1 if its residuals keep a pattern, and otherwise 2.
    """
    count = len(batch.response)
    everyone = np.arange(count)
    drawn = draw(batch, rng, _CONTESTANTS * starts * count, first_residual(batch))
    drawn = drawn.reshape(_CONTESTANTS, starts * count, -1)
    drawn = drawn if suggested is None else np.hstack([drawn, suggested])
    repeated = batch.members(np.resize(everyone, drawn.shape[1]))
    values = _winners(repeated, drawn)
    points, _ = descend(repeated, values, _TOLERANCE, _MOST_STEPS, records=np.full(count, np.inf))
    rss = points.rss.reshape(-1, count)
    lowest = rss.min(axis=0)
    agreeing = rss <= lowest + 10 * batch.margin(lowest)
    doubts = rss
    if batch.model.structure.angles:  # Of aliases that fit equally, take the slowest.
        doubts = np.where(
            agreeing, implausibility(repeated, points.joined(batch)).reshape(-1, count), np.inf
        )
    best = points.values.reshape(len(rss), count, -1)[doubts.argmin(axis=0), everyone]
    fit = projected(batch, best)
    is_finite = ~has_pole(batch, batch.model.joined(best, fit.coefficients)) & np.isfinite(lowest)
    pattern = np.vecdot(fit.residual[:, 1:], fit.residual[:, :-1]) / (
        lowest + batch.negligible(lowest)
    )
    return best, agreeing.sum(axis=0), is_finite * (1 + (pattern < 2.5 / np.sqrt(batch.counts)))


def _winners(batch: Problem, contestants: Array) -> Array:
    scores = np.array([projected(batch, each).rss for each in contestants])
    return np.asarray(contestants[scores.argmin(axis=0), np.arange(scores.shape[1])])
