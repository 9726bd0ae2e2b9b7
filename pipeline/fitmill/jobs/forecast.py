"""The options of forecast."""

from typing import Literal

from pydantic import (
    Field,
)

from fitmill.jobs.base import Job


class ForecastJob(Job):
    kind: Literal["forecast"] = "forecast"
    target: str = Field(description="The column to forecast.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps ahead.")
    time: str | None = Field(
        default=None, description="The column of evenly spaced dates or numbers."
    )
    season: int | None = Field(
        default=None, ge=1, description="Steps in a season, if not to be detected; 1 for none."
    )
