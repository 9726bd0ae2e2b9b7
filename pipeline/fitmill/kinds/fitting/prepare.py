"""A fit job's model and rows, ready for a search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fitmill.curvefit.box import Box
from fitmill.curvefit.es.operators import Mutation
from fitmill.curvefit.es.strategy import Strategy
from fitmill.curvefit.method import Method
from fitmill.curvefit.noise.by_response import ByResponse
from fitmill.curvefit.observations import Observations
from fitmill.curvefit.ode.experiments import Experiments
from fitmill.curvefit.problem import Problem
from fitmill.errors import InputError
from fitmill.formula.binding import column_names, find_column
from fitmill.formula.nodes import leaves
from fitmill.formula.printer import to_text
from fitmill.jobs.fit import FitJob
from fitmill.kinds.columns import date_origins, time_units
from fitmill.kinds.fitting.binding import bind_model
from fitmill.kinds.fitting.experiments import Course, equations_of, read_course, refuse_unreachable
from fitmill.kinds.fitting.notices import biased_weights_notice
from fitmill.kinds.fitting.readings import Readings, read_responses
from fitmill.kinds.fitting.records import ModelFields, ResponseModel
from fitmill.kinds.fitting.weighting import noise_of, weightings
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.numerics.arrays import Array
from fitmill.tables.table import Table

_MOST_PARAMETERS = 2000  # Their correlations alone then take 100 MB to store.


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
        if len(self.free) > _MOST_PARAMETERS:
            raise InputError(
                f"The model has {len(self.free):,} parameters to fit, and the limit is "
                f"{_MOST_PARAMETERS:,}. For a set of them in each group of rows, use --by."
            )
        self.responses = [own.name for own in self.bound.responses]
        self.weightings = weightings(job, self.responses, table.header)
        self.noise = noise_of(job, self.weightings)
        self.selection = Selection(table, job.where, tolerant=bool(job.by))
        self.experiment = [
            find_column(own, table.header, "in --experiment") for own in job.experiment
        ]

    @cached_property
    def course(self) -> Course | None:
        if not self.bound.dynamics:
            return None
        by = [find_column(name, self.table.header, "in --by") for name in self.job.by]
        return read_course(self.selection, self.bound.dynamics, [*by, *self.experiment])

    @cached_property
    def experiments(self) -> Experiments | None:
        return self.course and self.course.experiments()

    @cached_property
    def readings(self) -> Readings:
        """Rows that can't be used leave the selection."""
        selection = self.selection
        responses = self.bound.responses
        if self.course and self.experiments:
            branches = [selection.branch(column_names(own.measured)) for own in responses]
            is_reading = np.any([branch.kept for branch in branches], axis=0)
            refuse_unreachable(selection, self.course, self.experiments, is_reading)
            if self.course.dynamics.drivers:  # A row may be there for them alone.
                selection.kept &= is_reading
        found = read_responses(selection, responses, self.weightings, self.noise, self.job.trials)
        return found.of_experiments(self.course.numbers) if self.course else found

    @property
    def notices(self) -> list[Notice]:
        return [*self.bound.notices, *self._weighting_notices(), *self.selection.notices]

    def _weighting_notices(self) -> Iterator[Notice]:
        for response, weighting in zip(self.bound.responses, self.weightings, strict=True):
            if text := weighting.sigma or weighting.weights:
                used = column_names(self.selection.bound(text, "the weights"))
                measured = set(column_names(response.measured)) - set(
                    column_names(*response.inputs)
                )
                if measured.intersection(used):
                    yield biased_weights_notice(text)
                    return

    def shortages(self, groups: Array, count: int) -> dict[int, str]:
        """The groups in which a response has too few readings. `groups` holds each reading's."""
        if len(self.responses) == 1:
            return {}
        found = {}
        numbers = self.readings.observations.response_numbers
        for number, response in enumerate(self.bound.responses):
            fewest = 1
            remedy = ""
            if isinstance(self.noise, ByResponse) and self.weightings[number] == (None, None):
                fewest += len(set(response.parameters).intersection(self.free))
                remedy = " to estimate its own deviation. Give it a --sigma"
            counts = np.bincount(groups[numbers == number], minlength=count)
            for group in np.flatnonzero(counts < fewest).tolist():
                found[group] = f"{response.name} has too few readings ({counts[group]}){remedy}."
        return found

    def problem(self, observations: Observations, groups: Array | None = None) -> Problem:
        """`groups` numbers each row's group, if there are any. Rows are sorted by it first."""
        counts = np.ones(1, int) if groups is None else np.bincount(groups)
        needs_padding = np.ptp(counts[counts > 0]) > 0
        if observations.root_weights is None and (needs_padding or not self.noise.is_least_squares):
            observations = replace(observations, root_weights=np.ones(observations.rows))
        model = self.bound.build(observations.root_weights is not None, self.experiments)
        keys = [] if groups is None else [groups]
        # Then their order in the file changes no bit.
        if model.abilities.splits_rows or model.abilities.is_integrated:
            keys += observations.by_leaf.values()
        box = Box(*np.array([self.job.limits(name) for name in self.free]).T)
        start = np.array([self.bound.starts.get(name, np.nan) for name in self.free])
        ordered = observations.subset(_sorting_order(keys))
        return Problem(
            model,
            ordered,
            box,
            start,
            self.job.seed,
            self.noise,
            tuple(self.bound.derived.values()),
        )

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
        every = zip(self.bound.responses, self.readings.predicted, self.weightings, strict=True)
        parts = [
            ResponseModel(
                name=own.name,
                response=to_text(left),
                expression=own.expression,
                **weighting._asdict(),
            )
            for own, left, weighting in every
        ]
        is_single = len(parts) == 1
        measured = [own.measured for own in self.bound.responses]
        values = self.readings.observations.inputs
        inputs = {leaf: values[leaf] for leaf in self.bound.inputs}
        equations = None
        if self.course and self.experiments:
            inputs |= {leaf: self.course.known(leaf) for leaf in self.course.dynamics.drivers}
            equations = equations_of(self.course.dynamics, self.experiment, self.experiments)
        return {
            "formula": job.formula or f"{to_text(measured[0])} = {parts[0].expression}",
            "response": "; ".join(part.response for part in parts),
            "expression": "; ".join(part.expression for part in parts),
            "response_models": [] if is_single else parts,
            "equations": equations,
            "model": job.model,
            "function": job.function,
            "columns": [*column_names(*measured, *inputs), *self.experiment],
            "ranges": {
                leaf.value: (float(inputs[leaf].min()), float(inputs[leaf].max()))
                for leaf in leaves(inputs, "column")
            },
            "date_origins": date_origins(self.table, self.selection.columns),
            "time_units": time_units(self.table, self.selection.columns),
            "sigma": parts[0].sigma if is_single else None,
            "weights": parts[0].weights if is_single else None,
            "trials": job.trials and to_text(self.selection.bound(job.trials, "--trials")),
            "noise": job.noise,
            "loss": job.loss,
            "interval_method": job.interval,
        }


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
