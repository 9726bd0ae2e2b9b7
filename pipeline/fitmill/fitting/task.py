"""A fit job joined with its table."""

import numpy as np

from fitmill.arrays import Array
from fitmill.errors import InputError, listed
from fitmill.es import auto, strategy
from fitmill.es.assess import Estimate
from fitmill.es.operators import Mutation
from fitmill.es.problem import WEIGHT, Box, Model, Problem
from fitmill.fitting.result import Fit
from fitmill.fitting.summary import summarise
from fitmill.formula.binding import bind_formula
from fitmill.formula.nodes import number, parameter, replace
from fitmill.formula.printer import to_text
from fitmill.jobs import FitJob
from fitmill.rows import Selection
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table


class FitTask:
    def __init__(self, job: FitJob, table: Table) -> None:
        self.job = job
        declared = [*job.param, *job.start, *job.bounds, *job.fix]
        self.formula = bind_formula(job.formula, table.header, declared)
        fixed = {parameter(name): number(value) for name, value in job.fix.items()}
        weighted = job.sigma is not None or job.weights is not None
        model = Model(replace(self.formula.model, fixed), weighted)
        names = [each.value for each in model.parameters]
        if not names:
            raise InputError(
                "The formula has no parameter to fit: each of its names is a column or is fixed. "
                "To fit a name that a column also has, give it to --param."
            )
        self.selection = Selection(table, job.where)
        inputs = self._inputs(model)
        self.selection.require_rows(len(names), f"the parameters {listed(names)}")
        box = Box(*np.array([job.limits(name) for name in names]).T)
        start = np.array([job.start.get(name, np.nan) for name in names])
        self.problem = Problem(model, inputs, box, start, job.seed)

    @property
    def columns(self) -> list[str]:
        return self.selection.columns

    def _inputs(self, model: Model) -> list[Array]:
        job, selection = self.job, self.selection
        inputs = selection.values(*model.data, self.formula.response)
        if model.inputs[-1] is WEIGHT:
            inputs.append(selection.root_weights(job.weights, job.sigma))
        response = f"The left side, {to_text(self.formula.response)}, is undefined"
        selection.refuse(~np.isfinite(inputs[len(model.data)]), response)
        return _sorted([each[selection.kept] for each in inputs])

    def begin(self) -> Stage[Problem]:
        job = self.job
        if job.method == "auto":
            return auto.begin(self.problem)
        mutation = Mutation(job.own_rate, job.shared_rate, job.mutation == "cauchy")
        settings = strategy.Strategy(
            job.parents, job.children, job.initial_step, job.generations, job.target_rss, mutation
        )
        return strategy.begin(self.problem, settings)

    def conclude(self, outcome: Estimate) -> Fit:
        return summarise(self.job, self.formula, self.selection, self.problem, outcome)


def _sorted(inputs: list[Array]) -> list[Array]:
    """Order rows by their values, so that their order in the file changes no bit."""
    if (np.diff(inputs[0]) > 0).all():
        return inputs
    order = np.argsort(inputs[0])
    if not np.diff(inputs[0][order]).all():
        order = np.lexsort(inputs[::-1])
    return [each[order] for each in inputs]
