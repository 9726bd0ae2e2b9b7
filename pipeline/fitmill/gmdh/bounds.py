"""Keep predictions within the target's natural bounds, such as zero, where they might leave."""

import numpy as np

from fitmill.formula.nodes import Node, make, number
from fitmill.gmdh.equation import clipped
from fitmill.gmdh.family import TRUSTED_ERROR, Findings
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.protocol import generator

_POINTS = 512
# How far beyond each input's range a model is tried, as shares of it. A law that fits closely is
# believed if it turns negative only outside.
_REACH_IF_TRUSTED = 0.0
_REACH_IF_NOT = 2.0


def needs_bounds(problem: Problem, findings: Findings) -> Array:
    """A mask of the models."""
    low, high = problem.standard(np.array(problem.natural_bounds))
    if np.isinf(low):
        return np.zeros(len(findings.errors), bool)
    features = problem.features
    lowest, highest = features.lowest[:, None], features.highest[:, None]
    rng = generator(problem.settings.seed, 3)
    rows = features.sample[:, rng.integers(features.sample.shape[1], size=_POINTS)]
    shares = np.sin(rng.uniform(0, np.pi / 2, rows.shape)) ** 2  # Often near an end.
    points = [rows]
    for reach in (_REACH_IF_TRUSTED, _REACH_IF_NOT):
        margin = reach * (highest - lowest)
        first = np.where(
            lowest >= 0, np.maximum(lowest - margin, lowest / (1 + reach)), lowest - margin
        )
        points.append(
            np.where(features.is_flag[:, None], rows, first + shares * (highest + margin - first))
        )
    predicted = findings.predictions(problem, np.hstack(points))
    # What is exactly at a bound was clipped to it, and rounding may take it over.
    is_beyond = (predicted <= low) | (predicted >= high)
    is_trusted = np.array(findings.errors) < TRUSTED_ERROR
    is_beyond[is_trusted, -_POINTS:] = False
    return np.asarray(is_beyond.any(axis=1))


def bounded(problem: Problem, predicted: Array, is_bounded: Array) -> Array:
    """For standardised predictions, (models, rows)."""
    limited = predicted.clip(*problem.standard(np.array(problem.natural_bounds)))
    return np.where(is_bounded[:, None], limited, predicted)


def written_bounded(problem: Problem, node: Node) -> Node:
    low, high = problem.natural_bounds
    if node.op == "clip":
        node, own_low, own_high = node.args
        low, high = max(low, own_low.value), min(high, own_high.value)
    return clipped(node, low, high) if high < np.inf else make("max", node, number(low))
