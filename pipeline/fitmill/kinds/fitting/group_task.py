"""A fit job with --by, joined with its table."""

import numpy as np

from fitmill.curvefit.groups import shared
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.separate import FitEach
from fitmill.curvefit.inference.covariance import Inference
from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.kinds.fitting.figures import FailedGroup, Group
from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.statistics import figures_of, overall_figures
from fitmill.kinds.group_keys import grouping, refuse_too_many_groups
from fitmill.kinds.groups import faulty_groups, group_notices
from fitmill.kinds.trace import Trace
from fitmill.numerics.arrays import Array
from fitmill.numerics.garbage import without_collections
from fitmill.search.protocol import Stage

_UNDEFINED = "The model overflows or is undefined on one of its rows."


class GroupTask:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        job = setup.job
        selection = setup.selection
        header = setup.table.header
        self.by = [find_column(name, header, "in --by") for name in dict.fromkeys(job.by)]
        self.shared = np.flatnonzero([name in job.shared for name in setup.free])
        if len(self.shared) == len(setup.free):
            raise InputError("Every parameter is shared, so leave out --by and --shared.")
        refuse_too_many_groups(setup.table, self.by, np.flatnonzero(selection.kept))
        selection.require_labels(self.by)
        rows = np.flatnonzero(selection.kept)
        self.keys, self.labels, groups = grouping(setup.table, self.by, rows)
        readings = setup.readings
        by_row = np.full(setup.table.rows, -1)
        by_row[rows] = groups
        by_reading = by_row[readings.rows]
        counts = np.bincount(by_reading, minlength=len(self.keys))
        self.errors = setup.shortages(by_reading, len(counts)) | self._too_short(counts)
        self.errors |= faulty_groups(selection, rows, groups)
        counts[list(self.errors)] = 0
        if not counts.any():
            example = next(iter(self.errors.values()), "No row is complete.")
            raise InputError(f"No group can be fitted. {example}")
        is_usable = (counts > 0)[by_reading]
        whole = setup.problem(readings.observations.subset(is_usable), by_reading[is_usable])
        self.searched = np.flatnonzero(counts)  # Positions in `keys`.
        counts = counts[self.searched]
        self.problem = Groups.packed(whole, counts, setup.method)
        self.columns = selection.columns
        self.abilities = whole.model.abilities
        self.is_thread_safe = self.abilities.is_thread_safe

    def _too_short(self, counts: Array) -> dict[int, str]:
        own = len(self.setup.free) - len(self.shared)
        return {
            group: f"It has fewer usable rows ({counts[group]}) than parameters ({own})."
            for group in np.flatnonzero(counts < own).tolist()
        }

    def begin(self) -> Stage[Groups, Inference]:
        return shared.begin(self.shared) if len(self.shared) else FitEach(self.setup.job.interval)

    @without_collections()
    def conclude(self, outcome: Inference) -> GroupFits:
        setup = self.setup
        whole = self.problem.whole
        is_fitted = np.isfinite(outcome.rss)
        is_lost = outcome.has_foundered | ~is_fitted
        why = whole.model.why_out_of_range(whole.observations) if is_lost.any() else None
        if why:
            is_fitted &= ~is_lost
        if not is_fitted.any():
            raise whole.undefined()
        found = outcome[is_fitted]
        fitted = dict(zip(self.searched[is_fitted].tolist(), figures_of(setup, found), strict=True))
        groups: dict[str, Group] = {}
        for index, (key, label) in enumerate(zip(self.keys, self.labels, strict=True)):
            if index in fitted:
                groups[label] = {"key": list(key), "error": None, **fitted[index]}
            else:
                error = self.errors.get(index, why or _UNDEFINED)
                groups[label] = FailedGroup(key=list(key), error=error)
        # Built without validation, which would take longer than the fits did.
        return GroupFits.model_construct(
            **setup.model_fields(),
            **overall_figures(
                setup, whole.subset(np.repeat(is_fitted, self.problem.counts)), found
            ),
            by=self.by,
            shared=[setup.free[index] for index in self.shared],
            groups=groups,
            warnings=[*group_notices(groups, "fitted"), *setup.notices],
        )

    def basis(self, result: GroupFits) -> str:
        return result.basis

    def trace(self, outcome: Inference, result: GroupFits) -> Trace | None:
        return result.traced(self.setup.selection)
