"""The search for a law in a GMDH problem: its inputs, its layers, and its finalists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fitmill.gmdh.family import AMPLE_ROWS
from fitmill.gmdh.laws import layers
from fitmill.gmdh.laws.candidates import Candidate, Judge, distinct
from fitmill.gmdh.laws.family import Estimate, Law, Laws
from fitmill.gmdh.laws.growth import Workshop
from fitmill.gmdh.laws.layers import Ladder
from fitmill.gmdh.laws.relevance import MOST_SCREENED, relevant
from fitmill.gmdh.laws.rounding import gauged, loosened
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.simplifying import without_inner_fractions
from fitmill.gmdh.piecewise.family import solved
from fitmill.gmdh.piecewise.stepwise import Rows, grown, strict_price
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.neighbours import neighbours_agree
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Sequel, Stage, Step, UnitStage

_JUDGING_ROWS = 1000
_TUNING_ROWS = 320
_FEWEST_TUNING_ROWS = 60  # A shorter table is all tuned on, and judged by its prices alone.
_TUNING_SHARE = 2 / 3
_FINAL_ROWS = 3000
_FINALISTS = 3
_MOST_LAYERS = 12
_LISTED_SHARES = (0.3, 0.45, 0.6, 0.8)  # Of the best's price. The best law within each is listed.
_TRUSTED = 0.15  # Of the variance, on the scale where a law's errors are even.
_MANY_INPUTS = 4
_MEASURED = (0.02, 0.5)  # Of the variance, left by a polynomial. More may be a wave.
_CLEARLY_BETTER = 0.7
_MOST_CONVINCING_PRICE = 80.0
_MOST_PIECES = 12
_LEFT_BY_PIECES = 0.96  # Of the squares of residuals that are only noise.
_LUCK = 35.0  # In few rows, pieces may take this much off rows × log(RSS) by chance.
_FINAL_WORK = 2e8


@portable
@dataclass(frozen=True)
class Found:
    laws: Laws | None  # With the best last.
    candidates: int
    is_settled: bool = False  # Whether the best leaves only noise, and little of it.


def _sample(problem: Problem, inputs: Array, most_rows: int) -> Sample:
    rows = problem.split.sample(most_rows, problem.settings.seed)
    roots = problem.root_weights(rows)
    roots = np.ones(len(rows)) if roots is None else roots
    features = problem.features
    return Sample.of(
        features.raw(rows, inputs), problem.target[rows], roots, features.lowest[inputs]
    )


def _workshop(problem: Problem, inputs: Array) -> Workshop:
    def built() -> Workshop:
        sample = _sample(problem, inputs, _JUDGING_ROWS)
        rows = np.clip(int(_TUNING_SHARE * sample.rows), _FEWEST_TUNING_ROWS, _TUNING_ROWS)
        return Workshop(Judge(sample.first(int(rows)), sample))

    return problem.kept(("laws", inputs.tobytes()), built)


def begin(problem: Problem, likely: Array, error: float) -> Stage[Problem, Found]:
    """`likely` are a polynomial's features, the weightiest first, and `error` is its own."""
    features = problem.features
    varying = np.flatnonzero(features.lowest < features.highest)
    screened = np.sort(list(dict.fromkeys([*likely.tolist(), *varying.tolist()]))[:MOST_SCREENED])
    sample = _sample(problem, screened, _JUDGING_ROWS)
    inputs = screened[relevant(sample, np.isin(screened, likely), error)]
    # A noisy table of many inputs seldom has a law, so there it must soon beat the polynomial.
    is_measured = len(inputs) >= _MANY_INPUTS and _MEASURED[0] < error < _MEASURED[1]
    is_hasty = is_measured and problem.settings.method == "auto"
    rival = _CLEARLY_BETTER * error * problem.scale**2 if is_hasty else np.inf
    most_layers = min(problem.settings.layers, _MOST_LAYERS)
    return AfterLayers(layers.begin(_workshop(problem, inputs), most_layers, rival), inputs)


@portable
@dataclass(frozen=True)
class AfterLayers(Sequel[Problem, Ladder, Found]):
    inputs: Array

    def view(self, problem: Problem) -> Workshop:
        return _workshop(problem, self.inputs)

    def after(self, problem: Problem, result: Ladder) -> Step[Found]:
        return Step(Finals(self.inputs, result))


@portable
@dataclass(frozen=True)
class Finals(UnitStage[Problem, Found]):
    """The best few are freed and rounded again, on more rows. A unit is one of them."""

    inputs: Array
    ladder: Ladder

    def _finalists(self) -> list[Candidate]:
        best = self.ladder.laws[0]
        return [
            own for own in self.ladder.laws[:_FINALISTS] if own.cost() < best.cost() + best.price
        ]

    def _judge(self, problem: Problem) -> Judge:
        sample = _sample(problem, self.inputs, _FINAL_ROWS)
        return Judge(sample, sample)

    def plan(self, problem: Problem) -> Plan:
        return Plan(len(self._finalists()), _FINAL_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> list[Candidate]:
        judge = self._judge(problem)
        finalist = judge(self._finalists()[unit].law)
        return [finalist] if self.ladder.has_lost else judge.finished(finalist)

    def advance(self, problem: Problem, outputs: Sequence[list[Candidate]]) -> Step[Found]:
        ladder = self.ladder
        judge = self._judge(problem)
        listed = self._listed(problem, judge, [own for each in outputs for own in each])
        if not listed:
            return Step(Found(None, ladder.candidates))
        rows = problem.split.sample(AMPLE_ROWS, problem.settings.seed)
        laws = Laws([], self.inputs, [self._law(judge, own) for own in listed])
        laws = laws.fitted_to(problem, rows, has_loose=False)
        predicted = laws.predictions(
            problem, problem.features.raw(rows, range(len(problem.features)))
        )
        errors = problem.mean_square(predicted - problem.standard_target(rows), rows)
        # These rows chose each law, and a price measures how much that flatters it.
        errors *= np.exp(np.array([own.price for own in listed]) / 2 / len(rows))
        is_exact = layers.is_exact(_workshop(problem, self.inputs), ladder)
        best = replace(laws.laws[-1], leaves_noise=is_exact or self._leaves_noise(problem, laws))
        laws = Laws(errors.tolist(), self.inputs, [*laws.laws[:-1], best])
        # A long law that leaves much noise may be hiding a fine pattern, which networks would find.
        is_convincing = errors[-1] < _MEASURED[0] or listed[-1].price < _MOST_CONVINCING_PRICE
        is_settled = is_exact or (ladder.is_settled and best.leaves_noise and is_convincing)
        return Step(Found(laws, ladder.candidates, bool(is_settled)))

    def _listed(self, problem: Problem, judge: Judge, finished: list[Candidate]) -> list[Candidate]:
        """Some simpler laws, and then the best. None, if that is a constant."""
        every = distinct([*finished, judge(judge.constant)])
        best = next(own for own in every if self._is_defined(problem, own))
        if not best.law.inputs:
            return []
        simpler: dict[str, Candidate] = {}
        for share in _LISTED_SHARES:
            cheap = (own for own in self.ladder.laws if own.price < share * best.price)
            simpler |= {own.law.form: judge(own.law) for own in islice(cheap, 1) if own.law.inputs}
        return [*(own for own in simpler.values() if self._is_defined(problem, own)), best]

    def _leaves_noise(self, problem: Problem, laws: Laws) -> bool:
        """Whether the best law's residuals, on more rows, have neither a fine nor a broad pattern.

        Neighbours along an input show the first, and a piecewise model finds the second.
        """
        rows = Rows.of(problem, problem.split.sample(_FINAL_ROWS, problem.settings.seed))
        best = laws.laws[-1]
        values = laws.values(best.rounded, rows.raw[self.inputs])
        sizes = 1 if best.knee is None else np.hypot(values, best.knee)
        residual = (problem.target[rows.numbers] - values) / sizes
        if neighbours_agree(residual[None], list(rows.raw[self.inputs]), len(residual))[0]:
            return False
        rows = rows._replace(target=residual / residual.std())
        gram = rows.gram(grown(problem, rows, _MOST_PIECES, strict_price(problem, rows), 2))
        left = solved(gram, np.arange(len(gram) - 1))[1] / gram[-1, -1]
        return bool(left > min(_LEFT_BY_PIECES, np.exp(-_LUCK / len(residual))))

    def _is_defined(self, problem: Problem, candidate: Candidate) -> bool:
        """On every row's inputs."""
        laws = Laws([], self.inputs, [])
        inputs = np.array([problem.features.columns[index] for index in self.inputs], float)
        return bool(np.isfinite(laws.values(Estimate.of(candidate.law, laws.leaves), inputs)).all())

    def _law(self, judge: Judge, candidate: Candidate) -> Law:
        leaves = Laws([], self.inputs, []).leaves
        law = gauged(without_inner_fractions(candidate.law))
        loose = gauged(loosened(law, judge.tuning))
        knee = judge.tuning.knees[candidate.link] if candidate.link else None
        is_trusted = judge.unexplained(candidate) < _TRUSTED
        return Law(Estimate.of(law, leaves), Estimate.of(loose, leaves), knee, is_trusted)
