"""Syllabus's level replay and gated stages, driven as ``teachers.py`` drives ours.

Its manual joins envs to a curriculum through queues and a thread. Envs in the learner's own process
can also call the curriculum directly, which is quicker. Given no ``threads``, they do that.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.vec_env import DummyVecEnv
from syllabus.core import GymnasiumSyncWrapper, make_multiprocessing_curriculum
from syllabus.curricula import CentralPrioritizedLevelReplay, SequentialCurriculum, sequential
from syllabus.task_space import DiscreteTaskSpace

from benchmarks.cost._case import STAGES, STEPS, Case, Rollout

Threads = contextlib.ExitStack | None


class Tasked(gym.Wrapper):
    """Takes Syllabus's ``new_task``. ``begin(env, task)`` sets it, and returns the reset's seed."""

    def __init__(self, env: gym.Env, begin: Callable) -> None:
        super().__init__(env)
        self.begin = begin

    def reset(self, new_task=None, **_):
        return self.env.reset(seed=self.begin(self.env.unwrapped, new_task))


class Direct(gym.Wrapper):
    """Asks the curriculum for each episode's task, and tells it the return."""

    def __init__(self, env: gym.Env, curriculum) -> None:
        super().__init__(env)
        self.curriculum = curriculum

    def reset(self, **_):
        (self.task,), self.total, self.length = self.curriculum.sample(), 0.0, 0
        return self.env.reset(new_task=self.curriculum.task_space.decode(self.task))

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.total, self.length, info["task"] = self.total + reward, self.length + 1, self.task
        if terminated or truncated:
            self.curriculum.update_on_episode(self.total, self.length, self.task, 0.0)
        return observation, reward, terminated, truncated, info


def joined(case: Case, count: int, curriculum, begin: Callable, threads: Threads) -> DummyVecEnv:
    if threads:
        synced = make_multiprocessing_curriculum(curriculum)
        threads.callback(synced.stop)

    def make() -> gym.Env:
        env = Tasked(case.make(), begin)
        if threads:
            # Two is the most tasks in hand that it allows with no warning, and waits the least.
            return GymnasiumSyncWrapper(env, synced.task_space, synced.components, buffer_size=2)
        return Direct(env, curriculum)

    envs = DummyVecEnv([make] * count)
    envs.reset()
    return envs


def replay(levels: int, case: Case, count: int, threads: Threads) -> Rollout:
    curriculum = CentralPrioritizedLevelReplay(
        DiscreteTaskSpace(levels),
        num_steps=STEPS,
        num_processes=count,
        # In 0.7, the default schedule fails for want of an evaluator once every level is seen.
        task_sampler_kwargs_dict={"strategy": "value_l1", "replay_schedule": "fixed"},
    )
    lock, sample = threading.Lock(), curriculum.sample

    def locked_sample(k: int = 1) -> list:
        with lock:  # A draw in its thread can fail if it meets an update from this one.
            return sample(k)

    curriculum.sample = locked_sample
    envs = joined(case, count, curriculum, lambda env, level: int(level), threads)

    def rollout(actions: np.ndarray) -> Iterator[None]:
        for row, values in zip(actions, th.rand(*actions.shape, 1), strict=True):
            _, rewards, dones, infos = envs.step(row)
            step = {"rew": rewards, "dones": dones, "tasks": [info["task"] for info in infos]}
            with lock:
                curriculum.update(step | {"value": values, "next_value": values})
            yield

    return rollout


def stages(case: Case, count: int, threads: Threads) -> Rollout:
    values = np.linspace(*case.span, STAGES).tolist()
    conditions = [f"episode_return>={2 * case.min_return}&episodes>=20"] * (STAGES - 1)
    curriculum = SequentialCurriculum(values, conditions, DiscreteTaskSpace(STAGES, values))

    def begin(env: gym.Env, value: float) -> None:
        setattr(env, case.attribute, value)

    sequential.print = lambda *_: None  # It prints at every draw.
    envs = joined(case, count, curriculum, begin, threads)

    def rollout(actions: np.ndarray) -> Iterator[None]:
        for row in actions:
            envs.step(row)
            yield

    return rollout
