"""Jobs and results as they are stored: JSON with a `type` and a `version`.

Everything stored is read through `Format.upgraded`. To rename or remove an option, or to add a
field that a result must have, append a step to the format. A step takes the run's kind and the
JSON of one version, and returns that of the next.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fitmill.errors import FitmillError

Json = dict[str, Any]


class FormatError(FitmillError):
    """A stored job or result is damaged, or is from a newer fitmill."""


@dataclass(frozen=True)
class Format:
    name: str
    steps: Sequence[Callable[[str, Json], Json]]

    @property
    def version(self) -> int:
        return 1 + len(self.steps)

    def tagged(self, type_name: str, fields: Json) -> Json:
        return {"type": type_name, "version": self.version, **fields}

    def upgraded(self, kind: str, stored: Json) -> tuple[str, Json]:
        """Return the type, and the fields as this version has them."""
        version = stored.get("version", 1)  # Version 1 had no tags.
        if version > self.version:
            raise FormatError(
                f"The {self.name} has format version {version}, from a newer fitmill. Upgrade."
            )
        for step in self.steps[version - 1 :]:
            stored = step(kind, stored)
        return stored["type"], untagged(stored)


def untagged(stored: Json) -> Json:
    return {name: value for name, value in stored.items() if name not in ("type", "version")}


def _add_job_type(kind: str, job: Json) -> Json:
    return job | {"type": kind}


def _add_result_type(kind: str, result: Json) -> Json:
    return result | {"type": "group_fits" if "groups" in result else kind}


def _add_noise(kind: str, result: Json) -> Json:
    return {"noise": "gaussian"} | result if kind == "fit" else result


def _add_group_rivals(kind: str, result: Json) -> Json:
    return _added_to_groups(result, {"rivals": []})


def _add_group_derived(kind: str, result: Json) -> Json:
    return _added_to_groups(result, {"derived": {}, "responses": {}, "deviance": None})


def _added_to_groups(result: Json, figures: Json) -> Json:
    if result["type"] != "group_fits":
        return result
    groups = result["groups"].items()
    filled = {label: group if group["error"] else figures | group for label, group in groups}
    return result | {"groups": filled}


JOB_FORMAT = Format("job", [_add_job_type])
RESULT_FORMAT = Format(
    "result", [_add_result_type, _add_noise, _add_group_rivals, _add_group_derived]
)
