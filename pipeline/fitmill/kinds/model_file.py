"""A model as a file of versioned JSON, which needs no database."""

import json
import os
from pathlib import Path
from typing import Any

from fitmill.errors import InputError
from fitmill.jobs.formats import FormatError
from fitmill.kinds.result import MODEL_FORMAT, MODEL_VERSION, Result
from fitmill.kinds.stored import load_result


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that `save` or `fitmill runs export` wrote."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] != MODEL_FORMAT:
            raise KeyError("format")
        if stored["version"] > MODEL_VERSION:
            raise InputError(
                f"{path} has format version {stored['version']}, from a newer fitmill. Upgrade."
            )
        result: Result = load_result(stored["kind"], stored["result"])
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except FormatError as error:
        raise InputError(f"Can't read {path}. {error}") from None
    except json.JSONDecodeError, UnicodeError, AttributeError, KeyError, TypeError:
        raise InputError(
            f"{path} is not a model from `fitmill runs export`, or it is damaged."
        ) from None
    return result
