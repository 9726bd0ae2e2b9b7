"""A search is a chain of stages, each one round of plan, evaluate and advance.

A stage is the whole state of its search: a `portable` dataclass with no per-row arrays. The rows
are in the `problem`, which each process builds for itself from the job and its data.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from fitmill.search.codec import portable
from fitmill.search.interrupt import check_interrupt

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
        outputs = []
        for unit in units:
            check_interrupt()
            outputs.append(self.evaluate_unit(problem, unit))
        return outputs


@dataclass(frozen=True)
class Sequel(Stage[Problem]):
    """Runs another search to its end, then decides what follows."""

    inner: Stage[Problem]
    is_quiet: ClassVar[bool] = False  # Whether the inner search stays out of the history.

    @abstractmethod
    def after(self, problem: Problem, result: Any) -> Step:
        """Go on from the inner search's result."""

    def view(self, problem: Problem) -> Any:
        """The problem as the inner search sees it."""
        return problem

    def plan(self, problem: Problem) -> Plan:
        return self.inner.plan(self.view(problem))

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        return self.inner.evaluate(self.view(problem), units)

    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step:
        step = self.inner.advance(self.view(problem), outputs)
        step = Step(step.outcome) if self.is_quiet else step
        if isinstance(step.outcome, Stage):
            return Step(replace(self, inner=step.outcome), step.progress)
        following = self.after(problem, step.outcome)
        return Step(following.outcome, following.progress or step.progress)

    @property
    def label(self) -> str:
        return self.inner.label


@portable
@dataclass(frozen=True)
class Together(Stage[Problem]):
    """Runs searches side by side, in shared rounds. The result is the list of theirs."""

    members: list[Any]  # Each a stage or, once it has ended, its result.
    bests: list[float]

    @classmethod
    def of(cls, stages: list[Stage[Problem]]) -> "Together[Problem]":
        return cls(stages, [np.nan] * len(stages))

    def _spans(self, problem: Problem) -> Iterator[tuple[int, Stage[Problem], range]]:
        start = 0
        for index, member in enumerate(self.members):
            if isinstance(member, Stage):
                yield index, member, range(start, start := start + member.plan(problem).units)

    def plan(self, problem: Problem) -> Plan:
        plans = [each.plan(problem) for each in self.members if isinstance(each, Stage)]
        return Plan(sum(each.units for each in plans), sum(each.work for each in plans))

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        outputs: list[Any] = []
        for _, member, span in self._spans(problem):
            first, end = max(units.start, span.start), min(units.stop, span.stop)
            if first < end:
                outputs += member.evaluate(problem, range(first - span.start, end - span.start))
        return outputs

    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step:
        members, bests, reports = list(self.members), list(self.bests), []
        for index, member, span in self._spans(problem):
            step = member.advance(problem, outputs[span.start : span.stop])
            members[index] = step.outcome
            if step.progress:
                bests[index] = step.progress.best
                reports.append(step.progress)
        progress = None
        if reports:
            median = float(np.mean([each.median for each in reports]))
            progress = Progress(
                float(np.mean(bests)), median, sum(each.evaluations for each in reports)
            )
        going = any(isinstance(each, Stage) for each in members)
        return Step(Together(members, bests) if going else members, progress)

    @property
    def label(self) -> str:
        return next(each.label for each in self.members if isinstance(each, Stage))


def run_inline(stage: Stage[Problem], problem: Problem) -> Any:
    """Run a small search to its end, as one step of another."""
    outcome: Any = stage
    while isinstance(outcome, Stage):
        outputs = outcome.evaluate(problem, range(outcome.plan(problem).units))
        outcome = outcome.advance(problem, outputs).outcome
    return outcome


def generator(seed: int, *place: int) -> np.random.Generator:
    """Random numbers that depend only on the seed and on the place in the search."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
