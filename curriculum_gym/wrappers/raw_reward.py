"""Weigh and add up an env's own reward, beneath the wrappers that rescale or record it."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from curriculum_gym.core.raw_rewards import ENDED, FORCES, RETURN, STEPS, Totals
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.adapters import Env, layers
from curriculum_gym.wrappers.reward_weights import RewardWeights, Transition
from curriculum_gym.wrappers.step_info import StepInfo

RESCALERS = (gym.wrappers.NormalizeReward, gym.wrappers.ClipReward, gym.wrappers.TransformReward)
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class RawReward(gym.Wrapper[Any, Any, Any, Any]):
    """Applies the reward weights, if there are any, and reports the episode's `Totals`."""

    def __init__(self, env: Env, weights: RewardWeights | None, has_forces: bool) -> None:
        super().__init__(env)
        self._weights, self._has_forces = weights, has_forces
        self._observation: Any = None
        self._so_far: tuple[Any, ...] = Totals()

    @property
    def raw_tally(self) -> Totals:
        """The episode so far."""
        return Totals(*self._so_far)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        # The CurriculumWrapper's own entry in the spec builds this layer again.
        return self.env.spec

    def __str__(self) -> str:
        # Stored pilot runs know their env by this text.
        return f"<_Weighted{self.env}>" if self._weights else str(self.env)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._observation, info = self.env.reset(**arguments)
        self._so_far = Totals()
        return self._observation, info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = StepInfo(info)
        if self._weights:
            step = Transition(self._observation, action, observation, reward, info)  # type: ignore[arg-type]
            reward, info["forces"] = self._weights.weigh(step)
            self._observation = observation
        steps, total, forces, ended = self._so_far
        if ended:  # A wrapper further in resets the env by itself.
            steps, total, forces = 0, 0.0, 0.0
        try:
            total += float(reward)
        except TypeError:
            raise CurriculumError(
                f"The env's reward is {reward!r}, not a scalar. Make one number of its parts with "
                "reward_weights={'gain': lambda step: step.reward[0], ...}."
            ) from None
        info[RETURN], info[STEPS] = total, steps + 1
        if self._has_forces:
            info[FORCES] = forces = forces + np.asarray(info.get("forces", 0.0))
        if ended := terminated or truncated:
            info[ENDED] = True
        elif ENDED in info:  # It is of a wrapper further in, whose episode is not this one.
            del info[ENDED]
        self._so_far = steps + 1, total, forces, ended
        return observation, reward, terminated, truncated, info


def install(env: Env, weights: RewardWeights | None, has_forces: bool) -> tuple[Env, RawReward]:
    """Put a `RawReward` into ``env``'s wrappers. Return the outermost layer, and the new one.

    It goes beneath Gymnasium's and SB3's reward wrappers, and weights also go beneath any wrapper
    that records returns. Any other wrapper is taken to be part of the env.
    """
    above: Any = None
    for layer in layers(env):
        if isinstance(layer, RawReward):
            break
        rescales = isinstance(layer, RESCALERS) or type(layer).__name__ == "ClipRewardEnv"
        if rescales or (
            weights and isinstance(layer, gym.Wrapper) and hasattr(layer, "episode_returns")
        ):
            above = layer
    raw = RawReward(above.env if above else env, weights, has_forces)
    if above is None:
        return raw, raw
    above.env = raw
    return env, raw
