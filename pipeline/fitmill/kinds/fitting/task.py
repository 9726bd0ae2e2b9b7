"""A fit job joined with its table."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fitmill.curvefit import method
from fitmill.curvefit.groups import shared
from fitmill.curvefit.groups.separate import FitEach, Groups
from fitmill.curvefit.inference.covariance import Inference
from fitmill.curvefit.method import Outcome
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError, listed
from fitmill.formula.binding import find_column
from fitmill.jobs.fit import FitJob
from fitmill.kinds.fitting.notices import group_notices, rival_notices
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.result import Fit, GroupFits, build_fit
from fitmill.kinds.fitting.statistics import summarise
from fitmill.kinds.group_keys import group_keys, label_of
from fitmill.numerics.arrays import Array, mixed
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table


def prepare_fit(job: FitJob, table: Table) -> "FitTask | GroupTask":
    return (GroupTask if job.by else FitTask)(Setup(job, table))


@contextmanager
def _without_collections() -> Iterator[None]:
    """Building many small dictionaries sets off garbage collections that triple the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
        [entry] = summarise(setup, outcome.inference, outcome.intervals)
        rivals = [
            {"rss": rss, "parameters": dict(zip(setup.free, values.tolist(), strict=True))}
            for values, rss in outcome.rivals
        ]
        notices = [
            *entry["warnings"],
            *rival_notices(entry["rss"], rivals),
            *setup.notices,
        ]
        weights = np.ones(1) if self.problem.root_weights is None else self.problem.root_weights
        digests = {
            "response": _digest(self.problem.response),
            "weights": _digest(self.problem.response * weights),
        }
        return build_fit(
            setup.common_fields(),
            entry | {"rivals": rivals, "warnings": notices, "digests": digests},
        )


class GroupTask:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        job, table, selection = setup.job, setup.table, setup.selection
        self.by = [find_column(name, table.header, "in --by") for name in dict.fromkeys(job.by)]
        selection.require_present(self.by)
        rows = np.flatnonzero(selection.kept)
        self.keys, codes = group_keys(table, self.by, rows)
        observations = setup.observations()
        self.shared = np.array(
            [index for index, name in enumerate(setup.free) if name in job.shared], int
        )
        own = len(setup.free) - len(self.shared)
        if not own:
            raise InputError("Every parameter is shared, so leave out --by and --shared.")
        counts = np.bincount(codes[selection.kept[rows]], minlength=len(self.keys))
        self.errors = {
            int(group): f"It has fewer usable rows ({counts[group]}) than parameters ({own})."
            for group in np.flatnonzero(counts < own)
        }
        for bad, problem in selection.faults:
            groups, firsts = np.unique(codes[bad[rows]], return_index=True)
            places = map(table.place, rows[bad[rows]][firsts])
            self.errors |= {
                group: f"{problem} on {place}."
                for group, place in zip(groups.tolist(), places, strict=True)
            }
        counts[list(self.errors)] = 0
        if not counts.any():
            raise InputError(
                f"No group can be fitted. {next(iter(self.errors.values()), 'No row is complete.')}"
            )
        usable = selection.kept[rows] & (counts > 0)[codes]
        self.fitted, counts = np.flatnonzero(counts), counts[counts > 0]
        whole = setup.problem(observations.subset(rows[usable]), codes[usable])
        self.problem = Groups(whole, np.cumsum(counts) - counts, counts, setup.method)
        self.columns = selection.columns
        self.is_thread_safe = whole.model.abilities.is_thread_safe

    def begin(self) -> Stage[Groups, Inference]:
        return shared.begin(self.shared) if len(self.shared) else FitEach()

    @_without_collections()
    def conclude(self, outcome: Inference) -> GroupFits:
        setup, whole = self.setup, self.problem.whole
        is_finite = np.isfinite(outcome.rss)
        if not is_finite.any():
            raise whole.undefined()
        errors = self.errors | dict.fromkeys(
            self.fitted[~is_finite].tolist(),
            "The model overflows or is undefined on one of its rows.",
        )
        found = outcome[is_finite]
        entries = dict(
            zip(self.fitted[is_finite].tolist(), summarise(setup, found, None), strict=True)
        )
        groups = {
            label_of(key): {"key": list(key), "error": errors.get(index), **entries.get(index, {})}
            for index, key in enumerate(self.keys)
        }
        # Built without validation, which would take longer than the fits did.
        return GroupFits.model_construct(
            **setup.common_fields(),
            rss=float(found.rss.sum()),
            rows=int(found.rows.sum()),
            by=self.by,
            shared=[setup.free[index] for index in self.shared],
            groups=groups,
            warnings=[*group_notices(groups), *setup.notices],
        )
