"""A whole fit of one table: the search, the inference, and any further intervals."""

from dataclasses import dataclass, replace

from fitmill.curvefit.auto import pilots, stages
from fitmill.curvefit.es import strategy
from fitmill.curvefit.es.strategy import Strategy
from fitmill.curvefit.inference.bootstrap import Bootstrap
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.exchanges import with_exchanges
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.inference.profile import Profile, needs_profile
from fitmill.curvefit.local.reweighting import weighted_at
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution, Solutions
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step
lazy from fitmill.curvefit.ode import strategy as log_strategy


@portable
@dataclass(frozen=True)
class Method:
    strategy: Strategy | None = None  # For method `es`.
    interval: str = "t"
    resamples: int = 0

    def stopped_short(self, problem: Problem, found: Inference) -> bool:
        """Whether the search ended off the optimum, where a profile would go wrong.

        After `es` it would find little but a better fit. A valley of differential equations that
        no two descents could follow would stop its refits too, and make the intervals too narrow.
        """
        is_lost = problem.model.abilities.is_integrated and not found.confirmed.all()
        may_stop_short = self.strategy or is_lost
        return bool(may_stop_short and self.interval == "auto" and not found.converged.all())


def solve(problem: Problem, method: Method) -> Stage[Problem, Solution]:
    if method.strategy and problem.model.abilities.is_integrated:
        return log_strategy.begin(problem, method.strategy)
    if method.strategy:
        return strategy.begin(problem, method.strategy)
    return stages.begin(problem) if problem.noise.is_least_squares else pilots.begin(problem)


def begin(problem: Problem, method: Method) -> Stage[Problem, Inference]:
    return AfterSearch(solve(problem, method), method)


@portable
@dataclass(frozen=True)
class AfterSearch(Sequel[Problem, Solution, Inference]):
    method: Method

    def after(self, problem: Problem, result: Solution) -> Step[Inference]:
        return Step(AfterAssess(Assess(result.values[None]), self.method, result))


@portable
@dataclass(frozen=True)
class AfterAssess(Sequel[Problem, Estimates, Inference]):
    method: Method
    solution: Solution

    def view(self, problem: Problem) -> Problem:
        return weighted_at(problem, self.solution.values[None])

    def after(self, problem: Problem, result: Estimates) -> Step[Inference]:
        interval = self.method.interval
        solutions = with_exchanges(problem, Solutions.of([self.solution]))
        found = infer(problem, result, solutions, interval)
        if interval == "bootstrap":
            return Step(AfterIntervals(Bootstrap(found, self.method.resamples), found))
        if needs_profile(problem, interval) and not self.method.stopped_short(problem, found):
            return Step(AfterIntervals(Profile(found, interval), found))
        return Step(found)


@portable
@dataclass(frozen=True)
class AfterIntervals(Sequel[Problem, Array, Inference]):
    inference: Inference

    def after(self, problem: Problem, result: Array) -> Step[Inference]:
        return Step(replace(self.inference, ends=result))
