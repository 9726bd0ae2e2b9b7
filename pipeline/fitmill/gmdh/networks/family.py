"""Networks as a family of models: one for each depth."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from fitmill.formula.nodes import ONE, make, weighted_sum
from fitmill.gmdh.equation import Definitions
from fitmill.gmdh.family import Family, Written
from fitmill.gmdh.networks.network import Network
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


@portable
@dataclass(frozen=True)
class Networks(Family):
    """Each model is the mean of the members, each cut at a depth or at its own end."""

    members: list[Network]
    depths: list[int]

    @cached_property
    def _read(self) -> Array:
        pairs = [layer.pairs for member in self.members for layer in member.layers]
        return np.flatnonzero(np.bincount(np.concatenate(pairs, axis=None)))

    def features(self, problem: Problem) -> Array:
        return np.asarray(self._read[self._read < len(problem.features)])

    def predictions(self, problem: Problem, raw: Array) -> Array:
        used = self.features(problem)
        standardised = np.empty_like(raw)
        standardised[used] = problem.scaling.apply(raw[used], used)
        every = (
            member.predictions(problem, standardised)[self._cuts(member)] for member in self.members
        )
        return np.asarray(sum(every) / len(self.members))

    def write(self, problem: Problem, definitions: Definitions) -> list[Written]:
        by_member = []
        for member in self.members:
            predictions = member.write(problem, definitions)
            by_member.append([predictions[layer] for layer in self._cuts(member)])
        coefficients = [problem.centre, problem.scale / len(self.members)]
        written = []
        for predictions_at_depth in zip(*by_member, strict=True):
            total = reduce(partial(make, "+"), predictions_at_depth)
            mean = weighted_sum(coefficients, [ONE, total])
            needs = definitions.needs(mean)
            written.append(Written("network", needs.neurons, mean, needs))
        return written

    def _cuts(self, member: Network) -> list[int]:
        return [min(depth, len(member.layers)) - 1 for depth in self.depths]
