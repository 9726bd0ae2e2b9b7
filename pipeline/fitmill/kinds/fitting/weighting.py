"""What --sigma and --weights say of each response, and the noise model that follows."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fitmill.curvefit.noise.by_response import GIVEN, ByResponse
from fitmill.curvefit.noise.gaussian import Scalable
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.registry import noise_model
from fitmill.errors import InputError, suggestion
from fitmill.jobs.fit import FitJob

_ASSIGNMENT = re.compile(r"(.+?)(?<![=<>!])=(?!=)(.+)")


class Weighting(NamedTuple):
    sigma: str | None
    weights: str | None


def weightings(job: FitJob, responses: Sequence[str], header: Sequence[str]) -> list[Weighting]:
    sigmas = _by_response("--sigma", job.sigma, responses, header)
    weights = _by_response("--weights", job.weights, responses, header)
    return [Weighting(sigmas.get(name), weights.get(name)) for name in responses]


def _by_response(
    option: str,
    given: str | Sequence[str] | Mapping[str, str] | None,
    responses: Sequence[str],
    header: Sequence[str],
) -> dict[str, str]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [given] if isinstance(given, str) else given or []
        matches = [None if text in header else _ASSIGNMENT.fullmatch(text) for text in texts]
        if len(texts) == 1 and not matches[0]:
            return dict.fromkeys(responses, texts[0])
        if not all(matches):
            raise InputError(f"Give {option} once for all responses, or as RESPONSE=EXPR for each.")
        pairs = [(match[1], match[2].strip()) for match in matches if match]
    found: dict[str, str] = {}
    for written, expression in pairs:
        name = written.strip().strip("`")
        if name not in responses:
            hint = suggestion(name, responses, "responses")
            raise InputError(f"{option} names '{name}', which is no response. {hint}")
        if found.setdefault(name, expression) != expression:
            raise InputError(f"{option} gives {name} twice.")
    return found


def noise_of(job: FitJob, by_response: Sequence[Weighting]) -> Noise:
    is_absolute = all(own.sigma is not None for own in by_response)
    noise = noise_model(job.noise, is_absolute, job.loss, job.loss_scale)
    subject = f"--noise {job.noise}" if job.loss == "linear" else "A robust --loss"
    deviations = _deviations(by_response)
    if len(set(deviations)) > 1 and noise.estimated_scales:
        if not isinstance(noise, Scalable):
            raise InputError(f"{subject} needs --sigma or --weights for all of several responses.")
        noise = ByResponse(each=noise, deviations=deviations)
        subject = "Estimating each response's deviation, for want of --sigma or --weights,"
    if job.method == "es" and not noise.is_least_squares:
        raise InputError(f"{subject} needs --method auto.")
    if job.shared and not noise.has_likelihood:
        raise InputError(f"{subject} can't be used with --shared.")
    if job.interval == "profile" and not noise.has_likelihood:
        raise InputError(f"{subject} has no profile. Use --interval bootstrap.")
    return noise


def _deviations(by_response: Sequence[Weighting]) -> tuple[int, ...]:
    """Responses with relative weights share one deviation, and any others have their own."""
    numbers: dict[int | None, int] = {}
    return tuple(
        GIVEN
        if own.sigma is not None
        else numbers.setdefault(position if own.weights is None else None, len(numbers))
        for position, own in enumerate(by_response)
    )
