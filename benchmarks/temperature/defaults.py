"""Which temperatures to anneal between, and whether to pause or reheat when the return falls.

    python -m benchmarks.temperature.defaults [--draw]

The size of fall that counts is chosen on seeds from 100 up. Results are from seeds 200 and up,
which played no part in choosing that or `MEWCallback`'s defaults.
"""

import warnings
from itertools import product
from statistics import fmean

import numpy as np

import curriculum_gym as cg
from benchmarks._seeds import column, lead
from benchmarks._study import Study, main
from benchmarks.temperature.rules import N_ENVS, SETTINGS

STUDY = Study("temperature/defaults")
SEEDS, TUNING_SEEDS = range(200, 210), range(100, 103)
FALLS = (0.1, 0.3)
# Each env's steps. The first of each agent is the one on which the fall is tuned.
ENVS = {
    "SAC": {"InvertedPendulum-v5": 10_400, "Hopper-v5": 10_400, "Pendulum-v1": 6_400},
    "PPO": {"CartPole-v1": 12_288, "InvertedPendulum-v5": 12_288, "Acrobot-v1": 20_480},
}
# Each arm's coefficient, or the two between which MEW moves it. The first is the default.
ARMS = {
    "SAC": {
        "MEW 0.2 to 0.02": (0.2, 0.02),
        "with a pause": (0.2, 0.02),
        "with reheating": (0.2, 0.02),
        "MEW 0.2 to 0.05": (0.2, 0.05),
        "automatic": "auto_0.2",
    },
    "PPO": {
        "MEW 0.01 to 0.001": (0.01, 0.001),
        "with a pause": (0.01, 0.001),
        "with reheating": (0.01, 0.001),
        "MEW 0.1 to 0.01": (0.1, 0.01),
        "constant 0.01": 0.01,
        "none, as in SB3": 0.0,
    },
}
REMEDIES = {"with a pause": cg.Verdict.HOLD, "with reheating": cg.Verdict.RETREAT}


class FallGate(cg.Gate):
    """Closes while the last eight returns' mean is below its best by ``fall`` of its range."""

    patience = 10**9

    def __init__(self, fall: float, answer: cg.Verdict) -> None:
        self.fall, self.answer = fall, answer
        self.returns: list[float] = []
        self.means: list[float] = []
        self.closed_steps = 0

    def observe(self, feedback: cg.Feedback) -> None:
        for episode in feedback.episodes:
            self.returns.append(episode.total_reward)
            if len(self.returns) >= 8:
                self.means.append(fmean(self.returns[-8:]))
        self.closed_steps += feedback.steps * self.has_fallen()

    def has_fallen(self) -> bool:
        means = self.means or [0.0]
        return max(means) - means[-1] > self.fall * (max(means) - min(means))

    def verdict(self, progress: float) -> cg.Verdict:
        return self.answer if self.has_fallen() else cg.Verdict.ADVANCE


def build(agent: str, env: str, coefficient: float | str, seed: int):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    from curriculum_gym.agents import FastSAC

    common = {"ent_coef": coefficient, "seed": seed, "device": "cpu"}
    if agent == "PPO":
        settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 8, "learning_rate": 2e-3}
        return PPO("MlpPolicy", make_vec_env(env, 16), gamma=0.98, **settings, **common)
    settings = SETTINGS | {"gamma": 0.98, "precision": "float32"}
    layers = {"net_arch": [64, 64]}
    return FastSAC(
        "MlpPolicy", make_vec_env(env, N_ENVS), policy_kwargs=layers, **settings, **common
    )


def train(agent: str, env: str, arm: str, fall: float, seed: int, file: str) -> None:
    key = {"agent": agent, "env": env, "arm": arm, "fall": fall, "seed": seed}
    if STUDY.rows(file, **key):
        return
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    from curriculum_gym.callbacks import CurriculumCallback

    setting, callbacks, gates = ARMS[agent][arm], [], []
    if isinstance(setting, tuple):
        gates = [FallGate(fall, REMEDIES[arm])] if arm in REMEDIES else []
        course = cg.Curriculum(cg.Line(temperature=setting), cg.MEW(), gates)
        setting, callbacks, gates = setting[0], [CurriculumCallback(course)], course.gates
    with warnings.catch_warnings(action="ignore"):
        model = build(agent, env, setting, seed).learn(ENVS[agent][env], callbacks)
    score = evaluate_policy(model, make_vec_env(env, 5, seed=10_000), 5)[0]
    closed = sum(gate.closed_steps for gate in gates) / model.num_timesteps
    STUDY.record(key | {"score": float(score), "closed": closed}, file)


def chosen_fall(agent: str, arm: str) -> float:
    def score(fall: float) -> float:
        return column(STUDY.rows("tuning.csv", agent=agent, arm=arm, fall=fall), "score").mean()

    return max(FALLS, key=score) if arm in REMEDIES else 0.0


def run() -> None:
    import torch as th

    th.set_num_threads(1)
    th.distributions.Distribution.set_default_validate_args(False)
    for (agent, envs), arm, fall, seed in product(ENVS.items(), REMEDIES, FALLS, TUNING_SEEDS):
        train(agent, next(iter(envs)), arm, fall, seed, "tuning.csv")
    for seed, (agent, envs) in product(SEEDS, ENVS.items()):
        for env, arm in product(envs, ARMS[agent]):
            train(agent, env, arm, chosen_fall(agent, arm), seed, "runs.csv")


def draw() -> None:
    for agent, envs in ENVS.items():
        table = []
        for env, arm in product(envs, ARMS[agent]):
            default, rows = (
                STUDY.rows(agent=agent, env=env, arm=one) for one in (next(iter(ARMS[agent])), arm)
            )
            scores, is_default = column(rows, "score"), rows == default
            table.append(
                [
                    f"{env}, {envs[env]:,} steps" if is_default else "",
                    arm + (f", at a fall of {float(rows[0]['fall']):.0%}" * (arm in REMEDIES)),
                    f"{scores.mean():.0f} ± {scores.std(ddof=1):.0f}",
                    "" if is_default else lead(rows, default, 0),
                    f"{np.mean(column(rows, 'closed')):.0%}" * (arm in REMEDIES),
                ]
            )
        header = [
            "Env",
            "Temperature",
            "Final return ± s.d.",
            "Lead over the default",
            "Gate closed",
        ]
        STUDY.write_table(header, table, f"{agent.lower()}.md")


if __name__ == "__main__":
    main(__doc__, run, draw)
