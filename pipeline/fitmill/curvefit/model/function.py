"""A Python function as a model, with derivatives by finite differences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fitmill.curvefit.model.formula import Evaluable, Model
from fitmill.formula.nodes import ONE, Node, column, make, parameter
from fitmill.numerics.arrays import Array
from fitmill.search.interrupt import check_interrupt

# What a simulation raises when its parameters are hopeless. Anything else is a bug, and is raised.
_FAILURES = (ArithmeticError, ValueError, RuntimeError)
_FORWARD_STEP, _CENTRAL_STEP = 1e-7, 1e-5
_ASSUMED_COST = 2_000_000  # Operations a row, until a driver has timed the function.


class FunctionModel(Model):
    is_opaque = True
    accuracy = 1e-7

    def __init__(
        self,
        function: Callable[..., object],
        columns: Mapping[str, str],
        names: Sequence[str],
        weighted: bool,
    ) -> None:
        """`columns` maps arguments to columns, and `names` are the arguments to fit."""
        self.function, self.columns, self.names = function, columns, names
        super().__init__(
            make("call", *map(column, columns.values()), *map(parameter, names)), weighted
        )

    def holding(self, held: Mapping[int, float]) -> Model:
        fixed = {self.names[index]: value for index, value in held.items()}
        free = [name for name in self.names if name not in fixed]
        return FunctionModel(partial(self.function, **fixed), self.columns, free, self.weighted)

    @cached_property
    def slopes(self) -> dict[tuple[int, int], Node]:
        return {(index, 0): ONE for index in range(len(self.names))}

    @cached_property
    def residual(self) -> Evaluable:
        return _Calls(self, 1, lambda values, inputs: [self._residual(values, inputs)])

    @cached_property
    def terms(self) -> Evaluable:
        return self.residual

    @cached_property
    def terms_and_slopes(self) -> Evaluable:
        def forward(values: Array, inputs: Sequence[Array]) -> list[Array]:
            residual = self._residual(values, inputs)
            return [
                residual,
                *(self._slope(values, each, inputs, residual) for each in range(len(values))),
            ]

        return _Calls(self, len(self.names) + 1, forward)

    @cached_property
    def jacobian(self) -> Evaluable:
        def central(values: Array, inputs: Sequence[Array]) -> list[Array]:
            return [
                *(self._slope(values, each, inputs) for each in range(len(values))),
                self._residual(values, inputs),
            ]

        return _Calls(self, len(self.names) + 1, central)

    def _slope(
        self, values: Array, index: int, inputs: Sequence[Array], here: Array | None = None
    ) -> Array:
        """A forward difference from the residual `here`, or else a central one."""
        step = (abs(values[index]) or 1) * (_CENTRAL_STEP if here is None else _FORWARD_STEP)
        shift = step * (np.arange(len(values)) == index)
        if here is None:
            slope = (
                self._residual(values - shift, inputs) - self._residual(values + shift, inputs)
            ) / (2 * step)
            return (
                slope
                if np.isfinite(slope).all()
                else self._slope(values, index, inputs, self._residual(values, inputs))
            )
        slope = (
            (here - self._residual(values + shift, inputs)) / step
            if np.isfinite(here).all()
            else here
        )
        return np.asarray(slope)

    def _residual(self, values: Array, inputs: Sequence[Array]) -> Array:
        check_interrupt()
        try:
            residual: Array = inputs[len(self.data)] - self.call(values, inputs)
        except _FAILURES:
            return np.full(len(inputs[0]), np.nan)
        return residual * inputs[-1] if self.weighted else residual

    def call(self, values: Array, inputs: Sequence[Array]) -> Array:
        # Copies, in case the function writes to its arguments.
        data = {name: each.copy() for name, each in zip(self.columns, inputs, strict=False)}
        predicted = np.asarray(
            self.function(**data, **dict(zip(self.names, values.tolist(), strict=True))), float
        )
        if predicted.shape not in ((), inputs[0].shape):
            raise ValueError(f"it returned the shape {predicted.shape} for {len(inputs[0])} rows")
        return predicted

    def why_undefined(self, inputs: Sequence[Array], values: Array) -> str:
        try:
            self.call(values, inputs)
            cause = "it returned NaN or infinity"
        except _FAILURES as error:
            cause = str(error)
        return f"The model failed whatever parameters were tried: {cause}. Try --start or --bound."


@dataclass
class _Calls:
    """Evaluates candidates one after another, where a `Program` takes them all at once."""

    model: FunctionModel
    outputs: int
    one: Callable[[Array, Sequence[Array]], list[Array]]

    def __post_init__(self) -> None:
        self.operations = _ASSUMED_COST * self.outputs

    def __call__(self, population: Array, inputs: Sequence[Array]) -> list[Array]:
        every = [
            self.one(values, [each if each.ndim == 1 else each[index] for each in inputs])
            for index, values in enumerate(population)
        ]
        return [np.array(each) for each in zip(*every, strict=True)]

    def group_size(self, candidates: int, rows: int) -> int:
        return 1

    def sums_of_squares(self, population: Array, inputs: Sequence[Array], groups: range) -> Array:
        [residuals] = self(population[groups.start : groups.stop], inputs)
        return np.asarray(np.vecdot(residuals, residuals))[:, None]
