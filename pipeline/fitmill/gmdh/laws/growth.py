"""A law's children. Each has one new part, at a place where a screen says that it would pay.

The rules apply alike at every depth: a sum gains a term, a term gains a factor, and an input
becomes a sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitmill.gmdh.laws import prices
from fitmill.gmdh.laws.candidates import Candidate, Judge
from fitmill.gmdh.laws.factors import best_factors, directions
from fitmill.gmdh.laws.rounding import loosened
from fitmill.gmdh.laws.sample import Sample
from fitmill.gmdh.laws.screening import Residual
from fitmill.gmdh.laws.simplifying import negated, simplified
from fitmill.gmdh.laws.terms import Atoms
from fitmill.gmdh.laws.tree import Factor, Place, Sum, Term, applied, monomial, places, size_of
from fitmill.gmdh.laws.tuning import Tunable, base_of, product_of, values_of
from fitmill.gmdh.laws.waves import Waves
from fitmill.numerics.arrays import Array, zeroed

_NUDGE = 1e-6
_MOST_TERMS = 8  # In a sum.
MOST_SIZE = 30  # Terms and factors. Anything longer is an approximation, and slow to tune.
_MOST_DEPTH = 4  # Atoms in a new term.
_LEAST_PROFIT = -5.0  # A screen only roughly foresees what tuning will gain.
# How many children of each sort are tuned. A *limber* one has the parent's powers freed. Beside a
# *sole* factor, its inputs have no powers of their own.
_QUOTAS = {
    "term": 5,
    "limber term": 3,
    "common factor": 3,
    "sole common factor": 2,
    "factor": 3,
    "sole factor": 2,
    "inner factor": 3,
    "wave": 2,
    "shift": 2,
}


@dataclass(frozen=True, eq=False)
class Workshop:
    """What the search of one table makes once, and uses for every law."""

    judge: Judge

    @property
    def sample(self) -> Sample:
        return self.judge.tuning

    @cached_property
    def atoms(self) -> Atoms:
        return Atoms(self.sample)

    @cached_property
    def waves(self) -> Waves:
        return Waves(self.sample)


class Child(NamedTuple):
    law: Sum
    sort: str
    profit: float


def children(workshop: Workshop, parent: Candidate) -> list[Child]:
    """The most promising of each sort, with the best first."""
    every = sorted(_Parent(workshop, parent).children(), key=lambda own: -own.profit)
    spare = dict(_QUOTAS)
    kept: dict[str, Child] = {}
    for child in every:
        if child.profit > _LEAST_PROFIT and spare[child.sort]:
            frees_powers = child.sort == "limber term"
            law = loosened(simplified(child.law), workshop.sample, frees_powers)
            if law.form not in kept and size_of(law) <= MOST_SIZE:
                spare[child.sort] -= 1
                kept[law.form] = child._replace(law=law)
    return list(kept.values())


class _Parent:
    def __init__(self, workshop: Workshop, parent: Candidate) -> None:
        self.workshop = workshop
        self.sample = sample = workshop.sample
        self.rows = workshop.judge.judging.rows
        self.law = parent.law
        self.link = parent.link
        self.values = values_of(self.law, sample)
        # From a change in the law's value to one on the link's scale, on the way to the target.
        gaps = sample.target - self.values
        self.residual = sample.residual(self.values, self.link)
        at_target = sample.links[self.link].slopes
        self.weights = np.where(np.abs(gaps * at_target) > _NUDGE, self.residual / gaps, at_target)

    def _absorbers(self, frees_powers: bool) -> Array:
        tunable = Tunable(loosened(self.law, self.sample, frees_powers), self.sample)
        return zeroed(tunable(tunable.start)[1] * self.weights)

    @cached_property
    def stiff(self) -> Residual:
        return Residual(self.residual, self._absorbers(frees_powers=False))

    @cached_property
    def limber(self) -> Residual:
        """The powers in a law that lacks a part are bent to make up for it."""
        return Residual(self.residual, self._absorbers(frees_powers=True))

    def _response(self, nudged: Sum) -> Array:
        return zeroed((values_of(nudged, self.sample) - self.values) / _NUDGE)

    def _slope(self, place: Place) -> Array:
        """Of the law, by the value of a sum."""
        if place.holder is None:
            return np.ones(self.sample.rows)
        size = float(np.median(np.abs(values_of(place.sum, self.sample)))) or 1.0
        return self._response(place.rebuilt(place.sum.plus(Term(_NUDGE * size)))) / size

    def children(self) -> Iterator[Child]:
        every = places(self.law)
        if len(self.law.terms) > 1:
            whole = Place(Sum.of(Term(1.0, (applied("", *self.law.terms),))), None, lambda new: new)
            yield from self._with_factor(whole, 0, self.values, "factor")
        for place in every:
            slope = self._slope(place)
            if len(place.sum.terms) < _MOST_TERMS:
                yield from self._with_term(place, slope * self.weights)
            for position, term in enumerate(place.sum.terms):
                effect = slope * values_of(Sum.of(term), self.sample)
                is_main = place.holder is None and len(place.sum.terms) == 1
                if is_main or not (place.sum.is_fixed and place.holder and place.holder.function):
                    yield from self._with_factor(
                        place, position, effect, "factor" if is_main else "inner factor"
                    )
                yield from self._with_shift(place, position, effect)

    def _with_term(self, place: Place, slope: Array) -> Iterator[Child]:
        """A new term stands alone, or is one of the others times something."""
        atoms = self.workshop.atoms
        models = list(dict.fromkeys([(), *(term.factors for term in place.sum.terms)]))
        stems = zeroed(np.array([slope * product_of(own, self.sample) for own in models]))
        price = prices.coefficient_price(self.rows)
        for sort, residual in (("term", self.stiff), ("limber term", self.limber)):
            for own in atoms.best_products(residual, stems, _MOST_DEPTH, 3, self.rows):
                factors = (*models[own.stem], *atoms.factors_of(own.powers))
                yield Child(
                    place.rebuilt(place.sum.plus(Term(0.0, factors))), sort, own.profit - price
                )
        if place.holder is None or not place.holder.function:
            for wave in self.workshop.waves.best(self.stiff, stems, self.rows):
                term = wave.term.times(*models[wave.stem])
                yield Child(place.rebuilt(place.sum.plus(term)), "wave", wave.profit)

    def _with_shift(self, place: Place, position: int, effect: Array) -> Iterator[Child]:
        """An input x becomes x + c, or x + c·z. `effect` is the law's slope by the term's log."""
        atoms = self.workshop.atoms
        factors = place.sum.terms[position].factors
        shiftable = [
            (index, own.base)
            for index, own in enumerate(factors)
            if isinstance(own.base, int) and (own.power != 1 or len(factors) > 1)
        ]
        if not shiftable:
            return
        stems = zeroed(effect * self.weights / self.sample.inputs[[base for _, base in shiftable]])
        for own in atoms.best_products(self.stiff, stems, 1, 2, self.rows):
            index, base = shiftable[own.stem]
            shifted = Sum.of(Term(1.0, (Factor(base),)), Term(0.0, atoms.factors_of(own.powers)))
            law = place.with_factor(position, index, factors[index].around(shifted))
            yield Child(law, "shift", own.profit - prices.coefficient_price(self.rows))

    def _with_factor(
        self, place: Place, position: int, effect: Array, sort: str
    ) -> Iterator[Child]:
        """Beside a new factor, the inputs in it either have powers of their own, or have none."""
        sample = self.sample
        term = place.sum.terms[position]
        slopes = sample.links[self.link].slopes
        wanted = effect + sample.target - self.values  # What the effect should be.
        weights = np.abs(wanted) * slopes
        brackets = [own for own in term.factors if isinstance(own.base, Sum)]
        powers = np.zeros(len(sample.inputs))
        for own in term.factors:
            if isinstance(own.base, int):
                powers[own.base] = own.power
        # This is a regression for the inputs' powers, and for changes in the brackets' powers.
        target = (zeroed(np.log(np.abs(wanted / effect))) + powers @ sample.soft_logs) * weights
        columns = np.vstack([sample.soft_logs, *map(self._log_of, brackets), np.ones(sample.rows)])
        columns *= weights
        others = self.stiff.basis if brackets or sort != "factor" else columns[:0]
        residuals = [Residual(target, np.vstack([columns, others]))]
        found = directions(sample, residuals[0], weights, self.rows)
        designs = [columns]
        if sort == "factor" and len(found):
            designs.append(columns.copy())
            designs[1][np.flatnonzero(found[0])] = 0
            residuals.append(Residual(target, designs[1]))
        for factor, number, is_common, profit in best_factors(
            sample, found, residuals, weights, self.rows
        ):
            if profit > _LEAST_PROFIT:
                design = np.vstack([designs[number][:-1], self._log_of(factor) * weights, weights])
                solved = np.linalg.lstsq(design.T, target)[0][:-1] * design[:-1].any(axis=1)
                grown = self._regrown(term, [*brackets, factor.raised(0)], solved)
                ratios = product_of(grown.factors, sample) / product_of(term.factors, sample)
                scaled = effect * zeroed(ratios) * slopes
                grown = grown.at(
                    term.coefficient * (scaled @ (wanted * slopes)) / (scaled @ scaled)
                )
                kind = (
                    "sole " * number + ("common " if is_common and sort == "factor" else "") + sort
                )
                yield Child(place.with_term(position, grown), kind, profit)

    def _log_of(self, factor: Factor) -> Array:
        return zeroed(np.log(np.abs(base_of(factor, self.sample))))

    def _regrown(self, term: Term, brackets: list[Factor], changes: Array) -> Term:
        """With these powers for the inputs, and then these changes to each bracket's."""
        sample = self.sample
        powers = changes[: len(sample.inputs)]
        factors = list(monomial(sample.allowed(powers), (sample.lowest >= 0) & ~sample.is_flag))
        for own, change in zip(brackets, changes[len(sample.inputs) :].tolist(), strict=True):
            power = own.power + change
            values = base_of(own, sample)
            if own.function == "exp":
                factors.append(own.raised(power))
            elif (values <= 0).all() and isinstance(own.base, Sum) and not own.function:
                factors.append(own.around(negated(own.base)).raised(power, is_free=True))
            elif (values < 0).any() or own.function:
                factors.append(own.raised(round(power) or (0 if own.power else np.sign(power))))
            else:
                factors.append(own.raised(power, is_free=True))
        return term.of(*factors)
