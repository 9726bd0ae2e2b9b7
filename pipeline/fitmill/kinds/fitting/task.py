"""A fit job joined with its table."""

import numpy as np

from fitmill.curvefit import method
from fitmill.curvefit.method import Outcome
from fitmill.curvefit.problem import Problem
from fitmill.errors import listed
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.group_task import GroupTask
from fitmill.kinds.fitting.notices import rival_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.result import Digests, Fit, Rival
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

    def begin(self) -> Stage[Problem, Outcome]:
        return method.begin(self.problem, self.setup.method)

    def conclude(self, outcome: Outcome) -> Fit:
        setup = self.setup
        [figures] = figures_of(setup, outcome.inference, outcome.intervals)
        fit = Fit.of(setup.model_fields(), figures)
        rivals = [
            Rival(
                rss=rival.rss, parameters=dict(zip(setup.free, rival.values.tolist(), strict=True))
            )
            for rival in outcome.rivals
        ]
        warnings = [*fit.warnings, *rival_notices(fit.rss, rivals), *setup.notices]
        added = {"rivals": rivals, "warnings": warnings, "digests": self._digests()}
        return fit.model_copy(update=added)

    def _digests(self) -> Digests:
        response = self.problem.response
        roots = self.problem.root_weights
        weighted = response if roots is None else response * roots
        return Digests(response=_digest(response), weights=_digest(weighted))
