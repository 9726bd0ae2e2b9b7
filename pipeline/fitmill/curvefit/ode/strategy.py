"""Method `es` for differential equations: the paper's strategy alone, on log scales."""

from dataclasses import dataclass, replace

from fitmill.curvefit.es import strategy
from fitmill.curvefit.model.ode import Precision
from fitmill.curvefit.ode.coordinates import Coordinates
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step

_PRECISION = Precision(1e-6, landings=64, patience=2)


def begin(problem: Problem, settings: strategy.Strategy) -> Stage[Problem, Solution]:
    coordinates = Coordinates.of(problem)
    return AfterLogStrategy(strategy.begin(_view(problem, coordinates), settings), coordinates)


def _view(problem: Problem, coordinates: Coordinates) -> Problem:
    return coordinates.view(problem, _PRECISION, coordinates.likely_box(problem))


@portable
@dataclass(frozen=True)
class AfterLogStrategy(Sequel[Problem, Solution, Solution]):
    coordinates: Coordinates

    def view(self, problem: Problem) -> Problem:
        return _view(problem, self.coordinates)

    def after(self, problem: Problem, result: Solution) -> Step[Solution]:
        return Step(replace(result, values=self.coordinates.values_at(problem, result.values)))
