"""Stacks of the latest observations, and a convolutional network that reads them."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import StackedObservations


class FrameStack(gym.Wrapper[Any, Any, Any, Any]):
    """RL Zoo's ``frame_stack``: SB3's `VecFrameStack`, for one env."""

    def __init__(self, env: gym.Env[Any, Any], count: int) -> None:
        super().__init__(env)
        self._stack: Any = StackedObservations(1, count, env.observation_space)  # type: ignore[arg-type]
        self.observation_space = self._stack.stacked_observation_space

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return _only_row(self._stack.reset(_as_batch(observation))), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return _only_row(self._stack.update(_as_batch(observation), [False], [{}])[0]), *rest


def _as_batch(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _as_batch(part) for key, part in observation.items()}
    return np.asarray(observation)[None]


def _only_row(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _only_row(part) for key, part in batch.items()}
    return batch[0].copy()


def is_image_stack(space: spaces.Space[Any]) -> bool:
    """Whether it is Gymnasium's ``FrameStackObservation`` of images that have a channel axis."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 4 or space.dtype != np.uint8:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


class StackedFramesCNN(NatureCNN):
    """`NatureCNN` on ``[frames, H, W, C]`` or ``[frames, C, H, W]``. Saved models name it here."""

    def __init__(self, observation_space: spaces.Box, features_dim: int = 512) -> None:
        frames, *image = observation_space.shape
        channel_axis = int(np.argmin(image))
        channels = frames * image.pop(channel_axis)
        super().__init__(spaces.Box(0, 255, (channels, *image), np.uint8), features_dim)
        self._channel_axis = 2 + channel_axis

    def forward(self, observations: th.Tensor) -> th.Tensor:
        # SB3 scales only what it takes for an image.
        return super().forward(observations.movedim(self._channel_axis, 2).flatten(1, 2) / 255)
