"""The options that `StabilizedPPO` and `StabilizedGRPOTrainer` share, and their objective."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from curriculum_gym.agents.ppo import objectives
from curriculum_gym.errors import CurriculumError, check_count, check_number


class Stabilizers:
    """A mixin. The options are plain attributes, so that SB3 saves them with the model."""

    def _set_stabilizers(
        self,
        clip_cov: float,
        clip_cov_bounds: Sequence[float],
        kl_cov: float,
        kl_cov_coef: float,
        gppo: bool | Sequence[float] | None,
        actor_curiosity: float,
        curiosity_until: int | None,
    ) -> None:
        self.clip_cov = check_number("clip_cov", clip_cov, 0, 1)
        self.clip_cov_bounds = _pair("clip_cov_bounds", clip_cov_bounds, -math.inf)
        self.kl_cov = check_number("kl_cov", kl_cov, 0, 1)
        self.kl_cov_coef = check_number("kl_cov_coef", kl_cov_coef, 0)
        self.gppo = None
        if gppo is not False and gppo is not None:
            self.gppo = _pair("gppo", (0.5, 1.0) if gppo is True else gppo, 0)
        self.actor_curiosity = check_number("actor_curiosity", actor_curiosity, 0)
        if curiosity_until is not None:
            curiosity_until = check_count("curiosity_until", curiosity_until)
        self.curiosity_until = curiosity_until

    def _check_stabilizers(self) -> None:
        if self.kl_cov and (self.clip_cov or self.gppo):
            raise CurriculumError(
                "kl_cov replaces clipping, which clip_cov and gppo modify. Use one or the other."
            )
        if self.clip_cov_bounds[0] >= self.clip_cov_bounds[1]:
            raise CurriculumError(f"clip_cov_bounds is {self.clip_cov_bounds}. Give (low, high).")

    def _is_curious(self, step: int) -> bool:
        return self.curiosity_until is None or step <= self.curiosity_until

    def _stabilized_objective(
        self,
        log_probs: Tensor,
        old_log_probs: Tensor,
        log_ratio: Tensor,
        advantages: Tensor,
        clip_range: objectives.ClipRange,
        generator: np.random.Generator,
    ) -> Tensor:
        """One value a sample, to be maximised. ``log_ratio`` may carry a head's boost."""
        if self.kl_cov:
            penalty = objectives.kl_cov_penalty(log_probs, old_log_probs, advantages, self.kl_cov)
            return log_ratio.exp() * advantages - self.kl_cov_coef * penalty
        if self.gppo:
            objective = objectives.gppo_objective(log_ratio, advantages, clip_range, *self.gppo)
        else:
            objective = objectives.clipped_objective(log_ratio.exp(), advantages, clip_range)
        if not self.clip_cov:
            return objective
        ratio, (low, high) = log_ratio.detach().exp(), self.clip_cov_bounds
        return objective * objectives.clip_cov_mask(
            log_probs, ratio, advantages, clip_range, self.clip_cov, generator, (low, high)
        )


def _pair(name: str, value: Any, low: float) -> list[float]:
    if isinstance(value, str) or not isinstance(value, Sequence) or len(value) != 2:
        raise CurriculumError(f"{name} must be two numbers, like [0.5, 1], not {value!r}.")
    return [check_number(name, number, low) for number in value]
