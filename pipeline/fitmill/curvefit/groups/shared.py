"""All groups fitted together, with some parameters in common: from starts to intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.groups import shared_intervals
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.joint import BatchFit, Joint, unabsorbed
from fitmill.curvefit.groups.outliers import far_noisier
from fitmill.curvefit.groups.separate import FitEach
from fitmill.curvefit.groups.shared_frequency import frequency_starts
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.jacobian import Assess
from fitmill.curvefit.local.blocked_qr import combined
from fitmill.curvefit.solution import Solutions
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage, run_inline

_MOST_STARTS = 6


def begin(shared: Array) -> Stage[Groups, Inference]:
    """`shared` holds the positions of the shared parameters."""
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
        quantiles = (np.arange(_MOST_STARTS) + 0.5) / _MOST_STARTS
        picks = np.unique((quantiles * len(found)).astype(int))
        median = np.median(found, axis=0)
        scanned = frequency_starts(problem, self.shared, median)
        trials = np.vstack([median, ordered[picks], scanned])
        return Step(AfterJoint(Joint(self.shared, trials), self.shared))


@portable
@dataclass(frozen=True)
class AfterJoint(Sequel[Groups, list[BatchFit], Inference]):
    shared: Array

    def after(self, problem: Groups, result: list[BatchFit]) -> Step[Inference]:
        return Step(Conclude(self.shared, result))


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
        estimates = run_inline(Assess(own.values), batch)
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
        return infer(batch, estimates, solutions, "t")

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        usable = np.isfinite(found.rss)
        # Each group's degrees of freedom have paid for the shared parameters; only one should.
        root = found.root[usable][0][self.shared]
        paid = np.linalg.matrix_rank(np.nan_to_num(root / np.hypot.reduce(root, axis=1)[:, None]))
        dof = found.dof[usable].sum() + paid * (usable.sum() - 1)
        whole = problem.whole
        found.is_noisiest = far_noisier(found)
        found.dof[:] = dof
        found.scale[:] = whole.noise.scale(whole, found.values, found.rss[usable].sum(), dof)
        found.log_likelihood[:] = np.nan  # The groups have one likelihood between them.
        return Step(shared_intervals.begin(problem, self.shared, found))
