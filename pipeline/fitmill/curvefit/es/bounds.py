"""Bounds for method `es` where the user gave none: the range of the best of many draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitmill.curvefit.auto.sampling import SAMPLE_ROWS, sampled
from fitmill.curvefit.auto.starts import draw, first_residual
from fitmill.curvefit.box import Box
from fitmill.curvefit.es.operators import ranked
from fitmill.curvefit.local.levenberg import projected
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Step, UnitStage, generator

_UNITS = 32
_DRAWS = 32  # In a unit.
_SLOW_DRAWS = 4  # Of a model that takes its candidates one by one.
_ELITE_SHARE = 1 / 32
_FEWEST_ELITE = 8


@portable
@dataclass(frozen=True)
class DeriveBox(UnitStage[Problem, Box]):
    def plan(self, problem: Problem) -> Plan:
        units = 1 if problem.model.is_linear else _UNITS
        rows = min(problem.rows, SAMPLE_ROWS)
        return Plan(units, units * _DRAWS * rows * problem.model.terms.operations)

    def evaluate_unit(self, problem: Problem, unit: int) -> tuple[Array, Array]:
        model = problem.model
        sample = sampled(problem)
        values = np.empty((1, 0))
        if not model.is_linear:
            count = _DRAWS if model.abilities.is_vectorised else _SLOW_DRAWS
            values = draw(sample, generator(problem.seed, 0, unit), count, first_residual(sample))
        fit = projected(sample, values)
        return model.joined(values, fit.coefficients), fit.rss

    def advance(self, problem: Problem, outputs: Sequence[tuple[Array, Array]]) -> Step[Box]:
        values, rss = map(np.concatenate, zip(*outputs, strict=True))
        count = min(max(int(len(rss) * _ELITE_SHARE), _FEWEST_ELITE), np.isfinite(rss).sum())
        if not count:
            raise problem.undefined()
        elite = values[ranked(rss)[:count]]
        # The middle of the elite, stretched to the best and to any start, then tripled.
        low, high = np.quantile(elite, [0.1, 0.9], axis=0)
        low = np.fmin(np.minimum(low, elite[0]), problem.start)
        high = np.fmax(np.maximum(high, elite[0]), problem.start)
        margin = np.where(high > low, high - low, np.where(high == 0, 1, np.abs(high)))
        given = problem.box
        lower = np.where(np.isinf(given.lower), low - margin, given.lower)
        upper = np.where(np.isinf(given.upper), high + margin, given.upper)
        return Step(Box(lower, upper))
