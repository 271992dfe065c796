"""Policy objectives, one value a sample, to be maximised. Every tensor has shape ``[B]``."""

import numpy as np
import torch
from torch import Tensor

# PPO's ε, or the pair (ε below 1, ε above 1).
ClipRange = float | tuple[float, float]


def clipped_objective(ratio: Tensor, advantages: Tensor, clip_range: ClipRange) -> Tensor:
    """PPO's min(δA, clip(δ, 1 − ε, 1 + ε)A), for the ratio δ = π/π_old (arXiv 1707.06347).

    >>> clipped_objective(torch.tensor([2.0, 2.0]), torch.tensor([1.0, -1.0]), 0.25).tolist()
    [1.25, -2.0]
    """
    clipped = torch.clamp(ratio, *_limits(clip_range))
    return torch.min(advantages * ratio, advantages * clipped)


def gppo_objective(
    log_ratio: Tensor,
    advantages: Tensor,
    clip_range: ClipRange,
    beta_low: float = 0.5,
    beta_high: float = 1.0,
) -> Tensor:
    """Clipping that keeps a bounded gradient (GPPO, arXiv 2509.20712).

    With δ = exp(log_ratio) and sg = stop gradient: β₁(1 − ε)·δ/sg(δ)·A where δ < 1 − ε and A < 0;
    β₂(1 + ε)·δ/sg(δ)·A where δ > 1 + ε and A > 0; otherwise δA. Zero betas give PPO's gradient.
    As in SB3's PPO there is no dual clip (arXiv 1912.09729), so δA is unbounded where A < 0.
    """
    with torch.no_grad():
        weight = ratio = log_ratio.exp()
        low, high = _clipped_sides(ratio, advantages, clip_range)
        lowest, highest = _limits(clip_range)
        weight = weight.masked_fill(low, beta_low * lowest)
        weight = weight.masked_fill(high, beta_high * highest)
    # δ/sg(δ) in logs, so that a ratio that underflows to 0 gives no NaN.
    return weight * advantages * (log_ratio - log_ratio.detach()).exp()


def covariance_terms(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """c = (log π − its mean)(A − its mean), with no gradient (arXiv 2505.22617).

    Its mean predicts the entropy that a policy-gradient step loses.

    >>> covariance_terms(torch.tensor([-1.0, -3.0]), torch.tensor([4.0, 0.0])).tolist()
    [2.0, 2.0]
    """
    log_probs = log_probs.detach()
    return (log_probs - log_probs.mean()) * (advantages - advantages.mean())


def clip_cov_mask(
    log_probs: Tensor,
    ratio: Tensor,
    advantages: Tensor,
    clip_range: ClipRange,
    fraction: float,
    generator: np.random.Generator,
    bounds: tuple[float, float] = (1.0, 5.0),
) -> Tensor:
    """Clip-Cov (arXiv 2505.22617): 0 for the samples whose gradient is dropped, else 1.

    A ``fraction`` of the batch, and at least one sample, is drawn from the samples that PPO leaves
    unclipped and whose `covariance_terms` lie strictly within ``bounds``.
    """
    terms = covariance_terms(log_probs, advantages)
    low, high = _clipped_sides(ratio.detach(), advantages, clip_range)
    eligible = np.flatnonzero(((terms > bounds[0]) & (terms < bounds[1]) & ~(low | high)).cpu())
    mask = torch.ones_like(terms)
    mask[generator.permutation(eligible)[: _count(fraction, len(terms))]] = 0
    return mask


def kl_cov_penalty(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, fraction: float
) -> Tensor:
    """KL-Cov (arXiv 2505.22617): |log π − log π_old| on the top samples by covariance, else 0.

    The top is a ``fraction`` of the batch, and at least one sample. The objective is the
    unclipped δA minus this.
    """
    terms = covariance_terms(log_probs, advantages)
    top = terms.topk(_count(fraction, len(terms)), sorted=False).indices
    return (log_probs - old_log_probs).abs() * torch.zeros_like(terms).index_fill_(0, top, 1)


def boost_head(
    log_probs: Tensor, head_log_probs: Tensor, advantages: Tensor, boost: float = 0.2
) -> Tensor:
    """Give one action head the advantage A + boost·|A| (arXiv 2509.03646).

    Returns log π + boost·sign(A)·(log π_head − sg(log π_head)). Its value is still log π, so
    ratios and clipping are unchanged; in any objective the head's gradient is A(1 + boost·sign A).
    """
    return log_probs + boost * advantages.sign() * (head_log_probs - head_log_probs.detach())


def _clipped_sides(
    ratio: Tensor, advantages: Tensor, clip_range: ClipRange
) -> tuple[Tensor, Tensor]:
    lowest, highest = _limits(clip_range)
    return (ratio < lowest) & (advantages < 0), (ratio > highest) & (advantages > 0)


def _limits(clip_range: ClipRange) -> tuple[float, float]:
    below, above = clip_range if isinstance(clip_range, tuple) else (clip_range, clip_range)
    return 1 - below, 1 + above


def _count(fraction: float, samples: int) -> int:
    return max(1, int(fraction * samples)) if fraction > 0 else 0
