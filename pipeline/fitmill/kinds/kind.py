"""What makes a kind of job. Everything that differs between kinds is reached through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from fitmill.jobs.base import Job
    from fitmill.kinds.result import Result
    from fitmill.kinds.trace import Trace
    from fitmill.report.figures import Figure
    from fitmill.report.text import Summary
    from fitmill.search.protocol import Stage
    from fitmill.tables.table import Table


class Task[Problem, Outcome](Protocol):
    """A job joined with its data. Building one raises `InputError` if they don't fit."""

    @property
    def problem(self) -> Problem:
        """What the search's stages are given."""

    @property
    def columns(self) -> list[str]:
        """The columns that must be stored for the task to be built again."""

    @property
    def is_thread_safe(self) -> bool:
        """Whether threads are safe and of use. If not, it gets one unless the user asks."""

    def begin(self) -> Stage[Problem, Outcome]: ...

    def conclude(self, outcome: Outcome) -> Result:
        """Turn the search's outcome into the user's result. A worker may call this twice."""

    def basis(self, result: Any) -> str:
        """What that result's score was measured on. Lists rank only the scores of one basis."""

    def trace(self, outcome: Outcome, result: Any) -> Trace | None:
        """What a report needs to know of the rows, and can't tell from the result."""


AnyTask = Task[Any, Any]


class HistoryChart(NamedTuple):
    title: str
    step: str  # What a row of the history stands for.
    best: str  # What its figure is.
    note: str = ""  # Why that isn't the score. If it ends at the score, it is named so instead.


class Kind[JobType: Job, ResultType: Result](ABC):
    """Each property imports its code when asked, so that a command loads only what it uses."""

    purpose: str  # One line, for --help.
    score_name = "score"
    higher_score_is_better = False
    history_chart: HistoryChart | None = None

    @property
    @abstractmethod
    def job(self) -> type[JobType]:
        """The options, which are also the command's flags."""

    @property
    @abstractmethod
    def prepare(self) -> Callable[[JobType, Table], AnyTask]:
        """Builds the task. Its module must import every stage that the task can reach."""

    @property
    @abstractmethod
    def results(self) -> Sequence[type[ResultType]]:
        """The classes of result, each with its own `stored_type`."""

    @property
    @abstractmethod
    def summarise(self) -> Callable[[ResultType], Summary]:
        """Gives the text and tables, for terminals, pages and notebooks."""

    @property
    @abstractmethod
    def draw(self) -> Callable[[ResultType, Table, Trace], Iterable[Figure]]:
        """Gives the charts of a result, beside the rows that --where kept."""

    def requirement(self, job: JobType, task: AnyTask) -> str | None:
        """What a worker must have for a job, besides fitmill: one of `installed`."""
        return None

    def installed(self) -> Mapping[str, Callable[[], object]]:
        """The requirements that this machine seems to meet, each with a call that loads it."""
        return {}

    def subject(self, options: Mapping[str, Any]) -> str:
        """What a job is about, in a list of runs."""
        return str(options.get("target", ""))
