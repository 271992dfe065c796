"""Five needs arrive in turn: a skill library and PPO, on the same users and conversations."""

import runpy
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from benchmarks._study import ROOT
from curriculum_gym.envs.emotional_user import EmotionalUser
from curriculum_gym.language.skills import Recall, SkillLibrary, solve

EXAMPLE = runpy.run_path(str(ROOT.parent / "examples" / "skill_library.py"))
NEEDS, OneNeed = EXAMPLE["NEEDS"], EXAMPLE["OneNeed"]
CONVERSATIONS, JUDGED, ENVS = 500, 200, 16

# A learner yields, after each need, a function that scores it on a need.
Learner = Iterator[Callable[[str], float]]


def user_seed(seed: int, stage: int) -> int:
    """The first user of a stage. The stage after the last holds the users who judge."""
    return 10_000 * seed + 1000 * stage


@cache
def _judges(need: str) -> list[EmotionalUser]:
    return [EmotionalUser(OneNeed(need)) for _ in range(JUDGED)]


def library(seed: int, neighbours: int, explore: float, discount: float) -> Learner:
    skills = SkillLibrary()

    def score(need: str) -> float:
        env, judge = EmotionalUser(OneNeed(need)), Recall(neighbours, explore=0, store=False)
        episodes = solve(skills, env, judge, JUDGED, seed=user_seed(seed, len(NEEDS)))
        return float(np.mean([one.success for one in episodes]))

    for stage, need in enumerate(NEEDS):
        env, solver = EmotionalUser(OneNeed(need)), Recall(neighbours, explore, discount)
        solve(skills, env, solver, CONVERSATIONS, seed=user_seed(seed, stage))
        yield score


def ppo(seed: int, rate: float, entropy: float, rollout: int) -> Learner:
    """The other settings are ``emotion-hard``'s."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import DummyVecEnv

    def users(need: str) -> DummyVecEnv:
        return DummyVecEnv([lambda: EmotionalUser(OneNeed(need))] * ENVS)

    def score(need: str) -> float:
        envs, first, wins = _judges(need), user_seed(seed, len(NEEDS)), 0
        seen = {env: env.reset(seed=first + user)[0] for user, env in enumerate(envs)}
        while seen:
            moves = model.predict(np.array([*seen.values()]), deterministic=True)[0]
            steps = {env: env.step(move) for env, move in zip(seen, moves, strict=True)}
            wins += sum(step[4]["is_success"] for step in steps.values())
            seen = {env: step[0] for env, step in steps.items() if not step[2]}
        return wins / JUDGED

    def count(names: dict, _: dict) -> bool:
        ended.append(names["dones"].sum())
        return True

    settings = {"n_steps": rollout // ENVS, "batch_size": rollout // 2, "n_epochs": 4}
    settings |= {"gamma": 0.9, "gae_lambda": 0.8, "policy_kwargs": {"net_arch": [64]}}
    model = PPO("MlpPolicy", users(NEEDS[0]), rate, ent_coef=entropy, seed=seed, **settings)
    model.set_logger(Logger(None, []))
    for stage, need in enumerate(NEEDS):
        envs = users(need)
        envs.seed(user_seed(seed, stage))
        model.set_env(envs)
        ended = []
        while sum(ended) < CONVERSATIONS:  # Whole rollouts, so PPO gets a few more.
            model.learn(rollout, count, reset_num_timesteps=False)
        yield score


def measure(learner: Learner, curve: bool) -> dict[str, float]:
    """Success on each need at the end and, for a ``curve``, on the first after each stage."""
    found = {}
    for stage, score in enumerate(learner, start=1):
        if curve and stage < len(NEEDS):
            found[f"first_after_{stage}"] = score(NEEDS[0])
    last = {need: score(need) for need in NEEDS}
    return {"success": float(np.mean([*last.values()]))} | last | found
