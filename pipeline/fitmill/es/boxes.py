"""Bounds for method `es`, where the user gave none."""

import numpy as np

from fitmill.es.descent import projected
from fitmill.es.draws import draw, first_residual
from fitmill.es.operators import ranked
from fitmill.es.problem import Box, Problem
from fitmill.es.sampling import spread_sample
from fitmill.search.protocol import generator

_DRAWS, _OPAQUE_DRAWS = 1024, 128
_ELITE_SHARE = 1 / 32


def derived_box(problem: Problem) -> Box:
    """Fill in missing bounds, from the range of the best of many draws."""
    given, model = problem.box, problem.model
    if np.isfinite(given.upper - given.lower).all():
        return given
    rng, count = generator(problem.seed, 0, 0), _OPAQUE_DRAWS if model.is_opaque else _DRAWS
    rows = spread_sample(problem, rng)
    sample = problem if rows is None else problem.subset(rows)
    values = (
        draw(sample, rng, count, first_residual(sample)) if model.searched else np.empty((1, 0))
    )
    fit = projected(sample, values)
    best = ranked(fit.rss)[: min(int(count * _ELITE_SHARE), np.isfinite(fit.rss).sum())]
    if not len(best):
        raise problem.undefined()
    elite = model.joined(values, fit.coefficients)[best]
    low, high = np.quantile(elite, [0.1, 0.9], axis=0)
    low = np.fmin(np.minimum(low, elite[0]), problem.start)
    high = np.fmax(np.maximum(high, elite[0]), problem.start)
    margin = np.where(high > low, high - low, np.where(high == 0, 1, np.abs(high)))
    lower = np.where(np.isinf(given.lower), low - margin, given.lower)
    return Box(lower, np.where(np.isinf(given.upper), high + margin, given.upper))
