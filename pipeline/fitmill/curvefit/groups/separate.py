"""A fit for each group of rows. Small groups are searched in batches, and the rest alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.canonical import canonical
from fitmill.curvefit.auto.multistart import MOST_STEPS
from fitmill.curvefit.groups.batch_search import search_batch
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.jacobian import Assess
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, descend
from fitmill.curvefit.local.reweighting import least_deviant, reweigh
from fitmill.curvefit.method import Method, solve
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution
from fitmill.errors import InputError
from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, generator, run_inline

_FINAL_TOLERANCE = 1e-17  # Leaves the estimates good to about eight digits.
USUAL_PASSES = 100  # Over a group's rows, in a search.


@portable
@dataclass(frozen=True)
class FitEach(UnitStage[Groups, Inference]):
    """The result has a row for each group, of NaN if it failed."""

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(USUAL_PASSES)

    def evaluate_unit(self, problem: Groups, unit: int) -> Inference:
        batch = problem.batch(unit)
        values, confirmed = search_each(batch, problem.method, unit)
        return infer(batch, run_inline(Assess(values), batch), confirmed)

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        total = float(found.rss[np.isfinite(found.rss)].sum())
        return Step(found, Progress(total, total, len(found.rss)))


def search_each(batch: Problem, method: Method, unit: int) -> tuple[Array, Array]:
    """Return each member's parameters, and whether restarts confirmed them."""
    if not batch.is_batch:
        solution = _search_alone(batch, method)
        return solution.values[None], np.array([solution.confirmed])
    if batch.noise.is_least_squares:
        return _least_squares(batch, unit)
    starts, confirmed = zip(*(_least_squares(pilot, unit) for pilot in batch.pilots), strict=True)
    optima = [reweigh(batch, values) for values in starts]
    best = least_deviant(batch, optima)
    return np.choose(best[:, None], optima), np.choose(best, confirmed)


def _least_squares(batch: Problem, unit: int) -> tuple[Array, Array]:
    members = len(batch.response)
    confirmed = np.ones(members, bool)
    nonlinear = np.empty((members, 0))
    if not batch.model.is_linear:
        nonlinear, doubtful = search_batch(batch, generator(batch.seed, 2, unit))
        for member in doubtful:
            own = batch.observations.members(member).subset(slice(batch.counts[member]))
            solution = _search_alone(replace(batch, observations=own, noise=Gaussian()), Method())
            nonlinear[member] = solution.values[batch.model.nonlinear]
            confirmed[member] = solution.confirmed
    starts = canonical(batch, nonlinear)
    point, _ = descend(batch, starts, _FINAL_TOLERANCE, MOST_STEPS, damping=NEAR_DAMPING)
    return np.where(np.isinf(point.rss[:, None]), np.nan, point.joined(batch)), confirmed


def _search_alone(problem: Problem, method: Method) -> Solution:
    try:
        return run_inline(solve(problem, method), problem)
    except InputError:
        return Solution(np.full(len(problem.start), np.nan), False, [])
