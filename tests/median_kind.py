"""A whole kind of job, and a command line that has it: python -m tests.median_kind --help"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitmill.jobs.base import Job
from fitmill.kinds.kind import Kind
from fitmill.kinds.registry import KINDS
from fitmill.kinds.result import Result
from fitmill.report.charts import chart
from fitmill.report.text import Summary
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage


class MedianJob(Job):
    kind: Literal["median"] = "median"
    target: str


class Median(Result):
    kind = "median"
    stored_type = "median"
    compared = ("value",)
    value: float

    @property
    def score(self):
        return self.value

    def table(self):
        return [{"value": self.value}]

    def predictions(self, table):
        return {}


@portable
@dataclass(frozen=True)
class TakeMedian(UnitStage):
    def plan(self, problem):
        return Plan(1, len(problem))

    def evaluate_unit(self, problem, unit):
        return float(np.median(problem))

    def advance(self, problem, outputs):
        return Step(outputs[0])


class MedianTask:
    is_thread_safe = True

    def __init__(self, job, table):
        self.columns = [job.target]
        self.problem = table.numbers(job.target)

    def begin(self):
        return TakeMedian()

    def conclude(self, outcome):
        return Median(value=outcome, warnings=[])

    def basis(self, result):
        return self.columns[0]

    def trace(self, outcome, result):
        return None


class Medians(Kind):
    purpose = "Find a column's middle."
    higher_score_is_better = True
    job = MedianJob
    prepare = MedianTask
    results = (Median,)

    def summarise(self, result):
        return Summary(f"The median is {result.value}.", "", [])

    def draw(self, result, table, trace):
        yield chart("The level", "", "", lambda axes: axes.axhline(result.value))


if __name__ == "__main__":
    KINDS["median"] = Medians()
    from fitmill.cli.app import main

    main()
