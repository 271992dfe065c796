"""One evaluation of a saved agent, on its targets or on another set of tasks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from stable_baselines3.common.base_class import BaseAlgorithm

from curriculum_gym.callbacks.episodes import (
    HELD_OUT_SEED,
    EpisodeRecord,
    TaskScore,
    by_task,
    judge_like,
    run_episodes,
    shared_values,
    with_target_scores,
)
from curriculum_gym.callbacks.pinning import pin_task
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.parameters import Task
from curriculum_gym.core.success import check_success
from curriculum_gym.core.task_sets import TARGET, TaskSet, build_set, build_sets
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building.agent_building import make_evaluation_env
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.evaluating.scoring import figures, targets_of
from curriculum_gym.zoo.storage.run_folder import BEST_MODEL


class Evaluation(NamedTuple):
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


def evaluate(
    model: BaseAlgorithm,
    teachers: Sequence[Teacher],
    file: Path,
    preset: Preset,
    *,
    task: Mapping[str, Any],
    spec: Mapping[str, Any] | None = None,
    seed: int | None = None,
    is_map: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score the agent in ``file`` as ``preset.eval`` says.

    Args:
        model: The agent, as `opened_agent` gives it.
        teachers: The run's, prepared.
        file: The model's zip.
        preset: The run's settings.
        task: Values to lay over the targets.
        spec: The set to score in place of the targets.
        seed: The first seed. By default, the run's own, unless those chose this model.
        is_map: Whether a target among the set's tasks is scored as it is among the targets.
        on_progress: Called with the seeds done and the seeds to do.
    """
    home: Any = model.get_env()
    parameters, settings = env_parameters(home), preset.eval
    if not parameters and (task or (spec and "held_out" not in spec)):
        raise CurriculumError(
            "This run's env has no task parameters, so it has only one task. Leave out --task, "
            "--grid and --on, or declare some under env.wrapper in a new run."
        )
    if seed is None and file.name == BEST_MODEL:
        seed = HELD_OUT_SEED
    judge = judge_like(
        teachers, check_success(settings.success, settings.min_return), settings.min_return
    )
    targets = targets_of(teachers, task)

    def score(chosen: TaskSet) -> Evaluation:
        count = len(chosen.tasks) * chosen.episodes
        with closing(make_evaluation_env(preset.env, count)) as env:
            pin_task(env, targets[0], home)
            records = run_episodes(
                model,
                env,
                chosen,
                deterministic=settings.deterministic,
                gamma=settings.gamma,
                seed=seed,
                tries=settings.tries,
                judge=judge,
                on_progress=on_progress,
            )
            means, shared = figures(env, records), shared_values([one.task for one in records])
            return Evaluation(means, by_task(records, chosen), shared, count, records[0])

    on_targets = build_sets({}, parameters, targets, settings.episodes)[TARGET]
    if not spec:
        return score(on_targets)
    result = score(build_set(spec, parameters, on_targets.tasks, settings.episodes))
    if is_map:
        return result._replace(scores=with_target_scores(result.scores, score(on_targets).scores))
    return result
