"""Where each of many profiles rises to its critical height.

This is the secant method, kept within a bracket as in Dekker's. It is written out, since every
probe is a refit, which must start from the probes before it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fitmill.numerics.arrays import Array, Rows

_MOST_PROBES = 60
_FARTHEST = 1e7  # Times the first guess. A profile that hasn't risen by then never will.
_GROWTH = 3.0  # The most that the distance grows by in the second probe. Later ones grow faster.
_TOWARDS_ZERO = 0.2  # What a size shrinks by in a probe, or more while the profile is level.
_LEVEL = 0.03
_NEAR_ZERO = 0.2  # Of the first guess's distance. A smaller estimate's sign means nothing.
_AT_ZERO = 1e-20  # Of the estimate.
_NARROWEST = 1e-7  # A bracket this narrow holds a jump in the profile, or the model's edge.
_NEAR_RISE = 1.5  # A higher probe is no guide, and may only have had a poor start.
_TANGENT = 1e-3  # Of the first guess, or of the estimate if that is less.
_STEEPEST_POWER = 10  # Of one parameter in another, along a valley.
_APPROACHES = 3  # Probes that near a crossing in vain, before the one beyond it is tried again.
_MOST_CORRECTION = 0.1  # Of the distance, by the last step, which is not checked.


@dataclass
class Probes(Rows):
    """A point on each profile."""

    place: Array  # The value of what is profiled.
    rise: Array  # The root of the rise in misfit, as a share of the critical one.
    values: Array  # Of all parameters: (profiles, parameters).


# Given some profiles' positions, a place on each and starts for the parameters: the refits there.
Refit = Callable[[Array, Array, Array], Probes]


@dataclass
class _Walks(Rows):
    """What is known of each profile that is still being followed."""

    position: Array
    centre: Array
    furthest: Array
    outside: Array  # The nearest place known to be beyond the crossing, or NaN.
    approaches: Array  # The probes in a row that have come nearer to it, and were still inside.
    inside: Probes  # The furthest probe short of it.
    guide: Probes  # Another near one, with which that predicts the next refit.
    latest: Probes
    previous: Probes

    def record(self, tried: Probes) -> None:
        is_inside = tried.rise < 1
        is_near = tried.rise < _NEAR_RISE
        self.previous = self.latest
        self.latest = tried
        self.guide[is_near] = tried[is_near]
        self.guide[is_inside] = self.inside[is_inside]
        self.inside[is_inside] = tried[is_inside]
        self.outside = np.where(is_inside, self.outside, tried.place)
        self.outside[self.outside == self.inside.place] = np.nan
        self.approaches = np.where(is_inside & ~np.isnan(self.outside), self.approaches + 1, 0)

    def secant(self) -> Array:
        share = (1 - self.latest.rise) / (self.previous.rise - self.latest.rise)
        return np.asarray(self.latest.place + share * (self.previous.place - self.latest.place))

    def allowed(self, place: Array) -> Array:
        is_beyond = np.abs(place - self.centre) > np.abs(self.furthest - self.centre)
        return np.where(is_beyond, self.furthest, place)

    def size(self, place: Array) -> Array:
        """What an error in a place is small against: its distance from the centre, and from 0."""
        distance = np.abs(place - self.centre)
        return np.asarray(np.clip(np.abs(place), _AT_ZERO / _NARROWEST * distance, distance))


def crossings(
    refit: Refit, centre: Probes, guess: Probes, bounds: Array, tolerance: float
) -> Probes:
    """Follow each profile from its `centre`, past a `guess` at its crossing, towards its bound.

    One that never rises enough ends at its bound, which may be infinite. The values returned are
    those of the last refit that was within the critical height.
    """
    ends = centre[np.arange(len(bounds))]  # A copy.
    walks = _begun(centre, guess, bounds)
    # Across zero there may be a mirror image of the optimum, beyond a wall.
    crosses = (guess.place * np.sign(centre.place) < 0) & (
        np.abs(centre.place) > _NEAR_ZERO * np.abs(guess.place - centre.place)
    )
    place = walks.allowed(np.where(crosses, _TOWARDS_ZERO * centre.place, guess.place))
    for turn in range(1, _MOST_PROBES + 1):
        walks.record(_probed(refit, walks, place))
        is_close = np.abs(walks.latest.rise - 1) < tolerance
        is_open = (walks.latest.rise < 1) & (place == walks.furthest)
        is_cliff = np.abs(walks.outside - walks.inside.place) < _NARROWEST * walks.size(place)
        most = _MOST_CORRECTION * walks.size(place)
        corrected = walks.allowed(
            place + np.clip(np.nan_to_num(walks.secant() - place), -most, most)
        )
        ends[walks.position] = walks.inside
        ends[walks.position[is_close]] = replace(walks.latest, place=corrected)[is_close]
        ends.place[walks.position[is_open]] = bounds[walks.position[is_open]]
        goes_on = ~(is_close | is_open | is_cliff)
        if not goes_on.any():
            break
        walks = walks[goes_on]
        place = _next_place(walks, _GROWTH**turn)
    return ends


def _begun(centre: Probes, guess: Probes, bounds: Array) -> _Walks:
    positions = np.arange(len(bounds))
    reach = guess.place - centre.place
    furthest = centre.place + _FARTHEST * reach
    furthest = np.where(reach > 0, np.minimum(furthest, bounds), np.maximum(furthest, bounds))
    share = _TANGENT * np.clip(np.abs(centre.place / reach), _TANGENT, 1)
    along = centre.values + share[:, None] * (guess.values - centre.values)
    tangent = Probes(centre.place + share * reach, share, along)
    outside = np.full(len(bounds), np.nan)
    inside = centre[positions]  # A copy.
    none = np.zeros(len(bounds), int)
    return _Walks(positions, centre.place, furthest, outside, none, inside, tangent, centre, centre)


def _probed(refit: Refit, walks: _Walks, place: Array) -> Probes:
    """Start where the path so far leads, and if that goes badly, from where it is."""
    tried = refit(walks.position, place, _predicted(walks.inside, walks.guide, place))
    doubtful = np.flatnonzero(~(tried.rise < _NEAR_RISE))
    if len(doubtful):
        again = refit(walks.position[doubtful], place[doubtful], walks.inside.values[doubtful])
        is_better = again.rise < tried.rise[doubtful]
        tried[doubtful[is_better]] = again[is_better]
    return tried


def _predicted(inside: Probes, guide: Probes, place: Array) -> Array:
    """On the line through two probes, or for a long move on a power law, as valleys mostly are."""
    share = (place - inside.place) / (guide.place - inside.place)
    on_line = inside.values + share[:, None] * (guide.values - inside.values)
    move = np.log(place / inside.place)[:, None]
    powers = np.log(guide.values / inside.values) / np.log(guide.place / inside.place)[:, None]
    is_power_law = (np.abs(move) > np.log(2)) & (np.abs(powers) < _STEEPEST_POWER)
    return np.where(is_power_law, inside.values * np.exp(powers * move), on_line)


def _next_place(walks: _Walks, most_growth: float) -> Array:
    secant = walks.secant()
    inside = walks.inside.place
    distance = inside - walks.centre
    growth = (secant - walks.centre) / distance
    is_closing = np.abs(walks.latest.rise - 1) < np.abs(walks.previous.rise - 1) / 2
    least_growth = np.where(is_closing, 1, np.sqrt(most_growth))
    growth = np.where(growth > 1, np.clip(growth, least_growth, most_growth), most_growth)
    further = walks.allowed(walks.centre + growth * distance)
    is_between = (secant - inside) * np.sign(walks.outside - secant) > 0
    is_near = np.maximum(walks.latest.rise, walks.previous.rise) < 2 * _NEAR_RISE
    is_trusted = is_between & is_near & (is_closing | (distance == 0))
    nearer = np.where(is_trusted, secant, _middle(walks))
    # A refit that started far away may have failed to find the valley.
    nearer = np.where(~is_between & (walks.approaches >= _APPROACHES), walks.outside, nearer)
    return np.where(np.isnan(walks.outside), further, nearer)


def _middle(walks: _Walks) -> Array:
    """On a log scale, since an ill-determined size may be out by many powers of ten."""
    inside = walks.inside.place
    outside = walks.outside
    is_level = np.abs(walks.inside.rise - walks.guide.rise) < _LEVEL
    faster = np.clip((inside / walks.guide.place) ** 2, _TOWARDS_ZERO**5, _TOWARDS_ZERO)
    shrunk = inside * np.where(is_level, faster, _TOWARDS_ZERO)
    across = np.where(np.abs(inside / walks.centre) > _AT_ZERO, shrunk, -inside)
    geometric = np.sign(inside) * np.sqrt(np.abs(inside)) * np.sqrt(np.abs(outside))
    middle = np.where(np.sign(inside) == np.sign(outside), geometric, across)
    is_between = (middle - inside) * np.sign(outside - middle) > 0
    return np.where(is_between, middle, (inside + outside) / 2)
