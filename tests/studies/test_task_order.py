import random

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import curriculum_gym as cg
from curriculum_gym.studies.task_order import (
    Transfer,
    greedy_order,
    measure_transfer,
    measure_transfer_with,
)


class Bandit(gym.Env):
    """One pull. Arm 1 pays ``prize`` and arm 0 pays nothing, and the agent cannot see the prize."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    prize = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), self.prize * int(action), True, False, {}


def bandit():
    return cg.CurriculumWrapper(Bandit(), attributes={"prize": (-5.0, 5.0)})


PRIZES = [{"prize": -1}, {"prize": 1}, {"prize": 3}]


def ppo(env):
    """A PPO agent that leans to arm 0."""
    settings = {"n_steps": 16, "batch_size": 16, "n_epochs": 4, "learning_rate": 0.03}
    model = PPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": []}, **settings)
    model.policy.action_net.bias.data[0] = 0.1
    return model


def test_the_order_counts_only_the_tasks_that_remain():
    # By whole rows the order would be 0, 1, 2, 3. Task 1 helps only task 0, which has gone.
    matrix = [[0, 4, 4, 4], [9, 0, -1, -1], [0, 1, 0, -2], [-5, 1, 1, 50]]
    assert greedy_order(matrix) == [0, 3, 2, 1]


def test_a_task_kept_for_last_still_counts():
    matrix = [[0, 1, -5], [0, 0, 5], [9, 9, 0]]
    assert greedy_order(matrix) == [2, 0, 1]
    assert greedy_order(matrix, last=2) == greedy_order(matrix, last=-1) == [1, 0, 2]


def test_ties_keep_the_given_order():
    assert greedy_order(np.zeros((4, 4))) == [0, 1, 2, 3]


@given(st.integers(1, 6).flatmap(lambda n: arrays(float, (n, n), elements=st.integers(-9, 9))))
def test_no_later_task_would_have_left_the_rest_better_off(matrix):
    given_matrix = matrix.copy()
    order = greedy_order(matrix)
    assert sorted(order) == list(range(len(matrix)))
    assert (matrix == given_matrix).all()
    for place in range(len(order)):
        rest = order[place:]
        gains = [sum(matrix[one, other] for other in rest if other != one) for one in rest]
        assert gains[0] == max(gains)


@pytest.mark.parametrize("matrix", [[1, 2], [[1, 2]], [[0, np.nan], [0, 0]]])
def test_a_malformed_matrix_is_refused(matrix):
    with pytest.raises(cg.CurriculumError, match="square"):
        greedy_order(matrix)


def test_an_index_beyond_the_list_is_refused():
    with pytest.raises(cg.CurriculumError, match="from 0 to 1"):
        greedy_order(np.zeros((2, 2)), last=2)


def test_the_matrix_matches_the_bandits_known_answer():
    # A positive prize teaches arm 1, which changes each task's return by that task's prize.
    transfer = measure_transfer(ppo(bandit()), bandit, PRIZES, 48, episodes=1, repeats=2)
    assert transfer.before.tolist() == [0, 0, 0]
    assert transfer.matrix.tolist() == [[0, 0, 0], [-1, 1, 3], [-1, 1, 3]]
    assert not transfer.stderr.any()
    assert transfer.task_list().points == [{"prize": 1}, {"prize": -1}, {"prize": 3}]
    assert transfer.task_list(last=0).task(1.0) == {"prize": -1}


def test_an_off_policy_agent_learns_despite_a_long_warm_up():
    settings = {"learning_starts": 10_000, "learning_rate": 0.1, "train_freq": 1, "buffer_size": 99}
    model = DQN("MlpPolicy", bandit(), seed=0, policy_kwargs={"net_arch": []}, **settings)
    transfer = measure_transfer(model, bandit, cg.TaskList(PRIZES[:2]), 40, episodes=1)
    assert (transfer.before + transfer.matrix).tolist() == [[0, 0], [-1, 1]]


def test_the_model_its_normaliser_and_the_generators_are_left_alone():
    env = VecNormalize(make_vec_env(bandit, 2))
    model = ppo(env).learn(32)

    def snapshot():
        return (
            model.policy.parameters_to_vector().tolist(),
            (model.num_timesteps, env.obs_rms.count, env.env_method("get_task")),
            (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
            th.get_rng_state().tolist(),
        )

    def measure(seed):
        settings = {"episodes": 100, "deterministic": False, "seed": seed}
        return measure_transfer(model, lambda: make_vec_env(bandit, 4), PRIZES[:2], 128, **settings)

    before, first = snapshot(), measure(0)
    assert snapshot() == before
    assert measure(0).matrix.tolist() == first.matrix.tolist() != measure(1).matrix.tolist()


def test_a_copy_sees_observations_as_the_model_does():
    # The raw observation, 1, favours arm 0. Normalised by a mean of 5, it favours arm 1.
    env = VecNormalize(make_vec_env(bandit, 1))
    env.obs_rms.mean[:] = 5
    model = ppo(env)
    model.policy.action_net.weight.data = th.tensor([[1.0], [-1.0]])
    assert measure_transfer(model, bandit, PRIZES[:2], 16, episodes=1).before.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"make_env": bandit()}, "function that returns a new env"),
        ({"make_env": Bandit}, "CurriculumWrapper"),
        (
            {
                "make_env": lambda: gym.make("CurriculumGridWorld-v0"),
                "tasks": [{"top_right": 0}] * 2,
            },
            "model's own env",
        ),
        ({"tasks": [{"prise": 1}, {"prise": 2}]}, "Did you mean 'prize'"),
        ({"tasks": [{"prize": 1}]}, "two or more"),
        ({"score": "success"}, "is_success"),
        ({"score": "reward"}, "Choose from"),
        ({"steps": 0}, "steps"),
    ],
)
def test_mistakes_are_named(changes, message):
    arguments = {"make_env": bandit, "tasks": PRIZES, "steps": 16} | changes
    with pytest.raises(cg.CurriculumError, match=message):
        measure_transfer(ppo(bandit()), **arguments)


def test_the_plot_shows_each_change_with_its_error(tmp_path):
    tasks = [{"cost $a$": 1, "g": 2}, {"cost $a$": 2, "g": 2}]
    changes = np.array([[[1.0, -120], [0, 2]], [[3.0, -120], [0, 2]]])
    transfer = Transfer(tasks, "return", np.zeros(2), changes)
    axes = transfer.plot(tmp_path / "matrix.png").axes[0]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert (cells[0, 0], cells[1, 0]) == ("+2\n± 1", "-120\n± 0")
    assert axes.get_yticklabels()[1].get_text() == r"cost \$a\$=2"
    with Image.open(tmp_path / "matrix.png") as image:
        assert image.format == "PNG"
    with pytest.raises(cg.CurriculumError, match="Cannot write"):
        transfer.plot(tmp_path / "missing" / "matrix.png")


def test_any_train_and_score_functions_give_the_changes_that_they_make(tmp_path):
    effects = {"sum": [3, -2, 0], "spell": [1, 1, 1], "sort": [0, -1, 2]}
    names, model = list(effects), np.array([1.0, 2.0, 3.0])

    def train(skills, name, seed):
        skills += np.multiply(effects[name], seed)

    found = measure_transfer_with(
        model, names, train, lambda skills, name: skills[names.index(name)], repeats=3, seed=1
    )
    assert found.before.tolist() == model.tolist() == [1, 2, 3]
    assert found.matrix.tolist() == [[6, -4, 0], [2, 2, 2], [0, -2, 4]]
    assert found.order() == ["spell", "sum", "sort"]
    assert found.task_list(last=1).points[-1] == {"family": "spell"}
    assert [label.get_text() for label in found.plot().axes[0].get_yticklabels()] == names
    with pytest.raises(cg.CurriculumError, match="The score on sum must be a finite number"):
        measure_transfer_with(model, names, train, lambda skills, name: None)
