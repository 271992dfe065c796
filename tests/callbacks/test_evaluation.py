import gymnasium as gym
import pytest
import torch as th
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

import curriculum_gym as cg
from curriculum_gym.callbacks import CurriculumCallback, TargetEvalCallback
from curriculum_gym.callbacks.episodes import run_episodes


def paid(**arguments):
    """Four steps an episode, each of which pays the weight ``pay``."""
    env = gym.make("CartPole-v1", max_episode_steps=4)
    return Monitor(cg.CurriculumWrapper(env, reward_weights={"pay": "rest"}, **arguments))


def slow_rise():
    return cg.Curriculum(cg.Line(pay=(0, 5)), cg.Constant(10**6))


def test_evaluation_uses_the_target_task(tiny):
    ours, stock = TargetEvalCallback(paid(), 50, 2, gamma=0.5), EvalCallback(paid(), eval_freq=50)
    tiny(PPO, paid()).learn(100, [ours, stock, CurriculumCallback(slow_rise())])
    assert stock.last_mean_reward == 20
    assert [(one["steps"], one["return"]) for one in ours.history] == [(0, 20), (50, 20), (100, 20)]
    assert ours.best["discounted_return"] == 5 * (1 + 0.5 + 0.25 + 0.125)


def test_a_curriculum_that_the_env_drives_is_evaluated_at_its_target(tiny):
    callback = TargetEvalCallback(paid(curriculum=slow_rise()), 50, 2)
    tiny(PPO, paid(curriculum=slow_rise())).learn(50, callback)
    assert callback.best["return"] == 20


def test_an_eval_env_that_cannot_be_pinned_is_refused(tiny):
    model = tiny(PPO, env := paid())
    for eval_env, message in (
        (gym.make("CartPole-v1"), "no CurriculumWrapper"),
        (env, "second env"),
    ):
        with pytest.raises(cg.CurriculumError, match=message):
            model.learn(50, [CurriculumCallback(slow_rise()), EvalCallback(eval_env)])


@pytest.mark.parametrize(
    ("algorithm", "env_id"), [(SAC, "Pendulum-v1"), (PPO, "CartPole-v1"), (DQN, "CartPole-v1")]
)
def test_sampled_evaluation_does_not_change_training(tiny, algorithm, env_id):
    def train(callback=None):
        return list(tiny(algorithm, env_id).learn(150, callback).policy.parameters())

    callback = TargetEvalCallback(gym.make(env_id, max_episode_steps=9), 30, 2, deterministic=False)
    assert all(map(th.equal, train(callback), train()))
    assert len(callback.history) >= 3


def test_returns_match_sb3s_under_normalisation_with_any_number_of_envs(tiny):
    short = {"env_kwargs": {"max_episode_steps": 20}}
    model = tiny(SAC, VecNormalize(make_vec_env("Pendulum-v1", **short))).learn(60)
    stock = VecNormalize(make_vec_env("Pendulum-v1", 3, seed=7, **short), training=False)
    sync_envs_normalization(model.get_env(), stock)
    expected, _ = evaluate_policy(model, stock, 3, return_episode_rewards=True)
    for count in (1, 2):
        records = run_episodes(model, make_vec_env("Pendulum-v1", count, **short), 3, seed=7)
        assert [record.total_reward for record in records] == pytest.approx(expected, rel=1e-5)


def test_the_best_score_survives_a_load_and_a_dotted_name_gets_its_zip(tiny, tmp_path):
    def evaluator(pay):
        return TargetEvalCallback(
            paid(), 50, 1, task={"pay": pay}, best_model_path=tmp_path / "a_0.5"
        )

    tiny(PPO, paid()).learn(50, evaluator(2))
    model, worse = PPO.load(tmp_path / "a_0.5.zip", paid()), evaluator(1)
    model.learn(50, worse, reset_num_timesteps=False)
    assert [entry["return"] for entry in worse.history] == [8, 8, 4]
    assert PPO.load(tmp_path / "a_0.5.zip").num_timesteps == 50


def test_the_first_releases_state_knows_its_best(tiny):
    model, callback = tiny(PPO, paid()).learn(50), TargetEvalCallback(paid(), 50, 1)
    history = [{"steps": steps, "return": value} for steps, value in [(0, 99), (9, 50), (50, 1)]]
    model.evaluation_state = {"format": 1, "history": history}
    model.learn(50, callback, reset_num_timesteps=False)
    assert callback.best["steps"] == 9


def test_the_training_env_is_refused_with_no_curriculum_too(tiny):
    with pytest.raises(cg.CurriculumError, match="second env"):
        tiny(PPO, env := gym.make("CartPole-v1")).learn(50, TargetEvalCallback(env))


def test_a_function_in_place_of_the_env_is_refused():
    with pytest.raises(cg.CurriculumError, match="Call it"):
        TargetEvalCallback(lambda: gym.make("CartPole-v1"))
