"""Method `auto`: explore a sample of the rows, polish on all of them, and look at what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.canonical import SAME_OPTIMUM, canonical
from fitmill.curvefit.auto.explore import Exploration, Optima, explore
from fitmill.curvefit.auto.plausibility import ODDITY, implausibility
from fitmill.curvefit.auto.sampling import (
    BIN_ROWS,
    SAMPLE_ROWS,
    focused_sample,
    is_sampled,
    sampled,
    spread_sample,
)
from fitmill.curvefit.auto.spectrum import strongest_tones
from fitmill.curvefit.auto.starts import first_residual
from fitmill.curvefit.auto.steps import PlaceSteps
from fitmill.curvefit.es.operators import ranked
from fitmill.curvefit.inference.jacobian import Solution
from fitmill.curvefit.local.blocked_qr import UNIT_ROWS, blocks, plan_rows
from fitmill.curvefit.local.levenberg import Point, projected
from fitmill.curvefit.local.polish import Polish
from fitmill.curvefit.problem import Problem
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array
from fitmill.numerics.student import t_quantile
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage, generator

_MOST_ATTEMPTS = 4
_MOST_CONTENDERS = 5
_WITHIN_NOISE = 0.999  # The chance that the true optimum is no further above the best one.
_EXTENDED_ROWS = 20_000


def begin(problem: Problem) -> Stage[Problem, Solution]:
    if problem.model.is_linear and problem.rows <= _EXTENDED_ROWS:
        return SolveLinear()
    if problem.model.is_linear:
        return AfterPolish(Polish(np.empty((1, 0))), True, None)
    if is_sampled(problem) and problem.model.structure.time_axes:
        return Survey(None)
    return _exploring(problem, spread_sample(problem, generator(problem.seed)), [], None)


def noise_ceiling(problem: Problem, rss: float, rows: int) -> float:
    """The highest RSS that noise alone could give the true optimum, if this is the lowest."""
    dof = rows - len(problem.start)
    return rss * (1 + min(t_quantile(_WITHIN_NOISE, dof) ** 2 / dof, 1)) if dof > 0 else rss


@portable
@dataclass(frozen=True)
class SolveLinear(UnitStage[Problem, Solution]):
    """No search, and extended precision where the processor has it: polynomials need that."""

    def plan(self, problem: Problem) -> Plan:
        return Plan(1, 10 * problem.rows * len(problem.start) ** 2)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, float]:
        extended = replace(
            problem,
            observations=problem.observations.map(lambda values: values.astype(np.longdouble)),
        )
        fit = projected(extended, np.empty((1, 0)))
        return problem.model.joined(np.empty(0), fit.coefficients[0]), float(fit.rss[0])

    def advance(self, problem: Problem, outputs: Sequence[tuple[Array, float]]) -> Step[Solution]:
        [(values, rss)] = outputs
        if np.isinf(rss):
            raise problem.undefined()
        return Step(Solution(values, True, []), Progress(rss, rss, 1))


@portable
@dataclass(frozen=True)
class Incumbent:
    """The best so far on all rows."""

    solution: Solution
    rss: float
    attempts: int


def _exploring(
    problem: Problem, sample: Array | None, tones: list[Array], incumbent: Incumbent | None
) -> "AfterExplore":
    known = np.array(
        [incumbent.solution.values] if incumbent else np.empty((0, len(problem.start)))
    )
    state = Exploration(
        sample,
        tones,
        incumbent.attempts if incumbent else 0,
        Optima.untried(known[:, problem.model.nonlinear]),
    )
    return AfterExplore(explore(problem, state), incumbent)


@portable
@dataclass(frozen=True)
class AfterExplore(Sequel[Problem, Optima, Solution]):
    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Optima) -> Step[Solution]:
        rows = SAMPLE_ROWS // 3 if is_sampled(problem) else problem.rows  # A sample is less sure.
        near = result.rss <= noise_ceiling(problem, float(result.rss[0]), rows)
        contenders = result.values[near][: 2 if problem.rows > UNIT_ROWS else _MOST_CONTENDERS]
        return Step(
            AfterPolish(
                Polish(contenders, is_brief=problem.rows > UNIT_ROWS),
                result.confirmed,
                self.incumbent,
            )
        )


@portable
@dataclass(frozen=True)
class AfterPolish(Sequel[Problem, Point, Solution]):
    confirmed: bool
    incumbent: Incumbent | None

    def after(self, problem: Problem, result: Point) -> Step[Solution]:
        incumbent = self.incumbent
        if (
            incumbent
            and not noise_ceiling(problem, float(result.rss.min()), problem.rows) < incumbent.rss
        ):
            return Step(_finishing(problem, incumbent.solution))
        if np.isinf(result.rss.min()):
            raise problem.undefined()
        best, *rivals = _contenders(problem, result)
        solution = Solution(
            best[0], self.confirmed, [] if problem.model.structure.steps else rivals
        )
        incumbent = Incumbent(solution, best[1], incumbent.attempts + 1 if incumbent else 1)
        if (
            is_sampled(problem)
            and not problem.model.is_linear
            and incumbent.attempts < _MOST_ATTEMPTS
        ):
            return Step(Survey(incumbent))
        return Step(_finishing(problem, solution))


def _contenders(problem: Problem, points: Point) -> list[tuple[Array, float]]:
    """The distinct optima within the noise of the lowest, with the most sensible first."""
    points = points[ranked(points.rss)]
    is_optimum = points.gain <= problem.margin(points.rss) / 100
    is_optimum[0] = True
    points = points[
        is_optimum & (points.rss <= noise_ceiling(problem, float(points.rss[0]), problem.rows))
    ]
    values, order = points.joined(problem), np.zeros(1, int)
    if len(values) > 1:
        doubts = implausibility(problem, values)
        # The same frequency, give or take, is no reason to accept a higher RSS.
        order = np.argsort(np.where(doubts < doubts.min() + 0.5, -1, doubts), kind="stable")
        # An odd curve is no rival to a sound one that fits better.
        order = order[(order <= order[0]) | (doubts[order] < doubts[order[0]] + ODDITY / 2)]
    kept: list[tuple[Array, float]] = []
    for index in order:
        if all(
            abs(rss - points.rss[index]) > SAME_OPTIMUM * rss + problem.margin(rss)
            for _, rss in kept
        ):
            kept.append((values[index], float(points.rss[index])))
    return kept


@portable
@dataclass(frozen=True)
class Survey(UnitStage[Problem, Solution]):
    """Look along all rows for a feature or a frequency that a sample would miss."""

    best: Incumbent | None

    def plan(self, problem: Problem) -> Plan:
        plan = plan_rows(problem, problem.model.residual)
        return Plan(1, 20 * plan.work) if problem.model.structure.time_axes else plan

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, list[Array]]:
        program, carriers = problem.model.residual, problem.model.structure.time_axes
        if self.best is None:
            residual = first_residual(problem)[0]
        else:  # A spectrum needs all rows at once.
            units = range(plan_rows(problem, program).units) if carriers else [unit]
            values = self.best.solution.values[None]
            residual = np.concatenate(
                [block[0, 0] for each in units for block in blocks(problem, program, values, each)]
            )
        tones = [strongest_tones(evaluate(each, problem.known), residual) for each in carriers]
        return np.add.reduceat(residual, np.arange(0, len(residual), BIN_ROWS)), tones

    def advance(
        self, problem: Problem, outputs: Sequence[tuple[Array, list[Array]]]
    ) -> Step[Solution]:
        best, tones, sample = self.best, outputs[0][1], None
        rng = generator(problem.seed, best.attempts if best else 0)
        if best:
            deviation = np.sqrt((best.rss + problem.negligible(best.rss)) / problem.rows)
            sample = focused_sample(
                problem, rng, np.concatenate([sums for sums, _ in outputs]) / deviation
            )
            if sample is None and not any(map(len, tones)):
                return Step(_finishing(problem, best.solution))
        return Step(
            _exploring(
                problem, spread_sample(problem, rng) if sample is None else sample, tones, best
            )
        )


def _finishing(problem: Problem, solution: Solution) -> Stage[Problem, Solution] | Solution:
    """Place any steps exactly, and give the optimum its canonical form."""
    if problem.model.structure.steps:
        return AfterPlaceSteps(PlaceSteps.begin(problem, solution.values), solution)
    return _reformed(problem, solution, solution.values)


def _reformed(
    problem: Problem, solution: Solution, values: Array
) -> Stage[Problem, Solution] | Solution:
    sample, nonlinear = sampled(problem), problem.model.nonlinear
    every = np.array([values, *(each for each, _ in solution.rivals)])[:, nonlinear]
    searched = np.vstack([canonical(sample, each[None]) for each in every])
    is_unfinished = problem.rows > UNIT_ROWS and not problem.model.is_linear
    if (searched == every).all() and (values == solution.values).all() and not is_unfinished:
        return solution
    return AfterFinalPolish(Polish(searched), solution.confirmed)


@portable
@dataclass(frozen=True)
class AfterPlaceSteps(Sequel[Problem, Array, Solution]):
    solution: Solution

    def after(self, problem: Problem, result: Array) -> Step[Solution]:
        return Step(_reformed(problem, self.solution, result))


@portable
@dataclass(frozen=True)
class AfterFinalPolish(Sequel[Problem, Point, Solution]):
    """Finishes a brief polish, and solves for the linear parameters of a changed form."""

    confirmed: bool

    def after(self, problem: Problem, result: Point) -> Step[Solution]:
        best, *rivals = zip(result.joined(problem), result.rss.tolist(), strict=True)
        return Step(Solution(best[0], self.confirmed, rivals))
