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

_METHODS = {"auto": auto, "mia": multilayer, "ria": multilayer, "combi": subsets, "multi": subsets}


def begin(problem: Problem) -> Stage[Problem]:
    """Start a search whose result is a `Verdict`."""
    return Searching(_METHODS[problem.settings.method].begin(problem))


@portable
@dataclass(frozen=True)
class Searching(Sequel[Problem]):
    def after(self, problem: Problem, result: Findings) -> Step:
        return Step(Reviewing(Review(result)))


@portable
@dataclass(frozen=True)
class Reviewing(Sequel[Problem]):
    def after(self, problem: Problem, result: Verdict) -> Step:
        if result.serial_correlation and problem.last_rows_split:
            return Step(OnLastRows(begin(problem.on_last_rows), result))
        return Step(result)


@portable
@dataclass(frozen=True)
class OnLastRows(Sequel[Problem]):
    """The same search with the last rows held out. Only its R² is kept."""

    verdict: Verdict
    is_quiet = True

    def view(self, problem: Problem) -> Problem:
        return problem.on_last_rows

    def after(self, problem: Problem, result: Verdict) -> Step:
        return Step(replace(self.verdict, r2_last_rows=float(result.r2[result.findings.chosen])))
