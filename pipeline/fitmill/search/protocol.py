"""A search is a chain of stages, each one round of plan, evaluate and advance.

A stage is the whole state of its search: a `portable` dataclass with no per-row arrays. The rows
are in the `problem`, which each process builds for itself from the job and its data.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

Problem = TypeVar("Problem")


class Plan(NamedTuple):
    units: int  # Fixed by the data and the job, never by the number of workers.
    work: float  # Roughly the arithmetic operations in all units; drivers calibrate it.


@dataclass(frozen=True)
class Progress:
    """What one generation or layer achieved: a row of the run's history."""

    best: float
    median: float
    evaluations: int
    fraction: float | None = None  # How much of the search is done, if that is known.


@dataclass(frozen=True)
class Step:
    """The end of a round. `outcome` is the next stage or, if it is no stage, the result."""

    outcome: Any
    progress: Progress | None = None


class Stage(ABC, Generic[Problem]):
    @abstractmethod
    def plan(self, problem: Problem) -> Plan:
        """Say how the round's work divides."""

    @abstractmethod
    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        """Return one portable output a unit, which doesn't depend on the other units given."""

    @abstractmethod
    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step:
        """Combine every unit's output, in order."""

    @property
    def label(self) -> str:
        """Names the kind of work, so that drivers can learn what it costs."""
        return type(self).__name__


class UnitStage(Stage[Problem]):
    """A stage whose units share no set-up."""

    @abstractmethod
    def evaluate_unit(self, problem: Problem, unit: int) -> Any: ...

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        return [self.evaluate_unit(problem, unit) for unit in units]


@dataclass(frozen=True)
class Sequel(Stage[Problem]):
    """Runs another search to its end, then decides what follows."""

    inner: Stage[Problem]

    @abstractmethod
    def after(self, problem: Problem, result: Any) -> Any:
        """Return the next stage, or the final result."""

    def plan(self, problem: Problem) -> Plan:
        return self.inner.plan(problem)

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        return self.inner.evaluate(problem, units)

    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step:
        step = self.inner.advance(problem, outputs)
        if isinstance(step.outcome, Stage):
            return Step(replace(self, inner=step.outcome), step.progress)
        return Step(self.after(problem, step.outcome), step.progress)

    @property
    def label(self) -> str:
        return self.inner.label


def generator(seed: int, *place: int) -> np.random.Generator:
    """Random numbers that depend only on the seed and on the place in the search."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def part(unit: int, size: int) -> slice:
    """The items of one unit, where each unit has `size` of them."""
    return slice(unit * size, (unit + 1) * size)


def count_parts(items: int, size: int) -> int:
    return -(-items // size)
