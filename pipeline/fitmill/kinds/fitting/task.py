"""A fit job joined with its table."""

import numpy as np

from fitmill.curvefit import method
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError, listed
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.group_task import GroupTask
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.result import Digests, Fit
from fitmill.kinds.fitting.statistics import figures_of
from fitmill.numerics.arrays import Array, mixed
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table


def prepare_fit(job: FitJob, table: Table) -> "FitTask | GroupTask":
    return (GroupTask if job.by else FitTask)(Setup(job, table))


def _digest(values: Array) -> str:
    return f"{mixed(np.uint64(0), values).sum():016x}"


class FitTask:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        observations = setup.observations()
        setup.selection.require_rows(len(setup.free), f"the parameters {listed(setup.free)}")
        self.problem = setup.problem(observations.subset(setup.selection.kept))
        self.columns = setup.selection.columns
        self.is_thread_safe = self.problem.model.abilities.is_thread_safe

    def begin(self) -> Stage[Problem, Inference]:
        return method.begin(self.problem, self.setup.method)

    def conclude(self, outcome: Inference) -> Fit:
        model = self.problem.model
        if outcome.has_foundered[0] and (why := model.why_out_of_range(self.problem.observations)):
            raise InputError(why)
        [figures] = figures_of(self.setup, outcome)
        fit = Fit.of(self.setup.model_fields(), figures)
        warnings = [*fit.warnings, *self.setup.notices]
        return fit.model_copy(update={"warnings": warnings, "digests": self._digests()})

    def _digests(self) -> Digests:
        response = self.problem.response
        roots = self.problem.root_weights
        weighted = response if roots is None else response * roots
        return Digests(response=_digest(response), weights=_digest(weighted))
