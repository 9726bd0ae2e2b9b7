"""A whole GMDH search: a method, its review, and a second run if a random split may flatter."""

from dataclasses import dataclass, replace

from fitmill.gmdh import auto
from fitmill.gmdh.family import Findings
from fitmill.gmdh.holdout import Review, Verdict
from fitmill.gmdh.networks import multilayer
from fitmill.gmdh.polynomials import subsets
from fitmill.gmdh.problem import Problem
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step

_METHODS = {
    "auto": auto.begin,
    "mia": multilayer.begin,
    "ria": multilayer.begin,
    "combi": subsets.begin,
    "multi": subsets.begin,
}


def begin(problem: Problem) -> Stage[Problem, Verdict]:
    return AfterMethod(_METHODS[problem.settings.method](problem))


@portable
@dataclass(frozen=True)
class AfterMethod(Sequel[Problem, Findings, Verdict]):
    def after(self, problem: Problem, result: Findings) -> Step[Verdict]:
        return Step(AfterReview(Review(result)))


@portable
@dataclass(frozen=True)
class AfterReview(Sequel[Problem, Verdict, Verdict]):
    def after(self, problem: Problem, result: Verdict) -> Step[Verdict]:
        if result.serial_correlation and problem.last_rows_split:
            return Step(AfterLastRows(begin(problem.on_last_rows), result))
        return Step(result)


@portable
@dataclass(frozen=True)
class AfterLastRows(Sequel[Problem, Verdict, Verdict]):
    """The same search with the last rows held out. Only its R² is kept."""

    verdict: Verdict
    is_quiet = True

    def view(self, problem: Problem) -> Problem:
        return problem.on_last_rows

    def after(self, problem: Problem, result: Verdict) -> Step[Verdict]:
        return Step(replace(self.verdict, r2_last_rows=float(result.r2[result.findings.chosen])))
