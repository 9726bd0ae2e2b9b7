"""The options of fit."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from fitmill.errors import InputError
from fitmill.jobs.base import Job, JobOptions, Names, Options
lazy from fitmill.decoding import encoding_of

Limit = Annotated[float, Field(allow_inf_nan=True)] | None
# An expression for all responses; or one for each, as RESPONSE=EXPR or in a mapping.
Weighting = str | list[str] | dict[str, str] | None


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
    noise: str = Field(
        default="gaussian",
        description="How readings scatter: gaussian, poisson, binomial or proportional.",
    )
    trials: str | None = Field(
        default=None, description="For --noise binomial: each row's trials, as an expression."
    )
    loss: Literal["linear", "huber", "soft_l1", "cauchy"] = Field(
        default="linear", description="Any but linear resists outliers."
    )
    loss_scale: float | None = Field(
        default=None,
        gt=0,
        description="The residual at which the loss bends; by default, from the scatter.",
    )
    interval: Literal["auto", "t", "profile", "bootstrap"] = Field(
        default="auto",
        description="How the 95% intervals are found. auto uses the profile where t misleads.",
    )
    resamples: int = Field(
        default=1000, ge=100, le=1_000_000, description="For --interval bootstrap."
    )
    model: str | None = Field(
        default=None, description="A registered Python function, in place of a formula."
    )
    target: str | None = Field(default=None, description="The column that --model predicts.")
    time: str | None = Field(
        default=None, description="For differential equations: the time's column, if not t or time."
    )
    experiment: Names = Field(
        default=[], description="Integrate each group of these columns apart, as A,B."
    )
    param: Names = Field(default=[], description="Fit this name, even if a column has it.")


class FitJob(FitOptions, StrategyOptions, Job):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A number is an expression too.
    unlisted = ("kind", "function")
    kind: Literal["fit"] = "fit"
    formula: str | None = None
    # Never stored or sent.
    function: Callable[..., object] | None = Field(default=None, exclude=True)
    sigma: Weighting = None
    weights: Weighting = None
    by: Names = Field(default=[])
    shared: Names = Field(default=[])
    bounds: dict[str, tuple[Limit, Limit]] = Field(default={})
    start: dict[str, float] = Field(default={})
    fix: dict[str, float] = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _function_for_formula(cls, options: Any) -> Any:
        for place in ("formula", "model"):
            if isinstance(options, dict) and callable(function := options.get(place)):
                name = getattr(function, "__name__", "model")
                return options | {place: None} | {"function": function, "model": name}
        return options

    @field_validator("formula")
    @classmethod
    def _from_file(cls, formula: str | None) -> str | None:
        """@FILE stands for the file's text, which is what is stored and sent."""
        if formula is None or not formula.startswith("@"):
            return formula
        try:
            content = Path(formula[1:]).expanduser().read_bytes()
            text = content.decode(encoding_of(content))
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or "it isn't text"
            raise ValueError(f"Can't read the model {formula[1:]}: {reason}.") from None
        return "\n".join(text.splitlines())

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
        is_binomial = self.noise == "binomial"
        for conflict, message in (
            (self.target and self.formula, "--target is for --model; a formula has its left side."),
            (is_binomial and self.trials is None, "--noise binomial needs --trials."),
            (self.trials and not is_binomial, "--trials is for --noise binomial."),
            (is_binomial and self.weights, "With --noise binomial, --trials are the weights."),
            (self.sigma and self.noise != "gaussian", "--sigma is for --noise gaussian."),
            (self.shared and not self.by, "--shared needs --by."),
            (set(self.shared) & set(self.fix), "A parameter can't be both shared and fixed."),
            (self.by and self.interval == "bootstrap", "--by has no --interval bootstrap."),
            (self.loss == "linear" and self.loss_scale, "--loss-scale needs a robust --loss."),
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
