"""Replayed rewards follow a curriculum's weights, in every buffer and under reward wrappers."""

import pickle
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import ClipReward, MaxAndSkipObservation, NormalizeReward, TransformReward
from stable_baselines3 import DQN, PPO, HerReplayBuffer
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import curriculum_gym as cg
from curriculum_gym.agents import RelabelBuffer
from curriculum_gym.callbacks import CurriculumCallback

AGE = gym.spaces.Box(0, 10, (1,))
GOAL_KEYS = ("observation", "achieved_goal", "desired_goal")
either_buffer = pytest.mark.parametrize("kind", [None, RelabelBuffer])


class Ramp(gym.Env):
    """Pays the step's number as its speed, for ten steps."""

    observation_space, action_space = AGE, gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.seen(), {}

    def step(self, action):
        self.age += 1
        return self.seen(), float(self.age), self.age == 10, False, {"speed": float(self.age)}

    def seen(self):
        return np.array([self.age], np.float32)


class GoalRamp(Ramp):
    observation_space = gym.spaces.Dict(dict.fromkeys(GOAL_KEYS, AGE))

    def seen(self):
        return dict.fromkeys(GOAL_KEYS, super().seen())

    def compute_reward(self, achieved, desired, info):
        return achieved[:, 0]


class Halved(gym.RewardWrapper):
    def reward(self, reward):
        return reward / 2


class Squared(gym.RewardWrapper):
    def reward(self, reward):
        return reward**2


def ramp(inner=Ramp, **options):
    return cg.CurriculumWrapper(inner(), reward_weights={"speed": "speed"}, **options)


def agent(env, kind=None, **options):
    is_dict = isinstance(env.observation_space, gym.spaces.Dict)
    options |= {"buffer_size": 40, "train_freq": 1, "policy_kwargs": {"net_arch": []}, "seed": 0}
    return DQN(
        "MultiInputPolicy" if is_dict else "MlpPolicy", env, replay_buffer_class=kind, **options
    )


def faster(steps=40, start=1):
    course = cg.Curriculum(cg.Line(speed=(start, 3)), cg.Constant(steps))
    return CurriculumCallback(course, update_every=1)


def sampled(model, env=None):
    """The age that each sampled step reached, and its reward."""
    batch = model.replay_buffer.sample(200, env)
    seen = batch.next_observations
    ages = seen["observation"] if isinstance(seen, dict) else seen
    return ages[:, 0].numpy(), batch.rewards[:, 0].numpy()


@pytest.mark.parametrize(
    ("inner", "kind"),
    [(Ramp, None), (Ramp, RelabelBuffer), (GoalRamp, None), (GoalRamp, HerReplayBuffer)],
)
def test_every_buffer_follows_the_weights_with_two_envs_and_after_it_wraps(inner, kind):
    model = agent(DummyVecEnv([lambda: ramp(inner)] * 2), kind).learn(60, faster(60))
    ages, rewards = sampled(model)
    assert rewards == pytest.approx(3 * ages, rel=1e-5)


@pytest.mark.filterwarnings("ignore:.*n_steps")
@either_buffer
def test_n_step_returns_follow_too(kind):
    model = agent(ramp(), kind, n_steps=2, gamma=0.5).learn(40, faster())
    batch = model.replay_buffer.sample(200)
    first = batch.observations.numpy() + 1
    assert batch.rewards.numpy() == pytest.approx(3 * (first + (first < 10) * (first + 1) / 2))


@either_buffer
@pytest.mark.parametrize(
    ("outer", "paid"),
    [
        (lambda env: TransformReward(env, lambda r: r / 10), lambda r: r / 10),
        (lambda env: TransformReward(env, lambda r: 2 * r + 1), lambda r: 2 * r + 1),
        (lambda env: Halved(TransformReward(env, lambda r: r - 4)), lambda r: r / 2 - 2),
    ],
)
def test_scaled_and_shifted_rewards_follow_even_from_a_weight_of_0(kind, outer, paid):
    ages, rewards = sampled(agent(outer(ramp()), kind).learn(40, faster(start=0)))
    assert rewards == pytest.approx(paid(3 * ages), abs=1e-4)


@either_buffer
def test_vec_normalize_acts_after_relabelling(kind):
    env = VecNormalize(DummyVecEnv([ramp]), norm_obs=False)
    ages, rewards = sampled(agent(env, kind).learn(40, faster()), env)
    assert rewards == pytest.approx(env.normalize_reward(3 * ages), rel=1e-5)


@either_buffer
@pytest.mark.parametrize(
    ("outer", "steps"),
    [
        (NormalizeReward, 0),
        (ClipRewardEnv, 0),
        (lambda env: ClipReward(env, -100, 100), 0),
        (lambda env: TransformReward(env, np.tanh), 0),
        (Squared, 3),
    ],
)
def test_other_reward_wrappers_are_refused_unless_the_weights_stand_still(kind, outer, steps):
    model = agent(outer(ramp()), kind)
    with pytest.raises(cg.CurriculumError, match="use VecNormalize"):
        model.learn(40, faster())
    assert model.num_timesteps == steps
    ages, rewards = sampled(agent(Squared(ramp()), kind).learn(10))
    assert rewards.tolist() == (ages**2).tolist()


@either_buffer
def test_under_a_frame_skip_every_joined_step_is_relabelled(kind):
    model = agent(MaxAndSkipObservation(ramp(), skip=4), kind).learn(12, faster(6))
    episode = [sum(3 * age for age in ages) for ages in ([1, 2, 3, 4], [5, 6, 7, 8], [9, 10])]
    assert model.replay_buffer.rewards[:12, 0] == pytest.approx(episode * 4)


@either_buffer
def test_an_observed_weight_stays_with_its_step(kind):
    model, paid = agent(ramp(observe_task=["speed"]), kind), []

    def note(step, _):
        paid.extend(step["rewards"].tolist())
        return True

    model.learn(40, [faster(), ConvertCallback(note)])
    assert model.replay_buffer.rewards[:40, 0].tolist() == paid and paid[0] < paid[30]


def self_taught(**options):
    return ramp(curriculum=cg.Curriculum(cg.Line(speed=(1, 3)), cg.Constant(30)), **options)


@pytest.mark.parametrize("vectorize", [DummyVecEnv, partial(SubprocVecEnv, start_method="fork")])
def test_an_envs_own_curriculum_is_refused_only_where_the_buffer_would_go_stale(vectorize):
    with closing(vectorize([self_taught] * 2)) as envs:
        PPO("MlpPolicy", envs, n_steps=2, batch_size=4, n_epochs=1).learn(4)
        assert [type(info["task"]) for info in envs.reset_infos] == [dict, dict]
        model = agent(envs)
        with pytest.raises(cg.CurriculumError, match=r"speed.*ReplayBuffer.*CurriculumCallback"):
            model.learn(40)
        assert model.num_timesteps == 0
    with closing(vectorize([self_taught])) as envs:
        batch = agent(envs, RelabelBuffer).learn(35).replay_buffer.sample(100)
        assert np.allclose(batch.rewards, 3 * batch.next_observations)


@either_buffer
def test_an_observed_weight_stays_with_its_step_with_no_callback(kind):
    batch = agent(self_taught(observe_task=True), kind).learn(35).replay_buffer.sample(100)
    speeds = 5 * (batch.observations[:, 1] + 1)  # Its bounds, 0 and 10, are seen as -1 and 1.
    assert speeds.std() > 0.3
    assert np.allclose(batch.rewards[:, 0], speeds * batch.next_observations[:, 0], atol=1e-4)


def test_hindsight_cannot_keep_an_observed_weight():
    model = agent(ramp(GoalRamp, observe_task=["speed"]), HerReplayBuffer)
    with pytest.raises(cg.CurriculumError, match="out of observe_task"):
        model.learn(40, faster())


@either_buffer
def test_a_drawn_weight_stays_with_its_step_until_the_teacher_leaves_it_behind(kind):
    class Rising(cg.Teacher):
        names, targets, speeds = ("speed",), ({"speed": 4.0},), (1.0, 3.0)

        def update(self, feedback):
            pass

        def mix(self):
            return cg.Mix([{"speed": speed} for speed in self.speeds], [0.5, 0.5])

    teacher = Rising()
    model = agent(DummyVecEnv([ramp] * 8), kind).learn(16, CurriculumCallback(teacher))
    drawn = model.replay_buffer.rewards[0].copy()
    assert set(drawn) == {1, 3}
    teacher.speeds = (2.0, 4.0)
    model.learn(16, CurriculumCallback(teacher))
    assert model.replay_buffer.rewards[0].tolist() == np.maximum(drawn, 2).tolist()


def test_a_weight_that_no_teacher_moves_may_differ_between_envs():
    def env(drag):
        terms = {"speed": "speed", "drag": {"term": lambda step: -1, "default": 0}}
        return lambda: cg.CurriculumWrapper(Ramp(), reward_weights=terms, task={"drag": drag})

    model = agent(DummyVecEnv([env(0), env(2)])).learn(20, faster(20))
    assert model.replay_buffer.rewards[0] == pytest.approx([3, 1])


@either_buffer
def test_after_a_curriculum_the_envs_weights_count(kind):
    model = agent(env := ramp(), kind).learn(20, faster(20))
    env.set_task({"speed": 5})
    ages, rewards = sampled(model.learn(10))
    assert rewards == pytest.approx(5 * ages)


@pytest.mark.filterwarnings("ignore:This model had finished")
@either_buffer
def test_a_saved_buffer_goes_on_following_from_mid_episode(kind):
    model = agent(Halved(ramp()), kind).learn(14, faster(14))
    model.replay_buffer = pickle.loads(pickle.dumps(model.replay_buffer))
    assert model.replay_buffer.rewards[:2, 0] == pytest.approx([1.5, 3])
    model.learn(4, reset_num_timesteps=False)
    slower = cg.Curriculum(cg.Line(speed=(3, 2)), cg.Constant(4))
    ages, rewards = sampled(model.learn(10, CurriculumCallback(slower)))
    assert rewards == pytest.approx(ages, rel=1e-5)


@either_buffer
def test_a_step_that_a_stop_left_unstored_is_not_taken_for_a_wrapper(kind):
    stop = ConvertCallback(lambda step, _: step["self"].num_timesteps != 5)
    model = agent(ramp(), kind).learn(20, [course := faster(20), stop])
    ages, rewards = sampled(model.learn(20, course, reset_num_timesteps=False))
    assert rewards == pytest.approx(3 * ages)


def test_a_stock_buffer_that_was_filled_without_the_terms_is_refused():
    with pytest.raises(cg.CurriculumError, match=r"already holds steps.*first learn"):
        agent(ramp()).learn(5).learn(5, faster())
