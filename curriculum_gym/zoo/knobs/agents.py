"""Choose a stock agent that suits an env's spaces."""

import importlib.util
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from curriculum_gym.errors import CurriculumError

N_ENVS = 8
# SB3's convolutional network takes nothing smaller.
_SMALLEST_IMAGE = 36
_DISCRETE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def stock_agent(env: gym.Env[Any, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A preset's ``algorithm``, and the keys of its ``env`` that prepare the observations.

    It is always PPO, which takes the most spaces, and keeps no old tasks in a replay buffer.
    """
    actions = env.action_space
    is_bounded = isinstance(actions, spaces.Box) and actions.is_bounded()
    if not is_bounded and not isinstance(actions, _DISCRETE):
        raise CurriculumError(
            f"No stock agent acts in {actions}. Make the actions discrete or a bounded Box, with "
            "a wrapper of your own: --set env.wrappers=[my_module.MyWrapper]."
        )
    is_masked = env.has_wrapper_attr("action_masks") and importlib.util.find_spec("sb3_contrib")
    algorithm: dict[str, Any] = {
        "type": "MaskablePPO" if is_masked else "PPO",
        **{"n_steps": 256, "batch_size": 256, "n_epochs": 4, "learning_rate": 1e-3},
        **({} if is_bounded else {"ent_coef": 0.01}),
    }
    space, wrappers = env.observation_space, list[Any]()
    parts = dict(space.items()) if isinstance(space, spaces.Dict) else {"": space}
    numeric = {key: part for key, part in parts.items() if _is_numeric(part)}
    if not numeric:
        raise CurriculumError(
            f"No stock agent reads {space}. Turn it into numbers, with a wrapper of your own: "
            "--set env.wrappers=[my_module.MyWrapper]."
        )
    if len(numeric) < len(parts):
        wrappers.append({"type": "FilterObservation", "filter_keys": list(numeric)})
    has_images = any(map(_is_image, numeric.values()))
    if has_images:
        algorithm["learning_rate"] = 2.5e-4
    elif not isinstance(space, spaces.Box) or len(space.shape) != 1:
        wrappers.append("FlattenObservation")
    # Standardising would blow up a one-hot state that is seldom seen.
    is_plain = has_images or all(isinstance(part, _DISCRETE) for part in numeric.values())
    settings = {"n_envs": N_ENVS, "normalize": {"norm_obs": False} if is_plain else True}
    return algorithm, ({"wrappers": wrappers} if wrappers else {}) | settings


def _is_numeric(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return all(map(_is_numeric, parts))
    return isinstance(space, (spaces.Box, *_DISCRETE))


def _is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) != 3:
        return False
    is_full_range = np.all(space.low == 0) and np.all(space.high == 255)
    return bool(is_full_range) and sorted(space.shape)[1] >= _SMALLEST_IMAGE
