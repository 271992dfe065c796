"""Statistics over seeds, after Agarwal et al., "Deep RL at the Edge of the Statistical Precipice".

Everything random is seeded, so the same runs give the same figures.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from curriculum_gym.zoo.reporting.traces import Array, Trace

SIGNIFICANCE = 0.05
MIN_SEEDS = 3
_RESAMPLES = 2000
# How many numbers one batch of resamples may hold, so that memory does not grow with the seeds.
_BATCH_SIZE = 1_000_000
# Past this many pairs of runs, the normal approximation stands in for counting their orders.
_MAX_EXACT_PAIRS = 900
# Stands for infinity where percentiles are interpolated. No run has this many timesteps.
_NEVER = 1e100


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN if there were too few seeds for one."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def interquartile_mean(scores: ArrayLike, axis: int = -1) -> Array:
    """The mean of what is left without the lowest and highest quarter, rounded down.

    >>> float(interquartile_mean([-100, 1, 2, 3, 4, 5, 6, 900]))
    3.5
    """
    return stats.trim_mean(scores, 0.25, axis=axis)


def difference_of_iqms(first: ArrayLike, second: ArrayLike, axis: int = -1) -> Array:
    """The interquartile mean of ``first``, less that of ``second``."""
    return interquartile_mean(first, axis) - interquartile_mean(second, axis)


def probability_of_improvement(first: ArrayLike, second: ArrayLike, axis: int = -1) -> Array:
    """P(X > Y) + P(X = Y)/2, for a run X of ``first`` and a run Y of ``second``.

    It is U/(mn) for m and n runs, where U = R − m(m + 1)/2 and R sums the ranks of ``first``.

    >>> float(probability_of_improvement([1, 3], [1, 2]))
    0.625
    """
    x, y = (np.moveaxis(np.asarray(sample), axis, -1) for sample in (first, second))
    m, n = x.shape[-1], y.shape[-1]
    ranks = stats.rankdata(np.concatenate([x, y], axis=-1), axis=-1)
    return (ranks[..., :m].sum(axis=-1) - m * (m + 1) / 2) / (m * n)


def bootstrap(statistic: Callable[..., Array], *samples: Array) -> tuple[Array, Array, Array]:
    """A statistic and the ends of its 95% percentile interval. Seeds lie on the last axis."""
    value = statistic(*samples)
    if min(sample.shape[-1] for sample in samples) < MIN_SEEDS:
        return value, value * np.nan, value * np.nan
    batch = int(np.clip(_BATCH_SIZE // sum(sample.size for sample in samples), 1, 250))
    result = stats.bootstrap(
        samples, statistic, n_resamples=_RESAMPLES, batch=batch, axis=-1, method="percentile", rng=0
    )
    return value, result.confidence_interval.low, result.confidence_interval.high


def estimate(statistic: Callable[..., Array], *samples: Array) -> Estimate:
    """As `bootstrap`, for one score a seed."""
    return Estimate(*map(float, bootstrap(statistic, *samples)))


def steps_to_threshold(curve: Trace, threshold: float) -> float:
    """When an evaluation first reached ``threshold``: infinity if none did, NaN if none ran."""
    reached = curve.steps[curve.values >= threshold]
    return float(np.min(reached, initial=math.inf)) if curve.steps.size else math.nan


def median_time(times: Array) -> Estimate:
    """The time by which half of the runs had arrived, where infinity is a run that never did.

    Such runs count as later than all others, so the value or an end of its interval is infinite
    where they decide it.

    >>> median_time(np.array([10, 20, math.inf]))
    Estimate(value=20.0, low=10.0, high=inf)
    """
    median = functools.partial(np.quantile, q=0.5, method="inverted_cdf")
    last = times[np.isfinite(times)].max(initial=0)
    ends = estimate(median, np.minimum(times, _NEVER))
    return Estimate(*(math.inf if end > last else end for end in ends))


def area_under(curve: Trace, start: float, end: float) -> float:
    """∫ curve dt / (end − start): the mean height between two timesteps, by the trapezoid rule.

    >>> area_under(Trace(np.array([0.0, 10, 40]), np.array([0.0, 8, 8])), 0, 20)
    6.0
    """
    steps = np.unique(np.clip([start, *curve.steps, end], start, end))
    return float(np.trapezoid(curve.at(steps), steps) / (end - start))


def rank_test(first: Array, second: Array) -> float:
    """The two-sided p-value of Mann and Whitney's test that neither arm tends to score higher."""
    if min(len(first), len(second)) < 2:
        return 1.0
    if len(first) * len(second) > _MAX_EXACT_PAIRS:
        # SciPy has no p-value for runs that all tie.
        p_value = stats.mannwhitneyu(first, second, method="asymptotic").pvalue
        return float(np.nan_to_num(p_value, nan=1.0))
    # Success rates tie often, and the exact tables assume no ties.
    tied = len(np.unique([*first, *second])) < len(first) + len(second)
    method = stats.PermutationMethod(n_resamples=20_000, batch=2000, rng=0) if tied else "exact"
    return float(stats.mannwhitneyu(first, second, method=method).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, so that many comparisons together keep one chance of a false claim.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]
    """
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1.0)[np.argsort(order)].tolist()


def can_tell(first_seeds: int, second_seeds: int, comparisons: int) -> bool:
    """Whether the test would call a clean sweep, every run above every run, more than chance."""
    orders = math.comb(first_seeds + second_seeds, first_seeds)
    enough = min(first_seeds, second_seeds) >= MIN_SEEDS
    return enough and 2 * comparisons / SIGNIFICANCE <= orders


def seeds_needed(comparisons: int) -> int:
    """The fewest seeds for each arm with which any result could be conclusive.

    >>> seeds_needed(1), seeds_needed(3), seeds_needed(10)
    (4, 5, 6)
    """
    return next(seeds for seeds in itertools.count(1) if can_tell(seeds, seeds, comparisons))
