"""A job's formula or function, with each of its names settled as a column or a parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from fitmill.curvefit.model.formula import FormulaModel
from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.model.protocol import Model
from fitmill.curvefit.observations import RESPONSE_NUMBER
from fitmill.curvefit.ode.experiments import Experiments
from fitmill.errors import InputError
from fitmill.formula.binding import bind_columns, bind_formula, find_column
from fitmill.formula.dynamics import Dynamics
from fitmill.formula.nodes import Node, column, leaves, make, number, parameter, replace
from fitmill.formula.printer import to_text
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.python_models import bind_arguments, registered, response_column
from fitmill.kinds.fitting.trials import is_expected_count
from fitmill.kinds.result import Notice
lazy from fitmill.curvefit.model.ode import OdeModel

# Deriving and compiling a model takes a sixth of a small fit, and loops fit one many times.
_formula_model = lru_cache(maxsize=16)(FormulaModel)


@dataclass(frozen=True)
class BoundResponse:
    measured: Node
    expression: str  # The right side, with each column spelt as the table spells it.
    inputs: list[Node]
    parameters: list[str]
    is_expected_count: bool = False  # Whether the right side has the factor --trials.

    @property
    def name(self) -> str:
        is_column = self.measured.op == "column"
        return str(self.measured.value) if is_column else to_text(self.measured)


@dataclass(frozen=True)
class BoundModel:
    responses: list[BoundResponse]
    parameters: list[str]  # The fixed ones too.
    derived: dict[str, Node]  # Of the free parameters.
    starts: dict[str, float]
    notices: list[Notice]
    # Of the free parameters, given whether rows are weighted, and any equations' experiments.
    build: Callable[[bool, Experiments | None], Model]
    dynamics: Dynamics | None = None  # With the fixed parameters still named.

    @property
    def inputs(self) -> list[Node]:
        return list(dict.fromkeys(leaf for own in self.responses for leaf in own.inputs))


def bind_model(job: FitJob, header: Sequence[str]) -> BoundModel:
    declared = [*job.param, *job.start, *job.bounds, *job.fix, *job.shared]
    if job.model is None:
        bound = _bind_formula(job, header, declared)
    else:
        bound = _bind_function(job, job.function or registered(job.model), header, declared)
    if (job.time or job.experiment) and not bound.dynamics:
        option = "--time" if job.time else "--experiment"
        raise InputError(
            f"{option} is for differential equations, but no line is a rate, as x' = …"
        )
    return bound


def _bind_formula(job: FitJob, header: Sequence[str], declared: list[str]) -> BoundModel:
    time = job.time and find_column(job.time, header, "in --time")
    formula = bind_formula(str(job.formula), header, declared, time)
    dynamics = formula.dynamics
    fixed = {parameter(name): number(value) for name, value in job.fix.items()}
    trials = None if job.trials is None else bind_columns(job.trials, header, "in --trials")
    responses = []
    curves = []
    for measured, model in formula.responses:
        is_count = trials is not None and is_expected_count(model, trials)
        inputs = dynamics.inputs_of([model]) if dynamics else leaves([model], "column", "match")
        names = [leaf.value for leaf in leaves([model], "parameter")]
        responses.append(BoundResponse(measured, to_text(model), inputs, names, is_count))
        curves.append(replace(make("/", model, trials) if trials and is_count else model, fixed))
    notices = [
        _lookalike_notice(name, resembled, name in formula.parameters)
        for name, resembled in formula.lookalikes.items()
    ]
    sides = [(to_text(measured), replace(model, fixed)) for measured, model in formula.responses]

    def build(is_weighted: bool, experiments: Experiments | None) -> Model:
        if not (dynamics and experiments):
            return _formula_model(_stacked(curves), is_weighted, tuple(sides))
        free = tuple(parameter(name) for name in formula.parameters if name not in job.fix)
        system = dynamics.map(lambda root: replace(root, fixed))
        return OdeModel(system, tuple(curves), free, experiments)

    return BoundModel(
        responses=responses,
        parameters=formula.parameters,
        derived={name: replace(node, fixed) for name, node in formula.derived.items()},
        starts=job.start,
        notices=notices,
        build=build,
        dynamics=dynamics,
    )


def _lookalike_notice(name: str, resembled: str, is_parameter: bool) -> Notice:
    message = (
        f"'{name}' was fitted as a parameter, but looks like the column '{resembled}'. "
        f"Correct it, or confirm it with --param {name}."
        if is_parameter
        else f"The state '{name}' was taken as hidden, but looks like the column '{resembled}'. "
        "If that holds its readings, spell them alike."
    )
    return Notice(code="misspelt_column", message=message)


def _stacked(curves: list[Node]) -> Node:
    """One expression for the readings of all responses, each of which has a row of its own."""
    stacked = curves[-1]
    for position in reversed(range(len(curves) - 1)):
        is_own = make("==", RESPONSE_NUMBER, number(position))
        stacked = make("where", is_own, curves[position], stacked)
    return stacked


def _bind_function(
    job: FitJob, function: Callable[..., object], header: Sequence[str], declared: list[str]
) -> BoundModel:
    arguments = bind_arguments(function, [name for name in header if name != job.target], declared)
    used = [*arguments.columns.values(), *job.by, *map(str, (job.sigma, job.weights, job.trials))]
    defaults = {
        name: np.clip(value, *job.limits(name)) for name, value in arguments.defaults.items()
    }
    free = [name for name in arguments.parameters if name not in job.fix]
    model = FunctionModel(partial(function, **job.fix), arguments.columns, free)
    measured = column(response_column(job.target, header, used))
    expression = f"{job.model}({', '.join([*arguments.columns, *arguments.parameters])})"
    return BoundModel(
        responses=[BoundResponse(measured, expression, model.inputs, arguments.parameters)],
        parameters=arguments.parameters,
        derived={},
        starts=defaults | job.start,
        notices=[],
        build=lambda *_: model,
    )
