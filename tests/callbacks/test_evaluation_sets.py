"""Evaluation is of what was asked: the right tasks, raw rewards, and draws of its own."""

import copy
import types

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import curriculum_gym as cg
from curriculum_gym.callbacks import CurriculumCallback, TargetEvalCallback
from curriculum_gym.callbacks.episodes import by_task, run_episodes, worst_mean
from curriculum_gym.callbacks.normalizers import pooled_statistics
from curriculum_gym.callbacks.randomness import isolated
from curriculum_gym.core.task_sets import TaskSet
from curriculum_gym.zoo.building.batched import make_batched


class Payer(gym.Env):
    """Two steps, each of which pays ``pay`` + ``tip``, and the action if it ``echoes``."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    pay = tip = 0.0

    def __init__(self, action_space=None, echoes=False):
        self.action_space, self.echoes = action_space or gym.spaces.Discrete(2), echoes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.age += 1
        reward = self.pay + self.tip + self.echoes * float(np.sum(action)) * (self.age == 1)
        return np.ones(1, np.float32), reward, self.age == 2, False, {"rich": self.pay > 2}


def payer(**arguments):
    return cg.CurriculumWrapper(
        Payer(), attributes={"pay": (0.0, 9.0), "tip": (0.0, 9.0)}, **arguments
    )


def payers(count=3, wrap=lambda env: env, **arguments):
    return DummyVecEnv([lambda: wrap(payer(**arguments))] * count)


class Fixed(cg.Teacher):
    names = ("pay",)

    def __init__(self, *pays, **judging):
        self.targets = [{"pay": pay} for pay in pays]
        vars(self).update(judging)

    def update(self, feedback):
        pass

    def mix(self):
        return cg.Mix(self.targets[:1], [1.0])


def test_every_target_counts_equally_whichever_callback_comes_first(tiny):
    callback = TargetEvalCallback(payers(), 50, episodes=4)
    tiny(PPO, payer()).learn(50, [callback, CurriculumCallback(Fixed(1, 2, 6))])
    assert callback.best["return"] == 2 * 3
    scores = [
        (one.task["pay"], one.episodes, one.means["return"]) for one in callback.scores["target"]
    ]
    assert scores == [(1, 2, 2), (2, 2, 4), (6, 2, 12)]


def test_a_set_leaves_no_trace_on_the_targets_or_on_other_sets(tiny):
    sets = {"tipped": {"grid": {"tip": "1:3:3"}}, "poor": [{"pay": 0}]}
    callback = TargetEvalCallback(payers(2), 50, 1, sets=sets)
    tiny(PPO, payer()).learn(50, [CurriculumCallback(Fixed(4)), callback])
    for entry in callback.history:
        assert (entry["return"], entry["tipped/return"], entry["poor/return"]) == (8, 12, 0)
    assert [one.means["return"] for one in callback.scores["tipped"]] == [10, 12, 14]


def test_held_out_levels_are_new_and_the_targets_still_vary_afterwards(tiny):
    callback = TargetEvalCallback(payers(seeds=50), 50, 6, sets={"new": {"held_out": 4}})
    tiny(PPO, payer(seeds=50)).learn(50, callback)
    assert [one.task["seed"] for one in callback.scores["new"]] == [50, 51, 52, 53]
    levels = {record.task["seed"] for record in callback.records}
    assert len(levels) > 1 and max(levels) < 50


def test_a_grid_is_scored_on_the_targets_levels_and_not_only_the_first(tiny):
    seen, teacher = [], Fixed()
    teacher.names, teacher.targets = ("seed",), [{"seed": 3}, {"seed": 8}]
    sets = {"rich": {"grid": {"pay": [5, 6]}, "episodes": 3}}
    callback = TargetEvalCallback(payers(seeds=9), 50, 2, sets=sets, success=seen.append)
    tiny(PPO, payer(seeds=9)).learn(50, [CurriculumCallback(teacher), callback])
    assert [one.task["seed"] for one in seen[-6:]] == [3, 8, 3] * 2
    assert [one.task for one in callback.scores["rich"]] == [
        {"pay": pay, "tip": 0} for pay in (5, 6)
    ]


def test_a_batch_runs_a_task_in_each_env_and_then_its_own_again(tiny):
    model, env = (
        tiny(PPO, "CurriculumPointMassGate-v0"),
        make_batched("CurriculumPointMassGate-v0", 4),
    )
    chosen = TaskSet([{"gate_width": width} for width in (1, 2, 3)], episodes=2)
    scores = by_task(run_episodes(model, env, chosen), chosen)
    assert [one.task["gate_width"] for one in scores] == [1, 2, 3]
    assert {record.task["gate_width"] for record in run_episodes(model, env, 4)} == {0.5}


@pytest.mark.parametrize(
    ("teacher", "own", "expected"),
    [
        ({}, {}, None),
        ({"success": "rich"}, {}, 1 / 2),
        ({"success": lambda episode: episode.task["pay"] != 1 and episode.length == 2}, {}, 3 / 4),
        ({"min_return": 8}, {}, 1 / 4),
        ({"success": "rich"}, {"min_return": 0}, 1),
        ({"min_return": 8}, {"success": "rich"}, 1 / 2),
    ],
)
def test_success_is_judged_as_the_teacher_judges_it(tiny, teacher, own, expected):
    callback = TargetEvalCallback(payers(), 50, 4, **own)
    tiny(PPO, payer()).learn(50, [CurriculumCallback(Fixed(1, 2, 3, 4, **teacher)), callback])
    assert callback.best.get("success") == expected


def test_two_callbacks_keep_two_histories_through_a_load(tiny, tmp_path):
    def both():
        return [TargetEvalCallback(payer(), 50, 1, task={"pay": pay}) for pay in (5, 1)]

    tiny(PPO, payer()).learn(50, both()).save(tmp_path / "model.zip")
    first, second = both()
    PPO.load(tmp_path / "model.zip", payer()).learn(50, [first, second], reset_num_timesteps=False)
    assert [entry["return"] for entry in first.history] == [10] * 3
    assert [entry["return"] for entry in second.history] == [2] * 3


def test_the_untrained_agent_is_scored_and_is_never_the_best(tiny):
    callback = TargetEvalCallback(payer(), 50, 1)
    tiny(PPO, payer()).learn(100, callback)
    assert [entry["steps"] for entry in callback.history] == [0, 50, 100]
    assert callback.best["steps"] == 50


@pytest.mark.parametrize(
    "make",
    [
        lambda: payers(wrap=gym.wrappers.NormalizeReward),
        lambda: payers(wrap=lambda env: gym.wrappers.ClipReward(env, 0, 1)),
        lambda: VecFrameStack(VecNormalize(payers()), 2),
        lambda: VecNormalize(VecFrameStack(payers(wrap=gym.wrappers.NormalizeReward), 2)),
    ],
)
def test_returns_are_raw_under_any_order_of_wrappers(tiny, make):
    callback = TargetEvalCallback(make(), 500, 3, gamma=0.5, task={"pay": 4})
    tiny(PPO, make()).learn(50, callback)
    assert (callback.best["return"], callback.best["discounted_return"]) == (8, 6)


def test_frames_stacked_over_normalisation_use_trainings_statistics(tiny):
    def pendulum():
        return make_vec_env("Pendulum-v1", env_kwargs={"max_episode_steps": 10})

    model = tiny(PPO, VecFrameStack(VecNormalize(pendulum()), 3)).learn(40)
    stock = VecFrameStack(VecNormalize(pendulum(), training=False, norm_reward=False), 3)
    stock.venv.obs_rms = copy.deepcopy(model.get_vec_normalize_env().obs_rms)
    stock.seed(7)
    observation, expected = stock.reset(), 0.0
    for _ in range(10):
        observation, reward, _, _ = stock.step(model.predict(observation, deterministic=True)[0])
        expected += reward.item()
    for inner in (VecNormalize(pendulum()), pendulum()):
        env = VecFrameStack(inner, 3)
        assert run_episodes(model, env, 1, seed=7)[0].total_reward == pytest.approx(expected)
        assert env.venv is inner


def sampled_returns(model, space):
    envs = DummyVecEnv([lambda: Payer(space, echoes=True)] * 200)
    return [one.total_reward for one in run_episodes(model, envs, 200, deterministic=False)]


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_gsde_draws_noise_for_each_episode_and_keeps_trainings(tiny, algorithm):
    space = gym.spaces.Box(-100, 100, (1,))

    def train(callback=None):
        return tiny(algorithm, Payer(space, echoes=True), use_sde=True).learn(100, callback)

    model = train(TargetEvalCallback(Payer(space), 20, 2, deterministic=False))
    assert all(map(th.equal, model.policy.parameters(), train().policy.parameters()))
    assert len(set(sampled_returns(model, space))) > 190


def test_dqn_tosses_a_coin_for_each_episode(tiny):
    space = gym.spaces.Discrete(1000)
    model = tiny(DQN, Payer(space))
    model.exploration_rate = 0.5
    greedy = model.predict(np.ones(1, np.float32), deterministic=True)[0]
    assert 75 < sampled_returns(model, space).count(greedy) < 125


def test_a_policy_that_cannot_sample_says_so(tiny):
    space = gym.spaces.Box(-1, 1, (1,))
    with pytest.warns(cg.CurriculumWarning, match="deterministic=False changes nothing"):
        sampled_returns(tiny(TD3, Payer(space)), space)


def test_thousands_of_targets_are_sampled_fairly(tiny):
    ours = TargetEvalCallback(payers(32), 500, 1)
    stock = EvalCallback(payers(32, Monitor), n_eval_episodes=256, eval_freq=50, verbose=0)
    teacher = Fixed(*np.linspace(0, 9, 3000).tolist())
    tiny(PPO, payer()).learn(50, [CurriculumCallback(teacher), ours, stock])
    assert [ours.best["return"], stock.last_mean_reward] == pytest.approx([9, 9], abs=1)
    assert ours.best["worst_return"] == pytest.approx(0.9, abs=0.5)


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=40))
def test_the_worst_tenth_is_the_lowest_of_ten_copies(scores):
    lowest = np.sort(np.repeat(scores, 10))[: len(scores)]
    assert worst_mean(scores) == pytest.approx(lowest.mean(), abs=1e-9)


@pytest.mark.parametrize(
    ("best_by", "steps"), [("return", 50), ("worst_return", 100), ("worst_success", 100)]
)
def test_the_best_model_goes_by_the_chosen_score(tiny, best_by, steps):
    class Uneven(gym.Wrapper):
        """The targets pay 0 and 18 after 50 steps, and 4 and 6 after 100."""

        def step(self, action):
            observation, _, *rest = self.env.step(action)
            pays = (2, 3) if model.num_timesteps == 100 else (0, 9)
            return observation, pays[int(self.unwrapped.pay)], *rest

    env = cg.CurriculumWrapper(Uneven(Payer()), attributes={"pay": (0.0, 9.0)})
    callback = TargetEvalCallback(env, 50, 2, min_return=1, best_by=best_by)
    model = tiny(PPO, payer())
    model.learn(150, [CurriculumCallback(Fixed(0, 1)), callback])
    assert [entry["worst_return"] for entry in callback.history] == [0, 0, 4, 0]
    assert callback.best["steps"] == steps


def test_a_best_model_cannot_go_by_a_success_that_nothing_judges(tiny):
    with pytest.raises(cg.CurriculumError, match="nothing judges success"):
        tiny(PPO, payer()).learn(50, TargetEvalCallback(payer(), best_by="success"))


def test_choices_go_by_name_in_the_task_and_in_sets(tiny):
    def make():
        return cg.CurriculumWrapper(Payer(), parameters=[mode], apply=set_pay)

    def set_pay(env, task):
        env.pay = 10.0 * mode.choices.index(task["mode"])

    mode = cg.Parameter("mode", 0, 2, 0, integer=True, choices=("low", "fair", "high"))
    sets = {"listed": [{"mode": "high"}], "swept": {"grid": {"mode": "low, fair"}}}
    callback = TargetEvalCallback(make(), 500, 1, task={"mode": "fair"}, sets=sets)
    tiny(PPO, make()).learn(50, callback)
    assert [callback.best[f"{name}return"] for name in ("", "listed/", "swept/")] == [20, 40, 10]


@pytest.mark.parametrize("wrap", [gym.wrappers.NormalizeReward, ClipRewardEnv])
def test_returns_are_raw_with_no_curriculum_wrapper(tiny, wrap):
    env = Payer()
    env.pay = 4.0
    assert (
        run_episodes(tiny(PPO, Payer()), DummyVecEnv([lambda: wrap(env)]), 1)[0].total_reward == 8
    )


def test_normalize_observation_scales_as_it_does_in_all_the_training_envs(tiny):
    class Shown(Payer):
        def reset(self, **arguments):
            return np.float32([self.pay]), super().reset(**arguments)[1]

    def envs(*pays):
        def make(pay):
            env = cg.CurriculumWrapper(Shown(), attributes={"pay": (0.0, 9.0)}, task={"pay": pay})
            return gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(env))

        return DummyVecEnv([lambda pay=pay: make(pay) for pay in pays])

    model, seen, env = tiny(PPO, envs(1, 5)), [], envs(7)
    model.get_env().reset()
    model.predict = lambda observations, *_: (seen.append(observations.item()) or [0], None)
    before = pooled_statistics(model.get_env())
    run_episodes(model, env, 2)
    assert seen == pytest.approx([(7 - 3) / 2, (1 - 3) / 2] * 2, rel=1e-3)
    assert pooled_statistics(model.get_env()) == before
    assert "update" not in vars(env.get_attr("obs_rms")[0])
    with pytest.raises(cg.CurriculumError, match="only one is under NormalizeObservation"):
        run_episodes(model, payers(), 1)


@pytest.mark.parametrize(("is_outside", "paid_steps"), [(True, 9), (False, 7)])
def test_each_episode_is_a_whole_new_game(tiny, is_outside, paid_steps):
    class Arcade(Payer):
        """Three lives of three steps. EpisodicLifeEnv spends a step after each of the first two."""

        ale = property(lambda self: types.SimpleNamespace(lives=lambda: 3 - self.age // 3))

        def step(self, action):
            return *super().step(action)[:2], self.age == 9, False, {}

    def make():
        inner, outer = (gym.Wrapper, EpisodicLifeEnv)[:: 1 if is_outside else -1]
        return outer(cg.CurriculumWrapper(inner(Arcade()), attributes={"pay": (0.0, 9.0)}))

    # The second env is left in the middle of a game.
    env, chosen = DummyVecEnv([make] * 2), TaskSet([{"pay": pay} for pay in (1, 2, 3)], 1)
    env.reset()
    env.step(np.zeros(2))
    records = run_episodes(tiny(PPO, payer()), env, chosen)
    assert [one.total_reward for one in records] == [paid_steps * pay for pay in (1, 2, 3)]


@pytest.mark.parametrize(
    ("has_masks", "use_masking", "expected"),
    [(1, True, {1}), (1, False, {0, 1}), (0, False, {0, 1})],
)
def test_masks_apply_only_where_training_uses_them(has_masks, use_masking, expected):
    def make():
        env = Payer(echoes=True)
        if has_masks:
            env.action_masks = lambda: np.array([False, True])
        return env

    callback = TargetEvalCallback(DummyVecEnv([make] * 20), 500, 20, deterministic=False)
    model = MaskablePPO("MlpPolicy", make(), n_steps=4, batch_size=4, n_epochs=1, seed=0)
    model.learn(4, callback, use_masking=use_masking)
    assert {one.total_reward for one in callback.records} == expected


def test_apples_generator_is_seeded_and_put_back(monkeypatch):
    states = ["training's"]
    monkeypatch.setattr(th.mps, "get_rng_state", lambda device: states[-1])
    monkeypatch.setattr(th.mps, "set_rng_state", lambda state, device: states.append(state))
    monkeypatch.setattr(th.mps, "manual_seed", states.append)
    with isolated(
        types.SimpleNamespace(device=th.device("mps"), action_space=Payer().action_space), 7
    ):
        assert states[-1] == 7
    assert states[-1] == "training's"
