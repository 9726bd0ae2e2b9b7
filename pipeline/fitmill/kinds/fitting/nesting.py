"""Whether one fitted model is a special case of another.

Formulas can't be told so by their spelling: Michaelis–Menten is Hill's curve with a slope of 1,
under any names. So the fuller is fitted to the simpler's own curve, which it must match exactly.
"""

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.binding import bind_names
from fitmill.formula.nodes import leaves, walk
from fitmill.formula.parser import parse_expression
from fitmill.jobs.fit import FitJob
from fitmill.kinds.columns import as_column
from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.kinds.fitting.prepare import Setup
from fitmill.kinds.fitting.records import Equations
from fitmill.kinds.fitting.result import Fit, Fitted
from fitmill.kinds.fitting.task import FitTask
from fitmill.search.protocol import generator, run_inline
from fitmill.tables.table import Column, Table

_ROWS = 200
_EXPERIMENTS = 5
_EXACT = 1e-14  # Of the curve's squares.
_EXACT_IF_INTEGRATED = 1e-11


def is_nested(simpler: Fitted, fuller: Fitted) -> bool:
    if not _has_nested_groups(simpler, fuller):
        return False
    simpler = _any_one(simpler)
    fuller = _any_one(fuller)
    if (simpler.expression, simpler.equations) == (fuller.expression, fuller.equations):
        return _fixed(fuller).items() <= _fixed(simpler).items()
    if simpler.model or fuller.model or not (simpler.ranges or fuller.ranges):
        return False
    try:
        return _can_match(simpler, fuller)
    except InputError:
        return False


def _has_nested_groups(simpler: Fitted, fuller: Fitted) -> bool:
    coarse = set(simpler.by) if isinstance(simpler, GroupFits) else set()
    fine = set(fuller.by) if isinstance(fuller, GroupFits) else set()
    # Then each group has deviations of its own, and a test would be of those too.
    has_own_deviations = any(not (own.sigma or own.weights) for own in fuller.response_models)
    if not coarse <= fine or (coarse != fine and has_own_deviations and not _is_count(fuller)):
        return False
    if not (isinstance(simpler, GroupFits) and isinstance(fuller, GroupFits)):
        return True
    parameters = _any_one(simpler).parameters
    varying = {name for name in parameters if not parameters[name].fixed} - set(simpler.shared)
    return varying.isdisjoint(fuller.shared)


def _is_count(fit: Fitted) -> bool:
    return not fit.noise_model.estimated_scales


def _any_one(fit: Fitted) -> Fit:
    if isinstance(fit, GroupFits):
        return next(iter(fit.values()))
    assert isinstance(fit, Fit)
    return fit


def _fixed(fit: Fit) -> dict[str, float]:
    return {name: own.value for name, own in fit.parameters.items() if own.fixed}


def _can_match(simpler: Fit, fuller: Fit) -> bool:
    table = _made_up_inputs(simpler, fuller)
    for system in filter(None, (simpler.equations, fuller.equations)):
        table = _in_experiments(table, system)
    curves = simpler.curves(table)
    equations = fuller.equations
    lines = [f"{left} = {right}" for left, right in equations.sides()] if equations else []
    for number, own in enumerate(fuller.each_response):
        [curve] = (
            each.values
            for each in curves.values()
            if each.model.name.casefold() == own.name.casefold()
        )
        size = float(np.nanmax(np.abs(curve))) or 1.0
        table = table.with_column(f"curve {number}", Column("number", curve / size))
        lines.append(f"`curve {number}` = ({own.expression})/{size!r}")
    job = FitJob(
        formula="\n".join(lines),
        param=list(fuller.parameters),
        time=equations.time if equations else None,
        experiment=equations.experiment if equations else [],
        fix=_fixed(fuller),
        start={name: own.value for name, own in fuller.parameters.items() if not own.fixed},
        weights="1",
        interval="t",
    )
    with np.errstate(all="ignore"):
        task = FitTask(Setup(job, table))
        found = run_inline(task.begin(), task.problem)
    exact = _EXACT_IF_INTEGRATED if equations or simpler.equations else _EXACT
    return bool(found.rss[0] <= exact * found.total_squares[0] + task.problem.negligible(0))


def _made_up_inputs(simpler: Fit, fuller: Fit) -> Table:
    """Rows from all over the fitted ranges, with every value that a formula singles out."""
    rng = generator(0)
    texts = [own.expression for own in (*simpler.each_response, *fuller.each_response)]
    for equations in filter(None, (simpler.equations, fuller.equations)):
        texts += [right for _, right in equations.sides()]
    roots = [bind_names(parse_expression(text), {}) for text in texts]
    origins = simpler.date_origins | fuller.date_origins
    columns = {}
    for name, (low, high) in (simpler.ranges | fuller.ranges).items():
        values = rng.uniform(low, high, _ROWS)
        values[::2] = np.geomspace(low, high, _ROWS // 2) if low > 0 else values[::2]
        tests = (node.args for node in walk(*roots) if node.op in ("==", "!="))
        named = [
            right.value for left, right in tests if left.value == name and right.op == "number"
        ]
        values = rng.choice([*named, low, high], _ROWS) if named else rng.permutation(values)
        values[np.argmin(values)] = low  # Dates count from their earliest.
        columns[name] = as_column(values, origins.get(name))
    matches = [leaf.value for leaf in leaves(roots, "match")]
    for name in dict(matches):
        labels = [label for column, label in matches if column == name]
        columns[name] = Column.of_texts(
            [*labels, "other"], rng.integers(len(labels) + 1, size=_ROWS)
        )
    return Table(list(columns), _ROWS, lambda position: list(columns.values())[position])


def _in_experiments(table: Table, equations: Equations) -> Table:
    """Hold each column that doesn't vary in time at one value in each of a few experiments."""
    numbers = np.arange(table.rows) % (_EXPERIMENTS if equations.experiment else 1)
    held = table.subset(numbers)
    for name in sorted(set(table.header) - {equations.time, *equations.varying}):
        table = table.with_column(name, held[name])
    for name in sorted(set(equations.experiment) - set(table.header)):
        table = table.with_column(name, Column("number", numbers.astype(float)))
    return table
