"""The result of a fit."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast, get_args

import numpy as np
from pydantic import Field

from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.registry import noise_model
from fitmill.errors import InputError
from fitmill.formula.binding import find_column
from fitmill.kinds.accuracy import Accuracy
from fitmill.kinds.columns import as_column
from fitmill.kinds.fitting.figures import FitFigures
from fitmill.kinds.fitting.inverse import Solved, solve
from fitmill.kinds.fitting.predict import BandKind, Curves, equation_text
from fitmill.kinds.fitting.records import (
    Derived,
    Digests,
    Equations,
    ModelFields,
    Parameter,
    ResponseFit,
    ResponseModel,
    Rival,
)
from fitmill.kinds.result import Result
from fitmill.kinds.selection import Selection
from fitmill.kinds.trace import Trace
from fitmill.numerics.arrays import Array
from fitmill.tables.sources import as_table
from fitmill.tables.table import Column, Table
lazy from fitmill.kinds.fitting.trajectories import trajectories


class Fitted(Result):
    """What a single fit has in common with a set of fits by group."""

    kind = "fit"
    formula: str  # As it was given.
    response: str
    expression: str  # The right side, with each column spelt as the table spells it.
    # With several responses, each one's part of the two above and of the weights.
    response_models: list[ResponseModel] = Field(default=[])
    equations: Equations | None = None  # If the responses are of differential equations' states.
    model: str | None  # The name of a Python function, if that is what was fitted.
    columns: list[str]
    ranges: dict[str, tuple[float, float]] = Field(default={})  # Of each input, as it was fitted.
    date_origins: dict[str, str]
    time_units: dict[str, str] = Field(default={})  # Of each column of elapsed times.
    sigma: str | None
    weights: str | None
    trials: str | None = None
    noise: str
    loss: str
    interval_method: str
    rss: float
    rows: int  # With several responses, the readings.
    dof: int | None = None
    deviance: float | None = None
    residual_sd: float | None = None  # For any noise but Gaussian, its scale.
    aic: float | None = None
    aicc: float | None = None
    bic: float | None = None
    digests: Digests | None = None
    function: Callable[..., object] | None = Field(default=None, exclude=True, repr=False)

    @property
    def score(self) -> float:
        return self.rss

    @property
    def basis(self) -> str:
        weighted = self.digests.weights[:8] if self.digests else ""
        return f"{self.response}, {self.rows:,} rows ({weighted})"

    @property
    def mentions(self) -> str:
        return " ".join(self.columns)

    @abstractmethod
    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        """The figures of some fits, and the position of each row's among them."""

    @property
    def description(self) -> str:
        return self.formula

    @property
    def each_response(self) -> list[ResponseModel]:
        fields = self.model_dump(include={"response", "expression", "sigma", "weights"})
        return self.response_models or [ResponseModel(name=self.response, **fields)]

    @property
    def noise_model(self) -> Noise:
        is_absolute = all(own.sigma is not None for own in self.each_response)
        return noise_model(self.noise, is_absolute, self.loss)

    def curves(self, table: Table) -> dict[str, Curves]:
        """Each response's, on the rows of a table."""
        fits, members = self._fits_for(table)
        function = self.function or self.model
        common = function, self.noise_model, self.trials, self.date_origins, fits, table, members
        every = {own.name: Curves(own, *common) for own in self.each_response}
        if self.equations:
            return dict(trajectories(every, self.equations))
        return every

    def traced(self, selection: Selection) -> Trace | None:
        """A function that no package registers can't be called again by a report."""
        if self.function is None:
            return None
        curves = self.curves(selection.table.subset(np.flatnonzero(selection.kept)))[self.response]
        lines = np.full((2, selection.table.rows), np.nan)
        with np.errstate(all="ignore"):
            lines[:, selection.kept] = curves.values, curves.errors
        return Trace.of_curve(*lines[:, selection.wanted])

    def predict(self, data: Any, band: BandKind | None = None) -> Any:
        """The right side for each row of `data`, or NaN where it lacks an input or a fitted group.

        `band` gives a `Band` instead, with the 95% limits of the curve ("confidence") or of a new
        reading ("prediction"). With several responses, the result is a mapping by their names.
        """
        if band not in (None, "confidence", "prediction"):
            raise InputError(f"band must be 'confidence' or 'prediction', not {band!r}.")
        every = self.curves(as_table(data, mentions=self.mentions)).items()
        found = {name: own.values if band is None else own.band(band) for name, own in every}
        return found if self.response_models else found[self.response]

    def predictions(self, table: Table) -> dict[str, Column]:
        columns = {}
        for name, curves in self.curves(table).items():
            prefix = f"{name}_" if self.response_models else ""
            columns[f"{prefix}predicted"] = curves.values
            for kind in get_args(BandKind):
                band = curves.band(kind)
                columns[f"{prefix}{kind}_lower"] = band.lower
                columns[f"{prefix}{kind}_upper"] = band.upper
        return {name: Column("number", values) for name, values in columns.items()}

    def accuracy(self, data: Any) -> list[Accuracy]:
        every = self.curves(as_table(data, mentions=self.mentions)).values()
        return [
            accuracy
            for own in every
            if (observed := own.observed) is not None
            and (accuracy := Accuracy.of(own.model.response, observed, *own.band("prediction")))
        ]

    def solve(self, data: Any, column: str) -> Solved:
        """For each row, the value of an input at which the curve meets the row's reading.

        The result unpacks as the value and its 95% limits. Its `cautions` say why a row has none.
        """
        table = as_table(data, mentions=self.mentions)
        if not self.ranges:
            raise InputError("This fit doesn't record the range of its inputs. Rerun it.")
        name = find_column(column, list(self.ranges), "among the model's inputs")
        # Its own values are of no use, and may be absent.
        places = np.full(table.rows, self.ranges[name][1])
        table = table.with_column(name, as_column(places, self.date_origins.get(name)))
        return solve(list(self.curves(table).values()), name, self.ranges[name])

    def solutions(self, table: Table, column: str) -> dict[str, Column]:
        solved = self.solve(table, column)
        name = find_column(column, list(self.ranges), "among the model's inputs")
        names = name, f"{name}_lower", f"{name}_upper"
        origin = self.date_origins.get(name)
        columns = {
            own: as_column(values, origin) for own, values in zip(names, solved, strict=True)
        }
        return columns | {"caution": Column.of_texts(solved.cautions, np.arange(table.rows))}


class Fit(Fitted):
    stored_type = "fit"
    compared = ("rss", "rows", "r2", "aic", "bic")
    equation: str  # The formula with the estimates in place, at full precision.
    parameters: dict[str, Parameter]
    derived: dict[str, Derived] = Field(default={})
    responses: dict[str, ResponseFit] = Field(default={})  # If there are several.
    correlations: dict[str, dict[str, float]]
    covariance_root: list[list[float]] | None  # Times its transpose, the covariance.
    dof: int
    r2: float | None
    rivals: list[Rival] = Field(default=[])

    @classmethod
    def of(cls, model: ModelFields, figures: FitFigures) -> Fit:
        """Complete a fit's figures with what follows from them."""
        values = {name: own["value"] for name, own in figures["parameters"].items()}
        sides = [(own.response, own.expression) for own in model["response_models"]]
        sides = sides or [(model["response"], model["expression"])]
        if equations := model["equations"]:  # A state that is a column needs no line as a response.
            sides = [(left, right) for left, right in [*equations.sides(), *sides] if left != right]
        lines = (
            f"{left} = {equation_text(right, model['model'], values)}" for left, right in sides
        )
        added = {"equation": "\n".join(lines), "correlations": _correlations(figures)}
        return cls.model_validate({**model, **figures, **added})

    def table(self) -> list[dict[str, Any]]:
        rows = []
        for name, parameter in {**self.parameters, **self.derived}.items():
            lower, upper = parameter.interval or (None, None)
            estimate = {"value": parameter.value, "stderr": parameter.stderr}
            rows.append({"parameter": name, **estimate, "lower": lower, "upper": upper})
        return rows

    def estimates(self) -> Iterator[tuple[str, float | None]]:
        return ((name, own.value) for name, own in {**self.parameters, **self.derived}.items())

    def _fits_for(self, table: Table) -> tuple[Sequence[FitFigures], Array]:
        figures = cast(FitFigures, self.model_dump(include=set(FitFigures.__required_keys__)))
        return [figures], np.zeros(table.rows, int)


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
