"""Method `auto`: a short polynomial, unless an ensemble of networks is clearly better."""

import math
from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.family import Findings
from fitmill.gmdh.networks import boosting
from fitmill.gmdh.networks.boosting import Growth
from fitmill.gmdh.networks.family import Networks
from fitmill.gmdh.polynomials import stepwise
from fitmill.gmdh.problem import Problem
from fitmill.search.codec import portable
from fitmill.search.protocol import Sequel, Stage, Step, Together

_ENSEMBLE_ROWS = 100_000  # Rows × members; averaging gains little on long tables.
_EXACT = 1e-12  # Of the target's variance: nothing is left for a network.
_FEWEST_ROWS = 20  # With fewer, a fold can't tell a network when to stop.
_DEPTHS_LISTED = (1, 2, 4, 8, 16, 32)
# Over the root of the rows checked, about the standard error of the ratio of two models' errors.
# It is much smaller if both were checked on the very same rows.
_NOISE_ON_ALL_FOLDS = 0.7
_NOISE_ON_SOME_FOLDS = 2
_FLATTERY_ROWS = 1.5  # What a network gains by stopping where its own fold liked best.


def begin(problem: Problem) -> Stage[Problem, Findings]:
    return AfterPolynomial(stepwise.begin(problem))


def _checking_folds(problem: Problem) -> range:
    """The fold that each member of the ensemble is checked on."""
    folds = len(problem.split.folds)
    members = min(max(_ENSEMBLE_ROWS // problem.split.searched_rows, 1), folds)
    return range(folds - members, folds)


@portable
@dataclass(frozen=True)
class AfterPolynomial(Sequel[Problem, Findings, Findings]):
    def after(self, problem: Problem, result: Findings) -> Step[Findings]:
        if result.families[0].errors[-1] < _EXACT or problem.split.searched_rows < _FEWEST_ROWS:
            return Step(result)
        members = Together.of([boosting.begin(problem, fold) for fold in _checking_folds(problem)])
        return Step(AfterNetworks(members, result))


@portable
@dataclass(frozen=True)
class AfterNetworks(Sequel[Problem, list[Growth], Findings]):
    polynomial: Findings

    def after(self, problem: Problem, result: list[Growth]) -> Step[Findings]:
        deepest = max(len(growth.errors) for growth in result)
        depths = [*(depth for depth in _DEPTHS_LISTED if depth < deepest), deepest]
        errors = [
            float(np.mean([growth.errors[:depth][-1] for growth in result])) for depth in depths
        ]
        networks = Networks(errors, [growth.network for growth in result], depths)
        [polynomials] = self.polynomial.families
        chosen = self.polynomial.chosen
        if errors[-1] * (1 + _handicap(problem)) < polynomials.errors[-1]:
            chosen += len(errors)
        candidates = self.polynomial.candidates + sum(growth.candidates for growth in result)
        return Step(Findings([polynomials, networks], chosen, candidates))


def _handicap(problem: Problem) -> float:
    """The share by which the networks' error must beat the polynomial's, to be more than luck."""
    folds = _checking_folds(problem)
    checked = sum(len(problem.split.folds[fold]) for fold in folds)
    noise = _NOISE_ON_ALL_FOLDS if len(folds) == len(problem.split.folds) else _NOISE_ON_SOME_FOLDS
    return noise / math.sqrt(checked) + _FLATTERY_ROWS * len(folds) / checked
