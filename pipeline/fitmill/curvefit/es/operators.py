"""The operators of Guo, Xia and Zhou's evolution strategy. Both fit methods use them."""

from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


@portable
@dataclass(frozen=True)
class Population:
    """One individual a row: its parameters θ, and a step size σ for each."""

    values: Array
    steps: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Array | slice) -> Population:
        return Population(self.values[index], self.steps[index])

    def __add__(self, other: Population) -> Population:
        return Population(
            np.vstack([self.values, other.values]), np.vstack([self.steps, other.steps])
        )


@portable
@dataclass(frozen=True)
class Mutation:
    own_rate: float = 1.0  # The paper's r.
    shared_rate: float = 1.0  # The paper's r′.
    cauchy: bool = True


def recombine(rng: np.random.Generator, parents: Population, count: int) -> Population:
    """Discrete recombination of θ, and intermediate recombination of σ."""
    mothers, fathers = (parents[rng.integers(len(parents), size=count)] for _ in range(2))
    values = np.where(rng.random(mothers.values.shape) < 0.5, mothers.values, fathers.values)
    return Population(values, (mothers.steps + fathers.steps) / 2)


def mutate(rng: np.random.Generator, children: Population, how: Mutation, box: Box) -> Population:
    """Adapt σ log-normally, then move θ. Uncapped by the box's width, σ would run away."""
    shape = children.values.shape
    shared = rng.standard_normal((shape[0], 1))
    own = rng.standard_normal(shape)
    steps = children.steps * np.exp(how.shared_rate * shared + how.own_rate * own)
    steps = np.minimum(steps, box.upper - box.lower)
    variates = rng.standard_cauchy(shape) if how.cauchy else rng.standard_normal(shape)
    return Population(reflect(children.values + steps * variates, box), steps)


def reflect(values: Array, box: Box) -> Array:
    """Fold values into the box as between mirrors. Clipping would pile them up on its walls."""
    if box.is_open:
        return values
    width = box.upper - box.lower
    below = values < box.lower
    above = values > box.upper
    excess = np.where(below, box.lower - values, values - box.upper)
    excess = np.where(np.isinf(width), excess, excess % (2 * width))
    excess = np.where(excess > width, 2 * width - excess, excess)
    return box.clip(
        np.where(below, box.lower + excess, np.where(above, box.upper - excess, values))
    )


def ranked(rss: Array) -> Array:
    """Order candidates from best to worst. Ties keep their order, and NaN comes last."""
    return np.argsort(rss, kind="stable")


def as_fitness(rss: Array) -> Array:
    """A candidate that overflowed, or left a function's domain, just loses."""
    return np.where(np.isnan(rss), np.inf, rss)
