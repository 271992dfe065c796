"""Rebuild a run's agent, and score it. Nothing here unpickles."""

import copy
import json
import pickle
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from curriculum_gym.callbacks.acting import check_finite_weights
from curriculum_gym.callbacks.episodes import EpisodeRecord, summarize
from curriculum_gym.callbacks.evaluation import teachers_of
from curriculum_gym.callbacks.normalizers import STATISTICS, load_statistics, pooled_statistics
from curriculum_gym.callbacks.randomness import isolated
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import TEMPERATURE, Task
from curriculum_gym.core.task_sets import distinct, target_set
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import combined_targets
from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.zoo.building import agent_building
from curriculum_gym.zoo.building.env_building import make_env
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.evaluating.metrics import env_metrics, episode_metrics
from curriculum_gym.zoo.evaluating.video import record
from curriculum_gym.zoo.storage.normalizer_file import load_normalizer, scales_observations
from curriculum_gym.zoo.storage.run_folder import CONFIG, RunFolder, normalizer_of

# The model's attribute that holds the statistics of a NormalizeObservation among env.wrappers.
SAVED_STATISTICS = "observation_statistics"


def figures(env: VecEnv, records: Sequence[EpisodeRecord]) -> dict[str, float]:
    """Returns, success, pass@k and the env's own metrics. The env's cannot replace ours."""
    ours = summarize(records) | episode_metrics(records)
    return ours | env_metrics(env, records) | ours


def prepared_teachers(callbacks: Sequence[BaseCallback], env: VecEnv) -> list[Teacher]:
    """Copies of the callbacks' teachers that know their targets in ``env``."""
    teachers = copy.deepcopy(teachers_of(callbacks))
    offers: dict[str, Any] = {"has_agent": True, "has_critic": True, "has_steps": True}
    return Driver(teachers, [*env_parameters(env), TEMPERATURE], horizon=2**62, **offers).teachers


def targets_of(teachers: Sequence[Teacher], task: Mapping[str, float] | None = None) -> list[Task]:
    """The teachers' targets, with ``task``'s values in place of theirs."""
    return distinct([target | dict(task or {}) for target in combined_targets(teachers)])


def count_episodes(targets: Sequence[Task], episodes: int) -> int:
    """The episodes of an evaluation on ``targets`` that asks for at least ``episodes``."""
    chosen = target_set(targets, episodes)
    return len(chosen.tasks) * chosen.episodes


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


def saved_attribute(file: Path, name: str) -> Any:
    """An attribute of a saved model that is plain JSON in its zip, or None."""
    with zipfile.ZipFile(file) as archive, suppress(KeyError, TypeError, ValueError):
        return json.loads(archive.read("data"))[name]
    return None


@contextmanager
def opened_agent(folder: RunFolder, file: Path) -> Iterator[tuple[BaseAlgorithm, list[Teacher]]]:
    """The agent, rebuilt from config.yaml and ``file``'s weights, and the run's teachers."""
    preset = folder.preset()
    # Some agents check their batch sizes against the number of envs that they trained on.
    with closing(agent_building.make_training_env(_in_one_process(preset))) as home:
        model = agent_building.make_model(preset, home, read_weights(file))
        load_weights(model, file, folder.path / CONFIG)
        if isinstance(rate := saved_attribute(file, "exploration_rate"), float):
            model.exploration_rate = rate  # type: ignore[attr-defined]  # A new DQN never explores.
        yield model, prepared_teachers(agent_building.make_callbacks(preset), home)


@contextmanager
def opened_run(
    folder: RunFolder, file: Path, episodes: int, task: Mapping[str, float]
) -> Iterator[tuple[BaseAlgorithm, VecEnv]]:
    """The run's agent, and envs on its first target."""
    with (
        opened_agent(folder, file) as (model, teachers),
        closing(agent_building.make_evaluation_env(folder.preset().env, episodes)) as env,
    ):
        if target := targets_of(teachers, task)[0]:
            env.env_method("pin_task", target)
        yield model, env


def film(
    model: BaseAlgorithm, preset: Preset, episode: EpisodeRecord, file: Path, deterministic: bool
) -> None:
    """Record an episode from the task and the seed of ``episode``."""
    normalizer, home = model.get_vec_normalize_env(), model.get_env()

    def make() -> gym.Env[Any, Any]:
        env = make_env(preset.env, render_mode="rgb_array")
        if episode.task:
            env.get_wrapper_attr("pin_task")(episode.task)
        if home and (statistics := pooled_statistics(home)):
            load_statistics(DummyVecEnv([lambda: env]), statistics, frozen=True)
        return env

    with isolated(model, episode.seed):
        record(
            model,
            make,
            file,
            deterministic=deterministic,
            seed=episode.seed,
            normalize_observation=normalizer.normalize_obs if normalizer else None,
        )


def _in_one_process(preset: Preset) -> Preset:
    vec = "dummy" if preset.env.vec == "subprocess" else preset.env.vec
    return preset.model_copy(update={"env": preset.env.model_copy(update={"vec": vec})})
