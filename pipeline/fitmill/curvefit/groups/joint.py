"""The descent over parameters that groups share.

For given shared values the groups are independent, so each is refitted alone, and the descent
over the shared values sees only what the groups' own parameters can't absorb. The cost grows
with the number of groups, not with its square.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.multistart import MOST_STEPS
from fitmill.curvefit.box import EVERYWHERE
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.separate import USUAL_PASSES, search_each
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.local.blocked_qr import combined
from fitmill.curvefit.local.levenberg import MOVED_DAMPING, Descent, Point, descend, point_from
from fitmill.curvefit.local.projection import project
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, run_inline

_MOST_STEPS = 100
_MOST_SEARCHES = 4  # Once the descent ends, groups are searched anew, in case it stranded one.
_TOLERANCE = 1e-15
_OWN_TOLERANCE = 1e-18  # The groups' refits must be finer than the descent that they steer.
_REFIT_PASSES = 20


@portable
@dataclass(frozen=True)
class BatchFit:
    """One batch's groups, fitted with the shared parameters held at some values."""

    values: Array  # (members, all parameters)
    confirmed: Array
    rss: Array
    # The shared slopes and the residual, less what the groups' own parameters absorb, as a
    # triangle: (shared + 1, shared + 1).
    columns: Array


@portable
@dataclass(frozen=True)
class Joint(UnitStage[Groups, list[BatchFit]]):
    """Refit every group at each trial: from `fits` if `is_local`, and else by a new search."""

    shared: Array
    trials: Array  # (trials, shared)
    fits: list[BatchFit] | None = None  # At the descent's point.
    descent: Descent | None = None
    is_local: bool = False
    steps: int = 0
    searches_left: int = _MOST_SEARCHES
    tolerance: float = _TOLERANCE

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(len(self.trials) * (_REFIT_PASSES if self.is_local else USUAL_PASSES))

    def evaluate_unit(self, problem: Groups, unit: int) -> list[BatchFit]:
        batch = problem.batch(unit)
        return [self._fit(problem, batch, unit, trial) for trial in self.trials]

    def _fit(self, problem: Groups, batch: Problem, unit: int, trial: Array) -> BatchFit:
        held = batch.holding(dict(zip(self.shared.tolist(), trial.tolist(), strict=True)))
        own = np.delete(np.arange(len(batch.start)), self.shared)
        if self.fits and self.is_local:
            starts = self.fits[unit].values[:, own[held.model.nonlinear]]
            point, _ = descend(held, starts, _OWN_TOLERANCE, MOST_STEPS, damping=MOVED_DAMPING)
            found = point.joined(held)
            confirmed = self.fits[unit].confirmed
        else:
            solutions = search_each(held, problem.method, unit)
            found = solutions.values
            confirmed = solutions.confirmed
        values = np.empty((len(found), len(batch.start)))
        values[:, own] = found
        values[:, self.shared] = trial
        estimates = run_inline(Assess(values), batch)
        size = len(self.shared) + 1
        rests = unabsorbed(batch, estimates, self.shared)[:, np.isfinite(estimates.rss)]
        columns = combined([rests.reshape(size, -1), np.zeros((size, size))])
        return BatchFit(values, confirmed, estimates.rss, columns)

    def advance(self, problem: Groups, outputs: Sequence[list[BatchFit]]) -> Step[list[BatchFit]]:
        by_trial = [list(fits) for fits in zip(*outputs, strict=True)]
        failures, totals = zip(*map(_score, by_trial), strict=True)
        best = int(np.lexsort([totals, failures])[0])
        fits = by_trial[best]
        total = totals[best]
        if self.fits and failures[best] > _score(self.fits)[0]:  # Losing a group is no gain.
            total = np.inf
        point = self._point(problem, self.trials[[best]], fits, total)
        if not (self.descent and self.fits):
            descent = Descent.at(point, MOVED_DAMPING)
        elif self.is_local:
            descent = self.descent.take(problem.whole, point)
            was_accepted = (descent.point.values == self.trials).all()
            fits = fits if was_accepted else self.fits
        elif total > self.descent.point.rss[0] - problem.whole.margin(total):
            return Step(self.fits)  # A new search found nothing better.
        else:
            descent = Descent.at(point, MOVED_DAMPING)
        evaluations = len(self.trials) * len(problem.counts)
        progress = Progress(float(descent.point.rss[0]), float(np.median(totals)), evaluations)
        return Step(self._next(problem, fits, descent), progress)

    def _point(self, problem: Groups, trial: Array, fits: list[BatchFit], rss: float) -> Point:
        columns = np.ascontiguousarray(combined([fit.columns for fit in fits]))
        *slopes, residual = columns[:, np.newaxis]
        start = replace(project([], residual, EVERYWHERE, len(slopes)), rss=np.array([rss]))
        box, is_even = problem.whole.box[self.shared], problem.whole.model.even[self.shared]
        return point_from(trial, start, slopes, box, np.zeros(trial.shape, bool), is_even)

    def _next(
        self, problem: Groups, fits: list[BatchFit], descent: Descent
    ) -> Joint | list[BatchFit]:
        following = replace(self, fits=fits, descent=descent, steps=self.steps + 1)
        if not descent.is_done(problem.whole, self.tolerance)[0] and self.steps < _MOST_STEPS:
            trial = descent.trial(problem.whole.box[self.shared])
            return replace(following, trials=trial, is_local=True)
        if not self.searches_left:
            return fits
        here = descent.point.values
        return replace(following, trials=here, is_local=False, searches_left=self.searches_left - 1)


def _score(fits: list[BatchFit]) -> tuple[int, float]:
    """How many groups failed, and the RSS of the rest."""
    rss = np.concatenate([fit.rss for fit in fits])
    is_finite = np.isfinite(rss)
    return int(np.count_nonzero(~is_finite)), float(np.where(is_finite, rss, 0).sum())


def unabsorbed(batch: Problem, estimates: Estimates, shared: Array) -> Array:
    """The shared slopes and the residual, orthogonal to each group's own slopes.

    Returns (shared + 1, members, parameters), the last axis being the Jacobian's rotated rows.
    """
    is_free = (estimates.values != batch.box.lower) & (estimates.values != batch.box.upper)
    slopes = estimates.jacobian.transpose(2, 0, 1)
    own = list(np.delete(slopes * is_free.T[:, :, None], shared, axis=0))
    columns = (*slopes[shared], estimates.residual)
    return np.array([project(own, column, EVERYWHERE).residual for column in columns])
