"""Method `auto`: the shortest model that is as good as the best, within the noise.

    a polynomial ──► a law ──► piecewise models ──► networks ──► their blend

It stops as soon as a model leaves nothing but noise. Method `law` stops after the law.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.family import Family, Findings
from fitmill.gmdh.laws import search as law_search
from fitmill.gmdh.laws.search import Found
from fitmill.gmdh.laws.tree import size_of
from fitmill.gmdh.networks import boosting
from fitmill.gmdh.networks.blending import Blend
from fitmill.gmdh.networks.boosting import Growth
from fitmill.gmdh.networks.family import Networks
from fitmill.gmdh.piecewise.search import ChooseLink, Pieced
from fitmill.gmdh.polynomials import stepwise
from fitmill.gmdh.polynomials.family import Polynomials
from fitmill.gmdh.problem import Problem
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step, Together

_ENSEMBLE_ROWS = 100_000  # Rows × members; averaging gains little on long tables.
_EXACT = 1e-12  # Of the target's variance: nothing is left to explain.
_FEWEST_ROWS = 20  # With fewer, a fold can't tell a network when to stop.
# Over the root of the rows checked, about the standard error of the ratio of two models' errors.
# It is much smaller if both were checked on the very same rows.
_NOISE_ON_ALL_FOLDS = 0.5
_NOISE_ON_SOME_FOLDS = 2
_FLATTERY_ROWS = 0.5  # What a network gains by stopping where its own fold liked best.
# Times the least error. A law with relative errors isn't fitted to minimise it.
_LAW_ALLOWANCE = 1.3
_PIECE_LENGTH = 3  # Inputs' worth of reading.


@portable
@dataclass(frozen=True)
class Entry:
    """A family, which is judged by its last model."""

    family: Family
    length: float  # About its number of terms and factors.
    is_settled: bool = False

    @property
    def error(self) -> float:
        return self.family.errors[-1] + _EXACT


def begin(problem: Problem) -> Stage[Problem, Findings]:
    return AfterPolynomial(stepwise.begin(problem))


def _checking_folds(problem: Problem) -> list[int]:
    """The fold that each member of an ensemble is checked on."""
    folds = len(problem.split.folds)
    members = min(max(_ENSEMBLE_ROWS // problem.split.searched_rows, 1), folds)
    return list(range(folds - members, folds))


@portable
@dataclass(frozen=True)
class AfterPolynomial(Sequel[Problem, Findings, Findings]):
    def after(self, problem: Problem, result: Findings) -> Step[Findings]:
        [polynomials] = result.families
        assert isinstance(polynomials, Polynomials)
        terms = polynomials.basis.terms
        coefficients = polynomials.coefficients[-1]
        used = [
            terms[index]
            for index in np.argsort(-np.abs(coefficients), kind="stable")
            if coefficients[index]
        ]
        likely = np.array([index for term in used for index in term], int)
        entry = Entry(
            stepwise.unflattered(problem, polynomials), sum(1 + len(term) for term in used)
        )
        return Step(
            AfterLaws(law_search.begin(problem, likely, entry.error), entry, result.candidates)
        )


@portable
@dataclass(frozen=True)
class AfterLaws(Sequel[Problem, Found, Findings]):
    polynomial: Entry
    candidates: int

    def after(self, problem: Problem, result: Found) -> Step[Findings]:
        candidates = self.candidates + result.candidates
        laws = result.laws
        if problem.settings.method == "law":
            family = laws or Polynomials.constant(problem)
            return Step(Findings([family], len(family.errors) - 1, candidates))
        entries = [self.polynomial]
        # Its round constants make it shorter than a polynomial of the same parts.
        if laws and not problem.features.is_flag[laws.features(problem)].all():
            entries.insert(
                0, Entry(laws, size_of(laws.laws[-1].rounded.law) - 1, result.is_settled)
            )
        best = _best(problem, entries)
        if best.is_settled or best.error < 2 * _EXACT or problem.split.searched_rows < _FEWEST_ROWS:
            return Step(_findings(problem, entries, candidates))
        return Step(AfterPieces(ChooseLink(_checking_folds(problem)), entries, candidates))


@portable
@dataclass(frozen=True)
class AfterPieces(Sequel[Problem, Pieced, Findings]):
    entries: list[Entry]
    candidates: int

    def after(self, problem: Problem, result: Pieced) -> Step[Findings]:
        members = Together.of([boosting.begin(problem, fold) for fold in _checking_folds(problem)])
        readable = result.readable
        length = sum(
            1 + _PIECE_LENGTH * len(readable.terms[index]) for index in readable.subsets[-1][0]
        )
        entries = [*self.entries, *[Entry(readable, length)] * (length > 1)]
        return Step(AfterNetworks(members, entries, self.candidates, result))


@portable
@dataclass(frozen=True)
class AfterNetworks(Sequel[Problem, list[Growth], Findings]):
    entries: list[Entry]
    candidates: int
    pieced: Pieced

    def after(self, problem: Problem, result: list[Growth]) -> Step[Findings]:
        candidates = self.candidates + sum(growth.candidates for growth in result)
        blend = Blend([growth.network for growth in result], self.pieced)
        return Step(AfterBlend(blend, self.entries, candidates))


@portable
@dataclass(frozen=True)
class AfterBlend(Sequel[Problem, Networks, Findings]):
    entries: list[Entry]
    candidates: int

    def after(self, problem: Problem, result: Networks) -> Step[Findings]:
        return Step(_findings(problem, [*self.entries, Entry(result, math.inf)], self.candidates))


def _best(problem: Problem, entries: Sequence[Entry]) -> Entry:
    ceiling = min(own.error for own in entries) * (1 + _handicap(problem))
    near = (
        own for own in entries if own.error <= ceiling * (_LAW_ALLOWANCE if own.is_settled else 1)
    )
    return min(near, key=lambda own: own.length, default=entries[0])


def _findings(problem: Problem, entries: list[Entry], candidates: int) -> Findings:
    best = _best(problem, entries)
    ends = np.cumsum([len(own.family.errors) for own in entries]).tolist()
    [chosen] = (end - 1 for own, end in zip(entries, ends, strict=True) if own is best)
    return Findings([own.family for own in entries], chosen, candidates)


def _handicap(problem: Problem) -> float:
    """The share by which a longer model's error must beat a shorter one's, to be more than luck."""
    folds = _checking_folds(problem)
    checked = sum(len(problem.split.folds[fold]) for fold in folds)
    noise = _NOISE_ON_ALL_FOLDS if len(folds) == len(problem.split.folds) else _NOISE_ON_SOME_FOLDS
    return noise / math.sqrt(checked) + _FLATTERY_ROWS * len(folds) / checked
