"""How much a level is worth playing again, as pure functions over arrays of levels."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def value_error(advantages: ArrayLike) -> float:
    """The mean of |Âₜ| over an episode's advantages ``[T]`` (Jiang et al., arXiv 2010.03934).

    With generalised advantage estimation, Âₜ is the error of the agent's value at step t.

    >>> value_error([0.5, -1.5])
    1.0
    """
    return float(np.abs(advantages).mean())


def positive_value_error(advantages: ArrayLike) -> float:
    """The mean of max(Âₜ, 0) over an episode's advantages ``[T]``.

    It counts only what went better than expected, and so estimates the agent's regret (Jiang et
    al., arXiv 2110.02439).

    >>> positive_value_error([0.5, -1.5])
    0.25
    """
    return float(np.maximum(advantages, 0).mean())


def rank_weights(scores: ArrayLike, temperature: float) -> Array:
    """P ∝ rank^(−1/β) for scores ``[L]``, where the highest has rank 1 and β is the temperature.

    Equal scores share the weight of their ranks equally, so their order does not matter.

    >>> rank_weights([0.1, 0.9, 0.5], temperature=1) * 11
    array([2., 6., 3.])
    """
    _, group, sizes = np.unique(np.negative(scores), return_inverse=True, return_counts=True)
    by_rank = np.arange(1.0, len(group) + 1) ** (-1 / temperature)
    shared = np.add.reduceat(by_rank, np.cumsum(sizes) - sizes) / sizes
    return shared[group] / by_rank.sum()


def replay_probabilities(by_score: Array, ages: ArrayLike, staleness: float) -> Array:
    """P = (1 − ρ)·by_score + ρ·age / Σ age, all ``[L]`` (Jiang et al., arXiv 2010.03934).

    A level's age is the number of episodes since it was played. The share ρ, ``staleness``, goes
    to old levels, whose scores may no longer be true.

    >>> replay_probabilities(np.array([1.0, 0.0]), [1, 3], staleness=0.4)
    array([0.7, 0.3])
    """
    total = np.sum(ages)
    return (1 - staleness) * by_score + staleness * np.divide(ages, total) if total else by_score
