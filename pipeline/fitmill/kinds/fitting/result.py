"""The result of a fit."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from pydantic import Field

from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.registry import noise_model
from fitmill.errors import InputError
from fitmill.kinds.columns import matched_by_name
from fitmill.kinds.fitting.predict import Curves, equation_text
from fitmill.kinds.group_keys import group_keys, label_of
from fitmill.kinds.result import Record, Result
from fitmill.numerics.arrays import Array
from fitmill.tables.sources import as_table
from fitmill.tables.table import Column, Table

BandKind = Literal["confidence", "prediction"]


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


class Fitted(Result):
    """What a single fit has in common with a set of fits by group."""

    kind = "fit"
    formula: str  # As it was given.
    response: str
    expression: str  # The right side, with each column spelt as the table spells it.
    model: str | None  # The name of a Python function, if that is what was fitted.
    columns: list[str]
    date_origins: dict[str, str]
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

    @abstractmethod
    def _fits_for(self, table: Table) -> tuple[list[dict[str, Any]], Array]:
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
        curves = self._curves(as_table(data))
        value = curves.values()
        if band is None:
            return value
        reach = curves.reaches(self.sigma, self.weights, self._noise_model())[band]
        return Band(value, value - reach, value + reach)

    def predictions(self, table: Table) -> dict[str, Column]:
        curves = self._curves(table)
        columns = {"predicted": (value := curves.values())}
        for band, reach in curves.reaches(self.sigma, self.weights, self._noise_model()).items():
            columns |= {f"{band}_lower": value - reach, f"{band}_upper": value + reach}
        return {name: Column("number", each) for name, each in columns.items()}

    def _noise_model(self) -> Noise:
        return noise_model(self.noise, self.sigma is not None, self.loss)

    def _curves(self, table: Table) -> Curves:
        fits, members = self._fits_for(table)
        return Curves(
            self.expression, self.function or self.model, self.date_origins, fits, table, members
        )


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

    def table(self) -> list[dict[str, Any]]:
        return [
            {"parameter": name, "value": each.value, "stderr": each.stderr}
            | dict(zip(("lower", "upper"), each.interval or (None, None), strict=True))
            for name, each in self.parameters.items()
        ]

    def estimates(self) -> Iterator[tuple[str, float]]:
        return ((name, parameter.value) for name, parameter in self.parameters.items())

    def _fits_for(self, table: Table) -> tuple[list[dict[str, Any]], Array]:
        return [
            self.model_dump(include={"parameters", "covariance_root", "residual_sd", "dof"})
        ], np.zeros(table.rows, int)


class GroupFits(Fitted, Mapping[Any, Fit]):
    """A mapping from each group to its `Fit`. Groups that couldn't be fitted are in `failures`.

    A group's key is its value, or a tuple of them if it is grouped by several columns.
    """

    stored_type = "group_fits"
    compared = ("rss", "rows")
    by: list[str]
    shared: list[str]
    groups: dict[str, dict[str, Any]]  # By label: the `key`, then a fit's figures or an `error`.

    @cached_property
    def _entries(self) -> dict[Any, dict[str, Any]]:
        return {
            each["key"][0] if len(self.by) == 1 else tuple(each["key"]): each
            for each in self.groups.values()
        }

    @property
    def failures(self) -> dict[Any, str]:
        return {key: each["error"] for key, each in self._entries.items() if each["error"]}

    def __getitem__(self, key: Any) -> Fit:
        entry = self._entries[key]
        if entry["error"]:
            raise KeyError(f"{key}: {entry['error']}")
        return self._fit(entry)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return (key for key, each in self._entries.items() if not each["error"])

    def __len__(self) -> int:
        return sum(not each["error"] for each in self.groups.values())

    def table(self) -> list[dict[str, Any]]:
        """A flat row for each group, as `pandas.DataFrame` takes them."""
        rows = []
        for entry in self.groups.values():
            row = dict(zip(self.by, entry["key"], strict=True))
            for name, each in entry.get("parameters", {}).items():
                row |= {name: each["value"], f"{name}_stderr": each["stderr"]}
            figures = {name: entry.get(name) for name in ("rows", "rss", "r2", "error")}
            figures["warnings"] = " ".join(notice["code"] for notice in entry.get("warnings", ()))
            rows.append(
                row
                | {f"fit_{name}" if name in row else name: each for name, each in figures.items()}
            )
        return rows

    def estimates(self) -> Iterator[tuple[str, float]]:
        for label, entry in self.groups.items():
            for name, parameter in entry.get("parameters", {}).items():
                yield f"{name} in {label}", parameter["value"]

    def _fits_for(self, table: Table) -> tuple[list[dict[str, Any]], Array]:
        fitted = {label: each for label, each in self.groups.items() if not each["error"]}
        positions = {label: position for position, label in enumerate(fitted)}
        keys, codes = group_keys(matched_by_name(table, self.by), self.by, np.arange(table.rows))
        return list(fitted.values()), np.array(
            [positions.get(label_of(key), -1) for key in keys], int
        )[codes]

    def matched(self, table: Table) -> Iterator[tuple[str, Fit, Array]]:
        """Each fitted group's label and fit, and its rows in a table."""
        entries, members = self._fits_for(table)
        for position, entry in enumerate(entries):
            yield label_of(entry["key"]), self._fit(entry), np.flatnonzero(members == position)

    def _fit(self, entry: dict[str, Any]) -> Fit:
        return build_fit({name: getattr(self, name) for name in Fitted.model_fields}, entry)


def build_fit(common: dict[str, Any], entry: dict[str, Any]) -> Fit:
    """Complete a fit's figures with what follows from them."""
    values = {name: each["value"] for name, each in entry["parameters"].items()}
    right = equation_text(common["expression"], common["model"], values)
    free = [name for name, each in entry["parameters"].items() if not each["fixed"]]
    root = np.array(entry["covariance_root"] or np.zeros((len(free), 1)))
    known = [
        index
        for index, name in enumerate(free)
        if entry["parameters"][name]["stderr"] and root[index].any()
    ]
    directions = root[known] / np.hypot.reduce(root[known], axis=1)[:, None]
    matrix = np.clip(directions @ directions.T, -1, 1).tolist()
    correlations = {
        free[a]: {free[b]: 1.0 if a == b else value for b, value in zip(known, row, strict=True)}
        for a, row in zip(known, matrix, strict=True)
    }
    return Fit(
        **common | entry,
        equation=f"{common['response']} = {right}",
        correlations=correlations,
    )
