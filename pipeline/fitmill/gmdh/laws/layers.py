"""GMDH's loop, for laws: the best so far have children, and the best of all go on.

The best law is grown first, and alone. If nothing is left in its residuals, the noise is known, and
only a cheaper law could beat it. Otherwise simpler laws are grown as well, since a long one that
fits closely is seldom on the way to the true one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.gmdh.laws.candidates import Candidate, distinct
from fitmill.gmdh.laws.growth import MOST_SIZE, Workshop, children
from fitmill.gmdh.laws.openings import OPENINGS, envelope, opened, plain_factors
from fitmill.gmdh.laws.prices import input_price
from fitmill.gmdh.laws.rounding import loosened
from fitmill.gmdh.laws.simplifying import simplified
from fitmill.gmdh.laws.tree import Sum, size_of
from fitmill.gmdh.laws.tuning import values_of
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Stage, Step, UnitStage

# Prices, beyond that of naming each input once. A wide layer has a parent from within each.
_BUDGETS = (30.0, 55.0, 90.0, 170.0)
_KEPT = 8  # Within each.
_THRIFT = 30.0  # The child that is best at this many times its price is finished too.
_FINISHED = 2  # Children of a parent that are tuned fully. As many again are only rounded.
_PROMISING = 1.5  # Times the best variance. A dear opening that leaves more is not finished.
_MOST_ALONE = 2  # Layers in a row in which only the best is grown.
_PATIENCE = 2  # Wide layers with no gain.
_GAIN = 2.0  # The least fall in cost that counts as one.
_LEAST_PART = 10.0  # The price of the cheapest addition to a law.
_PATTERN = 25.0  # The best of many children may take this much off the misfit of pure noise.
_MOST_NOISE = 0.1  # Of the variance. What leaves more may just be far from the law.
_EXACT = 1e-18  # As a variance.
# The search gives up after so many wide layers, if its best leaves this share of the variance.
_HOPELESS = {1: 0.1, 2: 0.02, 3: 0.005}
_FAR_OFF = 0.03  # Of the variance, left by a product of powers.
_UNIT_WORK = 1e8


@portable
@dataclass(frozen=True)
class Ladder:
    """The search so far."""

    laws: list[Candidate]  # Best first.
    grown: list[str]  # The forms that have had children.
    layers_left: int
    rival: float  # A mean square. Unless the best is under it, the search is cut short.
    is_settled: bool = False  # Whether some best law has left only noise.
    has_lost: bool = False  # To the rival.
    alone: int = 0  # Layers since the last wide one.
    wide: int = 0  # Layers with several parents, or the openings.
    stalled: int = 0  # Wide layers since the last gain.
    bar: float = math.inf  # The best cost after the last wide layer.
    candidates: int = 0


@portable
@dataclass(frozen=True)
class Brood:
    laws: list[Candidate]
    tuned: int
    has_pattern: bool  # Whether the parent's residuals had one.


def begin(workshop: Workshop, most_layers: int, rival: float) -> Stage[Workshop, Ladder]:
    judge = workshop.judge
    outline = judge(envelope(workshop.sample, link=1))
    products = [judge.rounded(judge.tried(outline.law, link)) for link in {0, outline.link}]
    ladder = Ladder(distinct([*products, judge(judge.constant)]), [], most_layers, rival)
    # A target that changes sign has no product of powers, but may have one as its envelope.
    is_signed = workshop.sample.target.min() < 0 < workshop.sample.target.max()
    is_signed &= outline.misfit < np.inf
    if is_exact(workshop, ladder):
        return LawLayer(ladder, [])
    best = ladder.laws[0]
    # Where a product is far off, the law may well be a plain sum, which is the first opening.
    openings = int(judge.unexplained(best) > _FAR_OFF)
    return LawLayer(ladder, [best, outline] if is_signed else [best], openings)


def is_exact(workshop: Workshop, ladder: Ladder) -> bool:
    return ladder.laws[0].misfit < workshop.judge.judging.rows * math.log(_EXACT)


@portable
@dataclass(frozen=True)
class LawLayer(UnitStage[Workshop, Ladder]):
    """A unit is one parent, or one opening."""

    ladder: Ladder
    parents: list[Candidate]
    openings: int = 0
    is_wide: bool = False

    def plan(self, problem: Workshop) -> Plan:
        units = len(self.parents) + self.openings
        return Plan(max(units, 1), units * _UNIT_WORK)

    def evaluate_unit(self, problem: Workshop, unit: int) -> Brood:
        if unit < len(self.parents):
            return self._grown(problem, self.parents[unit])
        if not self.openings:
            return Brood([], 0, False)
        link = self.ladder.laws[0].link
        number = unit - len(self.parents)
        outsides = dict.fromkeys([(), plain_factors(problem.sample)])
        laws = (law for outside in outsides for law in opened(problem, number, outside, link))
        laws = (loosened(simplified(law), problem.sample) for law in laws)
        tried = _tried(problem, (law for law in laws if size_of(law) <= MOST_SIZE), link)
        bar = self.ladder.laws[0].misfit + problem.judge.judging.rows * math.log(_PROMISING)
        cheap = _within(problem, tried, _BUDGETS[1])
        affordable = _within(problem, tried, _BUDGETS[-1])
        promising = [own for own in affordable if own.misfit < bar or own in cheap]
        return Brood(self._finished(problem, promising, 1), len(tried), False)

    def _grown(self, workshop: Workshop, parent: Candidate) -> Brood:
        every = children(workshop, parent)
        tried = _tried(workshop, (child.law for child in every), parent.link)
        better = [own for own in tried if own.misfit < parent.misfit - _LEAST_PART]
        has_pattern = any(own.misfit < parent.misfit - _PATTERN for own in tried)
        return Brood(self._finished(workshop, better, _FINISHED), len(tried), has_pattern)

    def _finished(self, workshop: Workshop, rough: list[Candidate], count: int) -> list[Candidate]:
        judge = workshop.judge
        first = {own.law.form: own for own in [*rough[:count], *distinct(rough, _THRIFT)[:1]]}
        rest = [own for own in rough if own.law.form not in first][:count]
        return [
            *(own for each in first.values() for own in judge.finished(each)),
            *map(judge.rounded, rest),
        ]

    def advance(self, problem: Workshop, outputs: Sequence[Brood]) -> Step[Ladder]:
        before = self.ladder
        every = [*before.laws, *(law for brood in outputs for law in brood.laws)]
        kept = distinct(
            own for budget in _BUDGETS for own in _within(problem, every, budget)[:_KEPT]
        )
        tuned = sum(brood.tuned for brood in outputs)
        was_best = self.parents[:1] == before.laws[:1]
        is_gain = kept[0].misfit < before.laws[0].misfit - 2 * _PATTERN
        error = _error(problem, kept[0])
        is_close = problem.judge.unexplained(kept[0]) < _MOST_NOISE
        is_noise = before.is_settled or (was_best and is_close and not outputs[0].has_pattern)
        ladder = replace(
            before,
            laws=kept,
            grown=[*before.grown, *(own.law.form for own in self.parents)],
            layers_left=before.layers_left - 1,
            is_settled=bool(is_noise) and not is_gain,
            has_lost=error > before.rival,
            alone=before.alone + 1,
            candidates=before.candidates + tuned,
        )
        if self.is_wide:
            stalled = before.stalled + 1 if kept[0].cost() > before.bar - _GAIN else 0
            ladder = replace(
                ladder, alone=0, wide=before.wide + 1, stalled=stalled, bar=kept[0].cost()
            )
        return Step(_next(problem, ladder) or ladder, Progress(error, math.nan, tuned))


def _error(workshop: Workshop, candidate: Candidate) -> float:
    sample = workshop.judge.judging
    errors = (sample.target - values_of(candidate.law, sample)) * sample.root_weights
    return float(np.mean(errors**2))


def _within(workshop: Workshop, laws: Iterable[Candidate], budget: float) -> list[Candidate]:
    """In order of cost."""
    count = len(workshop.sample.inputs)
    return distinct(own for own in laws if own.price < budget + count * (input_price(count) + 1))


def _tried(workshop: Workshop, laws: Iterable[Sum], link: int) -> list[Candidate]:
    return distinct(
        workshop.judge.tried(law, link) for law in {own.form: own for own in laws}.values()
    )


def _next(workshop: Workshop, ladder: Ladder) -> LawLayer | None:
    best = ladder.laws[0]
    if is_exact(workshop, ladder) or not ladder.layers_left or ladder.stalled >= _PATIENCE:
        return None
    is_new = best.law.form not in ladder.grown
    if is_new and not ladder.is_settled and ladder.alone < _MOST_ALONE:
        return LawLayer(ladder, [best])
    if workshop.judge.unexplained(best) > _HOPELESS.get(ladder.wide, np.inf):
        return None
    if ladder.has_lost:
        is_over = ladder.wide or ladder.is_settled
        return None if is_over else LawLayer(ladder, [], len(OPENINGS), is_wide=True)
    if ladder.is_settled and _is_plain_product(best.law):
        return None
    parents = [best] if is_new and not ladder.is_settled else []
    ceiling = best.price - _LEAST_PART if ladder.is_settled else np.inf
    new = (own for own in ladder.laws if own.law.form not in ladder.grown)
    eligible = [own for own in new if own.price < ceiling]
    for budget in _BUDGETS:
        parents += [own for own in _within(workshop, eligible, budget) if own not in parents][:1]
    openings = 0 if ladder.wide else len(OPENINGS)
    return LawLayer(ladder, parents, openings, is_wide=True) if parents or openings else None


def _is_plain_product(law: Sum) -> bool:
    """Then nothing could be simpler."""
    return len(law.terms) == 1 and all(isinstance(own.base, int) for own in law.terms[0].factors)
