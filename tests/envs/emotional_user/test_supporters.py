"""That the task is sound. benchmarks/emotion/supporters.py measures the same more finely."""

import gymnasium as gym
import numpy as np
import pytest

from curriculum_gym.envs.emotional_user import EmotionalUser, supporters
from curriculum_gym.errors import CurriculumError


def emotions(env, supporter, users):
    """Each conversation's emotions, from the first."""
    paths = []
    for seed in range(users):
        (observation, info), over = env.reset(seed=seed), False
        paths.append([info["emotion"]])
        while not over:
            observation, _, over, _, info = env.step(supporter(observation))
            paths[-1].append(info["emotion"])
    return paths


def success(env, supporter, users=150):
    return np.mean([path[-1] == 100 for path in emotions(env, supporter, users)])


def test_knowing_beats_asking_which_beats_random_and_every_fixed_move():
    env = EmotionalUser(flat=True)
    asking = success(env, supporters.ask_then_respond(env))
    assert success(env, supporters.oracle(env)) > asking + 0.1
    personas = env.user.personas
    blind = [supporters.random_moves(env, 0)] + [
        supporters.fixed_move(env, strategy, delivery)
        for strategy in personas.strategies
        for delivery in personas.deliveries
    ]
    assert asking > max(success(env, supporter, 30) for supporter in blind) + 0.2


def test_success_falls_steadily_with_difficulty():
    envs = [EmotionalUser(task={"difficulty": level}) for level in (0, 0.25, 0.5, 0.75, 1)]
    rates = [success(env, supporters.random_moves(env, 0), 200) for env in envs]
    assert (np.diff(rates) < 0).all()


def test_the_usual_user_is_near_the_published_dialogue_statistics():
    env = EmotionalUser(task={"difficulty": 0.5})
    changes = [np.diff(path) for path in emotions(env, supporters.random_moves(env, 0), 300)]
    shares = [np.mean(np.concatenate(changes) == size) for size in (-10, -5, 5, 10)]
    assert shares == pytest.approx([0.15, 0.34, 0.35, 0.15], abs=0.08)
    before = np.concatenate([change[:-1] > 0 for change in changes])
    after = np.concatenate([change[1:] > 0 for change in changes])
    assert after[before].mean() == pytest.approx(0.77, abs=0.05)
    assert after[~before].mean() == pytest.approx(0.23, abs=0.15)


def test_mistakes_are_named():
    with pytest.raises(CurriculumError, match="Did you mean 'agree'"):
        supporters.fixed_move(EmotionalUser(), "agre", "warm")
    with pytest.raises(CurriculumError, match="CurriculumEmotionalUser-v0"):
        supporters.oracle(gym.make("CartPole-v1"))
