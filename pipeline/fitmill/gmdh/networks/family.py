"""Networks as a family of models: one for each depth."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from fitmill.formula.nodes import ONE, ZERO, make, weighted_sum
from fitmill.gmdh.equation import Definitions
from fitmill.gmdh.family import Family, Written
from fitmill.gmdh.networks.network import Network
from fitmill.gmdh.networks.refitting import refitted
from fitmill.gmdh.piecewise.family import Piecewise
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


@portable
@dataclass(frozen=True)
class Networks(Family):
    """Each model is the mean of the members, each cut at a depth or at its own end."""

    members: list[Network]
    depths: list[int]
    # An ensemble of piecewise models, which errs in other ways, and its share of the prediction.
    partner: Piecewise | None = None
    share: float = 0.0

    def refitted(self, problem: Problem) -> Networks:
        members = [refitted(problem, member) for member in self.members]
        return replace(
            self, members=members, partner=self.partner and self.partner.refitted(problem)
        )

    @cached_property
    def _read(self) -> Array:
        pairs = [layer.pairs for member in self.members for layer in member.layers]
        return np.flatnonzero(np.bincount(np.concatenate(pairs, axis=None)))

    def features(self, problem: Problem) -> Array:
        own = self._read[self._read < len(problem.features)]
        return np.union1d(own, self.partner.features(problem)) if self.partner else own

    def predictions(self, problem: Problem, raw: Array) -> Array:
        used = self.features(problem)
        standardised = np.empty_like(raw)
        standardised[used] = problem.scaling.apply(raw[used], used)
        every = (
            member.predictions(problem, standardised)[self._cuts(member)] for member in self.members
        )
        mean = np.asarray(sum(every) / len(self.members))
        return (
            mean + self.share * (self.partner.predictions(problem, raw) - mean)
            if self.partner
            else mean
        )

    def write(self, problem: Problem, definitions: Definitions) -> list[Written]:
        by_member = []
        for member in self.members:
            predictions = member.write(problem, definitions)
            by_member.append([predictions[layer] for layer in self._cuts(member)])
        rest = 1 - self.share
        coefficients = [rest * problem.centre, rest * problem.scale / len(self.members), self.share]
        pieces = ZERO
        if self.partner:
            pieces = definitions.define(
                "pieces", self.partner.write(problem, definitions)[0].expression
            )
        written = []
        for predictions_at_depth in zip(*by_member, strict=True):
            total = reduce(partial(make, "+"), predictions_at_depth)
            mean = weighted_sum(coefficients, [ONE, total, pieces])
            written.append(Written("network", definitions.needs(mean).neurons, mean))
        return written

    def _cuts(self, member: Network) -> list[int]:
        return [min(depth, len(member.layers)) - 1 for depth in self.depths]
