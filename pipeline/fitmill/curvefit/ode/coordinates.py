"""The coordinates in which differential equations are searched.

Each is asinh(value / unit), with a unit far below the parameter's likely size. That is a logarithm
for any value that matters, and yet reaches zero, and goes on to negative values.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.model.ode import OdeModel, Precision
from fitmill.curvefit.ode.scales import draw
from fitmill.curvefit.problem import Problem
from fitmill.formula.nodes import leaves
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import generator

_SURVEYS = 4  # Each has exponents of its own.
_SURVEY_DRAWS = 32
_UNIT = 1e-3  # Of a parameter's small draws.
_FURTHEST = 1e20  # Times its large ones. An Arrhenius factor goes far beyond them.
_LIKELY = 1e2  # Likewise.


@portable
@dataclass(frozen=True)
class Coordinates:
    units: Array
    large: Array  # What few of each parameter's draws exceed.

    @classmethod
    def of(cls, problem: Problem) -> Coordinates:
        rng = generator(problem.seed, 0)
        drawn = np.vstack([draw(problem, rng, _SURVEY_DRAWS) for _ in range(_SURVEYS)])
        small, large = np.quantile(np.abs(drawn), [0.1, 0.9], axis=0)
        given = np.abs([problem.box.lower, problem.box.upper, problem.start])
        given[(given == 0) | np.isinf(given)] = np.nan
        small = np.fmin(small, np.fmin(np.fmax(given[0], given[1]), given[2]))
        large = np.fmax(large, np.fmax.reduce(given))
        return cls(_UNIT * np.where(small > 0, small, 1), np.where(large > 0, large, 1))

    def of_values(self, values: Array) -> Array:
        return np.asarray(np.arcsinh(values / self.units))

    def values_at(self, problem: Problem, places: Array) -> Array:
        """What is at a bound is exactly so."""
        values = self.units * np.sinh(places)
        for bound in (problem.box.lower, problem.box.upper):
            values = np.where(places == self.of_values(bound), bound, values)
        return problem.box.clip(values)

    def box(self, problem: Problem, is_signed: bool, reach: float = _FURTHEST) -> Box:
        """Unless `is_signed`, the parameters in the rates are kept from turning negative."""
        assert isinstance(problem.model, OdeModel)
        in_rates = leaves(problem.model.dynamics.rates, "parameter")
        is_rate = np.array([leaf in in_rates for leaf in problem.model.parameters])
        is_positive = is_rate & np.isinf(problem.box.lower) & (problem.box.upper > 0)
        is_positive &= ~(problem.start < 0) & (not is_signed)
        lower = np.where(is_positive, 0, np.maximum(problem.box.lower, -reach * self.large))
        upper = np.minimum(problem.box.upper, reach * self.large)
        return Box(self.of_values(lower), self.of_values(upper))

    def likely_box(self, problem: Problem) -> Box:
        return self.box(problem, is_signed=False, reach=_LIKELY)

    def view(self, problem: Problem, precision: Precision, box: Box) -> Problem:
        assert isinstance(problem.model, OdeModel)
        model = replace(problem.model, units=self.units, precision=precision)
        return replace(problem, model=model, box=box, start=self.of_values(problem.start))

    def draw(self, problem: Problem, rng: np.random.Generator, count: int, box: Box) -> Array:
        """A draw outside the box changes its sign if that will do, and else may be anywhere."""
        places = self.of_values(draw(problem, rng, count))
        places = np.where(box.holds(places), places, -places)
        likely = self.likely_box(problem)
        anywhere = box.clip(rng.uniform(likely.lower, likely.upper, places.shape))
        return np.where(box.holds(places), places, anywhere)
