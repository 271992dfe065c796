"""Bayesian inference about prompts' pass rates, as pure functions.

A prompt's pass rate is σ(θ), with θ = x·w + u: its features x under weights w that all prompts
share, plus an offset u of its own. Beliefs about w and u are Gaussian.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Standard deviations from the prior's mean, at which the posterior is summed.
_GRID = np.linspace(-7, 7, 113)


def as_measurement(
    mean: Array, variance: Array, passes: Array, tries: Array
) -> tuple[Array, Array]:
    """The Gaussian measurement z = θ + N(0, 1/τ) that says as much as ``passes`` in ``tries``.

    Under the prior N(mean, variance), it gives θ the same posterior mean and variance as the
    likelihood σ(θ)^passes (1 − σ(θ))^(tries − passes) does (assumed density filtering; Minka,
    2001). So a failure where failure was certain has τ near 0. All arrays are ``[rows]``.

    Returns:
        z and τ.
    """
    logits = mean[:, None] + np.sqrt(variance)[:, None] * _GRID
    density = passes[:, None] * logits - tries[:, None] * np.logaddexp(0, logits) - _GRID**2 / 2
    density = np.exp(density - density.max(axis=1, keepdims=True))
    density /= density.sum(axis=1, keepdims=True)
    after = (density * logits).sum(axis=1)
    spread = (density * (logits - after[:, None]) ** 2).sum(axis=1)
    # A group so large that its posterior falls between two points of the grid is not certain.
    spread = np.maximum(spread, variance * (_GRID[1] - _GRID[0]) ** 2 / 12)
    precision = np.maximum(1 / spread - 1 / variance, 1e-6)
    return mean + (after - mean) * (1 + 1 / (precision * variance)), precision


def kalman_update(
    weights: Array, covariance: Array, features: Array, errors: Array, noise: Array
) -> tuple[Array, Array]:
    """The posterior of w, given measurements y = X w + N(0, noise).

    P′ = (P⁻¹ + Xᵀ R⁻¹ X)⁻¹ and w′ = w + P′ Xᵀ R⁻¹ (y − X w), where R = diag(noise).

    Args:
        weights: The prior's mean w, ``[d]``.
        covariance: Its covariance P, ``[d, d]``.
        features: X, ``[rows, d]``.
        errors: y − X w, ``[rows]``.
        noise: Each measurement's variance, ``[rows]``.
    """
    weighted = features.T / noise
    system = np.eye(len(weights)) + covariance @ (weighted @ features)
    after = np.linalg.solve(system, covariance)
    return weights + after @ (weighted @ errors), (after + after.T) / 2


def upper_bound(count: int, tries: int) -> float:
    """The top of Wilson's interval of two standard errors, for a rate seen ``count`` in ``tries``.

    >>> upper_bound(0, 0), round(upper_bound(50, 100), 3)
    (1.0, 0.598)
    """
    return (count + 2 + 2 * (count * (tries - count) / max(tries, 1) + 1) ** 0.5) / (tries + 4)


def expected_rate(mean: Array, variance: Array) -> Array:
    """E σ(θ) ≈ σ(mean / √(1 + π variance / 8)), for θ ~ N(mean, variance) (MacKay, 1992).

    >>> expected_rate(np.array([0.0, 3.0]), np.array([4.0, 0.0])).round(3).tolist()
    [0.5, 0.953]
    """
    return np.exp(-np.logaddexp(0, -mean / np.sqrt(1 + np.pi * variance / 8)))
