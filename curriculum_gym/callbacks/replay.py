"""Keep an off-policy agent's stored steps true while a teacher moves weights and resets envs."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks.reward_table import ANY_VALUE, NOT_LINEAR, RewardTable, is_linear
from curriculum_gym.core.parameters import Parameter, weight_names
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError


class ReplayWeights:
    """Makes the rewards in any agent's replay buffer follow the weights that teachers move.

    Building one refuses a set-up in which they could not.
    """

    def __init__(
        self, model: Any, teachers: Sequence[Teacher], parameters: Sequence[Parameter]
    ) -> None:
        buffer, weights = getattr(model, "replay_buffer", None), weight_names(parameters)
        self._moved: list[tuple[Teacher, list[str]]] = []
        if hasattr(buffer, "match_agent"):
            buffer.match_agent(model)  # type: ignore[union-attr]
        moving = {name for teacher in teachers for name in teacher.names if name in weights}
        if buffer is None or not moving:
            return
        env = model.get_env()
        observes = env.has_attr("observed_parameters")
        observed = moving & {*(env.get_attr("observed_parameters", [0])[0] if observes else ())}
        if observed and isinstance(buffer, HerReplayBuffer):
            raise CurriculumError(
                f"The agent observes the reward weight {min(observed)}, so each step must keep its "
                "own, but hindsight rewards get the latest. Take it out of observe_task."
            )
        if relabelled := moving - observed:
            _check_reward_wrappers(env)
            self._moved = [(one, [*relabelled.intersection(one.names)]) for one in teachers]
            if not hasattr(buffer, "reward_table"):
                _give_reward_table(buffer, weights)
        if hasattr(buffer, "reward_table"):
            self._table = buffer.reward_table
            self._table.rejoin()
            self._table.follow(dict.fromkeys(observed, ANY_VALUE))

    def follow(self) -> None:
        """Tell the buffer of the weights that the teachers give now."""
        for teacher, names in self._moved:
            if names:
                tasks = [task for task, chance in zip(*teacher.mix(), strict=True) if chance > 0]
                values = {name: [float(task[name]) for task in tasks] for name in names}
                self._table.follow({name: (min(all_), max(all_)) for name, all_ in values.items()})


def _check_reward_wrappers(env: VecEnv) -> None:
    """Refuse now what the buffer would otherwise find only at the first reward that shows it."""
    is_fine = not any(env.env_is_wrapped(gym.wrappers.NormalizeReward))
    if any(any(env.env_is_wrapped(kind)) for kind in (gym.wrappers.TransformReward, ClipRewardEnv)):
        raw = (-1e3, -1.0, 0.0, 1.0, 1e3)
        try:
            is_fine &= is_linear([(x, env.env_method("reward", x, indices=[0])[0]) for x in raw])
        except (ArithmeticError, ValueError):  # such as the logarithm's
            is_fine = False
    if not is_fine:
        raise CurriculumError(NOT_LINEAR)


def _give_reward_table(buffer: Any, weights: Sequence[str]) -> None:
    """Put a `RewardTable` in the place of the array from which SB3's buffers sample rewards."""
    kind = type(buffer).__name__
    if np.shape(getattr(buffer, "rewards", ())) != (buffer.buffer_size, buffer.n_envs):
        raise CurriculumError(
            f"Reward weights move, and {kind} has no array of rewards to relabel. Use one of "
            "SB3's buffers, or RelabelBuffer."
        )
    if buffer.size():
        raise CurriculumError(
            f"Reward weights move, and this {kind} already holds steps without their reward's "
            "terms, which cannot be relabelled. Give the callback to the first learn() too, or use "
            "RelabelBuffer, or go on with an empty buffer: load the model without its own."
        )
    buffer.rewards = buffer.reward_table = RewardTable(buffer.buffer_size, buffer.n_envs)
    buffer.reward_table.follow(dict.fromkeys(weights, ANY_VALUE))
    buffer.add = partial(add_with_forces, buffer)


def add_with_forces(
    buffer: Any, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any
) -> None:
    """A stock buffer's ``add``, which also fills its table. Saved buffers name this function."""
    buffer.reward_table.add(buffer.pos, reward, infos)
    type(buffer).add(buffer, obs, next_obs, action, reward, done, infos)


def end_stored_episodes(buffer: Any) -> None:
    """Before the envs start afresh: stop n-step returns and hindsight at the last stored step."""
    if hasattr(buffer, "end_episodes"):
        buffer.end_episodes()
    elif isinstance(buffer, HerReplayBuffer):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            buffer.truncate_last_trajectory()
    elif getattr(buffer, "n_steps", 1) > 1 and buffer.size():
        last = buffer.pos - 1
        cut = buffer.dones[last] == 0
        buffer.dones[last, cut] = buffer.timeouts[last, cut] = 1
