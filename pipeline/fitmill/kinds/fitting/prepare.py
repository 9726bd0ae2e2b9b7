"""A fit job's model and rows, ready for a search."""

from dataclasses import replace

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.es.operators import Mutation
from fitmill.curvefit.es.strategy import Strategy
from fitmill.curvefit.method import Method
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.registry import noise_model
from fitmill.curvefit.observations import Observations
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError
from fitmill.formula.binding import column_names
from fitmill.formula.printer import to_text
from fitmill.jobs.fit import FitJob
from fitmill.kinds.columns import date_origins, time_units
from fitmill.kinds.fitting.binding import bind_model
from fitmill.kinds.fitting.result import ModelFields
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

_LARGEST_RESPONSE = 1e130  # Leaves room for its square, summed over rows, in a double.


class Setup:
    def __init__(self, job: FitJob, table: Table) -> None:
        self.job = job
        self.table = table
        self.bound = bind_model(job, table.header)
        self.free = [name for name in self.bound.parameters if name not in job.fix]
        if not self.free:
            raise InputError(
                "There is no parameter to fit: each name is a column or is fixed. "
                "To fit a name that a column also has, give it to --param."
            )
        self.noise = _noise_of(job)
        self.selection = Selection(table, job.where, tolerant=bool(job.by))

    @property
    def notices(self) -> list[Notice]:
        return [*self.bound.notices, *self.selection.notices]

    def observations(self) -> Observations:
        """On all of the table's rows. Those that can't be used leave the selection."""
        job = self.job
        selection = self.selection
        *inputs, response = selection.values(*self.bound.inputs, self.bound.response)
        roots = None
        if job.sigma is not None or job.weights is not None:
            roots = selection.root_weights(job.weights, job.sigma)
        left_side = to_text(self.bound.response)
        selection.refuse(~np.isfinite(response), f"The left side, {left_side}, is undefined")
        with np.errstate(all="ignore"):
            weighted = response if roots is None else response * roots
            size = np.abs(weighted).max(where=selection.kept, initial=0)
        if size > _LARGEST_RESPONSE or 0 < size < 1 / _LARGEST_RESPONSE:
            raise InputError(
                f"The left side reaches {size:.3g}, whose square is out of range. Rescale it."
            )
        return Observations(dict(zip(self.bound.inputs, inputs, strict=True)), response, roots)

    def problem(self, observations: Observations, groups: Array | None = None) -> Problem:
        """`groups` numbers each row's group, if there are any. Rows are sorted by it first."""
        counts = np.ones(1, int) if groups is None else np.bincount(groups)
        needs_padding = np.ptp(counts[counts > 0]) > 0
        if observations.root_weights is None and (needs_padding or not self.noise.is_least_squares):
            observations = replace(observations, root_weights=np.ones(observations.rows))
        model = self.bound.build(observations.root_weights is not None)
        keys = [] if groups is None else [groups]
        if model.abilities.splits_rows:  # Then their order in the file changes no bit.
            keys += observations.by_leaf.values()
        box = Box(*np.array([self.job.limits(name) for name in self.free]).T)
        start = np.array([self.bound.starts.get(name, np.nan) for name in self.free])
        ordered = observations.subset(_sorting_order(keys))
        return Problem(model, ordered, box, start, self.job.seed, self.noise)

    @property
    def method(self) -> Method:
        job = self.job
        mutation = Mutation(job.own_rate, job.shared_rate, job.mutation == "cauchy")
        strategy = Strategy(
            job.parents, job.children, job.initial_step, job.generations, job.target_rss, mutation
        )
        return Method(strategy if job.method == "es" else None, job.interval, job.resamples)

    def model_fields(self) -> ModelFields:
        job = self.job
        response = to_text(self.bound.response)
        return {
            "formula": job.formula or f"{response} = {self.bound.expression}",
            "response": response,
            "expression": self.bound.expression,
            "model": job.model,
            "function": job.function,
            "columns": column_names(self.bound.response, *self.bound.inputs),
            "date_origins": date_origins(self.table, self.selection.columns),
            "time_units": time_units(self.table, self.selection.columns),
            "sigma": job.sigma,
            "weights": job.weights,
            "noise": job.noise,
            "loss": job.loss,
            "interval_method": job.interval,
        }


def _noise_of(job: FitJob) -> Noise:
    noise = noise_model(job.noise, job.sigma is not None, job.loss, job.loss_scale)
    if noise.is_least_squares:
        return noise
    subject = f"--noise {job.noise}" if job.loss == "linear" else "A robust --loss"
    if job.method == "es":
        raise InputError(f"{subject} needs --method auto.")
    if job.shared:
        raise InputError(f"{subject} can't be used with --shared.")
    if job.interval == "profile":
        raise InputError(f"{subject} has no profile. Use --interval bootstrap.")
    return noise


def _sorting_order(keys: list[Array]) -> Array | slice:
    """As `np.lexsort` with the first key leading, but quick where less than that is needed."""
    if _is_sorted(keys):
        return slice(None)
    first = keys[0]
    if first.dtype.kind == "f":  # Unlike the numbers of groups, it may well have no ties.
        order = np.argsort(first)
        if np.diff(first[order]).all():
            return order
    return np.asarray(np.lexsort(keys[::-1]))


def _is_sorted(keys: list[Array]) -> bool:
    tied: Array | bool = True  # Whether each row equals the next in the keys so far.
    for key in keys:
        steps = np.diff(key)
        if np.any(tied & (steps < 0)):
            return False
        tied = tied & (steps == 0)
        if not np.any(tied):
            break
    return True
