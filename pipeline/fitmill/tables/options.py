"""What a user can say about how to read a table."""

from typing import Literal, TypedDict

from pydantic import (
    Field,
)

from fitmill.jobs.base import Options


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


class ReadKeywords(TypedDict, total=False):
    sheet: str | None
    dates: Literal["dmy", "mdy"] | None
    encoding: str | None
    decimal: Literal[".", ","] | None
