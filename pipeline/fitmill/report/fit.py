"""A fit at a glance: verdict, equation, estimates, statistics."""

import math
from itertools import combinations

from fitmill.fitting.result import Fit, Parameter
from fitmill.report.plain import aligned, figure, paragraphs, verdict

_NOTABLE_CORRELATION = 0.9
_MOST_CORRELATIONS = 6


def describe_fit(fit: Fit) -> str:
    origins = (
        f"  where {name} is days since {origin}" for name, origin in fit.date_origins.items()
    )
    header = ("parameter", "estimate", "std. error", "95% interval")
    estimates = [_estimate(name, each) for name, each in fit.parameters.items()]
    statistics = [
        ("columns", ", ".join(fit.columns)),
        ("rows", f"{fit.rows:,}, leaving {fit.dof:,} degrees of freedom"),
        ("RSS", figure(fit.rss, 9)),
        ("residual SD", figure(fit.residual_sd)),
        ("R²", figure(fit.r2)),
        ("AIC, BIC", f"{figure(fit.aic)}, {figure(fit.bic)}"),
        *_correlations(fit),
    ]
    return paragraphs(
        verdict("Fitted", fit),
        "\n".join([f"  {fit.response} = {fit.expression}", *origins]),
        aligned([header, *estimates], "<>><"),
        aligned(statistics, "<<"),
    )


def _estimate(name: str, parameter: Parameter) -> tuple[str, ...]:
    """Show at least enough digits for the standard error to matter."""
    value, error = parameter.value, parameter.stderr
    significant = math.ceil(math.log10(abs(value)) - math.log10(error)) if value and error else 0
    digits = min(max(significant + 2, 7), 15)
    ends = " to ".join(figure(end, digits - 1) for end in parameter.interval or ())
    return name, figure(value, digits), "fixed" if parameter.fixed else figure(error, 3), ends


def _correlations(fit: Fit) -> list[tuple[str, str]]:
    every = [(fit.correlations[a][b], a, b) for a, b in combinations(fit.correlations, 2)]
    strongest = sorted(every, key=lambda each: -abs(each[0]))[:_MOST_CORRELATIONS]
    return [
        ("correlation", f"{value:+.4f} between {a} and {b}")
        for value, a, b in strongest
        if abs(value) >= _NOTABLE_CORRELATION
    ]
