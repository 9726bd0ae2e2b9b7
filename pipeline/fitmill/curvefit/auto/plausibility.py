"""What makes a fit implausible however low its RSS: a pole, a needle, or a needless frequency.

A needle is a peak so narrow that it may follow one stray row. Each function takes `values`,
(candidates, parameters), and returns a value for each candidate.
"""

from typing import Any

import numpy as np

from fitmill.curvefit.model.structure import PERIODIC
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import ONE, Node, factors, leaves, replace
from fitmill.formula.program import evaluate
from fitmill.numerics.arrays import Array

ODDITY = 1e12  # Worse than any number of cycles.
_BISECTIONS = 36  # Near enough to a pole for it to dwarf the data, yet not on it.
_MOST_CROSSINGS = 4096  # Bounds the work where a denominator is mere noise.
_BLOW_UP = 100  # Times the response's size.


def _on_rows(node: Node, problem: Problem, values: Array) -> Array:
    return np.broadcast_to(evaluate(node, problem.known_at(values)), (len(values), problem.rows))


def has_pole(problem: Problem, values: Array) -> Array:
    """Whether a denominator vanishes between two rows, and the model is unbounded there."""
    found = np.zeros(len(values), bool)
    for denominator in problem.model.structure.denominators:
        signs = np.sign(_on_rows(denominator, problem, values))
        members, rows = np.argwhere(signs[:, :-1] * signs[:, 1:] < 0)[:_MOST_CROSSINGS].T
        if len(members):
            size = np.broadcast_to(np.abs(problem.response).max(axis=-1), len(values))[members]
            peak = _at_crossings(problem, values, denominator, members, rows, signs[members, rows])
            found[members[~(np.abs(peak) < _BLOW_UP * size)]] = True
    return found


def _at_crossings(
    problem: Problem, values: Array, denominator: Node, members: Array, rows: Array, signs: Array
) -> Any:
    """The model's value very near where the denominator changes sign after each of `rows`."""
    known = dict(zip(problem.model.parameters, values[members].T, strict=True))
    data = {
        leaf: np.broadcast_to(problem.known[leaf], (len(values), problem.rows))
        for leaf in problem.model.inputs
    }
    ends = {
        leaf: (column[members, rows], column[members, rows + 1]) for leaf, column in data.items()
    }

    def between(share: Array) -> dict[Node, Array]:
        return known | {leaf: low + share * (high - low) for leaf, (low, high) in ends.items()}

    share = np.zeros(len(rows))
    for step in 0.5 ** np.arange(1, _BISECTIONS):
        share += step * (evaluate(denominator, between(share + step)) * signs > 0)
    return evaluate(problem.model.structure.expression, between(share))


def has_needle(problem: Problem, values: Array) -> Array:
    """Whether a peak falls to half its height within less than the gap between two rows."""
    found = np.zeros(len(values), bool)
    structure = problem.model.structure
    known = problem.known_at(values)
    for term in structure.terms:
        for index, along, sign in structure.positions(term):
            if leaves([term], "column", "match") != [along] or index in structure.phases:
                continue
            centre = sign * known[structure.nonlinear[index]]
            offsets = known[along] - centre
            above = np.where(offsets > 0, offsets, np.inf).min(axis=1, keepdims=True)
            below = np.where(offsets <= 0, offsets, -np.inf).max(axis=1, keepdims=True)
            probes = centre + (above - below) * np.array([0, -0.5, 0.5])
            top, left, right = np.abs(evaluate(_envelope(term), known | {along: probes})).T
            found |= np.isfinite(top) & (np.maximum(left, right) < top / 2)
    return found


def _envelope(term: Node) -> Node:
    """Without any carrier wave, whose troughs would pass for a peak's flanks."""
    return replace(term, {factor: ONE for factor, _ in factors(term) if factor.op in PERIODIC})


def cycles(problem: Problem, values: Array) -> Array:
    """How many turns the formula's angles make over the data, in all."""
    turns = (
        np.ptp(_on_rows(angle, problem, values), axis=1) for angle in problem.model.structure.angles
    )
    return sum(turns, np.zeros(len(values))) / (2 * np.pi)


def implausibility(problem: Problem, values: Array) -> Array:
    """Orders candidates that fit equally well, from the most sensible."""
    for_pole = np.where(has_pole(problem, values), 2 * ODDITY, 0)
    for_needle = np.where(has_needle(problem, values), ODDITY, 0)
    return np.asarray(for_pole + for_needle + np.nan_to_num(cycles(problem, values)))
