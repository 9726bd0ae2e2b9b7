"""A search is a chain of stages, each one round of plan, evaluate and advance.

A stage is the whole state of its search: a `portable` dataclass with no per-row arrays. The rows
are in the `problem`, which each process builds for itself from the job and its data. A
`Stage[Problem, Result]` works on that problem, and its chain ends in that result.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fitmill.interrupt import check_interrupt
from fitmill.search.codec import portable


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
class Step[Result]:
    """The end of a round: the next stage, or else the result."""

    outcome: Stage[Any, Result] | Result
    progress: Progress | None = None


class Stage[Problem, Result](ABC):
    @abstractmethod
    def plan(self, problem: Problem) -> Plan:
        """Say how the round's work divides."""

    @abstractmethod
    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        """Return one portable output a unit, which doesn't depend on the other units given."""

    @abstractmethod
    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step[Result]:
        """Combine every unit's output, in order."""

    @property
    def label(self) -> str:
        """Names the kind of work, so that drivers can learn what it costs."""
        return type(self).__name__


class UnitStage[Problem, Result](Stage[Problem, Result]):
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
class Sequel[Problem, InnerResult, Result](Stage[Problem, Result]):
    """Runs another search to its end, then decides what follows. Name it for what it follows."""

    inner: Stage[Any, InnerResult]
    is_quiet: ClassVar[bool] = False  # Whether the inner search stays out of the history.

    @abstractmethod
    def after(self, problem: Problem, result: InnerResult) -> Step[Result]:
        """Go on from the inner search's result."""

    def view(self, problem: Problem) -> Any:
        """The problem as the inner search sees it."""
        return problem

    def plan(self, problem: Problem) -> Plan:
        return self.inner.plan(self.view(problem))

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        return self.inner.evaluate(self.view(problem), units)

    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step[Result]:
        step = self.inner.advance(self.view(problem), outputs)
        progress = None if self.is_quiet else step.progress
        if isinstance(step.outcome, Stage):
            return Step(replace(self, inner=step.outcome), progress)
        following = self.after(problem, step.outcome)
        return Step(following.outcome, following.progress or progress)

    @property
    def label(self) -> str:
        return self.inner.label


@portable
@dataclass(frozen=True)
class Together[Problem, Result](Stage[Problem, list[Result]]):
    """Runs searches side by side, in shared rounds. The result is the list of theirs."""

    members: list[Stage[Problem, Result] | Result]  # Each turns into its result when it ends.
    bests: list[float]

    @classmethod
    def of(cls, stages: Sequence[Stage[Problem, Result]]) -> Together[Problem, Result]:
        return cls(list(stages), [np.nan] * len(stages))

    def _unfinished(self) -> dict[int, Stage[Problem, Result]]:
        numbered = enumerate(self.members)
        return {index: member for index, member in numbered if isinstance(member, Stage)}

    def _spans(self, problem: Problem) -> Iterator[tuple[int, Stage[Problem, Result], range]]:
        """Each unfinished member, with its units among those of the round."""
        start = 0
        for index, member in self._unfinished().items():
            span = range(start, start + member.plan(problem).units)
            yield index, member, span
            start = span.stop

    def plan(self, problem: Problem) -> Plan:
        plans = [member.plan(problem) for member in self._unfinished().values()]
        return Plan(sum(plan.units for plan in plans), sum(plan.work for plan in plans))

    def evaluate(self, problem: Problem, units: range) -> Sequence[Any]:
        outputs: list[Any] = []
        for _, member, span in self._spans(problem):
            first = max(units.start, span.start) - span.start
            end = min(units.stop, span.stop) - span.start
            if first < end:
                outputs += member.evaluate(problem, range(first, end))
        return outputs

    def advance(self, problem: Problem, outputs: Sequence[Any]) -> Step[list[Result]]:
        members = list(self.members)
        bests = list(self.bests)
        reports = []
        for index, member, span in self._spans(problem):
            step = member.advance(problem, outputs[span.start : span.stop])
            members[index] = step.outcome
            if step.progress:
                bests[index] = step.progress.best
                reports.append(step.progress)
        progress = None
        if reports:
            median = float(np.mean([report.median for report in reports]))
            evaluations = sum(report.evaluations for report in reports)
            progress = Progress(float(np.mean(bests)), median, evaluations)
        results = [member for member in members if not isinstance(member, Stage)]
        if len(results) < len(members):
            return Step(Together(members, bests), progress)
        return Step(results, progress)

    @property
    def label(self) -> str:
        return next(iter(self._unfinished().values())).label


def run_inline[Problem, Result](stage: Stage[Problem, Result], problem: Problem) -> Result:
    """Run a small search to its end, as one step of another."""
    outcome: Stage[Problem, Result] | Result = stage
    while isinstance(outcome, Stage):
        outputs = outcome.evaluate(problem, range(outcome.plan(problem).units))
        outcome = outcome.advance(problem, outputs).outcome
    return outcome


def generator(seed: int, *place: int) -> np.random.Generator:
    """Random numbers that depend only on the seed and on the place in the search."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
