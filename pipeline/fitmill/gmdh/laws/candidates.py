"""Laws that have been tuned on some rows, and judged on those and others."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitmill.gmdh.laws.prices import price_of
from fitmill.gmdh.laws.rounding import loosened, with_round_coefficients, with_round_powers
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.simplifying import simplified
from fitmill.gmdh.laws.tree import Sum, Term, places
from fitmill.gmdh.laws.tuning import base_of, tuned, values_of
from fitmill.search.codec import portable
from fitmill.search.protocol import generator

_BRIEF_STEPS = 10
_FULL_STEPS = 25
_ALL = 1000
_USUAL_POWERS = np.array([-2, -1, -0.5, 0.5, 1, 2])  # Of a sum.
_POLE_HANDICAP = 4.0  # A law with a pole must have this many times less variance, to win.
_NEAR = 0.03  # Of an input's range.
_FEW_ROWS = 24
_MOST_CANCELLED = 40.0
_SPIKE = 30.0  # Times the largest reading.


@portable
@dataclass(frozen=True)
class Candidate:
    law: Sum
    link: int  # The one under which its errors are likeliest.
    misfit: float  # Rows × log(variance), on all rows that judge.
    price: float

    def cost(self, thrift: float = 1.0) -> float:
        return self.misfit + thrift * self.price


@dataclass(frozen=True, eq=False)
class Judge:
    tuning: Sample
    judging: Sample  # Those rows, and more.

    def __call__(self, law: Sum) -> Candidate:
        sample = self.judging
        values = values_of(law, sample)
        variances = [sample.variance(values, link) for link in range(len(sample.knees))]
        link = int(np.argmin(variances))
        variance = variances[link] * (_POLE_HANDICAP if self.has_pole(law) else 1)
        variance = np.inf if self._cancels(law) else variance
        price = price_of(law, len(sample.inputs), sample.rows)
        return Candidate(law, link, sample.rows * math.log(variance), price)

    @property
    def constant(self) -> Sum:
        sample = self.judging
        return Sum.of(Term(float(np.average(sample.target, weights=sample.root_weights**2))))

    def unexplained(self, candidate: Candidate) -> float:
        """The share of the variance that it leaves, on its link's scale."""
        sample = self.judging
        on_scale = np.arcsinh(sample.target / sample.knees[candidate.link])
        level = (
            np.sinh(np.average(on_scale, weights=sample.root_weights**2))
            * sample.knees[candidate.link]
        )
        return math.exp(candidate.misfit / sample.rows) / sample.variance(
            level * sample.ones, candidate.link
        )

    @cached_property
    def _surroundings(self) -> Sample:
        """Points a little way off the rows, and points between them."""
        sample = self.judging
        inputs = sample.inputs
        rng = generator(0)
        moves = rng.choice([-_NEAR, _NEAR], inputs.shape) * ~sample.is_flag[:, None]
        scaled = inputs * np.exp(moves * np.ptp(sample.logs, axis=1, keepdims=True).clip(max=5))
        shifted = inputs + moves * np.ptp(inputs, axis=1, keepdims=True)
        between = inputs + rng.random(sample.rows) * (np.roll(inputs, 1, axis=1) - inputs)
        points = np.hstack([np.where(sample.lowest[:, None] >= 0, scaled, shifted), between])
        none = np.ones(points.shape[1])
        return Sample(points, none, none, sample.knees, sample.lowest)

    @cached_property
    def _few(self) -> Sample:
        return self.judging.first(_FEW_ROWS)

    def _cancels(self, law: Sum) -> bool:
        """Whether some sum is the tiny difference of huge terms, as only an imitation would be."""
        for place in places(law):
            if len(place.sum.terms) > 1 and not place.sum.is_fixed:
                terms = np.array([values_of(Sum.of(own), self._few) for own in place.sum.terms])
                if np.abs(terms).max() > _MOST_CANCELLED * np.abs(terms.sum(axis=0)).max():
                    return True
        return False

    def has_pole(self, law: Sum) -> bool:
        """Whether a divisor changes sign near the data, or is so near zero as to make a spike."""
        near = self._surroundings
        every = (own for place in places(law) for _, _, own in place.factors())
        divisors = [
            own
            for own in every
            if own.power < 0 and (isinstance(own.base, Sum) or near.lowest[own.base] < 0)
        ]
        for divisor in divisors:
            values = base_of(divisor, near)
            if (values < 0).any() and (values > 0).any():
                return True
        most = _SPIKE * np.abs(self.judging.target).max()
        return bool(divisors and (np.abs(values_of(law, near)) > most).any())

    def tried(self, law: Sum, link: int, most_steps: int = _BRIEF_STEPS) -> Candidate:
        return self(tuned(law, self.tuning, link, most_steps))

    def finished(self, rough: Candidate) -> list[Candidate]:
        """Tune it fully, with its powers as they are and with all free, and round each result."""
        found = []
        for law in {own.form: own for own in map(simplified, self._variants(rough.law))}.values():
            found.append(self.rounded(self.tried(law, rough.link, _FULL_STEPS)))
        return found

    def _variants(self, law: Sum) -> Iterator[Sum]:
        yield law
        yield loosened(law, self.tuning, frees_powers=True, is_deep=True)
        for place in places(law):
            for position, index, factor in place.factors():
                if factor.is_free and isinstance(factor.base, Sum):
                    # Its valley is so curved that its standard error says little.
                    nearest = _USUAL_POWERS[np.abs(_USUAL_POWERS - factor.power).argmin()]
                    yield place.with_factor(position, index, factor.raised(nearest))

    def rounded(self, best: Candidate) -> Candidate:
        """Each rounding is tried for all constants at once, and failing that, for the surest."""
        for rounding in (with_round_powers, with_round_coefficients):
            most = _ALL
            while best.misfit < np.inf:
                law = rounding(best.law, self.tuning, best.link, most)
                if law is None:
                    break
                tried = self.tried(law, best.link)
                if tried.cost() <= best.cost() + 1:
                    is_done = tried.price >= best.price
                    best = tried
                    if is_done:
                        break
                elif most == 1:
                    break
                else:
                    most = 1
        return best


def distinct(candidates: Iterable[Candidate], thrift: float = 1.0) -> list[Candidate]:
    """The best of each form, in order of cost."""
    best: dict[str, Candidate] = {}
    for own in sorted(candidates, key=lambda own: own.cost(thrift)):
        if own.misfit < np.inf:
            best.setdefault(own.law.form, own)
    return list(best.values())
