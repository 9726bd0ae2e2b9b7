"""Readings of a law, and whether a model holds beyond them."""

import numpy as np

from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import column
from fitmill.formula.parser import parse_expression
from fitmill.formula.program import evaluate


def readings(law, ranges, noise=0, idle=0, seed=0, rows=1000):
    """Inputs and their readings; then inputs with each upper end doubled, and the law on those."""
    rng = np.random.default_rng(seed)
    ranges = ranges | {f"idle{number}": (1, 5) for number in range(idle)}
    node = bind_names(parse_expression(law), {name: column(name) for name in ranges})
    inputs, wider = (
        {name: rng.uniform(low, factor * high, rows) for name, (low, high) in ranges.items()}
        for factor in (1, 2)
    )
    y, truth = (
        evaluate(node, {column(name): own[name] for name in own}) for own in (inputs, wider)
    )
    return inputs, y + noise * np.sqrt(np.mean(y**2)) * rng.normal(size=rows), wider, truth


def holds(predicted, truth):
    """Where the law is defined."""
    is_defined = np.isfinite(truth)
    return np.mean((predicted - truth)[is_defined] ** 2) < 1e-3 * np.var(truth[is_defined])
