"""The steps of a multistart, for one table and for a batch of groups alike.

Drawn candidates meet in tournaments. The winners are the starts, and race downhill. Starts that
end at the same RSS have found the same optimum, and confirm each other.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitmill.curvefit.auto.plausibility import cycles
from fitmill.curvefit.local.blur import charge_for_blur
from fitmill.curvefit.local.levenberg import Point, descend
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

MOST_STEPS = 40  # A start that needs more is still crawling along a valley.
_LAP_STEPS = 5
_LAPS_FORESEEN = 4
_NEAR_RECORD = 1.001  # Leaves in the race those that are bound for the record's own optimum.
_LESS_THAN_A_TURN = 1e-4
_REMOTE_CYCLES = 1e7
_NEAR_LEAD = 1.5
_ADRIFT = 1e-5  # The share of the RSS that a step still promises.


@dataclass(frozen=True)
class Multistart:
    entrants: int  # In each tournament.
    tolerance: float  # Of the descents.
    slack: float  # How many times the problem's margin two of their ends may differ by.

    def race(self, problem: Problem, starts: Array, records: Array) -> tuple[Point, int]:
        """Descend, but drop the starts that fall too slowly to beat their member's record.

        The starts take the members in turn, and `records` holds each member's lowest RSS so far.
        """
        referee = _Referee(records, len(starts))
        point, evaluations = descend(problem, starts, self.tolerance, MOST_STEPS, referee=referee)
        # Rounding may flatter a leader that has run far down a slope, or to a remote alias.
        lowest = np.minimum(records, point.rss.reshape(-1, len(records)).min(axis=0))
        is_leading = point.rss < _NEAR_LEAD * np.resize(lowest, len(starts))
        is_remote = cycles(problem, point.joined(problem)) > _REMOTE_CYCLES
        is_adrift = point.gain > _ADRIFT * point.rss
        charge_for_blur(problem, point, is_leading & (is_remote | is_adrift))
        return point, evaluations

    def agree(self, problem: Problem, rss: Any, other: Any) -> Any:
        """Whether descents that ended at these sums of squares found the same optimum."""
        return np.abs(other - rss) <= self.slack * problem.margin(rss)


ALONE = Multistart(entrants=16, tolerance=1e-10, slack=1)
# A batch can be hastier, since each member that stays in doubt is then searched alone.
BATCHED = Multistart(entrants=8, tolerance=1e-9, slack=10)


def winners(entrants: Array, rss: Array) -> Array:
    """From (tournaments, entrants, parameters) and their RSS, each tournament's best."""
    return np.asarray(entrants[np.arange(len(rss)), rss.argmin(axis=1)])


def form_order(problem: Problem, nonlinear: Array) -> Array:
    """Of candidates that fit equally well, the lowest by this figure is the one to keep.

    Evenly spaced rows can't tell a frequency from its aliases, so that is the slowest. After that,
    it is the nearest to any start, or the one with the fewest negative parameters.
    """
    model = problem.model
    turns = cycles(problem, model.joined(nonlinear, np.zeros((len(nonlinear), len(model.linear)))))
    unusual = 2 * from_start(nonlinear, problem.start[model.nonlinear]).round(1)
    unusual += negatives(problem, nonlinear)
    return np.asarray(np.nan_to_num(turns).round(2) + _LESS_THAN_A_TURN * unusual)


def from_start(values: Array, start: Array) -> Array:
    """Each candidate's distance from the starts that were given, at most 1 for each."""
    return np.asarray(np.nansum(np.abs(values - start) / (np.abs(values) + np.abs(start)), axis=1))


def negatives(problem: Problem, nonlinear: Array) -> Array:
    return np.asarray((nonlinear[:, problem.model.structure.signed] < 0).sum(axis=1))


class _Referee:
    """After each lap, foresees where each start would be if it kept falling at the same rate."""

    def __init__(self, records: Array, starts: int) -> None:
        self._records = records
        self._latest = np.full(starts, np.inf)
        self._lap_ago = np.full(starts, np.inf)

    def __call__(self, step: int, active: Array, rss: Array) -> Array | bool:
        self._latest[active] = rss
        if step % _LAP_STEPS:
            return True
        members = len(self._records)
        records = np.minimum(self._records, self._latest.reshape(-1, members).min(axis=0))
        foreseen = rss * (rss / self._lap_ago[active]) ** _LAPS_FORESEEN
        self._lap_ago[active] = rss
        return np.asarray(foreseen <= records[active % members] * _NEAR_RECORD)
