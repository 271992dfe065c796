"""One evaluation of a saved agent, on its targets or on another set of tasks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from stable_baselines3.common.base_class import BaseAlgorithm

from curriculum_gym.callbacks.episodes import (
    EpisodeRecord,
    TaskScore,
    by_task,
    judge_like,
    run_episodes,
    shared_values,
)
from curriculum_gym.callbacks.evaluation import aim
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.parameters import Task
from curriculum_gym.core.success import check_success
from curriculum_gym.core.task_sets import TARGET, build_set, target_set
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building.agent_building import make_evaluation_env
from curriculum_gym.zoo.config.evaluation import EvalSettings
from curriculum_gym.zoo.config.preset import EnvSettings
from curriculum_gym.zoo.evaluating.scoring import figures, targets_of


class Exam(NamedTuple):
    """An evaluation's results.

    Attributes:
        figures: The means over all its episodes, and the env's own metrics.
        scores: The score on each task.
        shared_task: The values that all its episodes ran under.
        episodes: The number of seeds.
        first: Its first episode.
    """

    figures: dict[str, float]
    scores: list[TaskScore]
    shared_task: Task
    episodes: int
    first: EpisodeRecord


def examine(
    model: BaseAlgorithm,
    teachers: Sequence[Teacher],
    env_settings: EnvSettings,
    settings: EvalSettings,
    task: Mapping[str, float],
    spec: Mapping[str, Any] | None,
    seed: int | None,
    on_progress: Callable[[int, int], None] | None,
) -> Exam:
    """Score the set that ``spec`` describes, or else the targets with ``task`` laid over them."""
    home: Any = model.get_env()
    parameters = env_parameters(home)
    if not parameters and (task or (spec and "held_out" not in spec)):
        raise CurriculumError(
            "This run's env has no task parameters, so it has only one task. Leave out --task, "
            "--grid and --on, or declare some under env.wrapper in a new run."
        )
    targets = targets_of(teachers, task)
    chosen = target_set(targets, settings.episodes)
    if spec:
        chosen = build_set(spec, parameters, chosen.tasks, settings.episodes)
    count = len(chosen.tasks) * chosen.episodes
    with closing(make_evaluation_env(env_settings, count)) as env:
        on_targets = aim(env, targets, {}, settings.episodes, home)[TARGET]
        chosen = chosen if spec else on_targets
        success = check_success(settings.success, settings.min_return)
        records = run_episodes(
            model,
            env,
            chosen,
            deterministic=settings.deterministic,
            gamma=settings.gamma,
            seed=seed,
            tries=settings.tries,
            judge=judge_like(teachers, success, settings.min_return),
            on_progress=on_progress,
        )
        shared = shared_values([record.task for record in records])
        return Exam(figures(env, records), by_task(records, chosen), shared, count, records[0])
