"""Differential equations as a model. Every parameter counts as nonlinear."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from fitmill.curvefit.model.protocol import Abilities, Evaluable, Model
from fitmill.curvefit.model.structure import Structure
from fitmill.curvefit.observations import (
    EXPERIMENT_NUMBER,
    RESPONSE_NUMBER,
    Observations,
)
from fitmill.curvefit.ode.experiments import Experiments
from fitmill.errors import InputError
from fitmill.formula.algebra import derivative
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import Node
from fitmill.formula.printer import quoted
from fitmill.formula.program import evaluate
from fitmill.interrupt import check_interrupt
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text
lazy from fitmill.curvefit.ode.rodas import Effort, Schedule, integrate

if TYPE_CHECKING:
    from fitmill.curvefit.ode.system import System

_ROUGH_TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
_ROUGH_LANDINGS = 32
_PATIENCES = (0.25, 1, 4, 16)
# The steps that an experiment may take at a tolerance of 1, if it is no more eventful than its
# readings can show. At the order of 4, they grow with the tolerance's fourth root.
_BASE_STEPS = 50
_STEPS_A_TIME = 3
_MOST_TIMES_COUNTED = 2000
_USUAL_STEPS = 5  # Likewise, for each row.
_STEP_OPERATIONS = 200  # For each state, and each of its sensitivities.
_REMOTE_SPANS = 10  # Of the readings. A start this far before them is probably a slip.
_GROUP_VALUES = 4096  # Candidates × rows.


@dataclass(frozen=True)
class Precision:
    tolerance: float
    landings: int  # As in `rodas.Effort`.
    patience: float  # Times the steps that the readings would seem to need.
    pull: float = 0.0


FINE = Precision(1e-8, 256, 100)
FINEST = Precision(1e-10, 4096, 100)


@dataclass(eq=False)
class OdeModel(Model):
    dynamics: Dynamics
    responses: tuple[Node, ...]
    arguments: tuple[Node, ...]  # The parameters of the compiled code: the held ones too.
    experiments: Experiments
    precision: Precision = FINE
    held: Mapping[Node, float] = field(default_factory=dict)
    tether: Node | None = None  # What it gives on its last row, which is then no reading.
    units: Array | None = None  # If given, it takes each parameter as asinh(value / unit).

    def __post_init__(self) -> None:
        self.parameters = [leaf for leaf in self.arguments if leaf not in self.held]
        self.inputs = self.dynamics.inputs_of(self.responses)
        self.linear = np.empty(0, int)
        self.nonlinear = np.arange(len(self.parameters))
        self.structure = Structure.unknown(self.parameters, [*self.dynamics.rates, *self.responses])
        self._system = _compiled(self)
        self.abilities = Abilities(
            is_vectorised=True,
            has_structure=False,
            splits_rows=False,
            is_thread_safe=True,
            accuracy=10 * self.precision.tolerance,
            rounding=self.precision.tolerance / 10,
            is_integrated=True,
        )

    def at(self, precision: Precision) -> OdeModel:
        return replace(self, precision=precision)

    def holding(self, held: Mapping[int, float]) -> Model:
        more = {self.parameters[index]: value for index, value in held.items()}
        return replace(self, held={**self.held, **more})

    def tethered(self, derived: Node) -> Model:
        return replace(self, tether=derived)

    def roughened(self, values: Array, observations: Observations, length: float) -> Model:
        [exact] = self.residual(values, observations)
        for tolerance, patience in product(_ROUGH_TOLERANCES, _PATIENCES):
            rough = self.at(Precision(tolerance, _ROUGH_LANDINGS, patience))
            if np.linalg.norm(rough.residual(values, observations)[0] - exact) < length:
                return self.at(Precision(tolerance, _ROUGH_LANDINGS, 4 * patience))
        return self

    def error_length(self, values: Array, observations: Observations) -> Array:
        [ours] = self.residual(values, observations)
        [finer] = self.at(FINEST).residual(values, observations)
        return np.asarray(np.linalg.norm(ours - finer, axis=1))

    @property
    def slopes(self) -> list[tuple[int, int]]:
        return [(index, 0) for index in range(len(self.parameters))]

    @property
    def residual(self) -> Evaluable:
        return _Integrated(self, has_slopes=False)

    @property
    def terms(self) -> Evaluable:
        return self.residual

    @property
    def terms_and_slopes(self) -> Evaluable:
        return _Integrated(self, has_slopes=True)

    @property
    def jacobian(self) -> Evaluable:
        return _Integrated(self, has_slopes=True, ends_in_residual=True)

    def schedule(self, observations: Observations) -> Schedule:
        """The rows in the integrator's order. A batch's members must share their inputs."""
        inputs = observations.inputs
        times = inputs[self.dynamics.time]
        order = np.lexsort([times, inputs[EXPERIMENT_NUMBER]])
        responses = inputs.get(RESPONSE_NUMBER, np.zeros(len(times)))[order].astype(np.int64)
        states = self.dynamics.states
        anchors = [states.index(own) if own in states else -1 for own in self.responses]
        columns = np.empty((len(times), len(self.inputs) - 1))
        for position, leaf in enumerate(self.inputs[1:]):
            columns[:, position] = inputs[leaf][order]
        return Schedule(
            places=order,
            experiments=inputs[EXPERIMENT_NUMBER][order].astype(np.int64),
            times=times[order],
            responses=responses,
            inputs=columns,
            anchors=np.array(anchors, np.int64)[responses],
            readings=np.atleast_2d(observations.response)[0, order],
            first_knots=self.experiments.first_knots,
            knots=self.experiments.knots,
            start=self.dynamics.start,
        )

    def solve(self, population: Array, schedule: Schedule, has_slopes: bool) -> tuple[Array, Array]:
        """The values, (candidates, rows), and the slopes, (candidates, rows, parameters or none).

        A value is NaN if the integration failed before it.
        """
        check_interrupt()
        tolerance, landings, patience, pull = vars(self.precision).values()
        rows = len(schedule.times)
        times = min(rows / len(self.responses), _MOST_TIMES_COUNTED)
        most_steps = patience * (_BASE_STEPS + _STEPS_A_TIME * times) / tolerance**0.25
        is_free = [leaf not in self.held for leaf in self.arguments]
        arguments = np.tile(
            [self.held.get(leaf, 0.0) for leaf in self.arguments], (len(population), 1)
        )
        arguments[:, is_free] = (
            population if self.units is None else self.units * np.sinh(population)
        )
        values = np.full((len(population), rows), np.nan)
        slopes = np.zeros((*values.shape, len(self.arguments) if has_slopes else 0))
        effort = Effort(tolerance, landings, most_steps, pull)
        integrate(self._system.code, schedule, effort, arguments, values, slopes)
        if has_slopes and self.held:
            slopes = slopes[..., is_free]
        if has_slopes and self.units is not None:
            slopes *= (self.units * np.cosh(population))[:, None]
        return values, slopes

    def why_undefined(self, observations: Observations, values: Array) -> str:
        return self.why_out_of_range(observations) or (
            "The equations blow up, stall or are undefined, whatever parameters were tried. Check "
            "for a division by a state that starts at zero, or the log of one, and for a switch "
            "that undoes itself. --start or --bound can guide the search."
        )

    def why_out_of_range(self, observations: Observations) -> str | None:
        times = observations.inputs[self.dynamics.time]
        if times.min() - self.dynamics.start <= _REMOTE_SPANS * np.ptp(times):
            return None
        initial = f"{quoted(self.dynamics.states[0].value)}({number_text(float(times.min()))})"
        return (
            f"The states start at {self.dynamics.start:g}, long before the first reading, and no "
            f"fit could be found from there. Start them at that reading, as with {initial} = …"
        )


def _compiled(model: OdeModel) -> System:
    try:
        from fitmill.curvefit.ode.system import compiled
    except ModuleNotFoundError as error:
        raise InputError(
            f"Differential equations need {error.name}, which comes with the extra `ode`. In a "
            "clone of fitmill, run pip install '.[ode]'."
        ) from None
    return compiled(model.dynamics, model.responses, model.arguments, model.experiments.varying)


@dataclass(frozen=True)
class _Integrated:
    model: OdeModel
    has_slopes: bool
    ends_in_residual: bool = False

    @property
    def outputs(self) -> int:
        return 1 + len(self.model.parameters) * self.has_slopes

    @property
    def operations(self) -> int:
        model = self.model
        steps = _USUAL_STEPS / model.precision.tolerance**0.25 / len(model.responses)
        return int(steps * _STEP_OPERATIONS * len(model.dynamics.states) * self.outputs**0.5)

    def __call__(self, population: Array, observations: Observations) -> list[Any]:
        model = self.model
        values, slopes = model.solve(population, model.schedule(observations), self.has_slopes)
        if model.tether is not None:
            known = {**model.held, **dict(zip(model.parameters, population.T, strict=True))}
            values[:, -1] = evaluate(model.tether, known)
            for index, leaf in enumerate(model.parameters[: slopes.shape[2]]):
                slopes[:, -1, index] = evaluate(derivative(model.tether, leaf), known)
        outputs = [observations.response - values, *np.ascontiguousarray(slopes.transpose(2, 0, 1))]
        if observations.root_weights is not None:
            outputs = [output * observations.root_weights for output in outputs]
        return [*outputs[1:], outputs[0]] if self.ends_in_residual else outputs

    def group_size(self, candidates: int, rows: int) -> int:
        return min(candidates, max(1, _GROUP_VALUES // rows))

    def sums_of_squares(
        self, population: Array, observations: Observations, groups: range
    ) -> Array:
        size = self.group_size(len(population), observations.rows)
        sums = np.full(len(groups) * size, np.nan)
        [residuals] = self(population[groups.start * size : groups.stop * size], observations)
        sums[: len(residuals)] = np.vecdot(residuals, residuals)
        return sums.reshape(-1, size)
