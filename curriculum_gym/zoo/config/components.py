"""Read the algorithm and callbacks of a preset, and check what can be without importing them."""

import math
from collections.abc import Mapping
from typing import Any

from curriculum_gym.errors import CurriculumError, check_count, check_number, located
from curriculum_gym.files import with_numbers
from curriculum_gym.naming import split_type
from curriculum_gym.zoo.config import rl_zoo

SET_BY_THE_RUN = {
    "env": "Describe the env under the top-level key 'env'.",
    "seed": "Use the top-level key 'seed', or --seed.",
    "tensorboard_log": "The run folder always gets TensorBoard logs. Remove the key.",
}

# So that `sac` and `SAC` make the same config.yaml. Other names are found when they are imported.
ALGORITHMS = (
    *("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3"),
    *("ARS", "CrossQ", "MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO"),
    *("ASAC", "FastSAC", "GRPO", "StabilizedPPO"),
)
TEACHING_CALLBACKS = ("CurriculumCallback", "DifficultyGateCallback", "MEWCallback")
CALLBACKS = (*TEACHING_CALLBACKS, "EntropyCallback", "FrictionCallback", "TargetEvalCallback")
_COUNTS = ("batch_size", "buffer_size", "n_steps", "n_epochs", "target_update_interval")
_SHARES = ("gamma", "gae_lambda", "tau")


def read_algorithm(spec: Any) -> dict[str, Any]:
    """The algorithm's settings, with numbers as numbers and its name as the library spells it."""
    settings = rl_zoo.translated(_read(spec, ALGORITHMS))
    for key, value in settings.items():
        if key in SET_BY_THE_RUN:
            raise CurriculumError(f"{key}: {SET_BY_THE_RUN[key]}")
        if key in _COUNTS and value is not None:
            settings[key] = check_count(key, value)
        elif key == "train_freq":
            check_count(key, value[0] if isinstance(value, list) and value else value)
        elif key in _SHARES:
            check_number(key, value, 0, 1)
        elif key == "learning_rate" and not isinstance(value, dict):
            check_number(key, value, 0)
    return settings


def read_callback(spec: Any) -> dict[str, Any]:
    """``Name`` or ``{type: Name, ...}``, as the latter."""
    return _read(spec, CALLBACKS)


def read_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A class's arguments, with quoted numbers, ``"true"`` and ``"false"`` as what they spell."""
    arguments = with_numbers(settings)
    for key, value in arguments.items():
        with located(key):
            if isinstance(value, float) and math.isnan(value):
                raise CurriculumError("Give a number, not NaN.")
        if isinstance(value, str) and value.lower() in ("true", "false"):
            arguments[key] = value.lower() == "true"
    return arguments


def _read(spec: Any, known: tuple[str, ...]) -> dict[str, Any]:
    name, settings = split_type(spec)
    spelling = next((one for one in known if one.lower() == name.strip().lower()), name)
    return {"type": spelling, **read_arguments(settings)}
