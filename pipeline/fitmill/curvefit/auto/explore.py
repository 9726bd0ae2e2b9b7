"""The global search of method `auto`: a multistart, in generations that learn from its optima.

Linear parameters are solved exactly, so only the nonlinear ones are searched. Generations go on
until the best optimum has stood for long enough. If only one start found it, or its residuals have
a pattern, a new *attempt* begins from nothing, to confirm it or to beat it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.breeding import breed
from fitmill.curvefit.auto.contenders import noise_ceiling
from fitmill.curvefit.auto.multistart import ALONE, MOST_STEPS, form_order, winners
from fitmill.curvefit.auto.patterns import lacks_fit
from fitmill.curvefit.es.operators import ranked
from fitmill.curvefit.local.levenberg import projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, generator

_UNIT_VALUES = 32_768  # Candidates × rows, so that a unit's arrays stay in the cache.
_MOST_OPTIMA = 12
_MOST_ATTEMPTS = 4
_POOR_FIT = 0.5  # The share of the response's squares that is left.
_MOST_GENERATIONS = 40  # In an attempt.
_OVERTONE_GENERATIONS = 2
_MOST_BARREN_GENERATIONS = 10  # In which no candidate was even finite.


@portable
@dataclass(frozen=True)
class Optima:
    """The best distinct optima so far, best first."""

    values: Array  # (optima, nonlinear parameters)
    rss: Array
    finds: Array  # How many independent starts reached each.

    @classmethod
    def untried(cls, values: Array) -> Optima:
        return cls(values, np.full(len(values), np.inf), np.zeros(len(values), int))

    @property
    def lowest(self) -> float:
        return float(self.rss.min(initial=np.inf))

    @property
    def confirmed(self) -> bool:
        return bool(self.finds[0] >= 2)


@portable
@dataclass(frozen=True)
class Exploration:
    sample: Array | None  # The rows to search on, if not all.
    frequencies: list[Array]  # What all the rows show, along each time axis.
    number: int  # How many explorations of other samples came before.
    optima: Optima
    earlier: Optima | None = None  # From attempts that have ended.
    attempt: int = 1
    generation: int = 0
    stalled: int = 0  # Generations since the best RSS last fell.

    def rows_of(self, problem: Problem) -> Problem:
        # To confirm an optimum, it must do without the user's start, unless it has no other guide.
        if self.attempt > 1 and problem.model.abilities.has_structure:
            problem = replace(problem, start=np.full_like(problem.start, np.nan))
        return problem if self.sample is None else problem.subset(self.sample)


def explore(problem: Problem, state: Exploration) -> Tournaments:
    """Begin the next generation."""
    rng = generator(problem.seed, state.number, state.attempt, state.generation)
    brood = breed(state.rows_of(problem), rng, state.optima.values, state.frequencies)
    return Tournaments(state, brood.entrants, brood.is_independent)


@portable
@dataclass(frozen=True)
class Tournaments(UnitStage[Problem, Optima]):
    """Score a generation's candidates, and choose the starts."""

    state: Exploration
    entrants: Array  # (tournaments, entrants, nonlinear parameters)
    is_independent: Array

    @property
    def candidates(self) -> Array:
        return self.entrants.reshape(-1, self.entrants.shape[-1])

    def plan(self, problem: Problem) -> Plan:
        return _plan(self.state.rows_of(problem), len(self.candidates), passes=1)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        sample = self.state.rows_of(problem)
        return projected(sample, self.candidates[part(unit, sample.unit_size(_UNIT_VALUES))]).rss

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Optima]:
        rss = np.concatenate(outputs).reshape(self.entrants.shape[:2])
        chosen = winners(self.entrants, rss)
        # The best so far goes on descending, in case it ran out of steps.
        seeded = self.state.optima.values[:1]
        given = self.state.rows_of(problem).start[problem.model.nonlinear]
        if self.state.generation == 0 and not np.isnan(given).all():
            seeded = np.vstack([seeded, self.candidates[:1]])  # It has the user's start.
        is_independent = self.is_independent & ~(chosen == given).all(axis=1)
        finds = np.concatenate([is_independent.astype(int), np.zeros(len(seeded), int)])
        starts = np.vstack([chosen, seeded])
        return Step(Race(self.state, starts, finds, float(np.median(rss)), rss.size))


@portable
@dataclass(frozen=True)
class Race(UnitStage[Problem, Optima]):
    """Descend from each start, add the optima to those known, and stop once they agree."""

    state: Exploration
    starts: Array
    finds: Array  # What each start counts for: 1 if it is independent, and else 0.
    median: float  # With `scored`, of the tournaments, for the history.
    scored: int

    def plan(self, problem: Problem) -> Plan:
        return _plan(self.state.rows_of(problem), len(self.starts), passes=MOST_STEPS)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, Array, int]:
        sample = self.state.rows_of(problem)
        starts = self.starts[part(unit, sample.unit_size(_UNIT_VALUES))]
        point, evaluations = ALONE.race(sample, starts, np.array([self.state.optima.lowest]))
        return point.values, point.rss, evaluations

    def advance(
        self, problem: Problem, outputs: Sequence[tuple[Array, Array, int]]
    ) -> Step[Optima]:
        sample = self.state.rows_of(problem)
        values, rss, evaluations = zip(*outputs, strict=True)
        found = Optima(np.vstack(values), np.concatenate(rss), self.finds)
        state = _after_generation(sample, self.state, found)
        lowest = min(state.optima.lowest, state.earlier.lowest if state.earlier else np.inf)
        to_all_rows = problem.rows / sample.rows
        evaluated = self.scored + sum(evaluations)
        progress = Progress(lowest * to_all_rows, self.median * to_all_rows, evaluated)
        if not _is_settled(sample, state, len(self.starts)):
            return Step(explore(problem, state), progress)
        if np.isinf(lowest):
            raise problem.undefined()
        return Step(_after_attempt(problem, state), progress)


def _after_generation(sample: Problem, state: Exploration, found: Optima) -> Exploration:
    optima = _pooled(sample, state.optima, found)
    has_improved = state.optima.lowest > optima.lowest + sample.margin(optima.lowest)
    stalled = 0 if has_improved else state.stalled + 1
    return replace(state, optima=optima, generation=state.generation + 1, stalled=stalled)


def _after_attempt(problem: Problem, state: Exploration) -> Tournaments | Optima:
    optima = state.optima
    # However it was reached, an attempt's best is one find, which another attempt may confirm.
    optima.finds[:1] = np.maximum(optima.finds[:1], 1)
    if state.earlier:
        optima = _pooled(state.rows_of(problem), state.earlier, optima)
    is_done = optima.confirmed and not _may_be_miss(state.rows_of(problem), optima)
    if is_done or state.attempt == _MOST_ATTEMPTS:
        return optima
    none = Optima.untried(optima.values[:0])
    fresh = Exploration(state.sample, state.frequencies, state.number, none)
    return explore(problem, replace(fresh, earlier=optima, attempt=state.attempt + 1))


def _may_be_miss(problem: Problem, optima: Optima) -> bool:
    """Whether it leaves a pattern, or is one of several poor fits that may all follow noise."""
    is_poor = optima.lowest > _POOR_FIT * problem.total_squares[0]
    if is_poor and (optima.rss[1:] <= noise_ceiling(problem, optima.lowest, problem.rows)).any():
        return True
    return bool(lacks_fit(problem, projected(problem, optima.values[:1]).residual)[0])


def _is_settled(problem: Problem, state: Exploration, starts: int) -> bool:
    if not len(state.optima.rss):
        return state.generation >= _MOST_BARREN_GENERATIONS
    rss = state.optima.lowest
    if state.earlier and ALONE.agree(problem, rss, state.earlier.lowest):
        return True
    if rss <= problem.rounding(0.0) and state.optima.confirmed:  # Nothing beats an exact fit.
        return True
    patience = _patience(state.optima.finds[0], starts * state.generation)
    patience += len(problem.model.nonlinear) // 3
    if problem.model.structure.frequencies:  # Most starts may agree on a harmonic.
        patience = max(patience, _OVERTONE_GENERATIONS)
    return state.stalled >= patience or state.generation >= _MOST_GENERATIONS


def _patience(finds: int, starts: int) -> int:
    """The generations to wait. The rarer the best optimum is, the longer a better one may hide."""
    if finds / starts >= 0.6:
        return 0
    if finds / starts >= 0.2:
        return 1
    return 3 if finds >= 3 else 5


def _pooled(problem: Problem, known: Optima, found: Optima) -> Optima:
    """Keep one candidate for each distinct RSS, with the finds of all that share it."""
    rss = np.concatenate([known.rss, found.rss])
    order = ranked(rss)[: np.isfinite(rss).sum()]
    rss = rss[order]
    values = np.vstack([known.values, found.values])[order]
    finds = np.concatenate([known.finds, found.finds])[order]
    if not len(rss):
        return Optima(values, rss, finds)
    is_new = ~ALONE.agree(problem, rss, np.concatenate([[-np.inf], rss[:-1]]))
    firsts = np.flatnonzero(is_new)
    tied = np.split(form_order(problem, values), firsts[1:])
    kept: Array = firsts + [figures.argmin() for figures in tied]
    best = slice(_MOST_OPTIMA)
    return Optima(values[kept][best], rss[firsts][best], np.add.reduceat(finds, firsts)[best])


def _plan(problem: Problem, candidates: int, passes: int) -> Plan:
    model = problem.model
    work = candidates * problem.rows * passes * (model.terms.operations + len(model.linear) ** 2)
    return Plan(count_parts(candidates, problem.unit_size(_UNIT_VALUES)), work)
