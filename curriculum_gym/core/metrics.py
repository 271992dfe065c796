"""Scores of yes-or-no outcomes, for episodes and for a language model's answers alike."""

import math
from typing import Any

import numpy as np

from curriculum_gym.errors import CurriculumError, check_count


def pass_at_k(tries: int, successes: int, k: int) -> float:
    """1 − C(n − c, k)/C(n, k): the chance that k of n tries, c of them successes, hold a success.

    >>> pass_at_k(tries=4, successes=1, k=2)
    0.5
    """
    n, c = check_count("tries", tries), check_count("successes", successes, 0)
    if (k := check_count("k", k)) > n or c > n:
        raise CurriculumError(
            f"pass@{k} is undefined for {c} successes in {n} tries. Make more tries."
        )
    return 1 - math.comb(n - c, k) / math.comb(n, k)


def brier_reward(confidence: Any, outcome: Any) -> Any:
    """y − (q − y)², for a confidence q stated before the outcome y (arXiv 2507.16806).

    Both are numbers from 0 to 1, or arrays of them. An honest q earns most, and a right answer
    never earns less than a wrong one.

    >>> brier_reward(0.75, True), brier_reward([0.75, 0.5], [False, True]).tolist()
    (0.9375, [-0.5625, 0.75])
    """
    if isinstance(confidence, float) and isinstance(outcome, bool):  # An env's step: no arrays.
        is_valid = 0 <= confidence <= 1
    else:
        confidence, outcome = np.asarray(confidence, float), np.asarray(outcome, float)
        is_valid = all(((one >= 0) & (one <= 1)).all() for one in (confidence, outcome))
    if not is_valid:
        raise CurriculumError("A confidence and an outcome lie from 0 to 1. Write 70% as 0.7.")
    return outcome - (confidence - outcome) ** 2
