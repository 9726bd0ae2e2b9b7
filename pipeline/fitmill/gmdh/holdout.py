"""After a search: the models on held-out rows, what each input does, and the residuals' order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitmill.curvefit.noise.protocol import t_value
from fitmill.gmdh.bounds import bounded
from fitmill.gmdh.family import Findings
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import in_blocks
from fitmill.numerics.arrays import Array, zeroed
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, generator

_STRETCH_ROWS = 600  # Neighbouring rows, on which the serial correlation is measured.
_NOTABLE_CORRELATION = 0.15  # A weaker one hardly flatters a random split.
_BEYOND_CHANCE = 3.1  # Standard errors: one in a thousand.
# Importance needs only two digits, so it is measured on few rows.
_SHUFFLED_VALUES = 8192  # Inputs × rows.
_FEWEST_SHUFFLED = 128
_MOST_SHUFFLED = 1024
_USUAL_WORK = 600  # Of predicting one row.


@portable
@dataclass(frozen=True)
class Reviewed:
    r2: Array  # For each model, on the held-out rows.
    r2_intervals: Array  # (models, 2)
    importance: Array  # (models, input columns)
    serial_correlation: float


@portable
@dataclass(frozen=True)
class Review(UnitStage[Problem, Reviewed]):
    """Its units are the importance, the serial correlation, then each block of held-out rows."""

    findings: Findings
    is_bounded: Array

    def plan(self, problem: Problem) -> Plan:
        held_out = problem.split.held_out
        rows = len(held_out) + min(len(problem.target), _SHUFFLED_VALUES)
        return Plan(2 + len(in_blocks(held_out)), rows * _USUAL_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array | float:
        if unit == 0:
            return self._importance(problem)
        if unit == 1:
            return self._serial_correlation(problem)
        return self._sums(problem, in_blocks(problem.split.held_out)[unit - 2])

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Reviewed]:
        importance, serial, *sums = outputs
        r2 = np.full(len(importance), np.nan)
        intervals = np.full((len(r2), 2), np.nan)
        if len(problem.split.held_out) > 1:
            errors, total, of_errors, of_both, of_total, groups = np.sum(sums, axis=0)
            r2 = 1 - errors / total
            # By the delta method, for the log of the ratio.
            variance = of_errors / errors**2 - 2 * of_both / (errors * total) + of_total / total**2
            reach = t_value(groups - 1) * np.sqrt(np.maximum(variance, 0) * groups / (groups - 1))
            intervals = 1 - (1 - r2[:, None]) * np.exp(
                np.outer(np.where(errors > 0, reach, 0), [1, -1])
            )
        return Step(Reviewed(r2, intervals, importance, float(serial)))

    def _sums(self, problem: Problem, rows: Array) -> Array:
        """(6, models): squared errors and deviations, their products by groups, and the groups."""
        target = problem.standard_target(rows)
        mean = problem.kept("held-out mean", partial(_held_out_mean, problem))
        predicted = self._predictions(problem, self.findings.raw(problem, rows))
        squares = np.square(np.vstack([predicted, np.full(len(rows), mean)]) - target) * _weights(
            problem, rows
        )
        groups = problem.splitter.groups[rows]
        order = np.argsort(groups, kind="stable")
        firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        by_group = np.add.reduceat(squares[:, order], firsts, axis=1)
        errors, total = by_group[:-1], by_group[-1]
        sums = (
            errors.sum(axis=1),
            total.sum(),
            np.vecdot(errors, errors),
            errors @ total,
            total @ total,
            len(firsts),
        )
        return np.array(np.broadcast_arrays(*sums))

    def _predictions(self, problem: Problem, raw: Array) -> Array:
        """(models, rows)"""
        return bounded(problem, self.findings.predictions(problem, raw), self.is_bounded)

    def _importance(self, problem: Problem) -> Array:
        """The mean squared change in each prediction when one input is taken from another row."""
        owners = problem.features.owners
        total = len(problem.target)
        inputs = np.flatnonzero(np.bincount(owners[self.findings.features(problem)]))
        affordable = min(_SHUFFLED_VALUES // (len(inputs) + 1), total // 8)
        count = min(max(affordable, _FEWEST_SHUFFLED), _MOST_SHUFFLED)
        rows = generator(problem.settings.seed, 1).integers(total, size=count)
        own = self.findings.raw(problem, rows)
        other = np.roll(own, 1, axis=1)
        batch = max(1, _SHUFFLED_VALUES // count)
        swaps = np.append(-1, inputs)  # The first swaps nothing.
        predicted = []
        for start in range(0, len(swaps), batch):
            is_swapped = owners[:, None] == swaps[start : start + batch]  # (features, swaps)
            raw = np.where(is_swapped[:, :, None], other[:, None], own[:, None])
            predicted.append(self._predictions(problem, raw.reshape(len(raw), -1)))
        every = np.hstack(predicted).reshape(-1, len(swaps), count)  # (models, swaps, rows)
        changes = np.zeros((len(every), owners.max() + 1))
        # A law may be undefined where inputs from different rows meet.
        changes[:, inputs] = (zeroed(every[:, 1:] - every[:, :1]) ** 2).mean(axis=2)
        return changes

    def _serial_correlation(self, problem: Problem) -> float:
        """Of the chosen model's residuals on neighbouring rows, or zero if it is within chance."""
        total = len(problem.target)
        rows = np.arange(min(total, _STRETCH_ROWS)) + max(0, total - _STRETCH_ROWS) // 2
        predicted = self.findings.chosen_predictions(problem, self.findings.raw(problem, rows))
        residual = problem.standard_target(rows) - predicted
        squares = residual @ residual + 1e-12 * len(rows)  # An exact fit's rounding doesn't count.
        correlation = float(residual[1:] @ residual[:-1] / squares)
        least = max(_NOTABLE_CORRELATION, _BEYOND_CHANCE / np.sqrt(len(rows)))
        return correlation if correlation > least else 0.0


def _held_out_mean(problem: Problem) -> float:
    rows = problem.split.held_out
    return float(np.average(problem.standard_target(rows), weights=_weights(problem, rows)))


def _weights(problem: Problem, rows: Array) -> Array:
    return np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
