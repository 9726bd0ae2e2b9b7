"""Options in the signatures that `help` and notebooks show."""

import inspect
from annotationlib import Format
from collections.abc import Callable

from fitmill.jobs.base import Options


def showing[Function: Callable[..., object]](
    *classes: type[Options],
) -> Callable[[Function], Function]:
    """List these classes' options in a function's signature, in place of its `**options`."""

    def decorate(function: Function) -> Function:
        # As text, since evaluating the annotations would import every kind of result.
        signature = inspect.signature(function, annotation_format=Format.STRING)
        *named, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for options in classes
            for name, field in options.model_fields.items()
            if name not in signature.parameters and name not in options.unlisted
        ]
        function.__signature__ = signature.replace(parameters=named + keywords)  # type: ignore[attr-defined]
        return function

    return decorate
