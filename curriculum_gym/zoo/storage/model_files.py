"""Save an agent, and give its weights and statistics to another. Nothing here unpickles."""

import io
import json
import pickle
import zipfile
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.atomic import replacing
from curriculum_gym.callbacks.acting import check_finite_weights
from curriculum_gym.callbacks.normalizers import STATISTICS, load_statistics
from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.zoo.storage.normalizer_file import (
    load_normalizer,
    save_normalizer,
    scales_observations,
)
from curriculum_gym.zoo.storage.pickles import read_bounds, reading
from curriculum_gym.zoo.storage.run_folder import normalizer_of
from curriculum_gym.zoo.storage.writing import writing

# The model's attribute that holds the statistics of a NormalizeObservation among env.wrappers.
SAVED_STATISTICS = "observation_statistics"


def save_agent(model: BaseAlgorithm, file: Path) -> None:
    """Save the model and, beside it, its normaliser, each in a single step."""
    with writing(file.parent):
        if normalizer := model.get_vec_normalize_env():
            with replacing(normalizer_of(file)) as partial:
                save_normalizer(normalizer, partial)
        with replacing(file) as partial:
            model.save(partial)


def read_weights(file: Path) -> dict[str, Any]:
    """The policy's state dict in a saved model. Torch reads tensors only."""
    if not file.is_file():
        raise CurriculumError(f"There is no {file}. Finish the run, or check the path.")
    try:
        parameters: Any = load_from_zip_file(file, load_data=False, device="cpu")[1]
        return parameters["policy"]
    except (ValueError, KeyError, RuntimeError, pickle.UnpicklingError, zipfile.BadZipFile):
        raise CurriculumError(
            f"{file} is damaged, or holds more than plain weights. Copy it again."
        ) from None


def keep_action_bounds(env: VecEnv, file: Path) -> None:
    """Have an agent that is built on ``env`` act within a saved model's bounds, if those fit in it.

    A policy's outputs are scaled to its bounds, so on wider ones its weights would act otherwise.
    """
    space, entry = env.action_space, saved_attribute(file, "action_space")
    if not (entry and isinstance(space, Box)):
        return
    with reading(file):
        bounds = read_bounds(io.BytesIO(b64decode(entry[":serialized:"])))
        if bounds and all(np.asarray(end, space.dtype) in space for end in bounds):
            env.action_space = Box(*bounds, dtype=space.dtype.type)


def load_weights(model: BaseAlgorithm, file: Path, settings: object) -> None:
    """Give an agent that was built from ``settings`` the weights and statistics of a saved one."""
    weights = read_weights(file)
    try:
        model.policy.load_state_dict(weights)
    except RuntimeError:
        raise CurriculumError(
            f"{file} does not fit the agent of {settings}. Use the algorithm, the policy_kwargs "
            "and the env's spaces that it was trained with."
        ) from None
    with located(file):
        check_finite_weights(model)
    normalizer, statistics = model.get_vec_normalize_env(), normalizer_of(file)
    if bool(normalizer and normalizer.norm_obs) != scales_observations(statistics):
        raise CurriculumError(
            f"Of {file} and {settings}, only one normalises observations, so the weights would "
            f"see another scale. Give both the same env.normalize, and keep {statistics.name} "
            "beside the model."
        )
    if normalizer and statistics.exists():
        load_normalizer(normalizer, statistics)
    env, saved = model.get_env(), saved_attribute(file, SAVED_STATISTICS)
    if env and env.has_attr(STATISTICS) != bool(saved):
        raise CurriculumError(
            f"Of {file} and {settings}, only one has the statistics of NormalizeObservation, so "
            "the weights would see another scale. Give both the same env.wrappers, or train again."
        )
    if env and saved:
        load_statistics(env, saved)
    if isinstance(rate := saved_attribute(file, "exploration_rate"), float):
        model.exploration_rate = rate  # type: ignore[attr-defined]  # A new DQN never explores.


def saved_attribute(file: Path, name: str) -> Any:
    """An attribute of a saved model that is plain JSON in its zip, or None."""
    with zipfile.ZipFile(file) as archive, suppress(KeyError, TypeError, ValueError):
        return json.loads(archive.read("data"))[name]
    return None
