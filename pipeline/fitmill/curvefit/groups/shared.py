"""All groups fitted together, with some parameters in common: from starts to intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.groups import shared_intervals
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.joint import BatchFit, Joint, unabsorbed
from fitmill.curvefit.groups.noisiest import far_noisier
from fitmill.curvefit.groups.separate import FitEach
from fitmill.curvefit.groups.shared_frequency import frequency_starts
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.exchanges import with_exchanges
from fitmill.curvefit.inference.jacobian import Assess
from fitmill.curvefit.local.blocked_qr import combined
from fitmill.curvefit.local.reweighting import weighted_at
from fitmill.curvefit.solution import Solutions
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage, run_inline

_MOST_STARTS = 6
_IN_COMMON = 1e-5
_MOST_REWEIGHTINGS = 30
_SETTLED = 1e-12  # The change in the reweighted RSS, as a share of it.


def begin(shared: Array) -> Stage[Groups, Inference]:
    """`shared` holds the positions of the shared parameters."""
    return AfterSeparateFits(FitEach(), shared)


@portable
@dataclass(frozen=True)
class AfterSeparateFits(Sequel[Groups, Inference, Inference]):
    """Separate fits suggest the shared values: their median, and those of some groups."""

    shared: Array
    is_quiet = True

    def view(self, problem: Groups) -> Groups:
        return problem.working(None)

    def after(self, problem: Groups, result: Inference) -> Step[Inference]:
        found = result.values[np.isfinite(result.rss)][:, self.shared]
        if not len(found):
            raise problem.whole.undefined()
        ordered = found[np.argsort(found[:, 0], kind="stable")]
        quantiles = (np.arange(_MOST_STARTS) + 0.5) / _MOST_STARTS
        picks = np.unique((quantiles * len(found)).astype(int))
        median = np.median(found, axis=0)
        scanned = frequency_starts(self.view(problem), self.shared, median)
        trials = np.vstack([median, ordered[picks], scanned])
        joint = Joint(self.shared, trials)
        if problem.whole.model.abilities.is_integrated:
            # A search at every trial would cost too much.
            fits = [
                BatchFit(own.values, own.confirmed, own.rss, np.empty(0))
                for own in (result[members] for members in problem.batches)
            ]
            joint = replace(joint, fits=fits, is_local=True)
        return Step(AfterJoint(joint, self.shared))


@portable
@dataclass(frozen=True)
class AfterJoint(Sequel[Groups, list[BatchFit], Inference]):
    """For noise that isn't least squares, descend again under new weights until they settle."""

    shared: Array
    weighted_for: Array | None = None  # (groups, parameters)
    reweightings: int = 0

    def view(self, problem: Groups) -> Groups:
        return problem.working(self.weighted_for)

    def after(self, problem: Groups, result: list[BatchFit]) -> Step[Inference]:
        is_over = problem.whole.noise.is_least_squares or self.reweightings == _MOST_REWEIGHTINGS
        if is_over or self._has_settled(problem, result):
            return Step(Conclude(self.shared, result))
        values = np.empty((len(problem.counts), len(problem.whole.start)))
        values[np.concatenate(problem.batches)] = np.concatenate([fit.values for fit in result])
        trial = values[:1, self.shared]
        again = Joint(self.shared, trial, result, is_local=True, searches_left=0)
        return Step(AfterJoint(again, self.shared, values, self.reweightings + 1))

    def _has_settled(self, problem: Groups, fits: list[BatchFit]) -> bool:
        if self.weighted_for is None:
            return False
        before = self.view(problem).rss(self.weighted_for)
        after = np.concatenate([fit.rss for fit in fits])
        return bool(np.nansum(before) <= np.nansum(after) * (1 + _SETTLED))


@portable
@dataclass(frozen=True)
class Conclude(UnitStage[Groups, Inference]):
    """Infer for each group, with what all the groups know of the shared parameters."""

    shared: Array
    fits: list[BatchFit]

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(2)

    def evaluate_unit(self, problem: Groups, unit: int) -> Inference:
        batch = problem.batch(unit)
        own = self.fits[unit]
        estimates = run_inline(Assess(own.values), weighted_at(batch, own.values))
        *slopes, residual = unabsorbed(batch, estimates, self.shared)
        # Swap the group's own evidence on the shared parameters for that of all groups.
        estimates.jacobian[:, :, self.shared] -= np.stack(slopes, axis=2)
        pooled = combined([fit.columns for fit in self.fits])[:, : len(self.shared)]
        added = np.zeros((len(own.values), len(self.shared), len(batch.start)))
        added[:, :, self.shared] = pooled[:-1].T
        estimates.jacobian = np.concatenate([estimates.jacobian, added], axis=1)
        pooled_residual = np.tile(pooled[-1], (len(added), 1))
        estimates.residual = np.hstack([estimates.residual - residual, pooled_residual])
        solutions = replace(Solutions.unrivalled(own.values), confirmed=own.confirmed)
        return infer(batch, estimates, with_exchanges(batch, solutions), "t")

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        usable = np.isfinite(found.rss)
        # Each group's degrees of freedom have paid for the shared parameters; only one should.
        root = found.root[usable][0][self.shared]
        paid = np.linalg.matrix_rank(np.nan_to_num(root / np.hypot.reduce(root, axis=1)[:, None]))
        dof = found.dof[usable].sum() + paid * (usable.sum() - 1)
        found.is_noisiest = far_noisier(found, problem.whole.noise)
        # A form with parts exchanged is a rival only if it leaves the shared values in common.
        rivals = found.rivals[usable][..., self.shared]
        is_common = np.isclose(rivals, rivals[0], rtol=_IN_COMMON, atol=0).all(axis=(0, 2))
        found.rivals[:, ~is_common] = np.nan
        found.dof[:] = dof
        found.scatter[:] = found.scatter[usable].sum(axis=0)
        found.scale = problem.whole.noise.scale(found.scatter, found.dof)
        return Step(shared_intervals.begin(problem, self.shared, found))
