"""A job's formula or function, with each of its names settled as a column or a parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitmill.curvefit.model.formula import FormulaModel
from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.model.protocol import Model
from fitmill.formula.binding import bind_formula
from fitmill.formula.nodes import Node, column, leaves, number, parameter, replace
from fitmill.formula.printer import to_text
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.python_models import bind_arguments, registered, response_column
from fitmill.kinds.result import Notice


@dataclass(frozen=True)
class BoundModel:
    response: Node
    expression: str  # The right side, with each column spelt as the table spells it.
    inputs: list[Node]
    parameters: list[str]  # The fixed ones too.
    starts: dict[str, float]
    notices: list[Notice]
    build: Callable[[bool], Model]  # Of the free parameters, given whether rows are weighted.


def bind_model(job: FitJob, header: Sequence[str]) -> BoundModel:
    declared = [*job.param, *job.start, *job.bounds, *job.fix, *job.shared]
    if job.model is None:
        return _bind_formula(job, header, declared)
    return _bind_function(job, job.function or registered(job.model), header, declared)


def _bind_formula(job: FitJob, header: Sequence[str], declared: list[str]) -> BoundModel:
    formula = bind_formula(str(job.formula), header, declared)
    fixed = {parameter(name): number(value) for name, value in job.fix.items()}
    notices = [
        Notice(
            code="misspelt_column",
            message=f"'{name}' was fitted as a parameter, but looks like the column '{resembled}'. "
            f"Correct it, or confirm it with --param {name}.",
        )
        for name, resembled in formula.lookalikes.items()
    ]
    return BoundModel(
        response=formula.response,
        expression=to_text(formula.model),
        inputs=leaves([formula.model], "column", "match"),
        parameters=formula.parameters,
        starts=job.start,
        notices=notices,
        build=partial(
            FormulaModel, replace(formula.model, fixed), left_side=to_text(formula.response)
        ),
    )


def _bind_function(
    job: FitJob, function: Callable[..., object], header: Sequence[str], declared: list[str]
) -> BoundModel:
    arguments = bind_arguments(function, [name for name in header if name != job.target], declared)
    used = [*arguments.columns.values(), *job.by, str(job.sigma), str(job.weights)]
    defaults = {
        name: np.clip(value, *job.limits(name)) for name, value in arguments.defaults.items()
    }
    free = [name for name in arguments.parameters if name not in job.fix]
    model = FunctionModel(partial(function, **job.fix), arguments.columns, free)
    return BoundModel(
        response=column(response_column(job.target, header, used)),
        expression=f"{job.model}({', '.join([*arguments.columns, *arguments.parameters])})",
        inputs=model.inputs,
        parameters=arguments.parameters,
        starts=defaults | job.start,
        notices=[],
        build=lambda is_weighted: model,
    )
