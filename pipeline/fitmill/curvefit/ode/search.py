"""Method `auto` for differential equations: an evolution strategy joined with least squares.

    Evolve ──► Refine ──► Release ──► Polish ──► Solution
      ▲          │           │
      └──────────┴───────────┘ with any signs, if positive rates leave a pattern

Each generation has fresh draws from the data's scales, and children of the best optima so far by
the recombination and Cauchy mutation of method `es`. They meet in tournaments, whose winners
descend. The optima that they reach are the next parents, and the best of those is never lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.contenders import noise_ceiling
from fitmill.curvefit.auto.multistart import from_start, winners
from fitmill.curvefit.auto.patterns import lacks_fit
from fitmill.curvefit.local.levenberg import Point
from fitmill.curvefit.local.polish import Polish
from fitmill.curvefit.model.ode import Precision
from fitmill.curvefit.ode.descent import FAR_DAMPING, NEAR_DAMPING, Descended, Descender, Resolve
from fitmill.curvefit.ode.lineage import SAME_RSS, TOURNAMENTS, Lineage, Pool
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import MOST_RIVALS, Optimum, Solution
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts, part
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Sequel, Stage, Step, UnitStage

# The nearer a candidate comes to winning, the more finely it is integrated.
_SCORING = Precision(1e-2, landings=8, patience=1)
_RACING = Precision(1e-3, landings=16, patience=1)
_REFINING = Precision(1e-5, landings=64, patience=2)
_RELEASING = Precision(1e-6, landings=256, patience=8)
# An oscillation that is out of step has many optima. One that is pulled to each reading has few.
_PULLED = Precision(1e-2, landings=128, patience=1, pull=0.7)

_PULL = Resolve(1e-2, 12, FAR_DAMPING)
_RACE = Resolve(1e-3, 40, FAR_DAMPING)
_REFINE = Resolve(1e-5, 60, NEAR_DAMPING)
_RELEASE = Resolve(1e-7, 200, NEAR_DAMPING)

_UNIT_VALUES = 40_000  # Starts × rows × parameters. Fewer, and Python's own time would show.
_MOST_IN_UNIT = 8
_NEAR_LEAD = 1.5  # Times the best RSS: what is worth refining.
_POOR_FIT = 0.5  # Of the response's squares about its mean.
_POOR_CHI_SQUARE = 2  # For each row.
_USUAL_NEAR_STEPS = 5
# The search ends at once if each generation has found the best this many times.
_EASY_FINDS = 4
# Otherwise it waits for so many generations with no gain: if the best was found twice, if once,
# and more if in doubt.
_PATIENCE_IF_CONFIRMED = 2
_PATIENCE_IF_NOT = 10
_PATIENCE_FOR_DOUBT = 2
_MOST_GENERATIONS = 60
_MOST_BARREN_GENERATIONS = 6  # With no candidate that could be integrated.

_Raced = tuple[Array, Array, Array, int]  # Places, their RSS, all entrants' RSS, and evaluations.


def begin(problem: Problem) -> Stage[Problem, Solution]:
    return Evolve.bred(problem, Lineage.first(problem))


@portable
@dataclass(frozen=True)
class Evolve(UnitStage[Problem, Solution]):
    """One generation. A unit is a shard of its tournaments, with their winners' descents."""

    lineage: Lineage
    entrants: Array  # (tournaments, entrants, parameters)

    @classmethod
    def bred(cls, problem: Problem, lineage: Lineage) -> Evolve:
        return cls(lineage, lineage.entrants(problem))

    def plan(self, problem: Problem) -> Plan:
        operations = self.lineage.view(problem, _RACING).model.terms_and_slopes.operations
        work = TOURNAMENTS * _RACE.most_steps * problem.rows * operations
        return Plan(count_parts(TOURNAMENTS, _unit_size(problem)), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> _Raced:
        lineage = self.lineage
        entrants = self.entrants[part(unit, _unit_size(problem))]
        is_pulled = (unit + lineage.generation) % 2 == 1
        scorer = Descender(lineage.view(problem, _PULLED if is_pulled else _SCORING))
        scores = scorer.rss(entrants)
        starts = winners(entrants, scores)
        if is_pulled:
            starts = scorer.descend(starts, _PULL).places
        raced = Descender(lineage.view(problem, _RACING)).descend(
            starts, _RACE, lineage.pool.lowest
        )
        return raced.places, raced.rss, scores, scores.size + raced.evaluations

    def advance(self, problem: Problem, outputs: Sequence[_Raced]) -> Step[Solution]:
        places, rss, scores, evaluations = zip(*outputs, strict=True)
        lineage = self.lineage
        found = Pool(np.vstack(places), np.concatenate(rss), lineage.is_fresh.astype(int))
        lowest = min(lineage.pool.lowest, found.lowest)
        ceiling = _NEAR_LEAD * lowest + lineage.view(problem, _RACING).rounding(0.0)
        leaders = np.flatnonzero(found.rss < ceiling)
        median = float(np.median(np.concatenate(scores)))
        refine = Refine(lineage, found, leaders, median, sum(evaluations))
        return Step(refine) if len(leaders) else refine.advance(problem, [])


@portable
@dataclass(frozen=True)
class Refine(UnitStage[Problem, Solution]):
    """Take a generation's leaders further, and select the next parents."""

    lineage: Lineage
    found: Pool
    leaders: Array  # Their positions in `found`.
    median: float  # Of the generation's RSS.
    evaluations: int

    def plan(self, problem: Problem) -> Plan:
        operations = self.lineage.view(problem, _REFINING).model.terms_and_slopes.operations
        work = len(self.leaders) * _USUAL_NEAR_STEPS * problem.rows * operations
        return Plan(count_parts(len(self.leaders), _unit_size(problem)), work)

    def evaluate_unit(self, problem: Problem, unit: int) -> Descended:
        starts = self.found.places[self.leaders[part(unit, _unit_size(problem))]]
        refiner = Descender(self.lineage.view(problem, _REFINING))
        return refiner.descend(starts, _REFINE, self.lineage.pool.lowest)

    def advance(self, problem: Problem, outputs: Sequence[Descended]) -> Step[Solution]:
        before = self.lineage
        view = before.view(problem, _REFINING)
        found = self.found[np.arange(TOURNAMENTS)]  # A copy.
        for unit, reached in enumerate(outputs):
            own = self.leaders[part(unit, _unit_size(problem))]
            found.places[own] = reached.places
            found.rss[own] = reached.rss
        pool = Pool.stacked([before.pool, found]).merged(view)
        is_barren = not len(pool.rss)
        has_improved = not (is_barren or before.pool.is_tied(view, pool.lowest).any())
        is_doubtful = is_barren or _may_be_miss(view, pool)
        lineage = replace(
            before,
            pool=pool,
            generation=before.generation + 1,
            stalled=0 if has_improved else before.stalled + 1,
            doubts=before.doubts + is_doubtful,
        )
        evaluations = self.evaluations + sum(own.evaluations for own in outputs)
        progress = Progress(pool.lowest, self.median, evaluations)
        if is_barren and lineage.generation >= _MOST_BARREN_GENERATIONS:
            raise problem.undefined()
        if is_barren:  # A rate may be defined only where a parameter is negative.
            lineage = replace(lineage, is_signed=lineage.generation >= _MOST_BARREN_GENERATIONS / 2)
        elif _is_settled(view, lineage, is_doubtful):
            return Step(Release(lineage), progress)
        return Step(Evolve.bred(problem, lineage), progress)


def _unit_size(problem: Problem) -> int:
    return int(np.clip(_UNIT_VALUES // (problem.rows * len(problem.start)), 1, _MOST_IN_UNIT))


def _may_be_miss(problem: Problem, pool: Pool) -> bool:
    is_poor = pool.lowest > _POOR_FIT * problem.total_squares[0]
    is_poor |= problem.noise.is_absolute and pool.lowest > _POOR_CHI_SQUARE * problem.rows
    return bool(is_poor or lacks_fit(problem, problem.residuals(pool.places[:1]))[0])


def _is_settled(problem: Problem, lineage: Lineage, is_doubtful: bool) -> bool:
    finds = lineage.pool.best_finds(problem)
    patience = _PATIENCE_IF_CONFIRMED if finds >= 2 else _PATIENCE_IF_NOT
    if finds >= _EASY_FINDS * lineage.generation:
        patience = 0
    patience += _PATIENCE_FOR_DOUBT * is_doubtful
    return lineage.stalled >= patience or lineage.generation >= _MOST_GENERATIONS


@portable
@dataclass(frozen=True)
class Release(UnitStage[Problem, Solution]):
    """Let the optima within the noise descend on, with any signs. A unit is one of them."""

    lineage: Lineage

    def _contenders(self, problem: Problem) -> Pool:
        return _within_noise(self.lineage.view(problem, _REFINING), self.lineage.pool)

    def _view(self, problem: Problem) -> Problem:
        return replace(self.lineage, is_signed=True).view(problem, _RELEASING)

    def plan(self, problem: Problem) -> Plan:
        units = len(self._contenders(problem).rss)
        operations = self._view(problem).model.terms_and_slopes.operations
        return Plan(units, units * _USUAL_NEAR_STEPS * problem.rows * operations)

    def evaluate_unit(self, problem: Problem, unit: int) -> Pool:
        own = self._contenders(problem)[[unit]]
        reached = Descender(self._view(problem)).descend(own.places, _RELEASE)
        return Pool(reached.places, reached.rss, own.finds)

    def advance(self, problem: Problem, outputs: Sequence[Pool]) -> Step[Solution]:
        view = self._view(problem)
        lineage = self.lineage
        pool = Pool.stacked(outputs).merged(view)
        is_barren = not len(pool.rss)  # They were figments of a rough integration.
        was_limited = (view.box.lower < lineage.box(problem).lower).any()
        if was_limited and (is_barren or _may_be_miss(view, pool)):
            signed = replace(lineage, pool=pool, is_signed=True, stalled=0)
            return Step(Evolve.bred(problem, signed))
        if is_barren:
            raise problem.undefined()
        near = _within_noise(view, pool)
        values = lineage.coordinates.values_at(problem, near.places)
        best, *others = _by_plausibility(view, near, values, problem.start)
        rivals = [Optimum(values[own], float(near.rss[own])) for own in others]
        return Step(AfterOdePolish(Polish(values[[best]]), pool.best_finds(view) >= 2, rivals))


def _within_noise(problem: Problem, pool: Pool) -> Pool:
    is_near = pool.rss <= noise_ceiling(problem, pool.lowest, problem.rows)
    return pool[is_near | pool.is_tied(problem, pool.lowest)][: MOST_RIVALS + 1]


def _by_plausibility(problem: Problem, pool: Pool, values: Array, start: Array) -> Array:
    """Order optima that the data can't tell apart."""
    is_worse = ~pool.is_tied(problem, pool.lowest)
    keys = [
        from_start(values, start).round(1) * ~is_worse,
        (values < 0).sum(axis=1),
        pool.rss * is_worse,
        *-pool.places.T.round(1),  # So that the seed doesn't choose between equals.
    ]
    return np.asarray(np.lexsort(keys[::-1]))


@portable
@dataclass(frozen=True)
class AfterOdePolish(Sequel[Problem, Point, Solution]):
    confirmed: bool
    rivals: list[Optimum]

    def after(self, problem: Problem, result: Point) -> Step[Solution]:
        if np.isinf(result.rss[0]):
            raise problem.undefined()
        ceiling = noise_ceiling(problem, result.rss[0], problem.rows) * (1 + SAME_RSS)
        rivals = [own for own in self.rivals if own.rss <= ceiling + problem.negligible(0)]
        return Step(Solution(result.values[0], self.confirmed, rivals))
