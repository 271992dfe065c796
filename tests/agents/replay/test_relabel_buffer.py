"""RelabelBuffer, against SB3's own buffers filled with rewards under the new weights."""

import io
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import DQN, SAC, TD3
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from curriculum_gym import CurriculumError
from curriculum_gym.agents import FastSAC, RelabelBuffer
from curriculum_gym.agents.replay import buffer_file

BOX = spaces.Box(-9, 9, (2,), np.float32)
DICT = spaces.Dict(
    position=BOX, cell=spaces.Discrete(9), image=spaces.Box(0, 255, (2, 2), np.uint8)
)
NEW_WEIGHTS = {"left": 3.0, "right": -2.0}


def small():
    return {"seed": 0, "device": "cpu", "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}


def fill(buffer, steps, weights=None, seed=0):
    """Add random episodes, with rewards under ``weights``, or else under weights that drift."""
    space, n_envs = buffer.observation_space, buffer.n_envs
    generator = np.random.default_rng(seed)
    space.seed(seed)

    def stack(observations):
        return gym.vector.utils.concatenate(
            space, observations, gym.vector.utils.create_empty_array(space, n_envs)
        )

    current = [space.sample() for _ in range(n_envs)]
    for _ in range(steps):
        following = [space.sample() for _ in range(n_envs)]
        forces, drifting, actions = generator.normal(size=(3, n_envs, 2))
        dones, timed_out = generator.random((2, n_envs)) < [[0.25], [0.5]]
        used = drifting if weights is None else np.tile(list(weights.values()), (n_envs, 1))
        infos = [
            {
                "task": {"left": used[env, 0], "right": used[env, 1], "gravity": 9.8},
                "forces": forces[env],
                "TimeLimit.truncated": dones[env] and timed_out[env],
            }
            for env in range(n_envs)
        ]
        rewards = (used * forces).sum(axis=1) + 0.5
        buffer.add(stack(current), stack(following), actions, rewards, dones, infos)
        current = [space.sample() if d else one for d, one in zip(dones, following, strict=True)]
    return buffer


def assert_same_samples(buffer, expected, env=None):
    batches = []
    for one in (buffer, expected):
        np.random.seed(0)
        batches.append(one.sample(64, env))
    assert type(batches[0]) is type(batches[1])
    th.testing.assert_close(*(batch._asdict() for batch in batches), atol=1e-5, rtol=1e-5)


def make(space=BOX, size=24, n_envs=2, kind=RelabelBuffer, **options):
    return kind(size, space, BOX, device="cpu", n_envs=n_envs, **options)


@given(
    space=st.sampled_from([BOX, DICT, spaces.Discrete(3), spaces.MultiBinary(2)]),
    n_envs=st.integers(1, 3),
    size=st.integers(1, 20),
    steps=st.integers(1, 30),
    timeouts=st.booleans(),
)
def test_samples_are_relabelled_with_several_envs_and_after_wrapping(
    space, n_envs, size, steps, timeouts
):
    layout = {
        "space": space,
        "size": size,
        "n_envs": n_envs,
        "handle_timeout_termination": timeouts,
    }
    buffer = fill(make(**layout), steps)
    buffer.set_weights(NEW_WEIGHTS)
    stock = make(**layout, kind=DictReplayBuffer if space is DICT else ReplayBuffer)
    assert_same_samples(buffer, fill(stock, steps, NEW_WEIGHTS))


@given(
    n_steps=st.integers(2, 6),
    n_envs=st.integers(1, 3),
    size=st.integers(1, 20),
    steps=st.integers(1, 30),
)
def test_n_step_returns_are_relabelled(n_steps, n_envs, size, steps):
    layout = {"size": size, "n_envs": n_envs, "n_steps": n_steps, "gamma": 0.9}
    buffer = fill(make(**layout), steps)
    buffer.set_weights(NEW_WEIGHTS)
    assert_same_samples(buffer, fill(make(**layout, kind=NStepReplayBuffer), steps, NEW_WEIGHTS))


class Counter(gym.Env):
    """Counts its steps. The reward is weight × the count."""

    def __init__(self, discrete=False, by_key=False):
        self.action_space = spaces.Discrete(2) if discrete else BOX
        count = spaces.Box(0, 99, (1,), np.float64)
        self.observation_space = spaces.Dict(count=count) if by_key else count
        self.weight = 1.0

    def observe(self):
        count = np.array([float(self.count)])
        return {"count": count} if isinstance(self.observation_space, spaces.Dict) else count

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        info = {"task": {"weight": self.weight}, "forces": np.array([float(self.count)])}
        self.count += 1
        return self.observe(), self.weight * (self.count - 1), False, False, info


@pytest.mark.parametrize("by_key", [False, True])
@pytest.mark.parametrize("agent", [SAC, TD3, DQN])
def test_stock_agents_train_on_the_weights_that_the_env_now_has(agent, by_key):
    envs = make_vec_env(lambda: Counter(agent is DQN, by_key), 2)
    model = agent(
        "MultiInputPolicy" if by_key else "MlpPolicy",
        envs,
        buffer_size=30,
        learning_starts=30,
        replay_buffer_class=RelabelBuffer,
        replay_buffer_kwargs={"n_steps": 2, "gamma": 0.5},
        **small(),
    ).learn(40)
    for env in envs.envs:
        env.unwrapped.weight = -3.0
    model.learn(8, reset_num_timesteps=False)
    batch = model.replay_buffer.sample(100)
    counts = batch.observations["count"] if by_key else batch.observations
    assert model._n_updates > 0
    assert (counts.min(), counts.max()) == (9, 23)
    assert th.equal(batch.rewards, -3 * th.where(counts == 23, counts, counts + (counts + 1) / 2))


@pytest.mark.filterwarnings("error")
def test_fast_sac_gives_n_steps_to_the_buffer():
    model = FastSAC("MlpPolicy", Counter(), buffer_size=50, n_steps=3, gamma=0.5, **small()).learn(
        9
    )
    batch = model.replay_buffer.sample(100)
    first = batch.observations == 1
    assert set(batch.rewards[first].tolist()) == {1 + 2 / 2 + 3 / 4}
    assert set(batch.discounts[first].tolist()) == {1 / 8}
    assert set(batch.next_observations[first].tolist()) == {4}


def test_match_agent_recovers_the_n_steps_that_sb3_drops():
    with pytest.warns(UserWarning, match="n_steps=3"):
        model = SAC("MlpPolicy", Counter(), n_steps=3, replay_buffer_class=RelabelBuffer, **small())
    model.replay_buffer.match_agent(model)
    assert model.learn(9).replay_buffer.sample(100).discounts.min() == pytest.approx(0.99**3)
    model.n_steps = 5
    with pytest.raises(CurriculumError, match="n_steps=5 and its buffer has n_steps=3"):
        model.replay_buffer.match_agent(model)


def test_a_return_stops_at_a_reset_that_no_done_announced():
    options = {"replay_buffer_kwargs": {"n_steps": 4, "gamma": 1.0}, **small()}
    model = SAC("MlpPolicy", Counter(), replay_buffer_class=RelabelBuffer, **options)
    batch = model.learn(3).learn(3).replay_buffer.sample(100)
    assert set(batch.next_observations.flatten().tolist()) == {3}
    assert set(batch.rewards.flatten().tolist()) == {3, 2}
    assert not batch.dones.any()


def test_relabelling_comes_before_normalisation():
    normalizer = VecNormalize(make_vec_env(Counter))
    normalizer.obs_rms.mean, normalizer.ret_rms.var = np.ones(2), 4.0
    buffer = fill(make(), 20)
    buffer.set_weights(NEW_WEIGHTS)
    assert_same_samples(buffer, fill(make(kind=ReplayBuffer), 20, NEW_WEIGHTS), normalizer)


def test_weights_that_are_not_set_follow_the_env():
    buffer = fill(make(), 5, NEW_WEIGHTS)
    buffer.set_weights({"right": 7})
    assert buffer.weights == {"left": 3, "right": 7}
    expected = fill(make(kind=ReplayBuffer), 5, buffer.weights).rewards[:5]
    np.testing.assert_allclose(buffer.rewards, expected, atol=1e-5)
    buffer.set_weights(None)
    assert buffer.weights == NEW_WEIGHTS


def test_a_million_humanoid_steps_fit_in_1_7_gb_with_20_step_episodes():
    steps = 4000
    observations = np.random.default_rng(0).normal(size=(21, 1, 348))
    info = {"task": dict.fromkeys("abcd", 1.0), "forces": np.ones(4)}
    tracemalloc.start()
    try:
        space = spaces.Box(-np.inf, np.inf, (348,), np.float64)
        buffer = RelabelBuffer(steps, space, spaces.Box(-1, 1, (17,)), device="cpu")
        for step in range(steps):
            now = step % 20
            buffer.add(*observations[now : now + 2], np.zeros(17), np.ones(1), [now == 19], [info])
        size, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 1.4e9 < size / steps * 1e6 < 1.7e9


def test_files_hold_the_filled_rows_only_and_need_no_pickle(tmp_path):
    buffer = fill(make(size=1_000_000), 10)
    buffer.save(tmp_path / "run_0.5")
    assert [path.name for path in tmp_path.iterdir()] == ["run_0.5"]
    assert (tmp_path / "run_0.5").stat().st_size < 5000
    with np.load(tmp_path / "run_0.5", allow_pickle=False) as archive:
        assert dict(archive)["observations_0"].shape == (10, 2, 2)
    assert len(pickle.dumps(buffer)) < 5000


def through_a_file(buffer):
    file, loaded = io.BytesIO(), fill(make(buffer.observation_space, n_steps=3, gamma=0.9), 4)
    buffer.save(file)
    loaded.load(file)
    return loaded


@pytest.mark.parametrize("restore", [through_a_file, lambda one: pickle.loads(pickle.dumps(one))])
@pytest.mark.parametrize("space", [BOX, DICT])
@pytest.mark.parametrize("steps", [0, 5, 30])
def test_a_restored_buffer_samples_and_fills_like_the_original(restore, space, steps):
    buffer = fill(make(space, n_steps=3, gamma=0.9), steps)
    buffer.set_weights({"left": 2})
    restored = restore(buffer)
    if steps:
        assert_same_samples(restored, buffer)
    assert_same_samples(fill(restored, 3, seed=1), fill(buffer, 3, seed=1))


@pytest.mark.parametrize(
    ("layout", "message"),
    [({"n_envs": 3}, "n_envs = 2"), ({"size": 50}, "size = 24"), ({"space": DICT}, "observation_")],
)
def test_a_file_of_another_layout_is_refused_and_changes_nothing(layout, message, tmp_path):
    fill(make(), 5).save(tmp_path / "buffer.npz")
    buffer = fill(make(**layout), 3)
    with pytest.raises(CurriculumError, match=message):
        buffer.load(tmp_path / "buffer.npz")
    assert_same_samples(buffer, fill(make(**layout), 3))


def test_damaged_missing_pickled_and_newer_files_are_refused(tmp_path):
    buffer, path = fill(make(), 20), tmp_path / "buffer.npz"
    with pytest.raises(CurriculumError, match="Cannot read"):
        make().load(path)
    buffer.save(path)
    whole = path.read_bytes()
    flipped = whole.replace(buffer.actions.tobytes(), buffer.actions[::-1].tobytes())
    for content in (b"", whole[:-100], flipped, pickle.dumps(buffer)):
        path.write_bytes(content)
        with pytest.raises(CurriculumError, match="damaged"):
            make().load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", '{"format_version": 3}')
    with pytest.raises(CurriculumError, match="Upgrade"):
        make().load(path)


@pytest.mark.parametrize("name", ["format-1.npz", "format-1.pkl"])
def test_a_buffer_of_format_1_is_relabelled_as_before(name):
    """Both files hold ``fill(make(), 20)``."""
    path, buffer = Path(__file__).with_name(name), make()
    if path.suffix == ".npz":
        buffer.load(path)
    else:
        buffer = pickle.loads(path.read_bytes())
    buffer.set_weights(NEW_WEIGHTS)
    assert_same_samples(buffer, fill(make(kind=ReplayBuffer), 20, NEW_WEIGHTS))


def test_a_failed_save_spares_the_previous_file(tmp_path, monkeypatch):
    def full_disk(pieces):
        raise OSError(28, "No space left on device")

    path = tmp_path / "buffer.npz"
    fill(make(), 5).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(buffer_file, "_chunks", full_disk)
    with pytest.raises(OSError, match="No space"):
        fill(make(), 9).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def add_one(buffer, info):
    buffer.add(*np.zeros((3, 2, 2)), np.zeros(2), np.zeros(2, bool), [info, info])
    return buffer


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: make(spaces.Tuple([BOX, BOX])), "cannot store a Tuple"),
        (lambda: make(spaces.Dict(inner=DICT)), "cannot store a Dict"),
        (lambda: make(n_steps=3), "needs the agent's discount"),
        (lambda: make().sample(1), "empty"),
        (lambda: fill(make(), 1).set_weights({"lefft": 1}), "Did you mean 'left'"),
        (lambda: fill(make(), 1).set_weights({"gravity": 1}), "Unknown reward weight"),
        (lambda: make().set_weights({"left": float("nan")}), "finite"),
        (lambda: add_one(make(), {}).set_weights({"left": 1}), "declares reward weights"),
        (lambda: add_one(fill(make(), 1), {}), "wrap the envs alike"),
        (lambda: add_one(make(), {"task": {"a": 1}, "forces": [1, 2]}), "one entry for each"),
    ],
)
def test_what_cannot_work_is_refused(mistake, message):
    with pytest.raises(CurriculumError, match=message):
        mistake()
