"""The result of a fit."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, overload

import numpy as np
from pydantic import Field, GetPydanticSchema

from fitmill.curvefit.noise.registry import noise_model
from fitmill.errors import InputError
from fitmill.kinds.columns import matched_by_name
from fitmill.kinds.fitting.figures import FitFigures, FittedGroup, Group
from fitmill.kinds.fitting.predict import Curves, equation_text
from fitmill.kinds.group_keys import grouping, respelt
from fitmill.kinds.result import Record, Result
from fitmill.numerics.arrays import Array
from fitmill.tables.sources import as_table
from fitmill.tables.table import Column, Table

BandKind = Literal["confidence", "prediction"]
# Checking every figure of every group would take a good part of the time of fitting them.
_AS_PLAIN_JSON = GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, dict[str, Any]]))


class Band(NamedTuple):
    value: Array
    lower: Array
    upper: Array


class Parameter(Record):
    value: float
    stderr: float | None = None  # None if fixed, at a bound, or not determined by the data.
    interval: tuple[float | None, float | None] | None = None  # 95%; None for an open end.
    fixed: bool = False


class Rival(Record):
    rss: float
    parameters: dict[str, float]


class Digests(Record):
    """Equal for fits of the same response values, or weights, in any order."""

    response: str
    weights: str


class ModelFields(TypedDict):
    """What the job says of the model, whichever rows it was fitted to. See `Fitted`."""

    formula: str
    response: str
    expression: str
    model: str | None
    function: Callable[..., object] | None
    columns: list[str]
    date_origins: dict[str, str]
    time_units: dict[str, str]
    sigma: str | None
    weights: str | None
    noise: str
    loss: str
    interval_method: str


class Fitted(Result):
    """What a single fit has in common with a set of fits by group."""

    kind = "fit"
    formula: str  # As it was given.
    response: str
    expression: str  # The right side, with each column spelt as the table spells it.
    model: str | None  # The name of a Python function, if that is what was fitted.
    columns: list[str]
    date_origins: dict[str, str]
    time_units: dict[str, str] = Field(default={})  # Of each column of elapsed times.
    sigma: str | None
    weights: str | None
    noise: str
    loss: str
    interval_method: str
    rss: float
    rows: int
    function: Callable[..., object] | None = Field(default=None, exclude=True, repr=False)

    @property
    def score(self) -> float:
        return self.rss

    @property
    def mentions(self) -> str:
        return " ".join(self.columns)

    @abstractmethod
    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        """The figures of some fits, and the position of each row's among them."""

    @overload
    def predict(self, data: Any) -> Array: ...
    @overload
    def predict(self, data: Any, band: BandKind) -> Band: ...
    def predict(self, data: Any, band: BandKind | None = None) -> Array | Band:
        """The right side for each row of `data`, or NaN where it lacks an input or a fitted group.

        `band` adds the 95% limits of the curve ("confidence") or of a new reading ("prediction").
        """
        if band not in (None, "confidence", "prediction"):
            raise InputError(f"band must be 'confidence' or 'prediction', not {band!r}.")
        curves = self._curves(as_table(data, mentions=self.mentions))
        if band is None:
            return curves.values
        reach = self._reaches(curves)[band]
        return Band(curves.values, curves.values - reach, curves.values + reach)

    def predictions(self, table: Table) -> dict[str, Column]:
        curves = self._curves(table)
        columns = {"predicted": curves.values}
        for band, reach in self._reaches(curves).items():
            columns[f"{band}_lower"] = curves.values - reach
            columns[f"{band}_upper"] = curves.values + reach
        return {name: Column("number", values) for name, values in columns.items()}

    def _curves(self, table: Table) -> Curves:
        fits, members = self._fits_for(table)
        function = self.function or self.model
        return Curves(self.expression, function, self.date_origins, fits, table, members)

    def _reaches(self, curves: Curves) -> dict[str, Array]:
        noise = noise_model(self.noise, self.sigma is not None, self.loss)
        return curves.reaches(noise, self.sigma, self.weights)


class Fit(Fitted):
    stored_type = "fit"
    compared = ("rss", "rows", "r2", "aic", "bic")
    equation: str  # The formula with the estimates in place, at full precision.
    parameters: dict[str, Parameter]
    correlations: dict[str, dict[str, float]]
    covariance_root: list[list[float]] | None  # Times its transpose, the covariance.
    dof: int
    residual_sd: float | None
    r2: float | None
    aic: float | None
    aicc: float | None
    bic: float | None
    rivals: list[Rival] = Field(default=[])
    digests: Digests | None = None

    @classmethod
    def of(cls, model: ModelFields, figures: FitFigures) -> "Fit":
        """Complete a fit's figures with what follows from them."""
        values = {name: own["value"] for name, own in figures["parameters"].items()}
        right_side = equation_text(model["expression"], model["model"], values)
        equation = f"{model['response']} = {right_side}"
        derived = {"equation": equation, "correlations": _correlations(figures)}
        return cls.model_validate({**model, **figures, **derived})

    def table(self) -> list[dict[str, Any]]:
        rows = []
        for name, parameter in self.parameters.items():
            lower, upper = parameter.interval or (None, None)
            estimate = {"value": parameter.value, "stderr": parameter.stderr}
            rows.append({"parameter": name, **estimate, "lower": lower, "upper": upper})
        return rows

    def estimates(self) -> Iterator[tuple[str, float]]:
        return ((name, parameter.value) for name, parameter in self.parameters.items())

    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        figures = cast(FitFigures, self.model_dump(include=set(FitFigures.__required_keys__)))
        return [figures], np.zeros(table.rows, int)


class GroupFits(Fitted, Mapping[Any, Fit]):
    """A mapping from each group to its `Fit`. Groups that couldn't be fitted are in `failures`.

    A group's key is its cell, or a tuple of them if it is grouped by several columns. Cells are
    numbers if the whole column is plainly written ones, and otherwise text, as it is spelt.
    """

    stored_type = "group_fits"
    compared = ("rss", "rows")
    by: list[str]
    shared: list[str]
    groups: Annotated[dict[str, Group], _AS_PLAIN_JSON]  # By label.

    @cached_property
    def _by_key(self) -> dict[Any, Group]:
        if len(self.by) == 1:
            return {group["key"][0]: group for group in self.groups.values()}
        return {tuple(group["key"]): group for group in self.groups.values()}

    @cached_property
    def _fitted(self) -> dict[str, FittedGroup]:
        return {label: group for label, group in self.groups.items() if group["error"] is None}

    @property
    def failures(self) -> dict[Any, str]:
        every = self._by_key.items()
        return {key: group["error"] for key, group in every if group["error"] is not None}

    def __getitem__(self, key: Any) -> Fit:
        if key not in self._by_key:
            key = self._respelt(key)
        group = self._by_key[key]
        if group["error"] is not None:
            raise KeyError(f"{key}: {group['error']}")
        return self._fit(group)

    def _respelt(self, key: Any) -> Any:
        cells = key if isinstance(key, tuple) else (key,)
        if len(cells) != len(self.by):
            raise KeyError(key)
        [cells] = respelt([cells], [tuple(group["key"]) for group in self.groups.values()])
        return cells if len(cells) > 1 else cells[0]

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return (key for key, group in self._by_key.items() if group["error"] is None)

    def __len__(self) -> int:
        return len(self._fitted)

    def table(self) -> list[dict[str, Any]]:
        """A flat row for each group, as `pandas.DataFrame` takes them."""
        return [self._row(group) for group in self.groups.values()]

    def _row(self, group: Group) -> dict[str, Any]:
        row: dict[str, Any] = dict(zip(self.by, group["key"], strict=True))
        codes = []
        if group["error"] is None:
            codes = [notice["code"] for notice in group["warnings"]]
            for name, parameter in group["parameters"].items():
                row[name] = parameter["value"]
                row[f"{name}_stderr"] = parameter["stderr"]
        figures = {name: group.get(name) for name in ("rows", "rss", "r2", "error")}
        for name, figure in (figures | {"warnings": " ".join(codes)}).items():
            row[f"fit_{name}" if name in row else name] = figure
        return row

    def estimates(self) -> Iterator[tuple[str, float]]:
        for label, group in self._fitted.items():
            for name, parameter in group["parameters"].items():
                yield f"{name} in {label}", parameter["value"]

    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        fitted = list(self._fitted.values())
        positions = {tuple(group["key"]): position for position, group in enumerate(fitted)}
        found = grouping(matched_by_name(table, self.by), self.by, np.arange(table.rows))
        keys = respelt(found.keys, [tuple(group["key"]) for group in self.groups.values()])
        return fitted, np.array([positions.get(key, -1) for key in keys], int)[found.groups]

    def matched(self, table: Table) -> Iterator[tuple[str, Fit, Array]]:
        """Each fitted group's label and fit, and its rows in a table."""
        _, members = self._fits_for(table)
        for position, (label, group) in enumerate(self._fitted.items()):
            yield label, self._fit(group), np.flatnonzero(members == position)

    def _fit(self, group: FittedGroup) -> Fit:
        model = {name: getattr(self, name) for name in ModelFields.__required_keys__}
        return Fit.of(cast(ModelFields, model), group)


def _correlations(figures: FitFigures) -> dict[str, dict[str, float]]:
    """Among the parameters that have a standard error."""
    if figures["covariance_root"] is None:
        return {}
    parameters = figures["parameters"]
    free = [name for name in parameters if not parameters[name]["fixed"]]
    rows = dict(zip(free, figures["covariance_root"], strict=True))
    names = [name for name in free if parameters[name]["stderr"] and any(rows[name])]
    root = np.array([rows[name] for name in names]).reshape(len(names), len(free))
    directions = root / np.hypot.reduce(root, axis=1)[:, None]
    matrix = np.clip(directions @ directions.T, -1, 1)
    np.fill_diagonal(matrix, 1)
    return {
        name: dict(zip(names, row, strict=True))
        for name, row in zip(names, matrix.tolist(), strict=True)
    }
