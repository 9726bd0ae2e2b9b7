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
_EXACT = 1e-12
_FEWEST_ROWS = 20  # With fewer, a fold can't tell a network when to stop.
_DEPTHS_LISTED = (1, 2, 4, 8, 16, 32)


def begin(problem: Problem) -> Stage[Problem, Findings]:
    return AfterPolynomial(stepwise.begin(problem))


def _checking_folds(problem: Problem) -> range:
    folds = len(problem.split.folds)
    return range(folds - min(max(_ENSEMBLE_ROWS // problem.split.searched_rows, 1), folds), folds)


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
        deepest = max(len(each.errors) for each in result)
        depths = [*(depth for depth in _DEPTHS_LISTED if depth < deepest), deepest]
        errors = [float(np.mean([each.errors[:depth][-1] for each in result])) for depth in depths]
        networks = Networks(errors, [each.network for each in result], depths)
        [polynomials], chosen = self.polynomial.families, self.polynomial.chosen
        # About the standard error of the difference of two similar models' errors.
        checked = sum(len(problem.split.folds[fold]) for fold in _checking_folds(problem))
        noise = (0.7 if len(result) == len(problem.split.folds) else 2) / math.sqrt(checked)
        noise += 1.5 * len(result) / checked  # Each network stopped where its own fold liked best.
        if errors[-1] * (1 + noise) < polynomials.errors[-1]:
            chosen += len(errors)
        candidates = self.polynomial.candidates + sum(each.candidates for each in result)
        return Step(Findings([polynomials, networks], chosen, candidates))
