"""Blend an ensemble of networks with one of piecewise models, in the share that checks best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.family import AMPLE_ROWS
from fitmill.gmdh.networks.family import Networks
from fitmill.gmdh.networks.network import Network
from fitmill.gmdh.piecewise.search import Pieced, checked_rows
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage

_DEPTHS_LISTED = (1, 4, 16)
_SHARES = np.array([0.3, 0.5, 0.65])
_MOST_FROM_MEAN = 0.3  # Of the error, or of what is explained if that is less.
_USUAL_WORK = 600  # Of predicting one row.


@portable
@dataclass(frozen=True)
class Blend(UnitStage[Problem, Networks]):
    """A unit is a fold, with the network and the piecewise model that never fitted it."""

    networks: list[Network]
    pieced: Pieced

    @property
    def _depths(self) -> list[int]:
        deepest = max(len(own.layers) for own in self.networks)
        return [*(depth for depth in _DEPTHS_LISTED if depth < deepest), deepest]

    def plan(self, problem: Problem) -> Plan:
        rows = sum(len(own.predicted) for own in self.pieced.members)
        return Plan(len(self.networks), rows * _USUAL_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, Array]:
        """The errors, (shares, depths), and the predictions for the features' sample."""
        member = self.pieced.members[unit]
        network = Networks([], [self.networks[unit]], self._depths)

        def blends(raw: Array, pieced: Array) -> Array:
            alone = network.predictions(problem, raw)
            return np.asarray(alone + _SHARES[:, None, None] * (pieced - alone))

        rows = checked_rows(problem, member.fold)
        checked = blends(problem.features.raw(rows, range(len(problem.features))), member.predicted)
        errors = problem.mean_square(checked - problem.standard_target(rows), rows)
        return errors, blends(problem.features.sample, member.on_sample)

    def advance(self, problem: Problem, outputs: Sequence[tuple[Array, Array]]) -> Step[Networks]:
        """A mean errs less than its members, by their variance about it."""
        by_member, on_sample = zip(*outputs, strict=True)
        errors = np.mean(by_member, axis=0)
        # Each member stopped where its own fold liked best, so on noise this would seem like skill.
        most = _MOST_FROM_MEAN * np.clip(1 - errors, 0, errors)
        errors -= np.minimum(np.var(on_sample, axis=0).mean(axis=2), most)
        best = int(errors[:, -1].argmin())
        partner = self.pieced.ensemble.refitted(problem.thinned(AMPLE_ROWS))
        return Step(
            Networks(
                errors[best].tolist(), self.networks, self._depths, partner, float(_SHARES[best])
            )
        )
