"""What all jobs share. Each option is declared once, for Python and the command line alike."""

import csv
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from fitmill.errors import InputError, suggestion
from fitmill.jobs.formats import JOB_FORMAT, Json


def split_names(text: str) -> list[str]:
    """Read A,B as two names. One that holds a comma goes in backticks."""
    return [name.strip() for name in next(csv.reader([text], quotechar="`", skipinitialspace=True))]


Names = Annotated[
    list[str],
    BeforeValidator(lambda names: split_names(names) if isinstance(names, str) else names),
]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    unlisted: ClassVar[tuple[str, ...]] = ()  # Fields that users don't set themselves.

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
    unlisted: ClassVar[tuple[str, ...]] = ("kind",)
    kind: str

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._refuse_idle_options()

    def _refuse_idle_options(self) -> None:
        """Raise `InputError` for an option that was set, but would have no effect."""

    @property
    def mentions(self) -> str:
        """The text of every option that was set, among which are the names of its columns."""
        fields = type(self).model_fields
        chosen = [value for name, value in self if value != fields[name].default]
        lists = (value if isinstance(value, list) else [value] for value in chosen)
        return " ".join(text for texts in lists for text in texts if isinstance(text, str))

    @classmethod
    def as_submitted(cls, options: Json) -> Self:
        """A stored job has every default of its day, and one that has since changed may be idle."""
        job = cls.__new__(cls)
        Options.__init__(job, **options)
        return job

    def to_stored(self) -> Json:
        return JOB_FORMAT.tagged(self.kind, self.model_dump(mode="json"))
