"""Starts for a frequency that short groups share.

A few rows fit almost any frequency, so the groups' own fits say nothing of it. Only the sum of
their RSS does, and that is scanned here.
"""

import numpy as np

from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.local.levenberg import projected
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import generator

_SCANNED_ROWS = 160
_FEWEST_MEMBERS = 3  # Groups so long that fewer fit in those rows can speak for themselves.
_TRIALS = 2000
_OWN_DRAWS = 8  # Of each member's other parameters, such as its phase.
_KEPT = 6


def frequency_starts(problem: Groups, shared: Array, usual: Array) -> Array:
    """(starts, shared): the `usual` values, with the frequencies that suit the groups best."""
    model = problem.whole.model
    frequencies = np.asarray(model.nonlinear)[model.structure.frequencies]
    is_scanned = np.isin(shared, frequencies)
    batch = problem.batch(0)
    batch = batch.members(slice(_SCANNED_ROWS // batch.rows))
    members = len(batch.response)
    if not (is_scanned.any() and batch.is_batch) or members < _FEWEST_MEMBERS:
        return np.empty((0, len(shared)))
    rng = generator(batch.seed, 3)
    scanned = np.searchsorted(model.nonlinear, shared[is_scanned])
    pooled = problem.whole.subset(slice(_SCANNED_ROWS))
    # With nothing to explain, the draws spread over every frequency that the rows resolve.
    trials = draw(pooled, rng, _TRIALS, np.zeros((1, pooled.rows)))[:, scanned]
    is_allowed = batch.box[shared[is_scanned]].holds(np.abs(trials))
    trials = np.where(is_allowed, np.abs(trials), trials)
    repeated = batch.members(np.tile(np.arange(members), _TRIALS))
    rss = np.full(_TRIALS * members, np.inf)
    unexplained = first_residual(batch)
    for _ in range(_OWN_DRAWS):
        candidates = draw(batch, rng, len(rss), unexplained)
        candidates[:, scanned] = np.repeat(trials, members, axis=0)
        rss = np.minimum(rss, projected(repeated, candidates).rss)
    best = np.argsort(rss.reshape(_TRIALS, members).sum(axis=1), kind="stable")[:_KEPT]
    starts = np.tile(usual, (_KEPT, 1))
    starts[:, is_scanned] = trials[best]
    return starts
