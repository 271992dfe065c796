import gymnasium as gym
import mujoco
import numpy as np
import pytest

import curriculum_gym as cg

BOX = gym.spaces.Box(-9, 9, (2,))
ALL = {"action_delay": (0, 3), "action_noise": (0, 1), "observation_noise": (0, 1), "push": (0, 50)}


class Echo(gym.Env):
    """Always sees the same, and reports the action that arrives."""

    def __init__(self, actions=BOX, observations=BOX):
        self.action_space, self.observation_space = actions, observations
        self.seen = gym.spaces.unflatten(observations, np.zeros(gym.spaces.flatdim(observations)))

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, 0.0, False, False, {"action": action}


def disturbed(env, **sizes):
    bounds = {name: (0, size) for name, size in sizes.items()}
    env = cg.CurriculumWrapper(env, disturbances=bounds, task=sizes)
    env.reset(seed=0)
    return env


def arrived(env, actions):
    return np.array([env.step(action)[4]["action"] for action in actions])


def rollout(env, seed=0):
    env.action_space.seed(0)
    found = [env.reset(seed=seed)[0]]
    found += [env.step(env.action_space.sample())[0] for _ in range(20)]
    return np.array([*found, env.reset()[0]])


@pytest.mark.parametrize("name", ALL)
def test_each_is_seeded_and_at_zero_is_exactly_the_plain_env(name):
    env, plain = (
        cg.CurriculumWrapper(gym.make("Hopper-v5"), disturbances=ALL),
        gym.make("Hopper-v5"),
    )
    env.set_task({name: ALL[name][1]})
    assert np.array_equal(rollout(env), rollout(env))
    assert not np.allclose(rollout(env), rollout(plain))
    env.set_task({name: 0})
    assert np.array_equal(rollout(env), rollout(plain))


def test_actions_arrive_late_and_never_in_the_next_episode():
    env, reused = disturbed(Echo(), action_delay=2), np.zeros(2)
    for _ in range(2):
        actions = (np.add(0, step, out=reused) for step in (1, 2, 3, 4))
        assert arrived(env, actions)[:, 0].tolist() == [0, 0, 1, 2]
        env.reset()
    discrete = disturbed(Echo(gym.spaces.Discrete(9)), action_delay=2)
    assert arrived(discrete, [5, 6, 7, 8]).tolist() == [5, 5, 5, 6]


def test_noise_has_the_size_that_the_task_gives():
    actions = arrived(disturbed(Echo(), action_noise=0.5), [np.array([1, 9])] * 2000)
    assert (actions[:, 0].mean(), actions[:, 0].std()) == pytest.approx((1, 0.5), abs=0.03)
    assert actions[:, 1].max() == 9
    discrete = arrived(disturbed(Echo(gym.spaces.Discrete(4)), action_noise=0.4), [0] * 2000)
    assert np.mean(discrete != 0) == pytest.approx(0.4 * 3 / 4, abs=0.03)


def test_observation_noise_keeps_to_the_space_and_spares_goals():
    image = gym.spaces.Box(0, 255, (3, 3), np.uint8)
    space = gym.spaces.Dict(observation=BOX, achieved_goal=BOX, image=image)
    env = disturbed(Echo(observations=space), observation_noise=2)
    seen = [env.step(0)[0] for _ in range(500)]
    assert all(one in space and not one["achieved_goal"].any() for one in seen)
    assert np.std([one["observation"] for one in seen]) == pytest.approx(2, rel=0.08)
    assert 0 < np.max([one["image"] for one in seen]) < 20


@pytest.mark.parametrize("name", ["push", "push.foot"])
def test_a_push_gives_the_impulse_of_its_force_for_a_tenth_of_a_second(name):
    hopper = gym.make("Hopper-v5", reset_noise_scale=0, frame_skip=5)
    model, data = hopper.unwrapped.model, hopper.unwrapped.data
    model.opt.gravity[:] = 0
    model.geom_contype[:] = 0
    env = disturbed(hopper, **{name: 5})
    for _ in range(11):
        env.step(np.zeros(3))
    mujoco.mj_forward(model, data), mujoco.mj_subtreeVel(model, data)
    momentum = model.body_subtreemass[1] * data.subtree_linvel[1]
    assert np.abs(momentum) == pytest.approx([5 * 0.1, 0, 0], abs=1e-3)
    assert not data.xfrc_applied.any()


@pytest.mark.parametrize(
    ("env", "disturbances", "message"),
    [
        ("CartPole-v1", {"delay": (0, 1)}, "Did you mean 'action_delay'"),
        ("CartPole-v1", {"action_delay": (-1, 1)}, "0 or more"),
        ("CartPole-v1", {"action_noise": (0, 2)}, "chance of a random action"),
        ("CartPole-v1", {"push": (0, 2)}, "needs a MuJoCo env"),
        ("FrozenLake-v1", {"observation_noise": (0, 2)}, "has none"),
        ("Hopper-v5", {"push.fot": (0, 2)}, "Did you mean 'foot'"),
        ("Hopper-v5", {"push.world": (0, 2)}, "cannot move the body world"),
    ],
)
def test_bad_disturbances(env, disturbances, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.CurriculumWrapper(gym.make(env), disturbances=disturbances)
