"""Wild values: those that stand apart from the rest, even from a heavy tail.

In a tail that falls as a power, the logs of the ratios of successive extremes, times their ranks,
are exponential with one mean (Rényi). A ratio far beyond that mean is a gap that no tail explains.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitmill.gmdh.family import Findings
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.top_k import smallest
from fitmill.numerics.arrays import Array
from fitmill.numerics.parts import count_parts
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage

_TAIL = 100  # The most extremes that are looked at.
_FEWEST_IN_TAIL = 6
_MOST_WILD = 0.03  # Of the rows.
_LIGHTEST = 1 / 6  # The least mean that a tail is granted. A normal one has about this.
_BEYOND_CHANCE = 9.0  # Times that mean: one in 8,000.
_BEYOND_CHANCE_TWICE = 6.5  # For errors, which must stand apart on two scales.
_BEYOND_FOR_WITNESS = 4.5  # A row that it accuses wrongly costs only time, and is taken back.
_LEAST_GAP = 4.0  # As a ratio.
_EXPLAINED = 2.0  # Times the largest of the other rows' errors.
_RESOLUTION = 1e-5  # Of the target's deviation. A smaller error may be rounding.
_BLOCK_ROWS = 16_384
_USUAL_WORK = 600


def count_isolated(largest: Array, rows: int, beyond_chance: float = _BEYOND_CHANCE) -> int:
    """How many of the largest deviations among some rows, in falling order, are wild."""
    most = max(1, min(int(_MOST_WILD * rows), _TAIL // 2))
    largest = largest[largest > 0][: most + max(2 * _FEWEST_IN_TAIL, rows // 8)]
    gaps = -np.diff(np.log(np.minimum(largest, 1e300)))
    for count in range(min(most, len(gaps) - _FEWEST_IN_TAIL), 0, -1):
        rest = gaps[count:]
        mean = max(float(np.mean(rest * np.arange(1, len(rest) + 1))), _LIGHTEST)
        if gaps[count - 1] > max(np.log(_LEAST_GAP), beyond_chance * mean):
            return count
    return 0


def _extremes(values: Array, sample: Array, lowest: float, highest: float) -> Array:
    """The rows on which a column is far from all its other values."""
    low, middle, high = np.quantile(sample, [_MOST_WILD, 0.5, 1 - _MOST_WILD], method="nearest")
    usual = max(high - middle, middle - low) if len(sample) > 2 / _MOST_WILD else 0
    if max(highest - middle, middle - lowest) <= _LEAST_GAP * usual:
        return np.empty(0, int)
    deviations = np.abs(values - middle)
    rows = smallest(-deviations, _TAIL)
    return rows[: count_isolated(deviations[rows], len(values))]


def extreme_cells(problem: Problem) -> Array:
    """(cells, 2): each one's row, and its input column, or −1 for the target."""
    return problem.kept("extreme cells", partial(_extreme_cells, problem))


def _extreme_cells(problem: Problem) -> Array:
    features = problem.features
    target = problem.target
    found = [(-1, _extremes(target, target[features.sample_rows], target.min(), target.max()))]
    for index, values in enumerate(features.columns):
        if values.dtype != bool:
            ends = features.lowest[index], features.highest[index]
            found.append((features.owners[index], _extremes(values, features.sample[index], *ends)))
    return np.array([(row, owner) for owner, rows in found for row in rows.tolist()], int).reshape(
        -1, 2
    )


def error_sizes(problem: Problem, findings: Findings, raw: Array, target: Array) -> Array:
    """The chosen model's errors, both absolute and relative: (2, rows)."""
    predicted = problem.centre + problem.scale * findings.chosen_predictions(problem, raw)
    typical = np.median(np.abs(problem.target[problem.features.sample_rows])) or problem.scale
    relative = np.arcsinh(target / typical) - np.arcsinh(predicted / typical)
    sizes = np.abs([(target - predicted) / problem.scale, relative * typical / problem.scale])
    return np.asarray(np.nan_to_num(sizes, nan=np.inf) + _RESOLUTION)


@portable
@dataclass(frozen=True)
class Inspection:
    wild: Array  # The rows whose errors are isolated, both as they are and relative to the target.
    ceilings: Array  # For those two sorts of error: what the model would be said to explain.


@portable
@dataclass(frozen=True)
class Inspect(UnitStage[Problem, Inspection]):
    """A unit is a block of rows.

    A flexible model may bend to a wild row, and so hide it. Stiffer ones are therefore heard too.
    """

    findings: Findings
    witnesses: list[int]  # The numbers of those other models.

    def plan(self, problem: Problem) -> Plan:
        rows = len(problem.target)
        return Plan(count_parts(rows, _BLOCK_ROWS), rows * _USUAL_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, Array]:
        """The worst rows and their errors, each as (models × 2, rows)."""
        first = unit * _BLOCK_ROWS
        rows = np.arange(first, min(first + _BLOCK_ROWS, len(problem.target)))
        raw = self.findings.raw(problem, rows)
        models = [self.findings, *(replace(self.findings, chosen=own) for own in self.witnesses)]
        sizes = np.vstack([error_sizes(problem, own, raw, problem.target[rows]) for own in models])
        sizes *= 1 if (roots := problem.root_weights(rows)) is None else roots
        worst = np.array([smallest(-own, _TAIL) for own in sizes])
        return rows[worst], np.take_along_axis(sizes, worst, axis=1)

    def advance(self, problem: Problem, outputs: Sequence[tuple[Array, Array]]) -> Step[Inspection]:
        every_row, every_size = map(np.hstack, zip(*outputs, strict=True))
        isolated = []
        ceilings = []
        for number, (rows, sizes) in enumerate(zip(every_row, every_size, strict=True)):
            worst = smallest(-sizes, _TAIL)
            beyond = _BEYOND_CHANCE_TWICE if number < 2 else _BEYOND_FOR_WITNESS
            count = count_isolated(sizes[worst], len(problem.target), beyond)
            isolated.append(rows[worst[:count]])
            ceilings.append(_EXPLAINED * sizes[worst[count]])
        by_model = map(np.intersect1d, isolated[::2], isolated[1::2], strict=True)
        return Step(Inspection(np.unique(np.concatenate(list(by_model))), np.array(ceilings[:2])))
