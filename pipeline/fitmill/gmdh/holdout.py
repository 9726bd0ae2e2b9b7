"""After a search: the models on held-out rows, what each input does, and the residuals' order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.gmdh.family import Findings
from fitmill.gmdh.problem import Problem
from fitmill.gmdh.splits import in_blocks
from fitmill.numerics.arrays import Array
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
class Verdict:
    findings: Findings
    r2: Array  # For each model, on the held-out rows.
    importance: Array  # (models, input columns)
    serial_correlation: float
    r2_last_rows: float | None = None


@portable
@dataclass(frozen=True)
class Review(UnitStage[Problem, Verdict]):
    """Its units are the importance, the serial correlation, then each block of held-out rows."""

    findings: Findings

    def plan(self, problem: Problem) -> Plan:
        held_out = problem.split.held_out
        rows = len(held_out) + min(len(problem.target), _SHUFFLED_VALUES)
        return Plan(2 + len(in_blocks(held_out)), rows * _USUAL_WORK)

    def evaluate_unit(self, problem: Problem, unit: int) -> Array | float:
        if unit == 0:
            return self._importance(problem)
        if unit == 1:
            return self._serial_correlation(problem)
        rows = in_blocks(problem.split.held_out)[unit - 2]
        predicted = self._predictions(problem, self._raw(problem, rows))
        return np.asarray(
            (predicted - problem.standard_target(rows)) ** 2 @ _weights(problem, rows)
        )

    def advance(self, problem: Problem, outputs: Sequence[Array]) -> Step[Verdict]:
        importance, serial, *squared_errors = outputs
        r2 = np.full(len(importance), np.nan)
        if len(rows := problem.split.held_out) > 1:
            target = problem.standard_target(rows)
            weights = _weights(problem, rows)
            total = (target - np.average(target, weights=weights)) ** 2 @ weights
            r2 = 1 - np.sum(squared_errors, axis=0) / total
        return Step(Verdict(self.findings, r2, importance, float(serial)))

    def _used(self, problem: Problem) -> Array:
        """The features that any model reads."""
        families = self.findings.families
        used = {index for family in families for index in family.features(problem).tolist()}
        return np.array(sorted(used), int)

    def _raw(self, problem: Problem, rows: Array) -> Array:
        """(features, rows), of which only the used features are filled in."""
        raw = np.empty((len(problem.features), len(rows)))
        used = self._used(problem)
        raw[used] = problem.features.raw(rows, used)
        return raw

    def _predictions(self, problem: Problem, raw: Array) -> Array:
        """(models, rows)"""
        return np.vstack([family.predictions(problem, raw) for family in self.findings.families])

    def _importance(self, problem: Problem) -> Array:
        """The mean squared change in each prediction when one input is taken from another row."""
        owners = problem.features.owners
        total = len(problem.target)
        inputs = np.flatnonzero(np.bincount(owners[self._used(problem)]))
        affordable = min(_SHUFFLED_VALUES // (len(inputs) + 1), total // 8)
        count = min(max(affordable, _FEWEST_SHUFFLED), _MOST_SHUFFLED)
        own = self._raw(problem, generator(problem.settings.seed, 1).integers(total, size=count))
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
        changes[:, inputs] = ((every[:, 1:] - every[:, :1]) ** 2).mean(axis=2)
        return changes

    def _serial_correlation(self, problem: Problem) -> float:
        """Of the chosen model's residuals on neighbouring rows, or zero if it is within chance."""
        total = len(problem.target)
        rows = np.arange(min(total, _STRETCH_ROWS)) + max(0, total - _STRETCH_ROWS) // 2
        predicted = self._predictions(problem, self._raw(problem, rows))[self.findings.chosen]
        residual = problem.standard_target(rows) - predicted
        squares = residual @ residual + 1e-12 * len(rows)  # An exact fit's rounding doesn't count.
        correlation = float(residual[1:] @ residual[:-1] / squares)
        least = max(_NOTABLE_CORRELATION, _BEYOND_CHANCE / np.sqrt(len(rows)))
        return correlation if correlation > least else 0.0


def _weights(problem: Problem, rows: Array) -> Array:
    return np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
