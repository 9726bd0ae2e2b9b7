"""The options of forecast."""

from typing import Literal

from pydantic import Field

from fitmill.jobs.base import Job, Names


class ForecastJob(Job):
    kind: Literal["forecast"] = "forecast"
    target: str = Field(description="The column to forecast.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps ahead.")
    time: str | None = Field(
        default=None,
        description="The time, if not to be found: a column, several as YEAR,MONTH, or 'row'.",
    )
    season: int | None = Field(
        default=None, ge=1, description="Steps in a season, if not to be detected; 1 for none."
    )
    by: Names = Field(default=[], description="Forecast each series of these columns, as A,B.")
    inputs: Names = Field(
        default=[],
        description="Columns that drive the target, as A,B. Their future is in the last rows.",
    )

    @property
    def mentions(self) -> str:
        return f"{super().mentions} index"  # A frame's index may be the time.
