"""What the search of differential equations remembers, and the candidates bred from it."""

from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.es.operators import Mutation, Population, mutate, ranked, recombine
from fitmill.curvefit.model.ode import Precision
from fitmill.curvefit.ode.coordinates import Coordinates
from fitmill.curvefit.ode.scales import log_uniform
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows
from fitmill.search.codec import portable
from fitmill.search.protocol import generator

TOURNAMENTS = 16  # In a generation.
_ENTRANTS = 12  # In each.
_PARENTS = 6
_STEP_SIZES = (0.03, 1.5)  # Of children's mutations, in natural logs.
_STARTED_EVERY = 4  # One tournament in this many has the user's start.
_NEGATIVE = 0.25  # The chance of a negative draw, once signs are free.
_MOST_DOUBLINGS = 4  # Of the integrator's patience.
# Optima are one if their RSS differ by under this share, and their places by under this log.
SAME_RSS = 1e-3
_SAME_PLACE = 0.05
_MOST_OPTIMA = 12
_MOST_TIED = 3


@portable
@dataclass
class Pool(Rows):
    """The best distinct optima so far, best first."""

    places: Array  # (optima, parameters)
    rss: Array
    finds: Array  # How many independent starts reached each.

    @property
    def lowest(self) -> float:
        return float(self.rss.min(initial=np.inf))

    def is_tied(self, problem: Problem, rss: float) -> Array:
        return np.asarray(np.abs(self.rss - rss) <= SAME_RSS * rss + 16 * problem.rounding(rss))

    def best_finds(self, problem: Problem) -> int:
        return int(self.finds[self.is_tied(problem, self.lowest)].sum())

    def merged(self, problem: Problem) -> Pool:
        """A few optima of one RSS stay apart, since they may be different answers."""
        every = self[ranked(self.rss)[: np.isfinite(self.rss).sum()]]
        kept: list[int] = []
        for index, (place, rss) in enumerate(zip(every.places, every.rss, strict=True)):
            tied = np.array(kept, int)[every[kept].is_tied(problem, rss)]
            distances = np.abs(every.places[tied] - place).max(axis=1)
            if len(tied) == _MOST_TIED or (distances < _SAME_PLACE).any():
                every.finds[tied[distances.argmin()]] += every.finds[index]
            elif len(kept) < _MOST_OPTIMA:
                kept.append(index)
        return every[kept]


@portable
@dataclass(frozen=True)
class Lineage:
    coordinates: Coordinates
    pool: Pool
    is_signed: bool = False  # Whether rates may be negative.
    generation: int = 0
    stalled: int = 0  # Generations since the best RSS last fell.
    doubts: int = 0  # Generations whose best may have been a miss.

    @classmethod
    def first(cls, problem: Problem) -> Lineage:
        none = Pool(np.empty((0, len(problem.start))), np.empty(0), np.empty(0, int))
        return cls(Coordinates.of(problem), none)

    def box(self, problem: Problem) -> Box:
        return self.coordinates.box(problem, self.is_signed)

    def view(self, problem: Problem, precision: Precision) -> Problem:
        """While the fit is poor, the true one may need more steps than were allowed."""
        patience = precision.patience * 2 ** min(self.doubts, _MOST_DOUBLINGS)
        patient = replace(precision, patience=patience)
        return self.coordinates.view(problem, patient, self.box(problem))

    @property
    def is_fresh(self) -> Array:
        """Which of the next tournaments are of new draws, and so are independent of the rest."""
        return np.asarray((np.arange(TOURNAMENTS) % 2 == 0) | (not len(self.pool.rss)))

    def entrants(self, problem: Problem) -> Array:
        """Of the next generation: (tournaments, entrants, parameters)."""
        rng = generator(problem.seed, 1, self.generation)
        entrants = np.empty((TOURNAMENTS, _ENTRANTS, len(problem.start)))
        # Each half has exponents of its own.
        for fresh in np.array_split(np.flatnonzero(self.is_fresh), 2):
            entrants[fresh] = self._drawn(problem, rng, len(fresh))
        start = self.coordinates.of_values(problem.start)
        entrants[::_STARTED_EVERY] = np.where(np.isnan(start), entrants[::_STARTED_EVERY], start)
        if bred := int(np.sum(~self.is_fresh)):
            entrants[~self.is_fresh] = self._children(problem, rng, bred)
        return entrants

    def _drawn(self, problem: Problem, rng: np.random.Generator, tournaments: int) -> Array:
        box = self.box(problem)
        drawn = self.coordinates.draw(problem, rng, tournaments * _ENTRANTS, box)
        if self.is_signed:
            is_turned = (rng.random(drawn.shape) < _NEGATIVE) & box.holds(-drawn)
            drawn = np.where(is_turned, -drawn, drawn)
        return drawn.reshape(tournaments, _ENTRANTS, -1)

    def _children(self, problem: Problem, rng: np.random.Generator, tournaments: int) -> Array:
        """A tournament has one step size, or the least mutated child would always win."""
        parents = self.pool.places[:_PARENTS]
        population = Population(parents, np.ones_like(parents))
        children = recombine(rng, population, tournaments * _ENTRANTS)
        sizes = np.repeat(log_uniform(rng, _STEP_SIZES, tournaments), _ENTRANTS)
        children = Population(children.values, children.steps * sizes[:, None])
        mutated = mutate(rng, children, Mutation(), self.box(problem))
        return mutated.values.reshape(tournaments, _ENTRANTS, -1)
