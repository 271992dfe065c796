"""RL Zoo's hyperparameters in a preset: translate them, or point to our way of saying them."""

import copy
from collections.abc import Mapping
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import as_number
from curriculum_gym.naming import is_dotted

_SCHEDULED = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")
_LINEAR_SCHEDULE = "stable_baselines3.common.utils.LinearSchedule"
_NOISE = (
    "Write the noise as 'action_noise: {type: stable_baselines3.common.noise.NormalActionNoise, "
    "mean: [0], sigma: [0.1]}' under 'algorithm', with a number for each action."
)
_OUR_WAY = {
    "n_timesteps": "Use the top-level key 'steps'.",
    "n_envs": "Use env.n_envs, as in 'env: {id: Hopper-v5, n_envs: 4}'.",
    "normalize": "Use env.normalize, as in 'env: {id: Hopper-v5, normalize: true}'.",
    "env_wrapper": "Use env.wrappers, a list of names or of '{type: module.Class, ...}'.",
    "vec_env_wrapper": "Presets wrap single envs. List such wrappers under env.wrappers.",
    "env_kwargs": "Use env.kwargs.",
    "monitor_kwargs": "A run adds its own monitor. Remove the key.",
    "callback": "Use the top-level key 'callbacks', a list of '{type: module.Class, ...}'.",
    "noise_type": _NOISE,
    "noise_std": _NOISE,
}


def with_frame_stack(data: Mapping[str, Any]) -> dict[str, Any]:
    """A preset, with ``frame_stack`` moved under ``env`` from where RL Zoo's entries have it."""
    data = copy.deepcopy(dict(data))
    algorithm = data.get("algorithm")
    is_known = isinstance(algorithm, dict) and not is_dotted(str(algorithm.get("type")))
    for place in (data["algorithm"] if is_known else {}, data):
        if "frame_stack" in place and isinstance(data.get("env"), dict):
            data["env"]["frame_stack"] = place.pop("frame_stack")
    return data


def check_top_level(data: Mapping[str, Any]) -> None:
    """Refuse RL Zoo's keys among a preset's own, and a file of RL Zoo's."""
    for key, value in data.items():
        if key in _OUR_WAY:
            raise CurriculumError(f"{key}: {_OUR_WAY[key]}")
        if "env" not in data and key != "algorithm" and _is_entry(value):
            raise CurriculumError(
                f"This is in RL Zoo's format. Write 'env: {key}', give n_timesteps as 'steps', and "
                "put the hyperparameters under 'algorithm', beside 'type: PPO' or another."
            )


def translated(algorithm: Mapping[str, Any]) -> dict[str, Any]:
    """An algorithm's settings, with ``lin_0.001`` as the schedule that it stands for."""
    settings = dict(algorithm)
    is_users = is_dotted(settings["type"])
    for key, value in algorithm.items():
        text = value if isinstance(value, str) else ""
        if key in _OUR_WAY and not is_users:
            raise CurriculumError(f"{key}: {_OUR_WAY[key]}")
        if key == "action_noise" and value is not None and not _builds_object(value):
            raise CurriculumError(f"{key}: {_NOISE}")
        if text.startswith("dict("):
            raise CurriculumError(
                f"{key}: Python is not evaluated here. Write it as YAML, like "
                "{net_arch: [64, 64], activation_fn: ReLU}."
            )
        if key in _SCHEDULED and text.startswith("lin_") and (start := as_number(text[4:])):
            settings[key] = {"type": _LINEAR_SCHEDULE, "start": start, "end": 0, "end_fraction": 1}
    return settings


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and "n_timesteps" in value


def _builds_object(value: Any) -> bool:
    return isinstance(value, dict) and is_dotted(str(value.get("type")))
