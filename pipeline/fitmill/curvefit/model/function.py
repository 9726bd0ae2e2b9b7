"""A Python function as a model, with derivatives by finite differences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitmill.curvefit.model.protocol import Abilities, Evaluable, Model
from fitmill.curvefit.model.structure import Structure
from fitmill.curvefit.observations import Observations
from fitmill.formula.nodes import Node, column, parameter
from fitmill.interrupt import check_interrupt
from fitmill.numerics.arrays import Array

# What a simulation raises when its parameters are hopeless. Anything else is a bug, and is raised.
_FAILURES = (ArithmeticError, ValueError, RuntimeError)
# As shares of a parameter. Near the square and the cube root of a solver's rounding error, they
# balance that error against the differences' own.
_FORWARD_STEP = 1e-7
_CENTRAL_STEP = 1e-5
_ASSUMED_COST = 2_000_000  # Operations a row, until a driver has timed the function.


class FunctionModel(Model):
    """Every parameter counts as nonlinear, so the basis is empty and the offset is the model."""

    abilities = Abilities(
        is_vectorised=False,
        has_structure=False,
        splits_rows=False,
        is_thread_safe=False,  # Many ODE solvers are not.
        accuracy=_FORWARD_STEP,
    )

    def __init__(
        self, function: Callable[..., object], columns: Mapping[str, str], names: Sequence[str]
    ) -> None:
        """`columns` maps arguments to columns, and `names` are the arguments to fit."""
        self._function = function
        self._columns = columns
        self._names = names
        self.inputs = list(dict.fromkeys(map(column, columns.values())))
        self.parameters = [parameter(name) for name in names]
        self.linear = np.empty(0, int)
        self.nonlinear = np.arange(len(names))
        self.structure = Structure.unknown(self.parameters)

    def holding(self, held: Mapping[int, float]) -> Model:
        fixed = {self._names[index]: value for index, value in held.items()}
        free = [name for name in self._names if name not in fixed]
        return FunctionModel(partial(self._function, **fixed), self._columns, free)

    def tethered(self, derived: Node) -> Model:
        raise NotImplementedError("Only the model language can define a derived quantity.")

    @property
    def slopes(self) -> list[tuple[int, int]]:
        return [(index, 0) for index in range(len(self._names))]

    @property
    def residual(self) -> Evaluable:
        return _OneByOne(1, lambda values, observations: [self._residual(values, observations)])

    @property
    def terms(self) -> Evaluable:
        return self.residual

    @property
    def terms_and_slopes(self) -> Evaluable:
        def outputs(values: Array, observations: Observations) -> list[Array]:
            here = self._residual(values, observations)
            slopes = (
                self._forward(values, index, observations, here) for index in range(len(values))
            )
            return [here, *slopes]

        return _OneByOne(len(self._names) + 1, outputs)

    @property
    def jacobian(self) -> Evaluable:
        def outputs(values: Array, observations: Observations) -> list[Array]:
            slopes = (self._central(values, index, observations) for index in range(len(values)))
            return [*slopes, self._residual(values, observations)]

        return _OneByOne(len(self._names) + 1, outputs)

    def _forward(self, values: Array, index: int, observations: Observations, here: Array) -> Array:
        """The model's slope by one parameter, given the residual `here`."""
        if not np.isfinite(here).all():
            return here
        shift = _shift(values, index, _FORWARD_STEP)
        return np.asarray((here - self._residual(values + shift, observations)) / shift[index])

    def _central(self, values: Array, index: int, observations: Observations) -> Array:
        shift = _shift(values, index, _CENTRAL_STEP)
        below = self._residual(values - shift, observations)
        above = self._residual(values + shift, observations)
        slope: Array = (below - above) / (2 * shift[index])
        if np.isfinite(slope).all():
            return slope
        return self._forward(values, index, observations, self._residual(values, observations))

    def _residual(self, values: Array, observations: Observations) -> Array:
        check_interrupt()
        try:
            residual: Array = observations.response - self.call(values, observations.inputs)
        except _FAILURES:
            return np.full(observations.rows, np.nan)
        roots = observations.root_weights
        return residual if roots is None else residual * roots

    def call(self, values: Array, inputs: Mapping[Node, Array]) -> Array:
        # Copies, in case the function writes to its arguments.
        data = {argument: inputs[column(name)].copy() for argument, name in self._columns.items()}
        parameters = dict(zip(self._names, values.tolist(), strict=True))
        predicted = np.asarray(self._function(**data, **parameters), float)
        rows = len(inputs[self.inputs[0]])
        if predicted.shape not in ((), (rows,)):
            raise ValueError(f"it returned the shape {predicted.shape} for {rows} rows")
        return predicted

    def why_undefined(self, observations: Observations, values: Array) -> str:
        try:
            self.call(values, observations.inputs)
            cause = "it returned NaN or infinity"
        except _FAILURES as error:
            cause = str(error)
        return f"The model failed whatever parameters were tried: {cause}. Try --start or --bound."


def _shift(values: Array, index: int, share: float) -> Array:
    shift = np.zeros(len(values))
    shift[index] = (abs(values[index]) or 1) * share
    return shift


@dataclass(frozen=True)
class _OneByOne:
    """Evaluates candidates one after another, where a formula takes them all at once."""

    outputs: int
    for_one: Callable[[Array, Observations], list[Array]]

    @property
    def operations(self) -> int:
        return _ASSUMED_COST * self.outputs

    def __call__(self, population: Array, observations: Observations) -> list[Array]:
        by_candidate = [
            self.for_one(values, observations.members(index))
            for index, values in enumerate(population)
        ]
        return [np.array(output) for output in zip(*by_candidate, strict=True)]

    def group_size(self, candidates: int, rows: int) -> int:
        return 1

    def sums_of_squares(
        self, population: Array, observations: Observations, groups: range
    ) -> Array:
        [residuals] = self(population[groups.start : groups.stop], observations)
        return np.asarray(np.vecdot(residuals, residuals))[:, None]
