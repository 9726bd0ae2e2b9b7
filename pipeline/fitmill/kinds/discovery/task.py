"""A discover job joined with its table."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fitmill.errors import InputError, listed
from fitmill.formula.binding import column_names, find_column
from fitmill.gmdh import method
from fitmill.gmdh.features import Features
from fitmill.gmdh.method import Verdict
from fitmill.gmdh.polynomials import subsets
from fitmill.gmdh.problem import Problem, Settings
from fitmill.gmdh.scope import FEWEST_ROWS
from fitmill.gmdh.splits import Splitter, duplicate_groups
from fitmill.gmdh.wild import extreme_cells
from fitmill.jobs.discover import DiscoverJob
from fitmill.kinds.columns import rising_date, time_units
from fitmill.kinds.discovery.build_result import build_model
from fitmill.kinds.discovery.inputs import encode, screen
from fitmill.kinds.discovery.result import Model, SplitSummary
from fitmill.kinds.group_keys import grouping
from fitmill.kinds.result import Notice
from fitmill.kinds.selection import Selection
from fitmill.kinds.trace import Role, Trace
from fitmill.numerics.arrays import Array, digest
from fitmill.search.protocol import Stage
from fitmill.tables.table import Table

_NEURON_TERMS = {"linear": 3, "product": 4, "quadratic": 6}
_DEFAULT_LAYERS = {
    "auto": 40,
    "law": 12,
    "mia": 20,
    "ria": 20,
    "multi": 100,
    "combi": subsets.MOST_TERMS,
}
_TRAINING_SHARE = 2 / 3


class DiscoverTask:
    is_thread_safe = True

    def __init__(self, job: DiscoverJob, table: Table) -> None:
        self.job = job
        self.table = table
        self.selection = Selection(table, job.where)
        self.target = self._find(job.target, "--target")
        target = table.numbers(self.target)
        if table[self.target].kind == "date":
            raise InputError(f"The target '{self.target}' holds dates, not numbers.")
        self.selection.require_present([self.target], allows_codes=True)
        roots = None if job.weights is None else self.selection.root_weights(job.weights, None)
        self.split_by = self._split_column()
        self.order = job.split or ("last" if self.split_by and not job.group else "random")
        names, left_out = self._inputs()
        self.selection.allow_blanks(names)
        require = self.selection.require_labels if job.group else self.selection.require_present
        require([self.split_by] if self.split_by else [])
        self.selection.require_rows(FEWEST_ROWS, "discover")
        kept = self.selection.kept
        features, self.encoding = encode(table, names, kept, job.method == "auto")
        self.encoding.left_out = left_out | self.encoding.left_out
        self.encoding.units |= time_units(table, [self.target])
        self.problem = self._problem(features, target[kept], None if roots is None else roots[kept])
        # A rare code for a missing value is a wild one, and needs no word from the user.
        is_tame = kept.copy()
        is_tame[np.flatnonzero(kept)[extreme_cells(self.problem)[:, 0]]] = False
        self.selection.refuse_codes([self.target, *names], is_tame)
        if job.method in ("combi", "multi"):
            subsets.check_size(self.problem)

    def _problem(self, features: Features, target: Array, roots: Array | None) -> Problem:
        job = self.job
        if target.min() == target.max():
            raise InputError(
                f"The target '{self.target}' is constant, so there is nothing to explain."
            )
        weights = None if roots is None else roots**2 / np.mean(roots**2)
        groups = self._groups(features.columns, target)
        may_flatter = self.order != "last" and not job.group and job.holdout > 0
        splitter = Splitter(groups, self.order, self._shares(), job.holdout, job.seed, may_flatter)
        return Problem(features, target, weights, splitter.split(), self._settings(), splitter)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.selection.columns, *self.encoding.left_out]))

    def _find(self, name: str, option: str) -> str:
        return find_column(name, self.table.header, f"in {option}")

    def _split_column(self) -> str | None:
        job = self.job
        if job.group is not None:
            return self._find(job.group, "--group")
        if job.time is not None:
            self.table.numbers(name := self._find(job.time, "--time"))
            return name
        return None if job.split else rising_date(self.table, self.selection.kept)

    def _inputs(self) -> tuple[list[str], dict[str, str]]:
        job = self.job
        table = self.table
        excluded = {self._find(name, "--exclude") for name in job.exclude}
        left_out: dict[str, str] = {}
        if job.inputs:
            named = dict.fromkeys(self._find(name, "--inputs") for name in job.inputs)
            if self.target in named:
                raise InputError(f"The target '{self.target}' can't also be an input.")
            names = [name for name in named if name not in excluded]
            table.compact(names)
        else:
            if job.weights is not None:
                excluded.update(column_names(self.selection.bound(job.weights, "--weights")))
            excluded |= {self.target, "", str(self.split_by) if job.time or job.group else ""}
            others = [name for name in table.header if name not in excluded]
            table.compact(others)
            names, left_out = screen(table, others, self.selection.kept)
        if not names:
            reasons = listed(f"{name} is {reason}" for name, reason in left_out.items())
            why = f": {reasons}" if reasons else ""
            raise InputError(f"No column is left to be an input{why}. Name some with --inputs.")
        return names, left_out

    def _groups(self, columns: list[Array], target: Array) -> Array:
        if self.split_by is None:
            return duplicate_groups(columns, target, len(self._shares()) + 1)
        return self._split_groups

    @cached_property
    def _split_groups(self) -> Array:
        name = str(self.split_by)
        rows = np.flatnonzero(self.selection.kept)
        if self.job.group:
            return grouping(self.table, [name], rows).groups
        return np.unique(self.table[name].values[rows], return_inverse=True)[1]

    def _shares(self) -> list[float]:
        job = self.job
        if job.method not in ("auto", "law") and job.criterion != "kfold":
            return [_TRAINING_SHARE, 1 - _TRAINING_SHARE]
        folds = job.folds
        if self.split_by:  # A few groups make a few folds.
            groups = self._split_groups.max() + 1
            folds = max(2, min(folds, int(groups) - 1))
        return [1 / folds] * folds

    def _settings(self) -> Settings:
        job = self.job
        keep = job.keep or (4 if job.method == "auto" else 16)
        layers = job.layers or _DEFAULT_LAYERS[job.method]
        return Settings(
            job.method, keep, layers, _NEURON_TERMS[job.neuron], job.degree, job.criterion, job.seed
        )

    def begin(self) -> Stage[Problem, Verdict]:
        return method.begin(self.problem)

    def conclude(self, outcome: Verdict) -> Model:
        name = "groups" if self.job.group else {"last": "last_rows"}.get(self.order, self.order)
        split = SplitSummary(
            name=name,
            by=self.split_by,
            searched_rows=outcome.searched_rows,
            held_out_rows=outcome.held_out_rows,
        )
        notices = list(self._wild_notices(outcome.scope.wild))
        notices += self.selection.also_requiring(
            [self.encoding.names[own] for own in outcome.scope.required]
        ).notices
        problem = outcome.scope.of(self.problem).on_all_rows
        return build_model(problem, outcome, self.target, self.encoding, split, notices)

    def basis(self, result: Model) -> str:
        target = self.problem.target
        weighted = target if self.problem.weights is None else target * self.problem.weights
        split = f"{result.split.name.replace('_', ' ')} split" + (
            f" by {self.split_by}" if self.split_by else ""
        )
        return f"{self.target}, {len(target):,} rows, {split} ({digest(weighted)[:8]})"

    def trace(self, outcome: Verdict, result: Model) -> Trace:
        rows = np.flatnonzero(self.selection.kept)
        scope = outcome.searched_scope
        split = np.delete(rows, scope.dropped(self.problem))
        roles = np.where(self.selection.kept, Role.FITTED, Role.LEFT_OUT)
        roles[split[scope.of(self.problem).split.held_out]] = Role.HELD_OUT
        roles[rows[outcome.scope.dropped(self.problem)]] = Role.LEFT_OUT
        return Trace.of_roles(roles[self.selection.wanted])

    def _wild_notices(self, cells: Array) -> Iterator[Notice]:
        """A row whose target and input are both extreme is named by its input."""
        rows = np.flatnonzero(self.selection.kept)
        names = [*self.encoding.names, self.target]
        by_row = {int(rows[row]): names[owner] for row, owner in sorted(cells.tolist())}
        if by_row:
            spelt = (
                f"{name} = {self.table[name].values[row]:g} on {self.table.place(row)}"
                for row, name in by_row.items()
            )
            yield Notice(
                code="wild_values",
                message=f"{len(by_row):,} row(s) were left out for a value far from what the "
                f"others suggest: {listed(spelt)}. Correct it, or another cell of its row.",
            )
