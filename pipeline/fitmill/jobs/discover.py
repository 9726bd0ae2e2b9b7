"""The options of discover."""

from typing import Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from fitmill.errors import InputError
from fitmill.jobs.base import Job, Names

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


class DiscoverJob(Job):
    kind: Literal["discover"] = "discover"
    target: str = Field(description="The column to explain.")
    inputs: Names = Field(default=[], description="The inputs, as A,B; by default, all that suit.")
    exclude: Names = Field(default=[], description="Columns not to use, as A,B.")
    time: str | None = Field(
        default=None, description="Hold out the rows that come last by this column."
    )
    group: str | None = Field(default=None, description="Hold out whole groups of this column.")
    method: Literal["auto", "law", "mia", "combi", "multi", "ria"] = Field(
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
        if self.method == "law" and (self.neuron != "quadratic" or self.keep):
            raise InputError("--method law has no --neuron or --keep.")
        if self.criterion != "regularity" and self.method in ("auto", "law"):
            raise InputError("--criterion needs a --method other than auto or law.")
