"""The global search of method `auto`: evolve starting points, and descend from the best.

Linear parameters are solved exactly, so only the others are searched. A generation has three
families. Strangers are fresh draws, and so independent restarts. Grafts are a known optimum with
one term drawn anew, which is how a misplaced peak or a missed period is found. Children come from
the optima by the paper's recombination and Cauchy mutation, on a signed log scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.arrays import Array
from fitmill.es.descent import Descent, point_at
from fitmill.es.draws import draw, first_residual, no_finite_value
from fitmill.es.operators import Mutation, Population, mutate, ranked, recombine, reflect
from fitmill.es.problem import Box, Problem
from fitmill.es.projection import Projection, as_columns, project
from fitmill.formula.nodes import leaves, terms
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, count_parts, generator, part

_UNIT_VALUES = 32_768  # Candidates × rows.
_CONTESTANTS = 16  # Each start is the best of this many candidates.
_MOST_OPTIMA, _PARENTS = 12, 4
_MOST_GENERATIONS = 40
_MOST_STEPS, _STEPS_BEFORE_CULLING = 40, 6
_TOLERANCE = 1e-10
_SAME_RSS = 1e-7
_CONFIRMATIONS = 3


@portable
@dataclass(frozen=True)
class Optima:
    """The best distinct optima so far, best first."""

    values: Array
    rss: Array
    finds: Array  # How many independent starts reached each.

    @property
    def confirmed(self) -> bool:
        return bool(self.finds[0] >= 2)


@portable
@dataclass(frozen=True)
class Exploration:
    sample: Array | None  # The rows to search on, if not all.
    attempt: int
    optima: Optima
    generation: int = 0
    stalled: int = 0  # Generations since the best RSS last fell.

    def rows_of(self, problem: Problem) -> Problem:
        return problem if self.sample is None else problem.subset(self.sample)


def explore(problem: Problem, sample: Array | None, attempt: int, known: Array) -> "Audition":
    """Begin a search whose result is `Optima`. The `known` candidates compete from the start."""
    optima = Optima(known, np.full(len(known), np.inf), np.zeros(len(known), int))
    return _propose(problem, Exploration(sample, attempt, optima))


@portable
@dataclass(frozen=True)
class Audition(UnitStage[Problem]):
    """Score a generation's candidates, and choose the starts by tournament."""

    state: Exploration
    candidates: Array
    independent: Array  # For each tournament.

    def plan(self, problem: Problem) -> Plan:
        return _plan(self.state.rows_of(problem), len(self.candidates), 1)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array:
        sample = self.state.rows_of(problem)
        return _projected(sample, self.candidates[part(unit, _unit_size(sample))]).rss

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step:
        rss = np.concatenate(outputs).reshape(-1, _CONTESTANTS)
        winners = self.candidates[rss.argmin(axis=1) + _CONTESTANTS * np.arange(len(rss))]
        # The best so far goes on descending, in case it ran out of steps.
        carried = self.state.optima.values[:1]
        if (
            self.state.generation == 0
            and not np.isnan(problem.start[problem.model.nonlinear]).all()
        ):
            carried = np.vstack([carried, self.candidates[:1]])
        independent = np.concatenate([self.independent, np.zeros(len(carried), bool)])
        starts = np.vstack([winners, carried])
        return Step(Refine(self.state, starts, independent, float(np.median(rss)), rss.size))


@portable
@dataclass(frozen=True)
class Refine(UnitStage[Problem]):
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
        record = self.state.optima.rss.min(initial=np.inf)
        return _descend(sample, self.starts[part(unit, _unit_size(sample))], record)

    def advance(self, problem: Problem, outputs: Sequence[tuple[Array, Array, int]]) -> Step:
        state, sample = self.state, self.state.rows_of(problem)
        values, rss, evaluations = zip(*outputs, strict=True)
        found = Optima(np.vstack(values), np.concatenate(rss), self.independent.astype(int))
        optima = _merged(sample, state.optima, found)
        best, before = optima.rss.min(initial=np.inf), state.optima.rss.min(initial=np.inf)
        stalled = 0 if before > best + _margin(sample, best) else state.stalled + 1
        state = Exploration(state.sample, state.attempt, optima, state.generation + 1, stalled)
        to_all_rows = problem.rows / sample.rows
        evaluated = self.scored + sum(evaluations)
        progress = Progress(float(best) * to_all_rows, self.median * to_all_rows, evaluated)
        if not _is_settled(sample, state, len(self.starts)):
            return Step(_propose(problem, state), progress)
        if np.isinf(best):
            raise no_finite_value()
        return Step(optima, progress)


def _is_settled(problem: Problem, state: Exploration, starts: int) -> bool:
    """The rarer the best optimum is among restarts, the longer a better one may be hiding."""
    if not len(state.optima.rss):
        return state.generation >= _MOST_GENERATIONS // 4
    finds = state.optima.finds[0]
    if state.optima.rss[0] <= problem.rounding(0.0) and finds >= 2:
        return True
    share = finds / (starts * state.generation)
    patience = 0 if share >= 0.6 else 1 if share >= 0.2 else 3 if finds >= _CONFIRMATIONS else 10
    patience += len(problem.model.searched) // 3
    return state.stalled >= patience or state.generation >= _MOST_GENERATIONS


def _propose(problem: Problem, state: Exploration) -> Audition:
    sample = state.rows_of(problem)
    rng = generator(problem.seed, state.attempt, state.generation)
    optima = state.optima.values[:_PARENTS]
    starts = min(8 + 4 * len(problem.model.searched), 32)
    if not len(optima):
        candidates = draw(sample, rng, starts * _CONTESTANTS, first_residual(sample))
        return Audition(state, candidates, np.ones(starts, bool))
    residual = _projected(sample, optima[:1]).residual[0]
    bred = starts // 4
    drawn = draw(sample, rng, (starts - bred) * _CONTESTANTS, residual)
    children = _children(rng, optima, drawn, bred * _CONTESTANTS, problem.searched_box)
    grafted = _graft(
        rng, optima, drawn.reshape(starts - bred, _CONTESTANTS, -1), _clusters(problem)
    )
    independent = np.concatenate([~grafted, np.zeros(bred, bool)])
    return Audition(state, np.vstack([drawn, children]), independent)


def _clusters(problem: Problem) -> Array:
    """Masks of the searched parameters that belong together: those of each term."""
    model = problem.model
    every = [*model.basis, *(term for term, _ in terms(model.offset))]
    masks = [[each in leaves([term], "parameter") for each in model.searched] for term in every]
    distinct = np.unique(masks, axis=0)
    return distinct[distinct.any(axis=1) & ~distinct.all(axis=1)]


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
    everywhere = Box(np.array(-np.inf), np.array(np.inf))
    children = mutate(
        rng, Population(children.values, children.steps * steps), Mutation(), everywhere
    )
    return reflect(centre + unit * np.sinh(np.clip(children.values, -50, 50)), box)


def _descend(problem: Problem, starts: Array, record: float) -> tuple[Array, Array, int]:
    """Descend from each start, giving up on those that fall too slowly to reach the record."""
    descent = Descent.at(point_at(problem, starts.copy()))
    values, rss = starts.copy(), descent.point.rss.copy()
    active = np.arange(len(starts))
    evaluations = len(starts)
    earlier = np.full(len(starts), np.inf)
    for step in range(1, _MOST_STEPS + 1):
        going = ~descent.is_done(problem, _TOLERANCE)
        if step % _STEPS_BEFORE_CULLING == 0:
            current = descent.point.rss
            hope = current * (current / earlier[active]) ** 4
            going &= hope <= min(record, rss.min()) * (1 + 1e-3)
            earlier = rss.copy()
        if not going.all():
            descent, active = descent[going], active[going]
        if not len(active):
            break
        descent = descent.take(problem, point_at(problem, descent.trial(problem)))
        values[active], rss[active] = descent.point.values, descent.point.rss
        evaluations += len(active)
    return values, rss, evaluations


def _merged(problem: Problem, known: Optima, found: Optima) -> Optima:
    values = np.vstack([known.values, found.values])
    rss = np.concatenate([known.rss, found.rss])
    finds = np.concatenate([known.finds, found.finds])
    order = ranked(rss)[: np.isfinite(rss).sum()]
    values, rss, finds = values[order], rss[order], finds[order]
    firsts = np.flatnonzero(np.diff(rss, prepend=-np.inf) > _margin(problem, rss))
    totals = np.add.reduceat(finds, firsts) if len(firsts) else finds
    return Optima(values[firsts][:_MOST_OPTIMA], rss[firsts][:_MOST_OPTIMA], totals[:_MOST_OPTIMA])


def _margin(problem: Problem, rss: Array | float) -> Array:
    """How near two sums of squares must be to count as the same optimum."""
    return np.asarray(_SAME_RSS * rss + 16 * problem.rounding(rss))


def _projected(problem: Problem, values: Array) -> Projection:
    *basis, target = as_columns(problem.model.terms(values, problem.inputs), problem.rows)
    return project(basis, target, problem.linear_box)


def _unit_size(problem: Problem) -> int:
    return max(1, _UNIT_VALUES // problem.rows)


def _plan(problem: Problem, candidates: int, passes: int) -> Plan:
    model = problem.model
    work = candidates * problem.rows * passes * (model.terms.operations + len(model.basis) ** 2)
    return Plan(count_parts(candidates, _unit_size(problem)), work)
