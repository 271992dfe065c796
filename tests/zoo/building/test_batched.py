import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo.building.batched import make_batched
from curriculum_gym.zoo.building.vector_bridge import BatchedVecEnv

ENV_ID = "curriculum_gym:CurriculumPointMassGate-v0"


def test_it_answers_as_a_dummy_vec_env_of_the_registered_env_does():
    both = [make_batched(ENV_ID, 1, {}), DummyVecEnv([lambda: gym.make(ENV_ID)])]
    for env in both:
        env.seed(5)
        env.env_method("set_task", {"drag": 1})
    assert both[0].reset().tolist() == both[1].reset().tolist()
    assert both[0].reset_infos == both[1].reset_infos
    endings = []
    for step in range(120):
        action = np.array([[0.0, -10.0 if step < 8 else 0.01]])
        (*ours, (our_info,)), (*theirs, (their_info,)) = (env.step(action) for env in both)
        # No wrapper can change a batched env's rewards, so it reports no raw ones.
        their_info = {key: one for key, one in their_info.items() if not key.startswith("raw_")}
        np.testing.assert_equal((ours, our_info), (theirs, their_info))
        if ours[2][0]:
            endings.append(our_info["TimeLimit.truncated"])
        for env in both:
            env.env_method("set_task", {"gate_width": 1 + step / 100})
    assert endings == [False, True]
    for method in ("get_parameters", "get_task", "get_target"):
        assert both[0].env_method(method) == both[1].env_method(method)


def test_infos_follow_each_env():
    env = make_batched(ENV_ID, 16, {"task": {"gate_width": 2}, "max_episode_steps": 1})
    env.env_method("set_mix", [{"drag": 1}, {"drag": 3}], [0.5, 0.5])
    env.seed(0)
    drags = env.reset()[:, 6].tolist()
    infos = env.step(np.zeros((16, 2)))[3]
    assert set(drags) == {1, 3}
    assert [info["task"]["drag"] for info in infos] == drags
    assert [info["terminal_observation"][6] for info in infos] == drags
    assert {info["task"]["gate_width"] for info in infos} == {2}


def test_attributes_and_rendering():
    env = make_batched(ENV_ID, 4, {"render_mode": "rgb_array"})
    assert env.has_attr("set_mix")
    assert not env.has_attr("set_gravity")
    assert env.env_method("get_target", indices=[0, 2]) == [{}, {}]
    assert env.render().shape == (800, 800, 3)


def test_what_a_batch_cannot_do_is_refused():
    with pytest.raises(CurriculumError, match="Did you mean: `Pendulum`"):
        make_batched("Pendulun-v1", 2, {})
    with pytest.raises(CurriculumError, match="spends a step on each reset"):
        BatchedVecEnv(gym.make_vec("CartPole-v1", 2))
    with pytest.raises(CurriculumError, match="Did you mean 'task'"):
        make_batched(ENV_ID, 2, {"tsak": {}})
    with pytest.raises(CurriculumError, match="set_mix"):
        make_batched(ENV_ID, 2, {}).env_method("set_task", {"drag": 1}, indices=0)


class Walk(gym.Env):
    """Episodes of random length, with dict observations and info keys that come and go."""

    observation_space = gym.spaces.Dict({"age": gym.spaces.Box(0, 9, (1,))})
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.life = 0, int(self.np_random.integers(1, 7))
        return self.observe(), {"life": self.life}

    def step(self, action):
        self.age += 1
        info = {"forces": np.array([self.age, action]), "task": {"life": self.life}}
        info |= {"odd": True} if self.age % 2 else {}
        return self.observe(), float(action), self.age == self.life, self.age == 4, info

    def observe(self):
        return {"age": np.array([self.age], np.float32)}


def assert_same_steps(ours, theirs):
    for env in (ours, theirs):
        env.seed(3)
    np.testing.assert_equal([ours.reset()], [theirs.reset()])
    endings = 0
    for actions in np.random.default_rng(0).integers(2, size=(40, ours.num_envs)):
        mine = ours.step(actions)
        np.testing.assert_equal(mine, theirs.step(actions))
        assert ours.reset_infos == theirs.reset_infos
        endings += mine[2].sum()
    assert endings > 2


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_any_autoreset_mode_steps_as_a_dummy_vec_env_does(mode):
    batch = gym.vector.SyncVectorEnv([Walk] * 3, autoreset_mode=mode)
    assert_same_steps(BatchedVecEnv(batch), DummyVecEnv([Walk] * 3))


def test_attributes_of_single_envs_are_read_and_set():
    env = BatchedVecEnv(gym.make_vec("Pendulum-v1", 2))
    env.set_attr("g", 3.0)
    assert [one.unwrapped.g for one in env.batch.envs] == env.get_attr("g") == [3, 3]
    assert env.has_attr("step")
    assert not env.has_attr("set_mix")


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1"])
def test_an_env_with_no_usable_batched_form_is_stepped_one_by_one(env_id):
    with pytest.warns(CurriculumWarning, match="one by one"):
        ours = make_batched(env_id, 3)
    assert_same_steps(ours, DummyVecEnv([lambda: gym.make(env_id)] * 3))


def test_a_vector_entry_point_is_used_with_the_registered_settings(monkeypatch):
    def walks(num_envs, max_episode_steps, width):
        assert (max_episode_steps, width) == (7, 2)
        return gym.vector.SyncVectorEnv([Walk] * num_envs)

    spec = gym.envs.registration.EnvSpec(
        "Walks-v0", vector_entry_point=walks, max_episode_steps=7, kwargs={"width": 2}
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert_same_steps(make_batched(spec.id, 3), DummyVecEnv([Walk] * 3))
