"""What a user can say about how to read a table."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BeforeValidator, Field

from fitmill.jobs.base import Options, split_names


def _texts(given: Any) -> Any:
    every = given if isinstance(given, list | tuple) else [given]
    return [str(text) for text in every]


def _names(given: Any) -> Any:
    """A lone text may hold several names, as it does when it comes from the command line."""
    texts = _texts(given)
    return split_names(texts[0]) if len(texts) == 1 else texts


class ReadOptions(Options):
    sheet: str | None = Field(default=None, description="The workbook's sheet, by name or number.")
    header: int | None = Field(
        default=None, ge=1, description="The header's line, where the layout is misjudged."
    )
    columns: Annotated[list[str], BeforeValidator(_names)] = Field(
        default=[], description="Names for the columns, as A,B, in place of any header's."
    )
    stack: str | None = Field(
        default=None,
        description="Stack columns into one, as 'od=A*,B*', and name each row's source in series.",
    )
    missing: Annotated[list[str], BeforeValidator(_texts)] = Field(
        default=[], description="Another spelling of a missing value, such as -999."
    )
    dates: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="The order in dates such as 03/04/26."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The file's decimal mark, where its numbers leave that open."
    )
    encoding: str | None = Field(
        default=None, description="The file's text encoding, if it is misjudged."
    )


class ReadKeywords(TypedDict, total=False):
    sheet: str | None
    header: int | None
    columns: str | Sequence[str]
    stack: str | None
    missing: str | float | Sequence[str | float]
    dates: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None
    encoding: str | None
