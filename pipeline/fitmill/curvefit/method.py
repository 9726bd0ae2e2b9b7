"""A whole fit of one table: the search, the inference, and any further intervals."""

from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto import pilots, stages
from fitmill.curvefit.es import strategy
from fitmill.curvefit.es.strategy import Strategy
from fitmill.curvefit.inference.bootstrap import Bootstrap
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.jacobian import Assess, Estimates
from fitmill.curvefit.inference.profile import Profile
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Optimum, Solution
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step


@portable
@dataclass(frozen=True)
class Method:
    strategy: Strategy | None = None  # For method `es`.
    interval: str = "t"
    resamples: int = 0


@portable
@dataclass(frozen=True)
class Outcome:
    inference: Inference
    rivals: list[Optimum]
    intervals: Array | None = None


def solve(problem: Problem, method: Method) -> Stage[Problem, Solution]:
    if method.strategy:
        return strategy.begin(problem, method.strategy)
    return stages.begin(problem) if problem.noise.is_least_squares else pilots.begin(problem)


def begin(problem: Problem, method: Method) -> Stage[Problem, Outcome]:
    return AfterSearch(solve(problem, method), method)


@portable
@dataclass(frozen=True)
class AfterSearch(Sequel[Problem, Solution, Outcome]):
    method: Method

    def after(self, problem: Problem, result: Solution) -> Step[Outcome]:
        return Step(AfterAssess(Assess(result.values[None]), self.method, result))


@portable
@dataclass(frozen=True)
class AfterAssess(Sequel[Problem, Estimates, Outcome]):
    method: Method
    solution: Solution

    def after(self, problem: Problem, result: Estimates) -> Step[Outcome]:
        inference = infer(problem, result, np.array([self.solution.confirmed]))
        outcome = Outcome(inference, self.solution.rivals)
        if self.method.interval == "t":
            return Step(outcome)
        if self.method.interval == "profile":
            return Step(AfterIntervals(Profile(inference), outcome))
        return Step(AfterIntervals(Bootstrap(inference, self.method.resamples), outcome))


@portable
@dataclass(frozen=True)
class AfterIntervals(Sequel[Problem, Array, Outcome]):
    outcome: Outcome

    def after(self, problem: Problem, result: Array) -> Step[Outcome]:
        return Step(replace(self.outcome, intervals=result))
