"""A fit's figures as plain JSON. For ten thousand groups, objects would cost more than the fits."""

from typing import TypedDict


class ParameterFigures(TypedDict):
    value: float
    stderr: float | None
    interval: list[float | None] | None
    fixed: bool


class ResponseFigures(TypedDict):
    rows: int
    rss: float
    residual_sd: float | None
    r2: float | None


class RivalFigures(TypedDict):
    rss: float
    parameters: dict[str, float]


class NoticeFields(TypedDict):
    code: str
    message: str


class FitFigures(TypedDict):
    """What differs between fits of one model. `Fit` says what each figure means."""

    parameters: dict[str, ParameterFigures]
    derived: dict[str, ParameterFigures]
    responses: dict[str, ResponseFigures]
    covariance_root: list[list[float]] | None
    rss: float
    deviance: float | None
    rows: int
    dof: int
    residual_sd: float | None
    r2: float | None
    aic: float | None
    aicc: float | None
    bic: float | None
    rivals: list[RivalFigures]
    warnings: list[NoticeFields]


class FittedGroup(FitFigures):
    key: list[str | int | float | None]
    error: None


class FailedGroup(TypedDict):
    key: list[str | int | float | None]
    error: str


Group = FittedGroup | FailedGroup
