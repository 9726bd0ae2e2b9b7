"""Networks as a family of models: one for each depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.gmdh.equation import Writer, needing, weighted_sum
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
        pairs = [layer.pairs for each in self.members for layer in each.layers]
        return np.flatnonzero(np.bincount(np.concatenate(pairs, axis=None)))

    def features(self, problem: Problem) -> Array:
        return np.asarray(self._read[self._read < len(problem.features)])

    def predictions(self, problem: Problem, raw: Array) -> Array:
        used = self.features(problem)
        standardised = np.empty_like(raw)
        standardised[used] = problem.scaling.apply(raw[used], used)
        every = (each.predictions(problem, standardised)[self._cuts(each)] for each in self.members)
        return np.asarray(sum(every) / len(self.members))

    def write(self, problem: Problem, writer: Writer) -> list[Written]:
        by_depth = [member.write(problem, writer) for member in self.members]
        cut = [
            [parts[index] for index in self._cuts(member)]
            for member, parts in zip(self.members, by_depth, strict=True)
        ]
        written = []
        for parts in zip(*cut, strict=True):
            names = [each.text for each in parts]
            total = names[0] if len(names) == 1 else f"({' + '.join(names)})"
            whole = needing(
                weighted_sum([problem.centre, problem.scale / len(names)], ["", total]), parts
            )
            written.append(
                Written("network", (whole.lines & writer.neuron_lines).bit_count(), whole)
            )
        return written

    def _cuts(self, member: Network) -> list[int]:
        return [min(depth, len(member.layers)) - 1 for depth in self.depths]
