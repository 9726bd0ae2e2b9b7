"""Jobs and results, from the JSON in which they are stored."""

from typing import Any

from pydantic import ValidationError

from fitmill.jobs.base import Job
from fitmill.jobs.formats import JOB_FORMAT, RESULT_FORMAT, FormatError, Json, untagged
from fitmill.kinds.registry import kind_named
from fitmill.kinds.result import Result


def load_job(stored: Json) -> Job:
    kind, options = JOB_FORMAT.upgraded(stored["kind"], stored)
    job: Job = kind_named(kind).job.as_submitted(options)
    return job


def job_options(stored: Json) -> Json:
    """A stored job, to be shown. One from a newer fitmill is shown as it is."""
    try:
        return JOB_FORMAT.upgraded(stored["kind"], stored)[1]
    except FormatError:
        return untagged(stored)


def chosen_options(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored job's options, without those left at their defaults."""
    fields = kind_named(stored["kind"]).job.model_fields
    return {
        name: value
        for name, value in stored.items()
        if name not in fields or value != fields[name].default
    }


def load_result(kind: str, stored: Json) -> Result:
    try:
        type_name, fields = RESULT_FORMAT.upgraded(kind, stored)
        classes = {cls.stored_type: cls for cls in kind_named(kind).results}
        result: Result = classes[type_name].model_validate(fields)
    except (ValidationError, KeyError) as error:
        raise FormatError("The result is damaged, or is from a newer fitmill.") from error
    return result
