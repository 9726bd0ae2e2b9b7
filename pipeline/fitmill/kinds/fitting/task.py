"""A fit job joined with its table."""

import numpy as np

from fitmill.curvefit import method
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError, listed
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.group_task import GroupTask
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.result import Fit
from fitmill.kinds.fitting.statistics import digests_of, figures_of
from fitmill.kinds.trace import Trace
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table


def prepare_fit(job: FitJob, table: Table) -> FitTask | GroupTask:
    return (GroupTask if job.by else FitTask)(Setup(job, table))


class FitTask:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        observations = setup.readings.observations
        if observations.rows < len(setup.free):
            setup.selection.require_rows(len(setup.free), f"the parameters {listed(setup.free)}")
        for shortage in setup.shortages(np.zeros(observations.rows, int), 1).values():
            raise InputError(shortage)
        self.problem = setup.problem(observations)
        self.columns = setup.selection.columns
        self.abilities = self.problem.model.abilities
        self.is_thread_safe = self.abilities.is_thread_safe

    def begin(self) -> Stage[Problem, Inference]:
        return method.begin(self.problem, self.setup.method)

    def conclude(self, outcome: Inference) -> Fit:
        model = self.problem.model
        if outcome.has_foundered[0] and (why := model.why_out_of_range(self.problem.observations)):
            raise InputError(why)
        [figures] = figures_of(self.setup, outcome)
        fit = Fit.of(self.setup.model_fields(), figures)
        warnings = [*fit.warnings, *self.setup.notices]
        return fit.model_copy(update={"warnings": warnings, "digests": digests_of(self.problem)})

    def basis(self, result: Fit) -> str:
        return result.basis

    def trace(self, outcome: Inference, result: Fit) -> Trace | None:
        return result.traced(self.setup.selection)
