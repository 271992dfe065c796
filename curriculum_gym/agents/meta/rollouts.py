"""Play whole episodes on several tasks, each with its own weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch as th
from numpy.typing import NDArray

from curriculum_gym.agents.meta.policy import Policy
from curriculum_gym.agents.meta.pools import Pool
from curriculum_gym.core.parameters import Task, format_task
from curriculum_gym.errors import CurriculumError

LONGEST_EPISODE = 10_000
_WON = "is_success"


class Rollout(NamedTuple):
    """Arrays of shape ``[tasks, episodes, steps, ...]``, padded to the longest episode.

    ``info(task, episode, step, *keys)`` fetches a step's ``info``, as few are ever needed. With
    keys, it may leave out the rest.
    """

    inputs: NDArray[np.float32]
    choices: NDArray[Any]
    rewards: NDArray[np.float64]
    live: NDArray[np.bool_]
    info: Callable[..., dict[str, Any]]

    def scores(self, phases: Sequence[str] = ()) -> dict[str, NDArray[np.float64]]:
        """Each task's mean return and success, and the share of its steps in each phase."""
        lengths = self.live.sum(axis=2)
        scores = {"return": self.rewards.sum(axis=2).mean(axis=1)}
        won = [self.info(*at, n - 1, _WON).get(_WON) for at, n in np.ndenumerate(lengths)]
        if any(one is not None for one in won):
            scores["success"] = np.reshape(list(map(bool, won)), lengths.shape).mean(axis=1)
        for number, name in enumerate(phases):
            within = (self.choices[..., 0] == number) & self.live
            scores[f"phase/{name}"] = within.sum(axis=(1, 2)) / lengths.sum(axis=1)
        return scores


def play(
    pool: Pool,
    policy: Policy,
    weights: th.Tensor,
    tasks: Sequence[Task],
    episodes: int,
    rng: np.random.Generator,
    deterministic: bool = False,
) -> Rollout:
    """``episodes`` on each task with its row of ``weights``, as many at once as the pool holds."""
    parts, most = policy.split(weights.detach()), max(pool.capacity // len(tasks), 1)
    rounds = [
        _play_round(pool, policy, parts, tasks, min(most, episodes - done), rng, deterministic)
        for done in range(0, episodes, most)
    ]
    if len(rounds) == 1:
        return rounds[0]
    longest = max(one.live.shape[2] for one in rounds)
    inputs, choices, rewards, live = (
        np.concatenate([_padded(array, longest) for array in arrays], axis=1)
        for arrays in zip(*(one[:4] for one in rounds), strict=True)
    )
    infos = [one.info for one in rounds]
    return Rollout(
        inputs, choices, rewards, live, lambda i, j, *at: infos[j // most](i, j % most, *at)
    )


def _play_round(
    pool: Pool,
    policy: Policy,
    parts: Sequence[th.Tensor],
    tasks: Sequence[Task],
    episodes: int,
    rng: np.random.Generator,
    deterministic: bool,
) -> Rollout:
    seen = pool.reset([task for task in tasks for _ in range(episodes)], rng)
    going, steps, infos = np.ones(len(seen), bool), [], []
    while going.any():
        _check(tasks, "observation", seen, going)
        chosen = policy.draw(parts, seen, None if deterministic else rng)
        following, paid, ended, info = pool.step(policy.head.actions(chosen), going)
        _check(tasks, "reward", paid, going)
        steps.append((seen, chosen, np.where(going, paid, 0.0), going))
        infos.append(info)
        going = going & ~ended
        seen = np.where(going[:, None], following, np.float32(0))
        if len(steps) > LONGEST_EPISODE:
            raise CurriculumError(
                f"An episode has not ended in {LONGEST_EPISODE:,} steps, and MAML learns from "
                "whole episodes. Give the env a time limit, with gym.wrappers.TimeLimit."
            )
    inputs, choices, rewards, live = (
        np.stack(column, axis=1).reshape(len(tasks), episodes, len(steps), *column[0].shape[1:])
        for column in zip(*steps, strict=True)
    )
    return Rollout(
        inputs, choices, rewards, live, lambda i, j, t, *keys: infos[t](i * episodes + j, *keys)
    )


def _check(tasks: Sequence[Task], what: str, values: NDArray[Any], going: NDArray[Any]) -> None:
    if np.isfinite(values).all():
        return
    for index in np.flatnonzero(going & ~np.isfinite(values).reshape(len(going), -1).all(axis=1)):
        task = tasks[int(index) * len(tasks) // len(going)]
        where = f" on {format_task(task)}" if task else ""
        raise CurriculumError(
            f"The env's {what} was {values[index]}{where}. Check "
            "that its simulation is stable. The model has learnt nothing from it."
        )


def _padded(array: NDArray[Any], steps: int) -> NDArray[Any]:
    widths = [(0, steps - array.shape[2] if axis == 2 else 0) for axis in range(array.ndim)]
    return np.pad(array, widths)
