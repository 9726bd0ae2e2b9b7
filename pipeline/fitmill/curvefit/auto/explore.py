"""The global search of method `auto`: evolve starting points, and descend from the best.

Linear parameters are solved exactly, so only the others are searched. A generation has three
families. Strangers are fresh draws, and so independent restarts. Grafts are a known optimum with
one term drawn anew, which is how a misplaced peak or a missed period is found. Children come from
the optima by the paper's recombination and Cauchy mutation, on a signed log scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.plausibility import cycles
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.box import EVERYWHERE, Box
from fitmill.curvefit.es.operators import Mutation, Population, mutate, ranked, recombine, reflect
from fitmill.curvefit.local.levenberg import descend, projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, generator

_UNIT_VALUES = 32_768  # Candidates × rows.
_CONTESTANTS = 16  # Each start is the best of this many candidates.
_MOST_OPTIMA, _PARENTS = 12, 4
_MOST_GENERATIONS, _MOST_LINEAGES = 40, 4
_MOST_STEPS = 40
_TOLERANCE = 1e-10
_CONFIRMATIONS = 3


@portable
@dataclass(frozen=True)
class Optima:
    """The best distinct optima so far, best first."""

    values: Array
    rss: Array
    finds: Array  # How many independent starts reached each.

    @classmethod
    def untried(cls, values: Array) -> "Optima":
        return cls(values, np.full(len(values), np.inf), np.zeros(len(values), int))

    @property
    def confirmed(self) -> bool:
        return bool(self.finds[0] >= 2)


@portable
@dataclass(frozen=True)
class Exploration:
    sample: Array | None  # The rows to search on, if not all.
    tones: list[Array]
    attempt: int
    optima: Optima
    earlier: Optima | None = None  # From lineages that have ended.
    lineage: int = 1
    generation: int = 0
    stalled: int = 0  # Generations since the best RSS last fell.

    def rows_of(self, problem: Problem) -> Problem:
        if (
            self.lineage > 1 and problem.model.abilities.has_structure
        ):  # To confirm, it must manage alone.
            problem = replace(problem, start=np.full_like(problem.start, np.nan))
        return problem if self.sample is None else problem.subset(self.sample)


@portable
@dataclass(frozen=True)
class Tournaments(UnitStage[Problem, Optima]):
    """Score a generation's candidates, and choose the starts by tournament."""

    state: Exploration
    candidates: Array
    independent: Array  # For each tournament.

    def plan(self, problem: Problem) -> Plan:
        return _plan(self.state.rows_of(problem), len(self.candidates), 1)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        sample = self.state.rows_of(problem)
        return projected(sample, self.candidates[part(unit, _unit_size(sample))]).rss

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Optima]:
        rss = np.concatenate(outputs).reshape(-1, _CONTESTANTS)
        winners = self.candidates[rss.argmin(axis=1) + _CONTESTANTS * np.arange(len(rss))]
        # The best so far goes on descending, in case it ran out of steps.
        carried = self.state.optima.values[:1]
        given = self.state.rows_of(problem).start[problem.model.nonlinear]
        if self.state.generation == 0 and not np.isnan(given).all():
            carried = np.vstack([carried, self.candidates[:1]])
        is_given = (winners == given).all(axis=1)
        independent = np.concatenate([self.independent & ~is_given, np.zeros(len(carried), bool)])
        starts = np.vstack([winners, carried])
        return Step(Descents(self.state, starts, independent, float(np.median(rss)), rss.size))


@portable
@dataclass(frozen=True)
class Descents(UnitStage[Problem, Optima]):
    """Descend from each start, add the optima to those known, and stop once they agree."""

    state: Exploration
    starts: Array
    independent: Array
    median: float
    scored: int

    def plan(self, problem: Problem) -> Plan:
        return _plan(self.state.rows_of(problem), len(self.starts), _MOST_STEPS)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, Array, int]:
        sample = self.state.rows_of(problem)
        record = self.state.optima.rss.min(initial=np.inf, keepdims=True)
        starts = self.starts[part(unit, _unit_size(sample))]
        point, evaluations = descend(sample, starts, _TOLERANCE, _MOST_STEPS, records=record)
        return point.values, point.rss, evaluations

    def advance(
        self, problem: Problem, outputs: Sequence[tuple[Array, Array, int]]
    ) -> Step[Optima]:
        state, sample = self.state, self.state.rows_of(problem)
        values, rss, evaluations = zip(*outputs, strict=True)
        found = Optima(np.vstack(values), np.concatenate(rss), self.independent.astype(int))
        optima = _merged(sample, state.optima, found)
        best, before = optima.rss.min(initial=np.inf), state.optima.rss.min(initial=np.inf)
        stalled = 0 if before > best + sample.margin(best) else state.stalled + 1
        state = replace(state, optima=optima, generation=state.generation + 1, stalled=stalled)
        to_all_rows = problem.rows / sample.rows
        evaluated = self.scored + sum(evaluations)
        lowest = min(best, state.earlier.rss[0]) if state.earlier else best
        progress = Progress(float(lowest) * to_all_rows, self.median * to_all_rows, evaluated)
        if not _is_settled(sample, state, len(self.starts)):
            return Step(explore(problem, state), progress)
        if np.isinf(best) and not state.earlier:
            raise problem.undefined()
        # However it was reached, a lineage's best is one find. Another lineage may confirm it.
        optima.finds[:1] = np.maximum(optima.finds[:1], 1)
        optima = _merged(sample, state.earlier, optima) if state.earlier else optima
        if optima.confirmed or state.lineage == _MOST_LINEAGES:
            return Step(optima, progress)
        fresh = Optima.untried(optima.values[:0])
        state = replace(
            state, optima=fresh, earlier=optima, lineage=state.lineage + 1, generation=0, stalled=0
        )
        return Step(explore(problem, state), progress)


def _is_settled(problem: Problem, state: Exploration, starts: int) -> bool:
    """The rarer the best optimum is among restarts, the longer a better one may be hiding."""
    if not len(state.optima.rss):
        return state.generation >= _MOST_GENERATIONS // 4
    finds, rss = state.optima.finds[0], state.optima.rss[0]
    if state.earlier and abs(rss - state.earlier.rss[0]) <= problem.margin(rss):
        return True
    if rss <= problem.rounding(0.0) and finds >= 2:
        return True
    share = finds / (starts * state.generation)
    patience = 0 if share >= 0.6 else 1 if share >= 0.2 else 3 if finds >= _CONFIRMATIONS else 5
    patience += len(problem.model.nonlinear) // 3
    return state.stalled >= patience or state.generation >= _MOST_GENERATIONS


def explore(problem: Problem, state: Exploration) -> Tournaments:
    """Propose the next generation. The search's result is its `Optima`."""
    sample = state.rows_of(problem)
    rng = generator(problem.seed, state.attempt, state.lineage, state.generation)
    optima = state.optima.values[:_PARENTS]
    starts = min(
        (4 if problem.model.abilities.is_vectorised else 2) * (2 + len(problem.model.nonlinear)), 32
    )
    if not len(optima):
        candidates = draw(sample, rng, starts * _CONTESTANTS, first_residual(sample), state.tones)
        return Tournaments(state, candidates, np.ones(starts, bool))
    residual = projected(sample, optima[:1]).residual
    bred, clusters = starts // 4, problem.model.structure.term_masks
    drawn = draw(sample, rng, (starts - bred) * _CONTESTANTS, residual, state.tones)
    children = _children(rng, optima, drawn, bred * _CONTESTANTS, problem.nonlinear_box)
    grafted = _graft(
        rng, optima, drawn.reshape(starts - bred, _CONTESTANTS, -1), clusters[~clusters.all(axis=1)]
    )
    independent = np.concatenate([~grafted, np.zeros(bred, bool)])
    return Tournaments(state, np.vstack([drawn, children]), independent)


def _graft(rng: np.random.Generator, optima: Array, tournaments: Array, clusters: Array) -> Array:
    """Turn most tournaments of strangers into grafts, in place. Returns which."""
    grafted = (
        np.arange(len(tournaments)) % 3 > 0 if len(clusters) else np.zeros(len(tournaments), bool)
    )
    for turn, index in enumerate(np.flatnonzero(grafted)):
        stock = optima[0 if rng.random() < 0.7 else rng.integers(len(optima))]
        kept = ~clusters[turn % len(clusters)]
        if len(clusters) > 2 and rng.random() < 0.3:
            kept = kept & ~clusters[rng.integers(len(clusters))]
        tournaments[index][:, kept] = stock[kept]
    return grafted


def _children(rng: np.random.Generator, optima: Array, drawn: Array, count: int, box: Box) -> Array:
    low, middle, high = np.quantile(drawn, [0.25, 0.5, 0.75], axis=0)
    centre = np.where(np.abs(middle) > 2 * (high - low), middle, 0)  # As for a year or a timestamp.
    unit = np.quantile(np.abs(drawn - centre), 0.1, axis=0)
    unit = np.where(unit > 0, unit, 1)
    parents = Population(np.arcsinh((optima - centre) / unit), np.ones_like(optima))
    children = recombine(rng, parents, count)
    # Descent has moved the parents, so their step sizes mean nothing. Each tournament tries one.
    steps = np.repeat(10 ** rng.uniform(-2.5, 0, count // _CONTESTANTS), _CONTESTANTS)[:, None]
    children = mutate(
        rng, Population(children.values, children.steps * steps), Mutation(), EVERYWHERE
    )
    return reflect(centre + unit * np.sinh(np.clip(children.values, -50, 50)), box)


def _merged(problem: Problem, known: Optima, found: Optima) -> Optima:
    values = np.vstack([known.values, found.values])
    rss = np.concatenate([known.rss, found.rss])
    finds = np.concatenate([known.finds, found.finds])
    order = ranked(rss)[: np.isfinite(rss).sum()]
    values, rss, finds = values[order], rss[order], finds[order]
    firsts = np.flatnonzero(np.diff(rss, prepend=-np.inf) > problem.margin(rss))
    if not len(firsts):
        return Optima(values, rss, finds)
    totals, ends = np.add.reduceat(finds, firsts), [*firsts[1:], len(rss)]
    picks = firsts[:_MOST_OPTIMA]
    if problem.model.structure.angles:  # Aliases may fit equally well; keep the slowest.
        coefficients = np.zeros((len(values), len(problem.model.linear)))
        turns = cycles(problem, problem.model.joined(values, coefficients)).round(2)
        picks = np.array(
            [first + turns[first:end].argmin() for first, end in zip(picks, ends, strict=False)]
        )
    return Optima(values[picks], rss[firsts][:_MOST_OPTIMA], totals[:_MOST_OPTIMA])


def _unit_size(problem: Problem) -> int:
    return max(1, _UNIT_VALUES // problem.rows) if problem.model.abilities.is_vectorised else 1


def _plan(problem: Problem, candidates: int, passes: int) -> Plan:
    model = problem.model
    work = candidates * problem.rows * passes * (model.terms.operations + len(model.linear) ** 2)
    return Plan(count_parts(candidates, _unit_size(problem)), work)
