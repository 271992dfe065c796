"""Rebuild a run's agent from its settings and weights, to score it or to film it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from curriculum_gym.callbacks import episodes
from curriculum_gym.callbacks.episodes import EpisodeRecord, TaskScore
from curriculum_gym.callbacks.normalizers import load_statistics, pooled_statistics
from curriculum_gym.callbacks.pinning import pin_task
from curriculum_gym.callbacks.randomness import isolated
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.success import check_success
from curriculum_gym.core.task_sets import TARGET, TaskSet, build_set, build_sets
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import combined_targets
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building import agent_building
from curriculum_gym.zoo.building.env_building import make_env
from curriculum_gym.zoo.config.evaluation import EvalSettings
from curriculum_gym.zoo.config.preset import EnvSettings
from curriculum_gym.zoo.evaluating.metrics import all_metrics
from curriculum_gym.zoo.evaluating.video import record
from curriculum_gym.zoo.storage.model_files import load_weights
from curriculum_gym.zoo.storage.run_folder import BEST_MODEL, CONFIG, RunFolder


class Evaluation(NamedTuple):
    """The metrics over all its episodes, the score on each task, and the episodes."""

    metrics: dict[str, float]
    scores: list[TaskScore]
    records: list[EpisodeRecord]


@dataclass(frozen=True)
class SavedAgent:
    """A run's agent, with its teachers prepared. ``is_best`` says that evaluations chose it."""

    model: BaseAlgorithm
    teachers: list[Teacher]
    env_settings: EnvSettings
    training_env: VecEnv
    is_best: bool

    def evaluate(
        self,
        settings: EvalSettings,
        *,
        task: Mapping[str, Any] | None = None,
        spec: Mapping[str, Any] | None = None,
        seed: int | None = None,
        is_map: bool = False,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> Evaluation:
        """Score the agent on its targets, or on another set of tasks.

        Args:
            settings: How many episodes, how the agent acts, and what a success is.
            task: Values to lay over the targets.
            spec: The set to score in place of the targets.
            seed: The first seed. By default, the run's own, unless those chose this model.
            is_map: Whether a target among the set's tasks is scored as it is among the targets.
            on_progress: Called with the seeds done and the seeds to do, of the set alone.
        """
        parameters = env_parameters(self.training_env)
        if not parameters and (task or (spec and "held_out" not in spec)):
            raise CurriculumError(
                "This run's env has no task parameters, so it has only one task. Leave out --task, "
                "--grid and --on, or declare some under env.wrapper in a new run."
            )
        targets = [target | dict(task or {}) for target in combined_targets(self.teachers)]
        success = check_success(settings.success, settings.min_return)

        def score(chosen: TaskSet, report: Callable[[int, int], None] | None = None) -> Evaluation:
            count = len(chosen.tasks) * chosen.episodes
            with closing(agent_building.make_evaluation_env(self.env_settings, count)) as env:
                pin_task(env, targets[0], self.training_env)
                records = episodes.run_episodes(
                    self.model,
                    env,
                    chosen,
                    deterministic=settings.deterministic,
                    gamma=settings.gamma,
                    seed=episodes.HELD_OUT_SEED if seed is None and self.is_best else seed,
                    tries=settings.tries,
                    judge=episodes.judge_like(self.teachers, success, settings.min_return),
                    on_progress=report,
                )
                metrics = all_metrics(env, records)
            return Evaluation(metrics, episodes.by_task(records, chosen), records)

        on_targets = build_sets({}, parameters, targets, settings.episodes)[TARGET]
        if not spec:
            return score(on_targets)
        chosen = build_set(spec, parameters, on_targets.tasks, settings.episodes)
        known = score(on_targets).scores if is_map else []
        result = score(chosen, on_progress)
        return result._replace(scores=episodes.with_target_scores(result.scores, known))

    def film(self, episode: EpisodeRecord, file: Path, deterministic: bool) -> None:
        """Record an episode from the task and the seed of ``episode``."""
        normalizer = self.model.get_vec_normalize_env()

        def make() -> gym.Env[Any, Any]:
            env = make_env(self.env_settings, render_mode="rgb_array")
            if episode.task:
                env.get_wrapper_attr("pin_task")(episode.task)
            if statistics := pooled_statistics(self.training_env):
                load_statistics(DummyVecEnv([lambda: env]), statistics, frozen=True)
            return env

        with isolated(self.model, episode.seed):
            record(
                self.model,
                make,
                file,
                deterministic=deterministic,
                seed=episode.seed,
                normalize_observation=normalizer.normalize_obs if normalizer else None,
            )


@contextmanager
def open_agent(folder: RunFolder, file: Path) -> Iterator[SavedAgent]:
    """The agent of the run's config.yaml, with the weights in ``file``."""
    preset = folder.preset()
    if preset.env.vec == "subprocess":
        preset.env.vec = "dummy"
    # Some agents check their batch sizes against the number of envs that they trained on.
    with closing(agent_building.make_training_env(preset)) as env:
        model = agent_building.make_model_for(file, preset, env)
        load_weights(model, file, folder.path / CONFIG)
        teachers = agent_building.prepared_teachers(agent_building.make_callbacks(preset), env)
        yield SavedAgent(model, teachers, preset.env, env, file.name == BEST_MODEL)
