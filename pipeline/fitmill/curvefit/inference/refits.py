"""The best fits with one quantity held, many at once."""

from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.inference.derived import quantities, tethered
from fitmill.curvefit.local.levenberg import MOVED_DAMPING, descend
from fitmill.curvefit.local.reweighting import downhill, weighted_at
from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array, Rows

_MOST_STEPS = 30
_MOST_REWEIGHTINGS = 20
_USUAL_HEIGHT = 4  # In rows' worth of the RSS.
_STIFFNESS = 30  # A derived quantity gives way by one part in its square.
_LEAST_SIZE = 1e-9  # Of its distance from the estimate.


@dataclass
class Holds(Rows):
    """Each is one quantity of one member, held at one place."""

    member: Array
    index: Array
    place: Array
    estimate: Array
    height: Array  # The rise in misfit that matters.

    @property
    def root_weight(self) -> Array:
        """Of the row that holds a derived quantity."""
        distance = np.abs(self.place - self.estimate)
        size = np.clip(np.abs(self.place), _LEAST_SIZE * distance, distance)
        return np.asarray(_STIFFNESS * np.sqrt(self.height) / size)


class Refitter:
    """A parameter is pinned, and a derived quantity is tethered."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem = problem
        self._tolerance = tolerance  # Of the height.
        self._tether_models: dict[int, Model] = {}

    def __call__(self, holds: Holds, starts: Array) -> tuple[Array, Array]:
        """Each refit's misfit, and its parameters."""
        misfits = np.empty(len(starts))
        values = np.empty_like(starts)
        derived = np.maximum(holds.index - starts.shape[1], -1)
        for number in np.unique(derived).tolist():
            own = derived == number
            misfits[own], values[own] = self._refit(holds[own], starts[own], number)
        return misfits, values

    def _refit(self, holds: Holds, starts: Array, derived: int) -> tuple[Array, Array]:
        """`derived` is the number of the derived quantity that all hold, or −1 for parameters."""
        problem = self._problem.members(holds.member)
        pins = np.full(starts.shape, np.nan) if problem.pins is None else problem.pins.copy()
        if derived < 0:
            pins[np.arange(len(pins)), holds.index] = holds.place
        problem = replace(problem, pins=pins)
        values = np.where(np.isnan(pins), problem.box.clip(starts), pins)
        if problem.noise.is_least_squares:
            return self._descended(problem, holds, values, derived)
        misfits = np.full(len(values), np.inf)
        active = np.arange(len(values))
        for _ in range(_MOST_REWEIGHTINGS):
            own = problem.members(active)
            before = values[active]
            _, after = self._descended(weighted_at(own, before), holds[active], before, derived)
            # Before its first descent, a start may be off its tether.
            is_held = derived < 0 or np.isfinite(misfits[active])
            ceilings = np.where(is_held, own.noise.deviance(own, before), np.inf)
            values[active], lower = downhill(own, before, ceilings, after)
            lower += self._strain(holds[active], values[active])
            is_falling = misfits[active] - lower > self._tolerance * holds.height[active]
            misfits[active] = lower
            active = active[is_falling]
            if not len(active):
                break
        return misfits, values

    def _strain(self, holds: Holds, values: Array) -> Array:
        places = quantities(self._problem, values)[np.arange(len(values)), holds.index]
        return np.asarray((holds.root_weight * (places - holds.place)) ** 2)

    def _descended(
        self, problem: Problem, holds: Holds, starts: Array, derived: int
    ) -> tuple[Array, Array]:
        if derived >= 0:
            if derived not in self._tether_models:
                self._tether_models[derived] = problem.model.tethered(problem.derived[derived])
            model = self._tether_models[derived]
            problem = tethered(problem, model, holds.place, holds.root_weight)
        # What a descent leaves undone is allowed for, so it need only come near.
        undone = self._tolerance * holds.height
        tolerance = self._tolerance / (1 + problem.counts / _USUAL_HEIGHT)
        nonlinear = starts[:, problem.model.nonlinear]
        point, _ = descend(problem, nonlinear, tolerance, _MOST_STEPS, damping=MOVED_DAMPING)
        return point.rss - np.fmin(point.gain, undone), point.joined(problem)
