"""Method `auto`: explore a sample of the rows, polish on all of them, and look at what is left.

    explore ──► Polish ──► Survey ──► PlaceSteps ──► canonical form ──► Polish ──► Solution
       ▲                     │
       └── a missed feature ─┘

Stages with nothing to do are passed over, and a linear formula needs only `SolveLinear`.
docs/architecture.md says what each stage does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.auto.contenders import contenders, noise_ceiling
from fitmill.curvefit.auto.explore import Exploration, Optima, explore
from fitmill.curvefit.auto.sampling import (
    BIN_ROWS,
    SAMPLE_ROWS,
    focused_sample,
    is_sampled,
    sampled,
    spread_sample,
)
from fitmill.curvefit.auto.spectrum import strongest_frequencies
from fitmill.curvefit.auto.starts import first_residual
from fitmill.curvefit.auto.steps import PlaceSteps
from fitmill.curvefit.local.blocked_qr import UNIT_ROWS, blocks, plan_rows
from fitmill.curvefit.local.levenberg import Point, projected
from fitmill.curvefit.local.polish import Polish
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Optimum, Solution
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage, generator
lazy from fitmill.curvefit.ode import search

_MOST_EXPLORATIONS = 4
_MOST_POLISHED = 5
_MOST_POLISHED_IF_LONG = 2  # Each costs a pass over all rows for every step.
_EXTENDED_ROWS = 20_000  # Extended precision is several times slower.
_SPECTRUM_PASSES = 20  # What a Fourier transform costs, in passes over the rows.


def begin(problem: Problem) -> Stage[Problem, Solution]:
    if problem.model.abilities.is_integrated:
        return search.begin(problem)
    if problem.model.is_linear and problem.rows <= _EXTENDED_ROWS:
        return SolveLinear()
    if problem.model.is_linear:
        return AfterPolish(Polish(np.empty((1, 0))), confirmed=True, incumbent=None)
    if is_sampled(problem) and problem.model.structure.time_axes:
        return Survey(None)
    return _explore(problem, spread_sample(problem, generator(problem.seed)), [], None)


@portable
@dataclass(frozen=True)
class SolveLinear(UnitStage[Problem, Solution]):
    """No search, and extended precision where the processor has it: polynomials need that."""

    def plan(self, problem: Problem) -> Plan:
        return Plan(1, 10 * problem.rows * len(problem.start) ** 2)

    def evaluate_unit(self, problem: Problem, unit: int) -> Optimum:
        extended = problem.observations.map(lambda values: values.astype(np.longdouble))
        fit = projected(replace(problem, observations=extended), np.empty((1, 0)))
        return Optimum(problem.model.joined(np.empty(0), fit.coefficients[0]), float(fit.rss[0]))

    def advance(self, problem: Problem, outputs: Sequence[Optimum]) -> Step[Solution]:
        [optimum] = outputs
        if np.isinf(optimum.rss):
            raise problem.undefined()
        return Step(Solution(optimum.values, True, []), Progress(optimum.rss, optimum.rss, 1))


@portable
@dataclass(frozen=True)
class Incumbent:
    """The best so far on all rows."""

    solution: Solution
    rss: float
    explorations: int


def _explore(
    problem: Problem, sample: Array | None, frequencies: list[Array], incumbent: Incumbent | None
) -> AfterExplore:
    known = np.empty((0, len(problem.start)))
    number = 0
    if incumbent:
        known = incumbent.solution.values[np.newaxis]
        number = incumbent.explorations
    optima = Optima.untried(known[:, problem.model.nonlinear])
    state = Exploration(sample, frequencies, number, optima)
    return AfterExplore(explore(problem, state), incumbent)


@portable
@dataclass(frozen=True)
class AfterExplore(Sequel[Problem, Optima, Solution]):
    """Polish the optima that noise could have put out of order."""

    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Optima) -> Step[Solution]:
        rows = SAMPLE_ROWS // 3 if is_sampled(problem) else problem.rows  # A sample is less sure.
        near = result.values[result.rss <= noise_ceiling(problem, result.lowest, rows)]
        is_long = problem.rows > UNIT_ROWS
        polished = near[: _MOST_POLISHED_IF_LONG if is_long else _MOST_POLISHED]
        polish = Polish(polished, is_brief=is_long)
        return Step(AfterPolish(polish, result.confirmed, self.incumbent))


@portable
@dataclass(frozen=True)
class AfterPolish(Sequel[Problem, Point, Solution]):
    """Choose among the polished optima, and survey the rows that the sample left out."""

    confirmed: bool
    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Point) -> Step[Solution]:
        before = self.incumbent
        lowest = float(result.rss.min())
        if before and not noise_ceiling(problem, lowest, problem.rows) < before.rss:
            return Step(_finish(problem, before.solution))
        if np.isinf(lowest):
            raise problem.undefined()
        best, *rivals = contenders(problem, result)
        if problem.model.structure.steps:  # Until steps are placed, rivals are mere near misses.
            rivals = []
        solution = Solution(best.values, self.confirmed, rivals)
        explorations = before.explorations + 1 if before else 1
        may_have_missed = is_sampled(problem) and not problem.model.is_linear
        if may_have_missed and explorations < _MOST_EXPLORATIONS:
            return Step(Survey(Incumbent(solution, best.rss, explorations)))
        return Step(_finish(problem, solution))


@portable
@dataclass(frozen=True)
class Survey(UnitStage[Problem, Solution]):
    """Look along all rows for a feature or a frequency that a sample would miss."""

    best: Incumbent | None

    def plan(self, problem: Problem) -> Plan:
        plan = plan_rows(problem, problem.model.residual)
        if problem.model.structure.time_axes:  # A spectrum needs all rows at once.
            return Plan(1, _SPECTRUM_PASSES * plan.work)
        return plan

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, list[Array]]:
        """The residuals summed in bins, and their frequencies along each time axis."""
        residual = self._residual(problem, unit)
        frequencies = [
            strongest_frequencies(evaluate(axis, problem.known), residual)
            for axis in problem.model.structure.time_axes
        ]
        return np.add.reduceat(residual, np.arange(0, len(residual), BIN_ROWS)), frequencies

    def _residual(self, problem: Problem, unit: int) -> Array:
        if self.best is None:
            return np.asarray(first_residual(problem)[0])
        program = problem.model.residual
        values = self.best.solution.values[np.newaxis]
        wants_all = bool(problem.model.structure.time_axes)
        units = range(plan_rows(problem, program).units) if wants_all else [unit]
        every = (block for own in units for block in blocks(problem, program, values, own))
        return np.concatenate([block[0, 0] for block in every])

    def advance(
        self, problem: Problem, outputs: Sequence[tuple[Array, list[Array]]]
    ) -> Step[Solution]:
        best = self.best
        _, frequencies = outputs[0]
        rng = generator(problem.seed, best.explorations if best else 0)
        sample = None
        if best:
            deviation = np.sqrt((best.rss + problem.negligible(best.rss)) / problem.rows)
            sums = np.concatenate([own for own, _ in outputs])
            sample = focused_sample(problem, rng, sums / deviation)
            if sample is None and not any(map(len, frequencies)):
                return Step(_finish(problem, best.solution))
        if sample is None:
            sample = spread_sample(problem, rng)
        return Step(_explore(problem, sample, frequencies, best))


def _finish(problem: Problem, solution: Solution) -> Stage[Problem, Solution] | Solution:
    """Place any steps exactly, and give the optimum its canonical form."""
    if problem.model.structure.steps:
        return AfterPlaceSteps(PlaceSteps.begin(problem, solution.values), solution)
    return _in_canonical_form(problem, solution, solution.values)


@portable
@dataclass(frozen=True)
class AfterPlaceSteps(Sequel[Problem, Array, Solution]):
    solution: Solution

    def after(self, problem: Problem, result: Array) -> Step[Solution]:
        return Step(_in_canonical_form(problem, self.solution, result))


def _in_canonical_form(
    problem: Problem, solution: Solution, values: Array
) -> Stage[Problem, Solution] | Solution:
    """`values` are the solution's, perhaps with its steps moved."""
    sample = sampled(problem)
    every = np.array([values, *(rival.values for rival in solution.rivals)])
    before = every[:, problem.model.nonlinear]
    after = np.vstack([canonical(sample, optimum[np.newaxis]) for optimum in before])
    is_unchanged = (after == before).all() and (values == solution.values).all()
    was_brief = problem.rows > UNIT_ROWS and not problem.model.is_linear
    if is_unchanged and not was_brief:
        return solution
    return AfterFinalPolish(Polish(after), solution.confirmed)


@portable
@dataclass(frozen=True)
class AfterFinalPolish(Sequel[Problem, Point, Solution]):
    """That polish finishes a brief one, and solves for the linear parameters of a changed form."""

    confirmed: bool

    def after(self, problem: Problem, result: Point) -> Step[Solution]:
        best, *rivals = map(Optimum, result.joined(problem), result.rss.tolist(), strict=True)
        return Step(Solution(best.values, self.confirmed, rivals))
