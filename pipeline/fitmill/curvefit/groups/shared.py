"""All groups fitted together, with some parameters in common.

For given shared values the groups are independent, so each is refitted alone, and the descent
over the shared values sees only what the groups' own parameters can't absorb. The cost grows
with the number of groups, not with its square.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.box import EVERYWHERE
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.separate import FitEach, search_each
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.local.blocked_qr import merged
from fitmill.curvefit.local.levenberg import Descent, descend, point_from
from fitmill.curvefit.local.projection import project
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage, run_inline

_MOST_STARTS = 6
_MOST_STEPS, _MOST_RESEARCHES = 100, 4
_TOLERANCE = 1e-15


def begin(shared: Array) -> Stage[Groups, Inference]:
    return AfterSeparateFits(FitEach(), shared)


@portable
@dataclass(frozen=True)
class AfterSeparateFits(Sequel[Groups, Inference, Inference]):
    """Separate fits suggest the shared values: their median, and those of some groups."""

    shared: Array
    is_quiet = True

    def after(self, problem: Groups, result: Inference) -> Step[Inference]:
        found = result.values[np.isfinite(result.rss)][:, self.shared]
        if not len(found):
            raise problem.whole.undefined()
        ordered = found[np.argsort(found[:, 0], kind="stable")]
        picks = np.unique(((np.arange(_MOST_STARTS) + 0.5) / _MOST_STARTS * len(found)).astype(int))
        return Step(Joint(self.shared, np.vstack([np.median(found, axis=0), ordered[picks]])))


@portable
@dataclass(frozen=True)
class Share:
    """What one batch makes of some shared values."""

    values: Array
    confirmed: Array
    rss: Array
    columns: Array  # The shared slopes and the residual, less what the groups absorb; compressed.


@portable
@dataclass(frozen=True)
class Joint(UnitStage[Groups, Inference]):
    """Refit every group at each trial, from `shares` if `is_local`, and else by a new search."""

    shared: Array
    trials: Array
    shares: list[Share] | None = None
    descent: Descent | None = None
    is_local: bool = False
    steps: int = 0
    searches: int = 0

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(len(self.trials) * (20 if self.is_local else 100))

    def evaluate_unit(self, problem: Groups, unit: int) -> list[Share]:
        batch = problem.batch(unit)
        return [self._share(problem, batch, unit, trial) for trial in self.trials]

    def _share(self, problem: Groups, batch: Problem, unit: int, trial: Array) -> Share:
        held = batch.holding(dict(zip(self.shared.tolist(), trial.tolist(), strict=True)))
        own = np.delete(np.arange(len(batch.start)), self.shared)
        if self.shares and self.is_local:
            before = self.shares[unit]
            point, _ = descend(
                held, before.values[:, own][:, held.model.nonlinear], 1e-18, 40, damping=1e-4
            )
            found, confirmed = point.joined(held), before.confirmed
        else:
            found, confirmed = search_each(held, problem.method, unit)
        values = np.empty((len(found), len(batch.start)))
        values[:, own], values[:, self.shared] = found, trial
        estimates = run_inline(Assess(values), batch)
        usable = np.isfinite(estimates.rss)
        rests = _unabsorbed(batch, estimates, self.shared)[:, usable].reshape(
            len(self.shared) + 1, -1
        )
        columns = merged([rests, np.zeros((len(rests), len(rests)))])
        return Share(values, confirmed, estimates.rss, columns)

    def advance(self, problem: Groups, outputs: Sequence[list[Share]]) -> Step[Inference]:
        whole, box = problem.whole, problem.whole.box[self.shared]
        by_trial = [list(each) for each in zip(*outputs, strict=True)]
        rss = np.array([np.concatenate([share.rss for share in each]) for each in by_trial])
        failures, totals = (
            (~np.isfinite(rss)).sum(axis=1),
            np.where(np.isfinite(rss), rss, 0).sum(axis=1),
        )
        best = np.lexsort([totals, failures])[0]
        shares, total = by_trial[best], totals[best]
        if self.shares and failures[best] > sum(
            (~np.isfinite(each.rss)).sum() for each in self.shares
        ):
            total = np.inf
        *slopes, residual = np.ascontiguousarray(merged([each.columns for each in shares]))[:, None]
        fit = replace(project([], residual, EVERYWHERE, len(slopes)), rss=np.array([total]))
        point = point_from(self.trials[[best]], fit, slopes, box)
        if self.descent and self.shares and self.is_local:
            descent = self.descent.take(whole, point)
            shares = shares if (descent.point.values == self.trials).all() else self.shares
        elif (
            self.descent and self.shares and total > self.descent.point.rss[0] - whole.margin(total)
        ):
            return Step(Conclude(self.shared, self.shares))  # A new search found nothing better.
        else:
            descent = Descent.at(point, 1e-4)
        progress = Progress(float(descent.point.rss[0]), float(np.median(totals)), rss.size)
        following = replace(self, shares=shares, descent=descent, steps=self.steps + 1)
        if not descent.is_done(whole, _TOLERANCE)[0] and self.steps < _MOST_STEPS:
            return Step(replace(following, trials=descent.trial(box), is_local=True), progress)
        if self.searches == _MOST_RESEARCHES:
            return Step(Conclude(self.shared, shares), progress)
        return Step(
            replace(
                following, trials=descent.point.values, is_local=False, searches=self.searches + 1
            ),
            progress,
        )


def _unabsorbed(batch: Problem, estimates: Estimates, shared: Array) -> Array:
    """The shared slopes and the residual, orthogonal to each group's own slopes."""
    free = (estimates.values != batch.box.lower) & (estimates.values != batch.box.upper)
    slopes = estimates.jacobian.transpose(2, 0, 1)
    own = list(np.delete(slopes * free.T[:, :, None], shared, axis=0))
    return np.array(
        [project(own, each, EVERYWHERE).residual for each in (*slopes[shared], estimates.residual)]
    )


@portable
@dataclass(frozen=True)
class Conclude(UnitStage[Groups, Inference]):
    """Infer for each group, with what all the groups know of the shared parameters."""

    shared: Array
    shares: list[Share]

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(2)

    def evaluate_unit(self, problem: Groups, unit: int) -> Inference:
        batch, share = problem.batch(unit), self.shares[unit]
        estimates = run_inline(Assess(share.values), batch)
        *slopes, residual = _unabsorbed(batch, estimates, self.shared)
        # Swap the group's own evidence on the shared parameters for that of all groups.
        estimates.jacobian[:, :, self.shared] -= np.stack(slopes, axis=2)
        pooled = merged([each.columns for each in self.shares])[:, : len(self.shared)]
        added = np.zeros((len(share.values), len(self.shared), len(batch.start)))
        added[:, :, self.shared] = pooled[:-1].T
        estimates.jacobian = np.concatenate([estimates.jacobian, added], axis=1)
        estimates.residual = np.hstack(
            [estimates.residual - residual, np.tile(pooled[-1], (len(added), 1))]
        )
        return infer(batch, estimates, share.confirmed)

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        usable = np.isfinite(found.rss)
        # Each group's degrees of freedom have paid for the shared parameters; only one should.
        paid = np.linalg.matrix_rank(
            np.nan_to_num(
                found.root[usable][0][self.shared]
                / np.hypot.reduce(found.root[usable][0][self.shared], axis=1)[:, None]
            )
        )
        found.dof[:] = dof = found.dof[usable].sum() + paid * (usable.sum() - 1)
        whole = problem.whole
        found.scale[:] = whole.noise.scale(whole, found.values, found.rss[usable].sum(), dof)
        found.log_likelihood[:] = np.nan  # The groups have one likelihood between them.
        return Step(found)
