"""Poisson and binomial noise, whose variance follows from the mean.

Where Pearson's statistic shows more scatter than that, the scale grows to suit it, as in
quasi-likelihood (McCullagh and Nelder, Generalized Linear Models, 1989, sections 4.5 and 6.2).
A reading is a count divided by its weight: a rate and its exposure, or a share and its trials.
"""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrik, chdtrc, gammaln, kl_div, nbdtrik, ndtr, xlogy

from fitmill.curvefit.noise.proportional import on_log_scale
from fitmill.curvefit.noise.protocol import Noise, Prospect
from fitmill.curvefit.problem import Problem
from fitmill.numerics.arrays import Array

_OVERDISPERSED = 0.025  # The chance, below which the scatter is taken as it is found.
_LEAST_VARIANCE = 0.5  # Of a count that says anything of the dispersion.
_LEAST_MEAN = 1e-10  # Counts.
_LEAST_MEAN_OF_NONE = 1e-6  # Where none were counted. Less would only make the descent stiff.
_DENSE_VARIANCE = 3  # Of a count whose residual is near enough to Gaussian.
_OUT_OF_BOUNDS = 100  # How much harder a mean is pulled back from beyond its range.
_HALF_COUNT = 0.5
_FEW_TRIALS = 5
_LEAST_EXCESS = 1e-7  # Of a variance over Poisson's, so that a negative binomial has it.


class Counts(Noise):
    estimated_scales = 0

    @abstractmethod
    def _sides(self, values: Array) -> list[Array]:
        """A mean or a reading as what must not be negative: its distance from each limit."""

    def variance(self, mean: Array) -> Array:
        return np.asarray(np.maximum(np.prod(self._sides(mean), axis=0), _LEAST_MEAN))

    def is_out_of_range(self, problem: Problem, values: Array) -> Array:
        return np.asarray((np.min(self._sides(problem.fitted(values)), axis=(0, 2))) < 0)

    def softened(self, problem: Problem) -> Problem:
        """Half a count is added to each side."""
        weights = np.where(problem.weights > 0, problem.weights, 1)
        added_trials = (len(self._sides(problem.response)) - 1) * 2 * _HALF_COUNT
        response = (problem.response * weights + _HALF_COUNT) / (weights + added_trials)
        return problem.with_response(response)

    def _counts(self, problem: Problem, values: Array) -> Iterator[tuple[Array, Array]]:
        """For each side, the counts that were found and those that are expected."""
        pairs = zip(self._sides(problem.response), self._sides(problem.fitted(values)), strict=True)
        return ((found * problem.weights, mean * problem.weights) for found, mean in pairs)

    def working_weights(self, problem: Problem, values: Array) -> Array:
        every = self._counts(problem, values)
        return np.asarray(problem.weights * sum(1 / _variances(*own) for own in every))

    def deviance(self, problem: Problem, values: Array) -> Array:
        every = self._counts(problem, values)
        return np.asarray(2 * sum(_half_deviances(*own).sum(axis=1) for own in every))

    def is_dense(self, problem: Problem, values: Array) -> Array:
        return np.asarray(problem.weights / self.working_weights(problem, values) > _DENSE_VARIANCE)

    def scatter(self, problem: Problem, values: Array, rss: Array) -> Array:
        """The rows; those that aren't too sparse; and their Pearson's statistic and kurtosis."""
        working = self.working_weights(problem, values)
        variances = problem.weights / working
        is_telling = variances > _LEAST_VARIANCE
        pearson = np.where(is_telling, problem.residuals(values) ** 2 * working, 0)
        kurtosis = np.where(is_telling, 1 / variances, 0)
        rows = np.broadcast_to(problem.weights > 0, working.shape)
        return np.column_stack([own.sum(axis=1) for own in (rows, is_telling, pearson, kurtosis)])

    def dispersion(self, scatter: Array, dof: Array) -> tuple[Array, Array]:
        """The variance over what the model has, and the chance of so much."""
        rows, telling, pearson, kurtosis = scatter.T
        dispersion = pearson / (telling * dof / rows)
        # Small counts have heavy tails, which are worth fewer degrees of freedom.
        worth = telling * dof / rows / (1 + kurtosis / telling / 2)
        return dispersion, chdtrc(worth, dispersion * worth)

    def scale(self, scatter: Array, dof: Array) -> Array:
        dispersion, chance = self.dispersion(scatter, dof)
        return np.where(chance < _OVERDISPERSED, np.sqrt(dispersion), 1)

    def scale_dof(self, dof: Array, scale: Array) -> Array:
        return np.where(scale > 1, dof, np.inf)

    def log_likelihood(self, problem: Problem, deviance: Array) -> Array:
        return np.asarray(self._saturated(problem).sum(axis=-1) - deviance / 2)

    @abstractmethod
    def _saturated(self, problem: Problem) -> Array:
        """Each row's log-likelihood if the curve passed through it."""


def _floors(found: Array) -> Array:
    return np.where(found > 0, _LEAST_MEAN, _LEAST_MEAN_OF_NONE)


def _variances(found: Array, expected: Array) -> Array:
    """The mean, kept from zero. A negative one is given a small variance, which pulls it back."""
    return np.asarray(np.maximum(np.maximum(expected, -expected / _OUT_OF_BOUNDS), _floors(found)))


def _half_deviances(found: Array, expected: Array) -> Array:
    """The integral of (expected − found)/variance, which steps under those weights lower."""
    floors = _floors(found)
    halves: Array = kl_div(found, np.maximum(expected, floors))
    if (expected < floors).any():
        edges = -_OUT_OF_BOUNDS * floors
        level = np.clip(expected, edges, floors)
        halves += (level**2 - floors**2) / floors / 2
        beyond = np.minimum(expected, edges)
        halves += _OUT_OF_BOUNDS * (edges - beyond + found * np.log(beyond / edges))
    return halves


def _log_poisson_at_mean(count: Array) -> Array:
    return np.asarray(xlogy(count, count) - count - gammaln(count + 1))


class Poisson(Counts):
    def impossible(self, response: Array) -> Iterator[tuple[Array, str]]:
        yield response < 0, "is a negative count"

    def _sides(self, values: Array) -> list[Array]:
        return [values]

    def _saturated(self, problem: Problem) -> Array:
        return _log_poisson_at_mean(problem.response * problem.weights)

    def pilots(self, problem: Problem) -> list[Problem]:
        """Weighted by each row's neighbours, since its own count would drag the curve down."""
        padded = np.pad(np.atleast_2d(problem.response), [(0, 0), (1, 1)], "reflect")
        means = (padded[:, :-2] + padded[:, 2:]) / 2
        return [problem.reweighted(1 / (means + 1 / np.maximum(problem.weights, _LEAST_MEAN)))]

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        means = np.maximum(problem.fitted(values) * problem.weights, _LEAST_MEAN)
        if scale > 1:
            excess = scale**2 - 1
            means = rng.gamma(means / excess, excess, (count, problem.rows))
        return np.asarray(rng.poisson(means, (count, problem.rows)) / problem.weights)

    def confidence_band(self, prospect: Prospect) -> tuple[Array, Array]:
        return on_log_scale(prospect)

    def prediction_band(self, prospect: Prospect) -> tuple[Array, Array]:
        """Whole counts, from the negative binomial with the same mean and variance."""
        mean = np.maximum(prospect.mean * prospect.weight, _LEAST_MEAN)
        excess = prospect.scale**2 - 1 + (prospect.error * prospect.weight) ** 2 / mean
        excess = np.maximum(excess, _LEAST_EXCESS)
        tail = ndtr(-prospect.multiple)
        lower, upper = (nbdtrik(own, mean / excess, 1 / (1 + excess)) for own in (tail, 1 - tail))
        return np.ceil(lower) / prospect.weight, np.ceil(upper) / prospect.weight


class Binomial(Counts):
    def impossible(self, response: Array) -> Iterator[tuple[Array, str]]:
        yield response < 0, "is a negative count"
        yield response > 1, "is more than its --trials"

    def _sides(self, values: Array) -> list[Array]:
        return [values, 1 - values]

    def _saturated(self, problem: Problem) -> Array:
        successes, failures = (side * problem.weights for side in self._sides(problem.response))
        both = _log_poisson_at_mean(successes) + _log_poisson_at_mean(failures)
        return np.asarray(both - _log_poisson_at_mean(problem.weights))

    def pilots(self, problem: Problem) -> list[Problem]:
        """With few trials, least squares favours a cliff, which shares nearer to ½ don't."""
        shrunk = self.softened(problem).response
        pilot = problem.reweighted(np.atleast_2d(1 / (shrunk * (1 - shrunk))))
        if np.median(problem.weights) >= _FEW_TRIALS:
            return [pilot]
        return [pilot, pilot.with_response(shrunk)]

    def simulate(
        self, problem: Problem, values: Array, scale: float, rng: np.random.Generator, count: int
    ) -> Array:
        trials = np.maximum(np.rint(problem.weights / scale**2), 1).astype(int)
        shares = np.clip(problem.fitted(values), 0, 1)
        return np.asarray(rng.binomial(trials, shares, (count, problem.rows)) / trials)

    def confidence_band(self, prospect: Prospect) -> tuple[Array, Array]:
        """On the scale of the odds."""
        share = np.clip(prospect.mean, _LEAST_MEAN, 1 - _LEAST_MEAN)
        rarer = np.minimum(share, 1 - share)
        odds = prospect._replace(mean=rarer / (1 - rarer), error=prospect.error / (1 - rarer) ** 2)
        lower, upper = (own / (1 + own) for own in on_log_scale(odds))
        return np.where(share > 0.5, 1 - upper, lower), np.where(share > 0.5, 1 - lower, upper)

    def prediction_band(self, prospect: Prospect) -> tuple[Array, Array]:
        """Whole counts, from as many trials as would give the same variance."""
        share = np.clip(prospect.mean, _LEAST_MEAN, 1 - _LEAST_MEAN)
        trials = prospect.weight
        own = prospect.error**2 / (share * (1 - share)) * (1 - 1 / trials)
        effective = np.maximum(1 / (prospect.scale**2 / trials + own), 1)
        tail = ndtr(-prospect.multiple)
        # The half turns a continuous quantile into one of whole counts, and back.
        ends = ((bdtrik(own, effective, share) + 0.5) / effective for own in (tail, 1 - tail))
        lower, upper = (np.clip(np.ceil(end * trials - 0.5 - 1e-9), 0, trials) for end in ends)
        is_none_likely = (1 - share) ** effective > tail
        return np.where(is_none_likely & (trials > 0), 0, lower / trials), upper / trials
