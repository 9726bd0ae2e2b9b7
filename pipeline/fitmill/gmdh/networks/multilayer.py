"""Methods `mia` and `ria`: layers of neurons, each fitted to the target itself.

In `mia`, Wang's multilayer algorithm, a layer pairs the survivors of the one before. In `ria`,
it pairs each survivor with each input.
"""

from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.criteria import improves
from fitmill.gmdh.family import Findings
from fitmill.gmdh.networks.family import Networks
from fitmill.gmdh.networks.network import Layer, Network
from fitmill.gmdh.networks.pairs import PairSearch, Tile
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.top_k import Ranking
from fitmill.search.codec import portable
from fitmill.search.protocol import Progress, Sequel, Stage, Step

_LUCKY_ROWS = 6  # The best of many neurons gains about so many checking rows' error by chance.


def begin(problem: Problem) -> Stage[Problem, Findings]:
    tile = Tile(np.arange(len(problem.features)), None)
    return AfterLayer(PairSearch(Network(), tile, problem.settings.keep).begin(), Network(), [], 0)


@portable
@dataclass(frozen=True)
class AfterLayer(Sequel[Problem, Ranking, Findings]):
    network: Network
    errors: list[float]
    candidates: int

    def after(self, problem: Problem, result: Ranking) -> Step[Findings]:
        settings = problem.settings
        count = len(problem.features)
        network = self.network
        errors = self.errors
        best = float(result.scores[0])
        candidates = self.candidates + result.evaluated
        progress = Progress(
            best * problem.scale**2, result.median * problem.scale**2, result.evaluated
        )
        luck = abs(best) * _LUCKY_ROWS / len(problem.split.folds[-1])
        if not errors or improves(best + luck, errors[-1]):
            network += Layer(result.members, result.coefficients, *problem.widened_limits())
            errors = [*errors, best]
            survivors = count + np.arange(len(result.scores))
            tile = Tile(survivors, np.arange(count) if settings.method == "ria" else None)
            if len(errors) < settings.layers and (len(survivors) > 1 or settings.method == "ria"):
                search = PairSearch(network, tile, settings.keep)
                return Step(AfterLayer(search.begin(), network, errors, candidates), progress)
        family = Networks(errors, [network.pruned(count)], list(range(1, len(errors) + 1)))
        return Step(Findings([family], len(errors) - 1, candidates), progress)
