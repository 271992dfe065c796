import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import curriculum_gym as cg


class Counter(cg.TaskEnv):
    """Pays 1, 2, 3 and so on across episodes, which last ``length`` steps."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, length):
        weight = cg.Parameter("w", 0, 1, 1, kind="reward")
        super().__init__([weight, cg.Parameter("x", 0, 4, 4)])
        self.length, self.count = length, 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.count += 1
        done = self.count % self.length == 0
        info = {"forces": np.array([self.count * 1.0])} | ({"is_success": True} if done else {})
        return 0, float(self.count), done, False, info


class Spy(cg.Gate):
    def __init__(self):
        self.feedback = []

    def observe(self, feedback):
        self.feedback.append(feedback)

    def verdict(self, progress):
        return cg.Verdict.HOLD


def counters(mode, vector=gym.vector.SyncVectorEnv):
    factories = [lambda n=n: cg.CurriculumWrapper(Counter(n)) for n in (2, 3)]
    return vector(factories, autoreset_mode=mode)


def run(envs, steps, mode):
    envs.reset(seed=0)
    for _ in range(steps):
        _, _, terminated, _, infos = envs.step(np.zeros(2, int))
        if mode == AutoresetMode.DISABLED and terminated.any():
            envs.reset(options={"reset_mask": terminated})
    return infos


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_same_samples_and_episodes(mode):
    course = cg.Curriculum(cg.Line(w=(0.5, 1)), cg.MEW(10**6), [Spy()])
    run(cg.CurriculumVectorWrapper(counters(mode), course, update_every=24), 12, mode)
    (feedback,) = course.gates[0].feedback
    assert feedback.rewards[:8].tolist() == [[count, count] for count in range(1, 9)]
    assert np.array_equal(feedback.forces[..., 0], feedback.rewards)
    assert [episode.total_reward for episode in feedback.episodes[:3]] == [3, 6, 7]
    assert all(one.success and one.task == {"w": 0.5, "x": 4} for one in feedback.episodes)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_gated_curriculum_reaches_its_target(mode):
    course = cg.Curriculum(cg.Line(x=(0, 4)), cg.Stages(5), [cg.SuccessGate(window=2)])
    envs = cg.CurriculumVectorWrapper(counters(mode), course, update_every=1)
    assert envs.reset()[1]["task"]["x"].tolist() == [0, 0]
    assert run(envs, 40, mode)["task"]["x"].tolist() == [4, 4]


def test_subprocess_envs_and_saved_state():
    def build(envs):
        course = cg.Curriculum(cg.Line(x=(0, 4)), cg.Constant())
        return cg.CurriculumVectorWrapper(envs, course, steps=40, update_every=1)

    mode = AutoresetMode.NEXT_STEP
    first = build(counters(mode, gym.vector.AsyncVectorEnv))
    run(first, 10, mode)
    first.close()
    second = build(counters(mode))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert second.reset()[1]["task"]["x"].tolist() == [2, 2]


def test_envs_with_no_wrapper_are_refused_and_their_workers_live():
    course = cg.Curriculum(cg.Line(g=(2, 10)), cg.Constant(10))
    envs = gym.make_vec("Pendulum-v1", 1, "async")
    with pytest.raises(cg.CurriculumError, match="no CurriculumWrapper"):
        cg.CurriculumVectorWrapper(envs, course)
    assert envs.reset()[0].shape == (1, 3)
    envs.close()
    with pytest.raises(cg.CurriculumError, match="vectorization_mode='sync'"):
        cg.CurriculumVectorWrapper(gym.make_vec("CartPole-v1", 2), course)


def test_every_column_of_the_info_is_numbers_that_can_become_a_tensor():
    envs = gym.make_vec("CurriculumGridWorld-v0", 2, "sync", max_episode_steps=1)
    envs.reset(seed=0)
    info = envs.step(envs.action_space.sample())[4]
    columns = [*info.pop("task").values(), *info.values()]
    assert {"raw_tally", "raw_forces", "raw_ended"} <= info.keys()
    assert all(column.dtype.kind in "biuf" for column in columns)
