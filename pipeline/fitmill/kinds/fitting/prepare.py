"""A fit job's model and rows, ready for a search."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fitmill.curvefit.es.operators import Mutation
from fitmill.curvefit.es.strategy import Strategy
from fitmill.curvefit.method import Method
from fitmill.curvefit.model.formula import Model
from fitmill.curvefit.model.function import FunctionModel
from fitmill.curvefit.problem import Box, Noise, Problem
from fitmill.errors import InputError
from fitmill.formula.binding import bind_formula, column_names
from fitmill.formula.nodes import column, number, parameter, replace
from fitmill.formula.printer import to_text
from fitmill.jobs.fit import FitJob
from fitmill.kinds.columns import date_origins
from fitmill.kinds.fitting.python_models import bind_arguments, registered, response_column
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

_LARGEST_RESPONSE = 1e130


class Setup:
    def __init__(self, job: FitJob, table: Table) -> None:
        self.job, self.table = job, table
        self._declared = [*job.param, *job.start, *job.bounds, *job.fix, *job.shared]
        self._is_weighted = job.sigma is not None or job.weights is not None
        self.starts = dict(job.start)
        self.notices: list[Notice] = []
        self.function = job.function or (registered(job.model) if job.model else None)
        if self.function:
            self._bind_function()
        else:
            self._bind_formula()
        self.free = [name for name in self.names if name not in job.fix]
        if not self.free:
            raise InputError(
                "There is no parameter to fit: each name is a column or is fixed. "
                "To fit a name that a column also has, give it to --param."
            )
        self.selection = Selection(table, job.where, tolerant=bool(job.by))

    def _bind_formula(self) -> None:
        formula = bind_formula(str(self.job.formula), self.table.header, self._declared)
        fixed = {parameter(name): number(value) for name, value in self.job.fix.items()}
        self.response, self.names, self.expression = (
            formula.response,
            formula.parameters,
            to_text(formula.model),
        )
        self._model: Callable[[bool], Model] = partial(Model, replace(formula.model, fixed))
        for name, resembled in formula.lookalikes.items():
            message = (
                f"'{name}' was fitted as a parameter, but looks like the column '{resembled}'. "
                f"Correct it, or confirm it with --param {name}."
            )
            self.notices.append(Notice(code="misspelt_column", message=message))

    def _bind_function(self) -> None:
        job, header = self.job, self.table.header
        assert self.function
        arguments = bind_arguments(
            self.function, [name for name in header if name != job.target], self._declared
        )
        used = [*arguments.columns.values(), *job.by, str(job.sigma), str(job.weights)]
        self.response, self.names = (
            column(response_column(job.target, header, used)),
            arguments.parameters,
        )
        self.expression = f"{job.model}({', '.join([*arguments.columns, *self.names])})"
        self.starts = {
            name: np.clip(value, *job.limits(name)) for name, value in arguments.defaults.items()
        } | job.start
        free = [name for name in self.names if name not in job.fix]
        self._model = partial(
            FunctionModel, partial(self.function, **job.fix), arguments.columns, free
        )

    def inputs(self) -> list[Array]:
        """The data, the response and the roots of the weights, on all of the table's rows."""
        job, selection, self.data = self.job, self.selection, self._model(False).data
        inputs = selection.values(*self.data, self.response)
        roots = (
            selection.root_weights(job.weights, job.sigma)
            if self._is_weighted
            else np.ones(self.table.rows)
        )
        selection.refuse(
            ~np.isfinite(inputs[-1]), f"The left side, {to_text(self.response)}, is undefined"
        )
        with np.errstate(all="ignore"):
            size = np.abs(inputs[-1] * roots).max(where=selection.kept, initial=0)
        if size > _LARGEST_RESPONSE or 0 < size < 1 / _LARGEST_RESPONSE:
            raise InputError(
                f"The left side reaches {size:.3g}, whose square is out of range. Rescale it."
            )
        return [*inputs, roots]

    def problem(self, inputs: list[Array], padded: bool = False) -> Problem:
        job = self.job
        model = self._model(self._is_weighted or padded or job.loss != "linear")
        box = Box(*np.array([job.limits(name) for name in self.free]).T)
        start = np.array([self.starts.get(name, np.nan) for name in self.free])
        noise = Noise(job.sigma is not None, job.loss, job.loss_scale)
        return Problem(model, inputs[: len(model.inputs)], box, start, job.seed, noise)

    def order(self, keys: list[Array], leading: int = 0) -> Array | slice:
        """Sort rows by their values, so that their order in the file changes no bit.

        A function may depend on that order, so its rows are sorted only by the `leading` keys.
        """
        keys = keys[:leading] if self.function else keys
        tied = np.ones(len(keys[0]) - 1 if keys else 0, bool)
        for key in keys:
            steps = np.diff(key)
            if (tied & (steps < 0)).any():
                if not leading and np.diff(keys[0][order := np.argsort(keys[0])]).all():
                    return order
                return np.asarray(np.lexsort(keys[::-1]))
            if not (tied := tied & (steps == 0)).any():
                break
        return slice(None)

    @property
    def method(self) -> Method:
        job = self.job
        mutation = Mutation(job.own_rate, job.shared_rate, job.mutation == "cauchy")
        strategy = Strategy(
            job.parents, job.children, job.initial_step, job.generations, job.target_rss, mutation
        )
        return Method(strategy if job.method == "es" else None, job.interval, job.resamples)

    def common_fields(self) -> dict[str, Any]:
        job, columns = self.job, column_names(self.response, *self.data)
        return {
            "formula": job.formula or f"{to_text(self.response)} = {self.expression}",
            "response": to_text(self.response),
            "expression": self.expression,
            "model": job.model,
            "function": job.function,
            "columns": columns,
            "date_origins": date_origins(self.table, self.selection.columns),
            "sigma": job.sigma,
            "weights": job.weights,
            "loss": job.loss,
            "interval_method": job.interval,
        }
