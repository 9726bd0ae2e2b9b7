"""Method `es`: the evolution strategy of Guo, Xia and Zhou (2010), one generation a round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.es.bounds import DeriveBox
from fitmill.curvefit.es.operators import (
    Mutation,
    Population,
    as_fitness,
    mutate,
    ranked,
    recombine,
)
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, generator


@portable
@dataclass(frozen=True)
class Strategy:
    parents: int  # μ
    children: int  # λ
    initial_step: float  # σ₀
    generations: int  # T₀
    target_rss: float
    mutation: Mutation


def begin(problem: Problem, strategy: Strategy) -> Stage[Problem, Solution]:
    if np.isfinite(problem.box.upper - problem.box.lower).all():
        return _first_parents(problem, strategy, problem.box)
    return AfterDeriveBox(DeriveBox(), strategy)


@portable
@dataclass(frozen=True)
class AfterDeriveBox(Sequel[Problem, Box, Solution]):
    strategy: Strategy

    def after(self, problem: Problem, result: Box) -> Step[Solution]:
        return Step(_first_parents(problem, self.strategy, result))


def _first_parents(problem: Problem, strategy: Strategy, box: Box) -> Generation:
    shape = (strategy.parents, len(box.lower))
    values = generator(problem.seed, 0).uniform(box.lower, box.upper, shape)
    values[0] = np.where(np.isnan(problem.start), values[0], problem.start)
    first = Population(values, np.full(shape, strategy.initial_step))
    return Generation(strategy, box.lower, box.upper, 0, first, first[:1], np.inf)


@portable
@dataclass(frozen=True)
class Generation(Stage[Problem, Solution]):
    """Score a population, select from it, and breed the next. Number 0 is the first parents."""

    strategy: Strategy
    lower: Array
    upper: Array
    number: int
    population: Population
    elite: Population
    elite_rss: float

    def plan(self, problem: Problem) -> Plan:
        count = len(self.population)
        work = count * problem.rows * problem.model.residual.operations
        return Plan(
            count_parts(count, problem.model.residual.group_size(count, problem.rows)), work
        )

    def evaluate(self, problem: Problem, units: range) -> Sequence[Array]:
        program = problem.model.residual
        return list(program.sums_of_squares(self.population.values, problem.observations, units))

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Solution]:
        rss = as_fitness(np.concatenate(outputs)[: len(self.population)])
        order = ranked(rss)
        parents = self.population[order[: self.strategy.parents]]
        best = float(rss[order[0]])
        if best >= self.elite_rss:  # (μ, λ) selection, except that an unbeaten best stays.
            parents = self.elite + parents[:-1]
            best = self.elite_rss
        fraction = self.number / self.strategy.generations
        progress = Progress(best, float(np.median(rss)), len(rss), fraction)
        if self.number == self.strategy.generations or best <= self.strategy.target_rss:
            if np.isinf(best):
                raise problem.undefined()
            return Step(Solution(parents.values[0], True, []), progress)
        rng = generator(problem.seed, self.number + 1)
        children = recombine(rng, parents, self.strategy.children)
        children = mutate(rng, children, self.strategy.mutation, Box(self.lower, self.upper))
        following = replace(
            self, number=self.number + 1, population=children, elite=parents[:1], elite_rss=best
        )
        return Step(following, progress)
