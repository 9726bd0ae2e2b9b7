"""A whole GMDH search.

    Triage ──► a method ──► Inspect ──► Review ──► Refit
                  ▲            │          │ ▲
                  └────────────┘          └─┘ all again with the last rows held out, if need be
             without wild rows

Rows with a cell far from all the others wait outside the search. They join the refit if the model
explains them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.gmdh import auto
from fitmill.gmdh.bounds import needs_bounds
from fitmill.gmdh.family import AMPLE_ROWS, TRUSTED_ERROR, Family, Findings
from fitmill.gmdh.holdout import Review, Reviewed
from fitmill.gmdh.laws.family import Laws
from fitmill.gmdh.networks import multilayer
from fitmill.gmdh.polynomials import subsets
from fitmill.gmdh.polynomials.family import Polynomials
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.scope import Scope, Triage
from fitmill.gmdh.wild import Inspect, Inspection, error_sizes, extreme_cells
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage

_METHODS = {
    "auto": auto.begin,
    "law": auto.begin,
    "mia": multilayer.begin,
    "ria": multilayer.begin,
    "combi": subsets.begin,
    "multi": subsets.begin,
}
_MOST_RESTARTS = 2
_EXACT = 1e-9  # Of the variance.
_REFIT_WORK = 1000  # For a row and a family.
_IDLE = 1e-3  # An input's share of the importance.


@portable
@dataclass(frozen=True)
class Verdict:
    findings: Findings
    reviewed: Reviewed
    is_bounded: Array  # A mask of the models.
    scope: Scope
    searched_scope: Scope  # As it was when the rows were split.
    errors: list[float]  # In the target's own units.
    searched_rows: int
    held_out_rows: int
    r2_last_rows: float | None = None


def begin(problem: Problem) -> Stage[Problem, Verdict]:
    scope = Scope(extreme_cells(problem), np.empty(0, int))
    return AfterTriage(Triage(scope)) if problem.features.blanks else _search(problem, scope)


def _search(problem: Problem, scope: Scope, restarts: int = 0) -> Stage[Problem, Verdict]:
    return AfterMethod(_METHODS[problem.settings.method](scope.of(problem)), scope, restarts)


@portable
@dataclass(frozen=True)
class AfterTriage(Sequel[Problem, Scope, Verdict]):
    def after(self, problem: Problem, result: Scope) -> Step[Verdict]:
        return Step(_search(problem, result))


@portable
@dataclass(frozen=True)
class AfterMethod(Sequel[Problem, Findings, Verdict]):
    scope: Scope
    restarts: int

    def view(self, problem: Problem) -> Problem:
        return self.scope.of(problem)

    def after(self, problem: Problem, result: Findings) -> Step[Verdict]:
        inspect = Inspect(result, [] if self.restarts else _stiff_models(result))
        return Step(AfterInspection(inspect, self.scope, self.restarts, result))


def _stiff_models(findings: Findings) -> list[int]:
    """Every law, and the polynomial that competed with them. None, if the chosen model is exact."""
    if findings.errors[findings.chosen] < _EXACT:
        return []
    is_stiff = [
        isinstance(family, Laws)
        or (isinstance(family, Polynomials) and number == len(family.errors) - 1)
        for family in findings.families
        for number in range(len(family.errors))
    ]
    return [own for own in np.flatnonzero(is_stiff).tolist() if own != findings.chosen]


@portable
@dataclass(frozen=True)
class AfterInspection(Sequel[Problem, Inspection, Verdict]):
    scope: Scope
    restarts: int
    findings: Findings

    def view(self, problem: Problem) -> Problem:
        return self.scope.of(problem)

    def after(self, problem: Problem, result: Inspection) -> Step[Verdict]:
        if len(result.wild) and self.restarts < _MOST_RESTARTS:
            return Step(
                _search(problem, self.scope.with_wild(problem, result.wild), self.restarts + 1)
            )
        review = Review(self.findings, needs_bounds(self.view(problem), self.findings))
        return Step(AfterReview(review, self.scope, review, result.ceilings))


@portable
@dataclass(frozen=True)
class AfterReview(Sequel[Problem, Reviewed, Verdict]):
    scope: Scope
    review: Review
    ceilings: Array  # As in `Inspection`.

    def view(self, problem: Problem) -> Problem:
        return self.scope.of(problem)

    def after(self, problem: Problem, result: Reviewed) -> Step[Verdict]:
        view = self.view(problem)
        findings = self.review.findings
        scope = self._needed(problem, result.importance[findings.chosen])
        rows = view.split.searched_rows, len(view.split.held_out)
        errors = [error * view.scale**2 for error in findings.errors]
        verdict = Verdict(
            findings, result, self.review.is_bounded, scope, self.scope, errors, *rows
        )
        if result.serial_correlation and view.splitter.may_flatter:
            search = _METHODS[problem.settings.method](view.on_last_rows)
            return Step(AfterLastRows(AfterRerun(search), self.scope, verdict))
        return Step(Refit(verdict))

    def _needed(self, problem: Problem, importance: Array) -> Scope:
        """Take back the rows that the chosen model has no trouble with."""
        findings = self.review.findings
        rows, owners = self.scope.wild.T
        raw = findings.raw(problem, rows)
        sizes = error_sizes(self.view(problem), findings, raw, problem.target[rows])
        is_wild = (sizes > self.ceilings[:, None]).all(axis=0)
        is_used = np.append(importance > _IDLE * importance.sum(), True)
        # A model that clips an input explains its wild value only by ignoring it.
        if findings.errors[findings.chosen] > TRUSTED_ERROR:
            is_wild |= (owners >= 0) & is_used[owners]
        required = self.scope.required[importance[self.scope.required] > 0]
        return Scope(self.scope.wild[is_wild], required)


@portable
@dataclass(frozen=True)
class AfterRerun(Sequel[Problem, Findings, float]):
    def after(self, problem: Problem, result: Findings) -> Step[float]:
        return Step(AfterSecondReview(Review(result, needs_bounds(problem, result)), result.chosen))


@portable
@dataclass(frozen=True)
class AfterSecondReview(Sequel[Problem, Reviewed, float]):
    chosen: int

    def after(self, problem: Problem, result: Reviewed) -> Step[float]:
        return Step(float(result.r2[self.chosen]))


@portable
@dataclass(frozen=True)
class AfterLastRows(Sequel[Problem, float, Verdict]):
    """The same search with the last rows held out. Only its R² is kept."""

    scope: Scope
    verdict: Verdict
    is_quiet = True

    def view(self, problem: Problem) -> Problem:
        return self.scope.of(problem).on_last_rows

    def after(self, problem: Problem, result: float) -> Step[Verdict]:
        return Step(Refit(replace(self.verdict, r2_last_rows=result)))


@portable
@dataclass(frozen=True)
class Refit(UnitStage[Problem, Verdict]):
    """Fit every form to all rows, now that the R² is known. A unit is a family."""

    verdict: Verdict

    def plan(self, problem: Problem) -> Plan:
        families = len(self.verdict.findings.families)
        return Plan(families, families * len(problem.target) * _REFIT_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Family:
        findings = self.verdict.findings
        family = findings.families[unit]
        view = self.verdict.scope.of(problem).on_all_rows
        return family.refitted(view if family is findings.choice[0] else view.thinned(AMPLE_ROWS))

    def advance(self, problem: Problem, outputs: Sequence[Family]) -> Step[Verdict]:
        findings = replace(self.verdict.findings, families=list(outputs))
        is_bounded = needs_bounds(self.verdict.scope.of(problem).on_all_rows, findings)
        return Step(replace(self.verdict, findings=findings, is_bounded=is_bounded))
