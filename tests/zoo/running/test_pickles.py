"""What is read from a pickle as data is what unpickling gives."""

import io
import os
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from types import SimpleNamespace
from typing import NamedTuple

import cloudpickle
import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import train
from curriculum_gym.zoo.running import training
from curriculum_gym.zoo.running.interruption import Interrupted, StopRequest
from curriculum_gym.zoo.storage.pickles import Restorer


def read(value, own=(), protocol=5, **twin):
    stream = io.BytesIO(value if isinstance(value, bytes) else cloudpickle.dumps(value, protocol))
    return Restorer(own, th.device("cpu")).read(stream, SimpleNamespace(**twin), "twin")


def plain(value):
    """Nested lists and dicts that are equal only for equal contents, types and shapes."""
    if isinstance(value, np.ndarray | np.generic | th.Tensor):
        return type(value), value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | deque):
        return type(value), getattr(value, "maxlen", None), [plain(item) for item in value]
    if type(value).__module__.startswith("gymnasium") or callable(value):
        return type(value)
    return (type(value), plain(vars(value))) if hasattr(value, "__dict__") else value


DTYPES = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes()
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)


@given(arrays.arrays(DTYPES, SHAPES), st.sampled_from([4, 5]), st.randoms())
def test_arrays_in_any_layout(array, protocol, random):
    array = array.transpose(random.sample(range(array.ndim), array.ndim))
    for value in (array, *array.flat[:1]):
        found = read([value], protocol=protocol)[0]
        assert (found.shape, found.dtype.kind) == (value.shape, value.dtype.kind)
        assert np.array_equal(found, value, equal_nan=True)
    assert read([array], protocol=protocol)[0].flags.writeable


def test_containers_and_tensors():
    value = {
        "infos": np.array([[{"a": np.float32(1)}, {}]]),
        "recent": deque([{"r": 1.0}], maxlen=3),
        "others": (OrderedDict(a=[1]), defaultdict(list, b=[2]), Counter("aab"), {1, 2}),
        "tensors": [th.arange(12.0).view(3, 4).T[1:], th.nn.Parameter(th.ones(2))],
    }
    assert plain(read(value)) == plain(value)


class Pair(NamedTuple):
    first: int
    second: int


class Helper:
    def __init__(self):
        self.net, self.seen, self.me = th.nn.Linear(2, 2), [], self


def test_an_object_becomes_its_twin_and_a_users_own_needs_none():
    saved, twin = Helper(), Helper()
    assert read(saved, twin=twin) is twin is twin.me
    assert th.equal(twin.net.weight, saved.net.weight)
    saved.seen.append(Pair(1, 2))
    with pytest.raises(CurriculumError, match=r"twin: seen: .*Pair.*--from"):
        read(saved, twin=Helper())
    (pair,) = read(saved, own=[__name__.partition(".")[0]], twin=Helper()).seen
    assert (type(pair), pair) == (Pair, (1, 2))


def test_no_module_is_changed_and_no_bytes_become_objects():
    change = b"cbuiltins\nmodule\n)R(Vmarker\nI1\ndb."
    assert read(change, twin=os) is os and not hasattr(os, "marker")
    addresses = pickle.dumps(np.ones(1, "<i8"), 5).replace(b"i8", b"O8")
    with pytest.raises(ValueError, match=r"(?i)object"):
        read(addresses)


GOALS = """
import gymnasium as gym
import numpy as np

class Goals(gym.Env):
    place = gym.spaces.Box(-1, 1, (1,))
    observation_space = gym.spaces.Dict(observation=place, achieved_goal=place, desired_goal=place)
    action_space = place

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {"action": action}

    def compute_reward(self, achieved, desired, info):
        return -abs(achieved - desired)[..., 0]

gym.register("Goals-v0", Goals, max_episode_steps=4, disable_env_checker=True)
"""
OFF_POLICY = "learning_starts: 10, buffer_size: 50, batch_size: 4, train_freq: 8"
NOISE = "{type: stable_baselines3.common.noise.NormalActionNoise, mean: [0], sigma: [0.1]}"
COST = "curriculum: {path: {type: Line, cost: [0.5, 1]}, pace: Constant}"


@pytest.mark.parametrize(
    ("env", "algorithm", "more"),
    [
        ("Pendulum-v1", f"TD3, action_noise: {NOISE}, {OFF_POLICY}", ""),
        ("Pendulum-v1, wrapper: {reward_weights: {cost: rest}}", f"SAC, {OFF_POLICY}", COST),
        ("CartPole-v1", f"DQN, learning_rate: lin_1e-3, {OFF_POLICY}", ""),
        ("CartPole-v1", "StabilizedPPO, n_steps: 8, batch_size: 8, n_epochs: 1", ""),
        ("CartPole-v1", "RecurrentPPO, n_steps: 8, batch_size: 8, n_epochs: 1", ""),
        (
            "'goals:Goals-v0'",
            f"SAC, {OFF_POLICY}, replay_buffer_class: HerReplayBuffer, "
            "replay_buffer_kwargs: {copy_info_dict: true}",
            "",
        ),
    ],
    ids=["TD3", "SAC with moving weights", "DQN", "StabilizedPPO", "RecurrentPPO", "HER"],
)
def test_a_resumed_agent_is_the_one_that_sb3_would_load(
    tmp_path, monkeypatch, no_plot, env, algorithm, more
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "goals.py").write_text(GOALS)
    (preset := tmp_path / "preset.yaml").write_text(
        f"env: {{id: {env}, kwargs: {{max_episode_steps: 4}}}}\nsteps: 32\n{more}\n"
        f"algorithm: {{type: {algorithm}, policy_kwargs: {{net_arch: [4], activation_fn: ELU}}}}\n"
        "eval: {episodes: 1, every: 32, probes: false}\ncheckpoint_every: 16"
    )
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        is_saved = property(lambda _: any(tmp_path.glob("run/checkpoints/*")), lambda *_: None)
        patch.setattr(StopRequest, "signal_number", is_saved, raising=False)
        train(preset, out=tmp_path / "run")
    load_model, compared = training.load_model, []

    def load_both(checkpoint, twin, own):
        theirs = type(twin).load(checkpoint.path / "model.zip", twin.get_env())
        ours = load_model(checkpoint, twin, own)
        kept = vars(theirs).keys() - {*theirs._excluded_save_params(), "train_freq"}
        pairs = [(ours, theirs, kept - {"ent_coef_optimizer", "log_ent_coef"})]
        if (checkpoint.path / "buffer.pkl").exists():
            theirs.load_replay_buffer(checkpoint.path / "buffer.pkl")
            buffers = ours.replay_buffer, theirs.replay_buffer
            pairs.append((*buffers, vars(buffers[1]).keys() - {"env", "goal_selection_strategy"}))
            assert buffers[0].size() >= 16
        for one, other, names in pairs:
            for name in names:
                assert plain(getattr(one, name)) == plain(getattr(other, name)), name
        compared.append(ours)
        return ours

    monkeypatch.setattr(training, "load_model", load_both)
    assert train(preset, out=tmp_path / "run", resume=True)["steps"] == 32
    assert len(compared) == 1
