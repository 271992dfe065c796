import gymnasium as gym
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv

from curriculum_gym.callbacks.episodes import EpisodeRecord
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.evaluating.metrics import all_metrics, env_metrics, episode_metrics


def test_tries_are_grouped_by_seed():
    tries = {1: [True, False, False], 2: [False, False, False]}
    episodes = [EpisodeRecord(seed, success=tries[seed][n]) for n in range(3) for seed in tries]
    expected = {"success": 1 / 6, "pass_at_2": 1 / 3, "pass_at_3": 1 / 2}
    assert episode_metrics(episodes) == pytest.approx(expected)


def test_an_episode_that_reports_no_success_has_failed():
    assert episode_metrics([EpisodeRecord(0, success=True), EpisodeRecord(1)]) == {"success": 0.5}


def test_figures_without_data_are_left_out():
    assert episode_metrics([]) == {}
    assert episode_metrics([EpisodeRecord(0, success=True)]) == {"success": 1}


def test_any_env_can_sum_up_its_own_episodes():
    class Tilt(gym.Wrapper):
        def summarize_episodes(self, infos):
            return self.figures(infos)

    tilt = Tilt(gym.make("CartPole-v1"))
    env = DummyVecEnv([lambda: tilt])
    records = [EpisodeRecord(0, 5.0, info={"tilt": 1}), EpisodeRecord(1, 7.0, info={"tilt": 4})]
    tilt.figures = lambda infos: {"worst": max(one["tilt"] for one in infos), "return": -1}
    assert all_metrics(env, records).items() >= {"worst": 4, "return": 6}.items()
    tilt.figures = lambda infos: {"worst": "bad"}
    with pytest.raises(CurriculumError, match="dict of numbers"):
        env_metrics(env, records)
    assert env_metrics(make_vec_env("CartPole-v1"), records) == {}
