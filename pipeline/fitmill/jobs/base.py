"""What a user can ask for. Each option is declared here once, for Python and the command line."""

import csv
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from fitmill.errors import InputError, suggestion
from fitmill.jobs.formats import JOB_FORMAT, Json

Limit = Annotated[float, Field(allow_inf_nan=True)] | None


def split_names(text: str) -> list[str]:
    """Read A,B as two names. One that holds a comma goes in backticks."""
    return [name.strip() for name in next(csv.reader([text], quotechar="`", skipinitialspace=True))]


Names = Annotated[
    list[str],
    BeforeValidator(lambda names: split_names(names) if isinstance(names, str) else names),
]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(self._explained(error)) from None

    @classmethod
    def _explained(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        place = " ".join(map(str, first["loc"][:2]))
        if first["type"] == "extra_forbidden":
            return f"There is no option '{place}'. {suggestion(place, cls.model_fields, 'options')}"
        if first["type"] == "missing":
            return f"The option '{place}' is required."
        if first["type"] == "value_error":
            return str(first["ctx"]["error"])
        return f"Can't use {first['input']!r} for {place}: {first['msg'].lower()}."


class ReadOptions(Options):
    sheet: str | None = Field(default=None, description="The workbook's sheet, by name or number.")
    dates: Literal["dmy", "mdy"] | None = Field(
        default=None, description="The order in dates such as 03/04/2026."
    )
    encoding: str | None = Field(
        default=None, description="The file's text encoding, if it is misjudged."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The file's decimal mark, where its numbers leave that open."
    )


class JobOptions(Options):
    where: str | None = Field(
        default=None, description="Use only the rows where this expression holds."
    )
    seed: int = Field(
        default=0, ge=0, description="The same data, options and seed give the same bits."
    )

    timeout: float | None = Field(
        default=None, gt=0, description="Stop the run after this many seconds."
    )


class Job(JobOptions):
    kind: str

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._refuse_idle_options()

    def _refuse_idle_options(self) -> None:
        """Raise `InputError` for an option that was set, but would have no effect."""

    @classmethod
    def as_submitted(cls, options: Json) -> Self:
        """A stored job has every default of its day, and one that has since changed may be idle."""
        job = cls.__new__(cls)
        Options.__init__(job, **options)
        return job

    def to_stored(self) -> Json:
        return JOB_FORMAT.tagged(self.kind, self.model_dump(mode="json"))


class StrategyOptions(Options):
    parents: int = Field(default=30, ge=1, description="μ, the parents of each generation.")
    children: int = Field(default=210, ge=1, le=1_000_000, description="λ, the children they make.")
    generations: int = Field(default=200, ge=1, description="T₀, the most generations to run.")
    target_rss: float = Field(default=0, ge=0, description="The target fitness: stop at this RSS.")
    initial_step: float = Field(default=3, gt=0, description="σ₀, the first step size.")
    own_rate: float = Field(
        default=1, ge=0, description="r, the rate at which each step size adapts."
    )
    shared_rate: float = Field(
        default=1, ge=0, description="r′, the rate at which all adapt together."
    )
    mutation: Literal["cauchy", "gaussian"] = Field(
        default="cauchy", description="The steps' distribution."
    )


class FitOptions(JobOptions):
    method: Literal["auto", "es"] = Field(
        default="auto",
        description="es is the evolution strategy alone; auto joins it with least squares.",
    )
    sigma: str | None = Field(
        default=None, description="Each row's standard deviation, as an expression."
    )
    weights: str | None = Field(
        default=None, description="Each row's relative weight, as an expression."
    )
    loss: Literal["linear", "huber", "soft_l1", "cauchy"] = Field(
        default="linear", description="Any but linear resists outliers."
    )
    loss_scale: float | None = Field(
        default=None,
        gt=0,
        description="The residual at which the loss bends; by default, from the scatter.",
    )
    interval: Literal["t", "profile", "bootstrap"] = Field(
        default="t", description="How the 95% intervals are found."
    )
    resamples: int = Field(
        default=1000, ge=100, le=1_000_000, description="For --interval bootstrap."
    )
    model: str | None = Field(
        default=None, description="A registered Python function, in place of a formula."
    )
    target: str | None = Field(default=None, description="The column that --model predicts.")
    param: Names = Field(default=[], description="Fit this name, even if a column has it.")


class FitJob(FitOptions, StrategyOptions, Job):
    kind: Literal["fit"] = "fit"
    formula: str | None = None
    # Never stored or sent.
    function: Callable[..., object] | None = Field(default=None, exclude=True)
    by: Names = []
    shared: Names = []
    bounds: dict[str, tuple[Limit, Limit]] = {}
    start: dict[str, float] = {}
    fix: dict[str, float] = {}

    @model_validator(mode="before")
    @classmethod
    def _function_for_formula(cls, options: Any) -> Any:
        for place in ("formula", "model"):
            if isinstance(options, dict) and callable(function := options.get(place)):
                name = getattr(function, "__name__", "model")
                return options | {place: None} | {"function": function, "model": name}
        return options

    @field_validator("bounds")
    @classmethod
    def _ordered(cls, bounds: dict[str, tuple[Limit, Limit]]) -> dict[str, tuple[Limit, Limit]]:
        """Check each pair, and spell an open end as None, since JSON has no infinity."""
        for name, pair in bounds.items():
            low, high = interval(pair)
            if not low < high:
                remedy = f"To hold it, use --fix {name}={low:g}" if low == high else "Swap them"
                raise ValueError(
                    f"The bounds of {name} are crossed: {low:g} is not below {high:g}. {remedy}."
                )
        return {
            name: (None if low == -math.inf else low, None if high == math.inf else high)
            for name, (low, high) in bounds.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sigma is not None and self.weights is not None:
            raise ValueError("Give --sigma or --weights, not both.")
        if (self.formula is None) == (self.model is None):
            raise ValueError("Give either a formula or --model.")
        for conflict, message in (
            (self.target and self.formula, "--target is for --model; a formula has its left side."),
            (self.shared and not self.by, "--shared needs --by."),
            (set(self.shared) & set(self.fix), "A parameter can't be both shared and fixed."),
            (self.by and self.interval != "t", "With --by, only --interval t is offered."),
            (self.loss == "linear" and self.loss_scale, "--loss-scale needs a robust --loss."),
            (self.loss != "linear" and self.method == "es", "A robust --loss needs --method auto."),
            (self.loss != "linear" and self.shared, "A robust --loss can't be used with --shared."),
            (
                self.loss != "linear" and self.interval == "profile",
                "With a robust --loss, use --interval bootstrap.",
            ),
        ):
            if conflict:
                raise ValueError(message)
        if self.children < self.parents:
            raise ValueError("--children must be at least --parents, who are chosen from them.")
        for name, value in (self.start | self.fix).items():
            low, high = self.limits(name)
            if not low <= value <= high:
                raise ValueError(f"{name} = {value:g} is outside its bounds, {low:g} to {high:g}.")
        return self

    def _refuse_idle_options(self) -> None:
        for name, field in StrategyOptions.model_fields.items():
            if self.method != "es" and getattr(self, name) != field.default:
                raise InputError(f"--{name.replace('_', '-')} applies only to --method es.")

    def limits(self, name: str) -> tuple[float, float]:
        return interval(self.bounds.get(name, (None, None)))


def interval(pair: tuple[Limit, Limit]) -> tuple[float, float]:
    low, high = pair
    return -math.inf if low is None else low, math.inf if high is None else high


Criterion = Literal[
    "regularity",
    "symmetric_regularity",
    "stability",
    "symmetric_stability",
    "unbiased_outputs",
    "symmetric_unbiased_outputs",
    "unbiased_coefficients",
    "noise_immunity",
    "symmetric_noise_immunity",
    "kfold",
]


class DiscoverOptions(JobOptions):
    target: str = Field(description="The column to explain.")
    time: str | None = Field(
        default=None, description="Hold out the rows that come last by this column."
    )
    group: str | None = Field(default=None, description="Hold out whole groups of this column.")
    method: Literal["auto", "mia", "combi", "multi", "ria"] = Field(
        default="auto", description="The algorithm."
    )
    keep: int | None = Field(
        default=None, ge=1, le=4096, description="Survivors a layer: 16, or 4 for auto."
    )
    layers: int | None = Field(
        default=None, ge=1, description="The most layers, or terms for combi and multi."
    )
    neuron: Literal["linear", "product", "quadratic"] = Field(
        default="quadratic",
        description="A neuron's terms: 1, u and v; with uv; or with u² and v² too.",
    )
    degree: int = Field(
        default=1, ge=1, le=12, description="The terms' highest degree, for combi and multi."
    )
    criterion: Criterion = Field(
        default="regularity", description="How candidates are scored, except in auto."
    )
    folds: int = Field(
        default=5, ge=2, le=10, description="The folds of auto, and of --criterion kfold."
    )
    split: Literal["random", "interleaved", "last"] | None = Field(
        default=None, description="How rows are divided: at random, unless a date column rises."
    )
    holdout: float = Field(
        default=0.2, ge=0, le=0.9, description="The share of rows kept back for the R²."
    )
    weights: str | None = Field(
        default=None, description="Each row's relative weight, as an expression."
    )


class DiscoverJob(DiscoverOptions, Job):
    kind: Literal["discover"] = "discover"
    inputs: Names = []
    exclude: Names = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.time is not None and self.group is not None:
            raise ValueError("Give --time or --group, not both.")
        if self.split and (self.time is not None or self.group is not None):
            raise ValueError("--time and --group decide the split, so leave out --split.")
        return self

    def _refuse_idle_options(self) -> None:
        if self.degree != 1 and self.method not in ("combi", "multi"):
            raise InputError("--degree applies only to --method combi or multi.")
        if self.neuron != "quadratic" and self.method in ("combi", "multi"):
            raise InputError(f"--method {self.method} has no neurons; give it --degree.")
        if self.criterion != "regularity" and self.method == "auto":
            raise InputError("--criterion needs a --method other than auto.")


class ForecastOptions(JobOptions):
    target: str = Field(description="The column to forecast.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps ahead.")
    time: str | None = Field(
        default=None, description="The column of evenly spaced dates or numbers."
    )
    season: int | None = Field(
        default=None, ge=1, description="Steps in a season, if not to be detected; 1 for none."
    )


class ForecastJob(ForecastOptions, Job):
    kind: Literal["forecast"] = "forecast"
