"""Run evaluation episodes side by side, each on a task of its own, and sum them up."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks.acting import Actor, keeping_noise
from curriculum_gym.callbacks.normalizers import normalized_as_in_training
from curriculum_gym.callbacks.randomness import isolated
from curriculum_gym.callbacks.recording import check_raw_rewards
from curriculum_gym.core.parameters import SEED, Task
from curriculum_gym.core.parts import Episode
from curriculum_gym.core.raw_rewards import RawSteps, Totals
from curriculum_gym.core.success import Success, judge
from curriculum_gym.core.task_sets import TaskSet
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.probe import takes_tasks

Judge = Callable[[Episode], bool | None]

# Far from the small seeds that training envs get, and from each other.
EVALUATION_SEED, HELD_OUT_SEED = 1_000_000, 100_000_000
_LONGEST_EPISODE = 200_000
WORST_SHARE = 0.1


@dataclasses.dataclass
class EpisodeRecord:
    """An evaluation episode: its seed, its raw returns, its last step's ``info``, and its task.

    ``task_index`` is the place of its task in the set.
    """

    seed: int
    total_reward: float = 0.0
    discounted_return: float = 0.0
    length: int = 0
    success: bool | None = None
    info: dict[str, Any] = dataclasses.field(default_factory=dict)
    task: Task = dataclasses.field(default_factory=dict)
    task_index: int = 0


class TaskScore(NamedTuple):
    """The episodes on one task: the values that they all ran under, and their `summarize`."""

    task: Task
    episodes: int
    means: dict[str, float]


def judge_like(
    teachers: Sequence[Teacher], success: Success | None = None, min_return: float | None = None
) -> Judge:
    """`judge` by ``success`` or ``min_return`` or, with neither, by the teachers' own."""
    if success is None and min_return is None:
        success = next((one.success for one in teachers if one.success is not None), None)
        min_return = next((one.min_return for one in teachers if one.min_return is not None), None)
    return functools.partial(judge, success=success, min_return=min_return)


def run_episodes(
    model: BaseAlgorithm,
    env: VecEnv,
    episodes: int | TaskSet,
    *,
    deterministic: bool = True,
    gamma: float | None = None,
    seed: int | None = None,
    tries: int = 1,
    judge: Judge = judge,
    masking: bool = True,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[EpisodeRecord]:
    """Run ``tries`` episodes from each of the seeds ``seed``, ``seed + 1`` and so on.

    Observations are normalised as the model's training env does it, and rewards are raw.

    Args:
        model: The agent.
        env: Envs of its own.
        episodes: The number of seeds, or a set whose tasks are laid over the envs' own task.
        deterministic: Whether to take the policy's most likely action.
        gamma: The discount. By default, the agent's.
        seed: By default, the one that every evaluation uses.
        tries: The episodes from each seed.
        judge: By default, ``info["is_success"]``.
        masking: Whether an agent that takes action masks gets the env's.
        on_progress: Called with the seeds done and the seeds to do.
    """
    chosen = episodes if isinstance(episodes, TaskSet) else TaskSet([{}], episodes)
    tasks = chosen.episode_tasks()
    gamma = getattr(model, "gamma", 1.0) if gamma is None else gamma
    if seed is None:
        seed = HELD_OUT_SEED if chosen.is_held_out else EVALUATION_SEED
    report = on_progress or (lambda *_: None)
    records = []
    check_raw_rewards(env)
    with (
        isolated(model, seed),
        keeping_noise(model, deterministic),
        normalized_as_in_training(env, model) as env,
    ):
        for first in range(0, len(tasks), env.num_envs):
            report(first, len(tasks))
            wave = tasks[first : first + env.num_envs]
            with _overlaid(env, wave):
                for _ in range(tries):
                    actor = Actor(model, env, deterministic, masking)
                    records += _run_side_by_side(actor, env, seed + first, len(wave), gamma)
    report(len(tasks), len(tasks))
    outcomes = [
        judge(Episode.ended(one.task, one.total_reward, one.length, one.info)) for one in records
    ]
    # Some envs give is_success only when it is true.
    is_judged = any(outcome is not None for outcome in outcomes)
    for one, outcome in zip(records, outcomes, strict=True):
        one.success = bool(outcome) if is_judged else None
        one.task_index = (one.seed - seed) // chosen.episodes
    return records


@contextmanager
def _overlaid(env: VecEnv, tasks: list[Task]) -> Iterator[None]:
    """Give each of the first envs a task of its own, for a while."""
    if not any(tasks):
        yield
    elif env.has_attr("pin_tasks"):
        env.env_method("pin_tasks", tasks + tasks[-1:] * (env.num_envs - len(tasks)))
        try:
            yield
        finally:
            env.env_method("pin_task", {})
    else:
        for index, task in enumerate(tasks):
            env.env_method("overlay_task", task, indices=[index])
        yield
        # Not after an error, which may have killed a worker.
        env.env_method("overlay_task", {})


def _run_side_by_side(
    actor: Actor, env: VecEnv, seed: int, count: int, gamma: float
) -> list[EpisodeRecord]:
    """The first episode, or whole game, of each of the first ``count`` envs."""
    has_tasks = takes_tasks(env)
    # SB3's EpisodicLifeEnv ends an episode at each lost life, and ignores resets until the last.
    if has_lives := env.has_attr("was_real_done"):
        env.env_method("set_wrapper_attr", "was_real_done", True)
    env.seed(seed)
    observations = env.reset()
    raw = RawSteps([Totals()] * env.num_envs)
    records = [EpisodeRecord(seed + index) for index in range(count)]
    running = np.arange(env.num_envs) < count
    returns, discounted = np.zeros((2, env.num_envs))
    dones = np.ones(env.num_envs, dtype=bool)
    for step in range(_LONGEST_EPISODE):
        lives = env.get_attr("lives") if has_lives else []
        observations, seen, dones, infos = env.step(actor(observations, dones))
        rewards = raw.read(seen, infos)[0]
        returns += rewards
        discounted += gamma**step * rewards
        for index in np.flatnonzero(dones & running).tolist():
            record, info = records[index], infos[index]
            may_go_on = has_lives and not info.get("TimeLimit.truncated")
            if may_go_on and env.get_attr("lives", [index])[0] < lives[index]:
                continue
            record.total_reward = float(returns[index])
            record.discounted_return = float(discounted[index])
            record.length, record.info = step + 1, info
            record.task = dict(info.get("task", {})) if has_tasks else {}
            running[index] = False
        if not running.any():
            return records
    raise CurriculumError(
        f"An evaluation episode is still going after {_LONGEST_EPISODE:,} steps. Give the env a "
        "time limit, with max_episode_steps."
    )


def summarize(records: Sequence[EpisodeRecord]) -> dict[str, float]:
    """The episodes' means and their returns' spread; over several tasks, the worst tenth's too."""
    returns = [record.total_reward for record in records]
    means = {
        "return": float(np.mean(returns)),
        "return_std": float(np.std(returns)),
        "discounted_return": float(np.mean([record.discounted_return for record in records])),
        "length": float(np.mean([record.length for record in records])),
    }
    if any(record.success is not None for record in records):
        means["success"] = float(np.mean([bool(record.success) for record in records]))
    if len(groups := _grouped(records)) > 1:
        tasks = [summarize(group) for group in groups.values()]
        for key in [key for key in ("return", "success") if key in means]:
            means[f"worst_{key}"] = worst_mean([task.get(key, 0.0) for task in tasks])
    return means


def worst_mean(scores: Sequence[float], share: float = WORST_SHARE) -> float:
    """The mean of the lowest ``share`` of the scores (CVaR). One on the border counts in part.

    >>> worst_mean([9, 1, 5]), worst_mean([0, 3, *[9] * 13])
    (1.0, 1.0)
    """
    weights = np.clip(share * len(scores) - np.arange(len(scores)), 0, 1)
    return float(np.average(np.sort(scores), weights=weights))


def by_task(records: Sequence[EpisodeRecord], chosen: TaskSet) -> list[TaskScore]:
    """The score on each task of the set that ``records`` were run on."""
    scores = []
    for index, group in _grouped(records).items():
        task = shared_values([one.task for one in group])
        if SEED not in chosen.tasks[index]:
            task.pop(SEED, None)  # The level that a lone episode drew is no part of its task.
        scores.append(TaskScore(task, len(group), summarize(group)))
    return scores


def _grouped(records: Sequence[EpisodeRecord]) -> dict[int, list[EpisodeRecord]]:
    groups = defaultdict(list)
    for record in records:
        groups[record.task_index].append(record)
    return groups


def with_target_scores(cells: Sequence[TaskScore], targets: Sequence[TaskScore]) -> list[TaskScore]:
    """A map's cells. One that is a target takes the target's score, so that the two agree."""
    # One of many targets may have had fewer episodes than its cell.
    sure = [one for one in targets if len(targets) == 1 or one.episodes >= cells[0].episodes]
    by_values = {frozenset(one.task.items()): one for one in sure}
    return [by_values.get(frozenset(cell.task.items()), cell) for cell in cells]


def shared_values(tasks: Sequence[Mapping[str, float]]) -> Task:
    """The values on which all the tasks agree.

    >>> shared_values([{"g": 2, "seed": 0}, {"g": 2, "seed": 1}])
    {'g': 2}
    """
    return {key: one for key, one in tasks[0].items() if all(t.get(key) == one for t in tasks)}
