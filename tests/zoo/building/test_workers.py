import functools
import os
import signal
import threading
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building import workers
from curriculum_gym.zoo.building.workers import WorkerEnvs


def fragile(closed_file):
    # Local, so that a worker gets the class by value and need not import this module.
    class Fragile(gym.Env):
        observation_space = gym.spaces.Box(0, 1, (200_000,))  # more than a pipe holds
        action_space = gym.spaces.Discrete(4)

        def step(self, action):
            if action == 1:
                raise FloatingPointError("the simulator diverged")
            if action == 2:
                raise ValueError("it holds", threading.Lock())
            if action == 3:
                os.kill(os.getpid(), signal.SIGKILL)
            return np.zeros(200_000, np.float32), 0.0, False, False, {}

        def close(self):
            closed_file.touch()

    return Fragile


def test_a_failing_worker_is_named_and_the_others_are_closed(tmp_path):
    with closing(WorkerEnvs([fragile(tmp_path / str(index)) for index in range(2)])) as envs:
        with pytest.raises(FloatingPointError, match=r"(?s)diverged.*env 0.*in step"):
            envs.step(np.array([1, 0]))
        with pytest.raises(RuntimeError, match=r"ValueError: \('it holds'"):
            envs.step(np.array([0, 2]))
        with pytest.raises(CurriculumError, match=r"env 0 died by signal 9 .* memory"):
            envs.step(np.array([3, 0]))
        envs.workers[1].send(workers._step, 0)  # Nobody reads its answer.
    assert [file.name for file in tmp_path.iterdir()] == ["1"]
    assert envs.workers[1].process.exitcode == 0


@pytest.mark.parametrize("env_id", ["CurriculumGridWorld-v0", "Blackjack-v1"])
def test_workers_give_what_envs_in_this_process_give(env_id):
    def record(kind):
        with closing(kind([functools.partial(gym.make, env_id, max_episode_steps=3)] * 2)) as envs:
            envs.seed(5)
            envs.set_attr("label", "second", indices=1)
            steps = [envs.reset(), *(envs.step(np.array([0, 1])) for _ in range(7))]
            asked = envs.get_attr("label", 1), envs.has_attr("label"), envs.has_attr("spec")
            return steps, asked, envs.reset_infos, envs.env_is_wrapped(gym.wrappers.TimeLimit)

    np.testing.assert_equal(record(WorkerEnvs), record(DummyVecEnv))


def test_a_mistake_in_making_an_env_is_raised_in_the_learner():
    with pytest.raises(gym.error.NameNotFound, match="Pendulum"):
        WorkerEnvs([functools.partial(gym.make, "Pendulun-v1")])
