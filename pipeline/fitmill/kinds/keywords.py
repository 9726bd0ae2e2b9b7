"""The options as keywords, so that editors complete and check them.

Type checkers can't derive these from the jobs' classes, which hold each option's default and
meaning. A test keeps the two alike.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from fitmill.jobs.discover import Criterion
from fitmill.tables.options import ReadKeywords


class JobKeywords(ReadKeywords, total=False):
    where: str | None
    seed: int
    timeout: float | None


class FitKeywords(JobKeywords, total=False):
    bounds: Mapping[str, tuple[float | None, float | None]]
    start: Mapping[str, float]
    fix: Mapping[str, float]
    shared: str | Sequence[str]
    param: str | Sequence[str]
    model: str | Callable[..., object] | None
    target: str | None
    time: str | None
    experiment: str | Sequence[str]
    sigma: str | float | Mapping[str, str | float] | None
    weights: str | float | Mapping[str, str | float] | None
    noise: str
    trials: str | float | None
    loss: Literal["linear", "huber", "soft_l1", "cauchy"]
    loss_scale: float | None
    interval: Literal["auto", "t", "profile", "bootstrap"]
    resamples: int
    method: Literal["auto", "es"]
    parents: int
    children: int
    generations: int
    target_rss: float
    initial_step: float
    own_rate: float
    shared_rate: float
    mutation: Literal["cauchy", "gaussian"]


class DiscoverKeywords(JobKeywords, total=False):
    inputs: str | Sequence[str]
    exclude: str | Sequence[str]
    time: str | None
    group: str | None
    method: Literal["auto", "law", "mia", "combi", "multi", "ria"]
    keep: int | None
    layers: int | None
    neuron: Literal["linear", "product", "quadratic"]
    degree: int
    criterion: Criterion
    folds: int
    split: Literal["random", "interleaved", "last"] | None
    holdout: float
    weights: str | None


class ForecastKeywords(JobKeywords, total=False):
    time: str | None
    season: int | None
    inputs: str | Sequence[str]
