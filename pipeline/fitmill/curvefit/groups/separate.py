"""A fit for each group of rows. Small groups are searched in batches, and the rest alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitmill.curvefit.auto.canonical import SAME_OPTIMUM, canonical
from fitmill.curvefit.auto.contenders import noise_ceiling
from fitmill.curvefit.auto.multistart import MOST_STEPS
from fitmill.curvefit.groups.batch_search import search_batch
from fitmill.curvefit.groups.batches import Groups
from fitmill.curvefit.groups.noisiest import far_noisier
from fitmill.curvefit.inference.covariance import Inference, infer
from fitmill.curvefit.inference.exchanges import with_exchanges
from fitmill.curvefit.inference.jacobian import Assess
from fitmill.curvefit.inference.profile import needs_profile, profiled_ends
from fitmill.curvefit.local.levenberg import NEAR_DAMPING, descend, projected
from fitmill.curvefit.local.reweighting import least_deviant, reweigh, weighted_at
from fitmill.curvefit.method import Method, solve
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.problem import Problem
from fitmill.curvefit.solution import Solution, Solutions
from fitmill.errors import InputError
from fitmill.search.codec import portable
from fitmill.search.protocol import Plan, Progress, Step, UnitStage, generator, run_inline

_FINAL_TOLERANCE = 1e-17  # Leaves the estimates good to about eight digits.
_MOST_IN_VAIN = 3  # Searches of suspects in a row. Then the formula is at fault, or the noise.
USUAL_PASSES = 100  # Over a group's rows, in a search.


@portable
@dataclass(frozen=True)
class FitEach(UnitStage[Groups, Inference]):
    """The result has a row for each group, of NaN if it failed."""

    interval: str = "t"

    def plan(self, problem: Groups) -> Plan:
        return problem.plan(USUAL_PASSES)

    def evaluate_unit(self, problem: Groups, unit: int) -> Inference:
        batch = problem.batch(unit)
        solutions = search_each(batch, problem.method, unit)
        estimates = run_inline(Assess(solutions.values), weighted_at(batch, solutions.values))
        solutions = with_exchanges(batch, solutions)
        found = infer(batch, estimates, solutions, self.interval)
        if needs_profile(batch, self.interval) and not problem.method.stopped_short(batch, found):
            found.ends = profiled_ends(batch, found, self.interval, found.every_quantity)
        return found

    def advance(self, problem: Groups, outputs: Sequence[Inference]) -> Step[Inference]:
        found = problem.in_order(outputs)
        found.is_noisiest = far_noisier(found, problem.whole.noise)
        total = float(found.rss[np.isfinite(found.rss)].sum())
        return Step(found, Progress(total, total, len(found.rss)))


def search_each(batch: Problem, method: Method, unit: int) -> Solutions:
    if not batch.is_batch:
        return Solutions.of([_search_alone(batch, method)])
    if batch.noise.is_least_squares:
        return _least_squares(batch, unit)
    by_pilot = [_least_squares(pilot, unit) for pilot in batch.pilots]
    optima = [reweigh(batch, own.values) for own in by_pilot]
    best = least_deviant(batch, optima)
    found = Solutions.unrivalled(np.choose(best[:, None], optima))
    found.confirmed = np.choose(best, [own.confirmed for own in by_pilot])
    for member in np.flatnonzero(
        np.isfinite([own.rival_rss[:, 0] for own in by_pilot]).any(axis=0)
    ):
        found[[member]] = Solutions.of([_search_alone(_member(batch, member), method)])
    return found


def _least_squares(batch: Problem, unit: int) -> Solutions:
    members = len(batch.response)
    found = Solutions.unrivalled(np.empty((members, len(batch.start))))
    nonlinear = np.empty((members, 0))

    def is_improved_alone(member: int) -> bool:
        problem = replace(_member(batch, member), noise=Gaussian())
        solution = _search_alone(problem, Method())
        found[[member]] = Solutions.of([solution])
        rivals = np.array([nonlinear[member], solution.values[batch.model.nonlinear]])
        before, after = projected(problem, rivals).rss
        if after <= noise_ceiling(problem, before, problem.rows):
            nonlinear[member] = rivals[1]
        return bool(after < before * (1 - SAME_OPTIMUM))

    if not batch.model.is_linear:
        nonlinear, doubtful, suspects = search_batch(batch, generator(batch.seed, 2, unit))
        for member in doubtful:
            is_improved_alone(member)
        in_vain = 0
        for member in suspects:
            in_vain = 0 if is_improved_alone(member) else in_vain + 1
            if in_vain == _MOST_IN_VAIN:
                break
    starts = canonical(batch, nonlinear)
    point, _ = descend(batch, starts, _FINAL_TOLERANCE, MOST_STEPS, damping=NEAR_DAMPING)
    found.values = np.where(np.isinf(point.rss[:, None]), np.nan, point.joined(batch))
    return found


def _member(batch: Problem, member: int | np.integer) -> Problem:
    own = batch.observations.members(member).subset(slice(batch.counts[member]))
    return replace(batch, observations=own)


def _search_alone(problem: Problem, method: Method) -> Solution:
    try:
        return run_inline(solve(problem, method), problem)
    except InputError:
        return Solution(np.full(len(problem.start), np.nan), False, [])
