"""What the Jacobian at an estimate says: errors, correlations, and what to distrust."""

from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.es.assess import Estimate
from fitmill.es.problem import Problem

_SINGULAR = 1e-13  # Of the largest singular value. NIST's Filip, which is sound, has 2e-10.
_INVOLVED = 1e-6
_CONVERGED = 1e-6  # Of the RSS.


@dataclass(frozen=True)
class Inference:
    errors: Array  # For residuals of unit variance. These two hold only for what is determined.
    correlations: Array
    at_bound: Array
    flat: Array  # A small change in these alters nothing.
    confounded: Array
    rank: int
    converged: bool

    @property
    def determined(self) -> Array:
        return ~(self.at_bound | self.flat | self.confounded)


def infer(problem: Problem, estimate: Estimate) -> Inference:
    lengths = np.hypot.reduce(estimate.jacobian, axis=0)
    flat = lengths == 0
    at_bound = _at_bound(problem, estimate, lengths)
    free = ~(flat | at_bound)
    left, singular, right = np.linalg.svd(estimate.jacobian[:, free] / lengths[free])
    rank = int((singular > _SINGULAR * singular.max(initial=0)).sum())
    confounded = np.zeros_like(flat)
    confounded[free] = np.linalg.norm(right[rank:], axis=0) > _INVOLVED
    root = np.zeros((len(flat), rank))
    root[free] = right[:rank].T / singular[:rank]
    spread = np.linalg.norm(root, axis=1)
    correlations = np.clip(root @ root.T / np.outer(spread, spread), -1, 1)
    np.fill_diagonal(correlations, 1)
    gain = np.sum((estimate.residual @ left[:, :rank]) ** 2)
    converged = gain <= _CONVERGED * estimate.rss + 1e4 * problem.rounding(estimate.rss)
    return Inference(
        spread / lengths,
        correlations,
        at_bound,
        flat & ~at_bound,
        confounded,
        rank,
        bool(converged),
    )


def _at_bound(problem: Problem, estimate: Estimate, lengths: Array) -> Array:
    """Which parameters are at a bound, or nearer to it than makes any difference to the RSS."""
    pull = estimate.residual @ estimate.jacobian
    gap = np.where(
        pull > 0, problem.box.upper - estimate.values, estimate.values - problem.box.lower
    )
    touching = (estimate.values == problem.box.lower) | (estimate.values == problem.box.upper)
    pressing = (gap < np.abs(pull) / lengths**2) & (gap * np.abs(pull) < _CONVERGED * estimate.rss)
    at_bound: Array = touching | pressing
    return at_bound
