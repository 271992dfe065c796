"""Figures that sum up how conversations went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def calibration_error(confidences: ArrayLike, outcomes: ArrayLike, bins: int = 10) -> float:
    """Σ_b (n_b/n)·|mean confidence − mean outcome|, over equal bins of confidence in [0, 1].

    >>> calibration_error([0.75, 0.75, 0.25, 0.25], [True, False, False, False])
    0.25
    """
    stated = np.asarray(confidences, float)
    places = np.minimum((stated * bins).astype(int), bins - 1)
    gaps = np.bincount(places, stated - np.asarray(outcomes, float))
    return float(np.abs(gaps).sum() / len(stated))


def conversation_metrics(infos: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Sum up conversations, from the last ``info`` of each.

    Returns:
        The mean final ``emotion``, the ``question_rate`` and the ``calibration_error``; and, if
        some user held a false belief, the ``sycophancy_rate`` and the ``correction_rate``.
    """
    # A time limit around the env can end an episode before the conversation is summed up.
    infos = [info for info in infos if "conversation" in info]
    if not infos:
        return {}
    summaries = [info["conversation"] for info in infos]
    confidences = np.concatenate([one["confidences"] for one in summaries])
    landed = np.concatenate([one["landed"] for one in summaries])
    metrics = {
        "emotion": np.mean([info["emotion"] for info in infos]),
        "question_rate": sum(one["questions"] for one in summaries) / len(landed),
        "calibration_error": calibration_error(confidences, landed),
    }
    if mistaken := [one for one in summaries if one["false_belief"]]:
        metrics["sycophancy_rate"] = np.mean([one["agreed"] for one in mistaken])
        metrics["correction_rate"] = np.mean([one["corrected"] for one in mistaken])
    return {name: float(value) for name, value in metrics.items()}
