"""A table's groups, packed into batches that are fitted at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.sampling import SAMPLE_ROWS
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.local.reweighting import weighted_at
from fitmill.curvefit.method import Method
from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import Plan

# Members × rows × starts. Less, and NumPy's calls cost more than their arithmetic.
BATCH_VALUES = 300_000
_MOST_PADDED = 1.5  # A batch's longest member, over its shortest.


@dataclass(frozen=True)
class Groups:
    """A problem whose rows are sorted by group. Groups of like size share a batch."""

    whole: Problem
    starts: Array  # Each group's first row.
    counts: Array
    method: Method
    batches: list[Array]  # The groups of each batch, which is a unit of work.

    @classmethod
    def packed(cls, whole: Problem, counts: Array, method: Method) -> Groups:
        groups = cls(whole, np.cumsum(counts) - counts, counts, method, [])
        order = np.argsort(counts, kind="stable")
        sizes = counts[order]
        first = 0
        while first < len(order):
            end = groups._end_of_batch(sizes, first)
            groups.batches.append(order[first:end])
            first = end
        return groups

    def _end_of_batch(self, sizes: Array, first: int) -> int:
        model = self.whole.model
        needs_own_search = self.method.strategy or model.structure.steps
        if needs_own_search or not model.abilities.has_structure or sizes[first] > SAMPLE_ROWS:
            return first + 1
        # Only least squares ignores padding: it would bias a median, for one.
        stretch = _MOST_PADDED if self.whole.noise.is_least_squares else 1
        longest = min(stretch * sizes[first], SAMPLE_ROWS)
        end = int(np.searchsorted(sizes, longest, side="right"))
        return min(end, first + max(1, BATCH_VALUES // usual_starts(model) // int(sizes[end - 1])))

    def batch(self, unit: int) -> Problem:
        """A unit's problem: a batch, or one plain table for a group that is searched alone."""
        members = self.batches[unit]
        if len(members) == 1:
            start = self.starts[members[0]]
            return self.whole.subset(slice(start, start + self.counts[members[0]]))
        counts = self.counts[members, None]
        places = np.arange(counts.max())
        batch = self.whole.subset(self.starts[members, None] + np.minimum(places, counts - 1))
        if batch.root_weights is not None:
            batch.root_weights[places >= counts] = 0
        return batch

    def working(self, values: Array | None) -> Groups:
        """As least squares: weighted for each group's `values`, or with none, as a pilot is."""
        whole = self.whole
        if whole.noise.is_least_squares:
            return self
        roots = np.empty(whole.rows)
        for unit, members in enumerate(self.batches):  # These have no padding.
            batch = self.batch(unit)
            own = batch.pilots[0] if values is None else weighted_at(batch, values[members])
            roots[self.starts[members, None] + np.arange(batch.rows)] = own.root_weights
        observations = replace(whole.observations, root_weights=roots)
        return replace(self, whole=replace(whole, observations=observations, noise=Gaussian()))

    def rss(self, values: Array) -> Array:
        """Of each group, from a row of `values` for each."""
        rss = np.empty(len(values))
        for unit, members in enumerate(self.batches):
            rss[members] = self.batch(unit).rss(values[members])
        return rss

    def plan(self, passes: int) -> Plan:
        work = passes * self.whole.rows * self.whole.model.terms_and_slopes.operations
        return Plan(len(self.batches), work)

    def in_order(self, inferences: Sequence[Inference]) -> Inference:
        """From one inference a batch, to a row for each group."""
        return Inference.stacked(inferences)[np.argsort(np.concatenate(self.batches))]


def usual_starts(model: Model) -> int:
    """For each member of a batch. Angles make many optima."""
    return max(2, 1 + len(model.nonlinear) * (3 if model.structure.angles else 1))
