"""The few inputs among which a law is sought, since each more makes the search much dearer."""

from itertools import combinations_with_replacement

import numpy as np

from fitmill.gmdh.laws.prices import coefficient_price
from fitmill.gmdh.laws.sample import Sample
from fitmill.numerics.arrays import Array, zeroed
from fitmill.numerics.sweep_operator import Sweep

MOST_SCREENED = 20
_MOST_INPUTS = 10
_FEW = 3  # So many inputs are all kept.
_MOST_TERMS = 40
_SMOOTH = 0.1  # If a cubic leaves more of the variance, it may have missed an input, as in a wave.


def relevant(sample: Sample, is_likely: Array, other_error: float) -> Array:
    """The inputs that a cubic in their logs needs, or as many as may be if it fits badly.

    Then a mask of those that some other model needs will do instead, if its error is small.
    """
    count = len(sample.inputs)
    if count <= _FEW:
        return np.arange(count)
    values = np.where(sample.lowest[:, None] > 0, sample.logs, sample.inputs)
    values = zeroed(
        (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    )
    singles = [(index,) * power for index in range(count) for power in (1, 3)]
    terms = [(), *singles, *combinations_with_replacement(range(count), 2)]
    target = np.arcsinh(sample.target / sample.knees[1])
    target = zeroed((target - target.mean()) / target.std())
    columns = np.array([*(values[list(term)].prod(axis=0) for term in terms), target])
    columns *= sample.root_weights
    sweep = Sweep(columns @ columns.T)
    sweep.include([0])
    prices = [0, *(coefficient_price(sample.rows) + 2 * len(term) for term in terms[1:])]
    sweep.select(sample.rows, np.array(prices), _MOST_TERMS)
    rss = sweep.matrix[-1, -1]
    changes = zeroed(np.abs(sweep.toggled_rss() - rss))
    strengths = np.zeros(count)
    is_used = np.zeros(count, bool)
    for term, change, is_chosen in zip(terms, changes, sweep.chosen, strict=True):
        strengths[list(term)] = np.maximum(
            strengths[list(term)], change * (is_chosen or len(term) == 1)
        )
        is_used[list(term)] |= is_chosen
    order = np.argsort(-strengths, kind="stable")
    is_smooth = is_used.any() and rss < _SMOOTH * sweep.sizes[-1]
    if not is_smooth and other_error < _SMOOTH:
        is_smooth, is_used = True, is_used | is_likely
    return np.sort((order[is_used[order]] if is_smooth else order)[:_MOST_INPUTS])
