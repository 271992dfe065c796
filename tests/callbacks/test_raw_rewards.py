"""Whatever judges a return sees raw rewards, under any order of wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from stable_baselines3 import PPO, SAC, HerReplayBuffer
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize

import curriculum_gym as cg
from curriculum_gym.callbacks import CurriculumCallback, EntropyCallback, FrictionCallback


class Belt(gym.Env):
    """Pays 10, 20, ... 80, and ends."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        info = {"pay": 10.0 * self.steps, "success": self.steps == 8}
        return np.zeros(1, np.float32), info["pay"], self.steps == 8, False, info


class Listener(cg.Teacher):
    names, targets, needs_forces = ("pay",), [{"pay": 2.0}], True

    def prepare(self, setting):
        self.episodes, self.rewards = [], []

    def update(self, feedback):
        self.episodes += feedback.episodes
        self.rewards += [] if feedback.rewards is None else feedback.rewards[:, 0].tolist()

    def mix(self):
        return cg.Mix(self.targets, [1.0])


class Negated(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, *rest = self.venv.step_wait()
        return observations, -rewards, *rest


def plain(env):
    return env


def skip(env):
    return wrappers.MaxAndSkipObservation(env, skip=3)


def belt(inner=plain, outer=plain, **arguments):
    return outer(cg.CurriculumWrapper(inner(Belt()), reward_weights={"pay": "pay"}, **arguments))


def clip(env):
    return wrappers.ClipReward(env, 0, 1)


STACKS = {
    "normalised outside": (plain, wrappers.NormalizeReward),
    "normalised inside": (wrappers.NormalizeReward, plain),
    "clipped twice": (ClipRewardEnv, clip),
    "skipped and normalised": (clip, lambda env: wrappers.NormalizeReward(skip(env))),
}


def check_heard(teacher, stack):
    rewards = [120, 300, 300] if "skip" in stack else list(range(20, 180, 20))
    assert teacher.rewards[: 2 * len(rewards)] == pytest.approx(rewards * 2)
    heard = {(one.total_reward, one.forces["pay"], one.length) for one in teacher.episodes}
    assert heard == {(720, 360, len(rewards))}
    assert teacher.episodes[0].info["success"] is True


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("vector", [plain, lambda env: VecNormalize(Negated(env))])
def test_the_callback(tiny, stack, vector):
    teacher = Listener()
    envs = vector(DummyVecEnv([lambda: belt(*STACKS[stack])] * 2))
    tiny(PPO, envs).learn(100, CurriculumCallback(teacher))
    check_heard(teacher, stack)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_wrapper(stack, mode):
    envs = gym.vector.SyncVectorEnv([lambda: belt(*STACKS[stack])] * 2, autoreset_mode=mode)
    teacher = Listener()
    envs = cg.CurriculumVectorWrapper(wrappers.vector.NormalizeReward(envs), teacher)
    envs.reset(seed=0)
    for _ in range(50):
        envs.step(envs.action_space.sample())
    check_heard(teacher, stack)


def test_the_envs_own_wrapper():
    env = belt(wrappers.NormalizeReward, curriculum=Listener())
    for _ in range(2):
        env.reset()
        paid = [env.step([0.0])[1] for _ in range(8)]
    assert max(paid) < 10
    check_heard(env.curricula[0], "inside")


def test_friction_is_the_same_under_a_normaliser_and_when_joined_in_mid_episode(tiny):
    estimates = []
    for outer in (plain, wrappers.NormalizeReward):
        model, callback = tiny(PPO, belt(outer=outer)).learn(50), FrictionCallback(force="reward")
        model.learn(200, callback, reset_num_timesteps=False)
        estimates.append(callback.estimate.tensor.item())
    assert estimates[1] == pytest.approx(estimates[0])


def test_with_no_wrapper_a_gate_still_sees_beneath_a_normaliser(tiny):
    gate = cg.SuccessGate(min_return=360, min_episodes=1)
    course = cg.Curriculum(cg.Line(temperature=(1, 0.1)), cg.Stages(2), [gate])
    callback = CurriculumCallback(course)
    tiny(PPO, wrappers.NormalizeReward(Belt())).learn(150, callback)
    assert callback.curricula[0].progress == 1


@pytest.mark.parametrize(
    ("success", "progress"),
    [("success", 1), (lambda episode: episode.length == 8, 1), (lambda episode: False, 0)],
)
def test_success_is_any_key_or_function(success, progress):
    gate = cg.SuccessGate(success=success, min_episodes=1)
    env = belt(curriculum=cg.Curriculum(cg.Line(pay=(1, 2)), cg.Stages(2), [gate]))
    env.reset()
    for _ in range(8):
        env.step([0.0])
    assert env.curricula[0].progress == progress


def test_a_misspelt_success_key_lists_the_real_ones():
    with pytest.raises(cg.CurriculumError, match="Did you mean 'success'"):
        cg.Episode({}, 0.0, info={"success": 1}).succeeded(success="sucess")


@pytest.mark.parametrize("weights", [(10, 0.1), (0.1, 10)])
@pytest.mark.parametrize("in_env", [False, True])
def test_return_statistics_follow_the_weights(tiny, weights, in_env):
    def last_reward(start):
        envs = DummyVecEnv([lambda: belt(outer=wrappers.NormalizeReward if in_env else plain)])
        envs = envs if in_env else VecNormalize(envs)
        course = cg.Curriculum(cg.Line(pay=(start, weights[1])), cg.Stages(2, steps=400))
        tiny(PPO, envs, n_steps=200).learn(600, CurriculumCallback(course))
        return envs.step(np.zeros((1, 1)))[1].item()

    assert last_reward(weights[0]) == pytest.approx(last_reward(weights[1]), rel=0.05)


def test_weights_make_one_number_of_a_vector_reward():
    class Aims(Belt):
        def step(self, action):
            return np.zeros(1, np.float32), np.array([3.0, -1.0]), True, False, {}

    terms = {"gain": lambda step: step.reward[0], "cost": lambda step: step.reward[1]}
    env = cg.CurriculumWrapper(Aims(), reward_weights=terms, task={"gain": 2, "cost": 5})
    env.reset()
    assert env.step([0.0])[1] == 1
    with pytest.raises(cg.CurriculumError, match="not a scalar"):
        cg.CurriculumWrapper(Aims(), seeds=2).step([0.0])


class Goal(Belt):
    """Every step costs 1. The achieved goal is the episode's number."""

    box = gym.spaces.Box(0, 99, (1,))
    observation_space = gym.spaces.Dict(observation=box, achieved_goal=box, desired_goal=box)
    number = 0

    def seen(self):
        here = np.array([self.number], np.float32)
        return {"observation": here, "achieved_goal": here, "desired_goal": here * 0}

    def reset(self, **arguments):
        self.number += 1
        return self.seen(), super().reset(**arguments)[1]

    def step(self, action):
        return self.seen(), -1.0, *super().step(action)[2:]

    def compute_reward(self, achieved, desired, info):
        return -np.ones(len(achieved))


def hindsight(weights, task):
    env = cg.CurriculumWrapper(Goal(), reward_weights=weights, task=task, seeds=2)
    settings = {"buffer_size": 99, "policy_kwargs": {"net_arch": [4]}, "seed": 0}
    return SAC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, **settings)


def test_hindsight_carries_the_weight_and_never_crosses_a_reset_of_ours():
    model = hindsight({"goal": "rest"}, {"goal": 5}).learn(3, EntropyCallback(every=1))
    course = cg.Curriculum(cg.Line(seed=(0, 1)), cg.Constant())
    model.learn(20, CurriculumCallback(course), reset_num_timesteps=False)
    batch = model.replay_buffer.sample(500)
    wanted, achieved = batch.observations["desired_goal"], batch.observations["achieved_goal"]
    assert set(batch.rewards.flatten().tolist()) == {-5}
    assert set(wanted.flatten().tolist()) == {0, 1, 2, 3}
    assert ((wanted == 0) | (wanted == achieved)).all()


def test_hindsight_says_when_it_cannot_carry_the_weights():
    model = hindsight({"goal": "rest", "pay": {"term": "pay", "default": 0}}, {"pay": 1}).learn(9)
    with pytest.raises(cg.CurriculumError, match="compute_reward"):
        model.replay_buffer.sample(5)
