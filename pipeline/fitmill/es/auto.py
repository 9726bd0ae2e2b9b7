"""Method `auto`: explore a sample of the rows, polish on all of them, and look at what is left."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.es.assess import Assess
from fitmill.es.compress import blocks, plan_rows
from fitmill.es.descent import Point
from fitmill.es.draws import no_finite_value
from fitmill.es.explore import Optima, explore
from fitmill.es.polish import Polish
from fitmill.es.problem import Problem
from fitmill.es.sampling import BIN_ROWS, SAMPLE_ROWS, focused_sample, spread_sample
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage, generator

_MOST_ATTEMPTS = 4
_MOST_RIVALS = 3


@portable
@dataclass(frozen=True)
class Incumbent:
    """The best point so far on all rows."""

    point: Point
    confirmed: bool
    attempt: int

    def values(self, problem: Problem) -> Array:
        return problem.model.joined(self.point.values[0], self.point.coefficients[0])

    def assessment(self, problem: Problem) -> Assess:
        return Assess(self.values(problem), self.confirmed)


def begin(problem: Problem) -> Stage[Problem]:
    """Start a search whose result is an `Estimate`."""
    if not problem.model.searched:
        return Polishing(Polish(np.empty((1, 0))), True, None)
    sample = spread_sample(problem, generator(problem.seed))
    return Exploring(explore(problem, sample, 0, np.empty((0, len(problem.model.searched)))), None)


@portable
@dataclass(frozen=True)
class Exploring(Sequel[Problem]):
    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Optima) -> Step:
        # A sample can't tell apart optima that are within its noise.
        noise = 30 / SAMPLE_ROWS if problem.rows > SAMPLE_ROWS else 0
        rivals = result.values[result.rss <= result.rss[0] * (1 + noise)][:_MOST_RIVALS]
        return Step(Polishing(Polish(rivals), result.confirmed, self.incumbent))


@portable
@dataclass(frozen=True)
class Polishing(Sequel[Problem]):
    confirmed: bool
    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Point) -> Step:
        if self.incumbent and not result.rss[0] < self.incumbent.point.rss[0] * (1 - 1e-9):
            return Step(self.incumbent.assessment(problem))
        if np.isinf(result.rss[0]):
            raise no_finite_value()
        best = Incumbent(
            result, self.confirmed, self.incumbent.attempt + 1 if self.incumbent else 1
        )
        if problem.rows > SAMPLE_ROWS and problem.model.searched and best.attempt < _MOST_ATTEMPTS:
            return Step(Survey(best))
        return Step(best.assessment(problem))


@portable
@dataclass(frozen=True)
class Survey(UnitStage[Problem]):
    """Look along all rows for a feature that the sample missed, and search again around it."""

    best: Incumbent

    def plan(self, problem: Problem) -> Plan:
        return plan_rows(problem, problem.model.residual)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        values = self.best.values(problem)[None]
        every = blocks(problem.model.residual, values, problem.inputs, unit)
        residual = np.concatenate([block[0, 0] for block in every])
        return np.add.reduceat(residual, np.arange(0, len(residual), BIN_ROWS))

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step:
        best = self.best
        rss = float(best.point.rss[0])
        deviation = np.sqrt((rss + 1e4 * problem.rounding(rss)) / problem.rows)
        rng = generator(problem.seed, best.attempt)
        sample = focused_sample(problem, rng, np.concatenate(outputs) / deviation)
        if sample is None:
            return Step(best.assessment(problem))
        return Step(Exploring(explore(problem, sample, best.attempt, best.point.values), best))
