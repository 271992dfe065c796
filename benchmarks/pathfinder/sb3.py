"""Train stock Stable-Baselines3 agents with Pathfinder and without, and run its presets.

    python -m benchmarks.pathfinder.sb3 [--draw]

Runs on record are skipped. Seeds from 100 up are for tuning.
"""

import time
import warnings
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

import curriculum_gym as cg
from benchmarks._study import Study, main
from curriculum_gym.callbacks import CurriculumCallback
from curriculum_gym.callbacks.episodes import run_episodes, summarize
from curriculum_gym.core.task_sets import share_out
from curriculum_gym.zoo.building import agent_building
from curriculum_gym.zoo.config.preset_files import load_preset

STUDY = Study("pathfinder/sb3")
SEEDS = range(10)
EPISODES = 10


class Problem(NamedTuple):
    """A run of ``steps`` is scored ``every`` so many, and is solved at a return of ``good``."""

    title: str
    env: str
    attributes: dict
    target: dict
    agent: Callable
    steps: int
    every: int
    good: float

    def make(self, on_target=False):
        env = cg.CurriculumWrapper(gym.make(self.env), attributes=self.attributes)
        if on_target:
            env.set_task(self.target)
        return env


def car_agent(make, seed):
    envs = VecNormalize(make_vec_env(make, 8))
    return PPO("MlpPolicy", envs, 1e-3, n_steps=256, batch_size=256, n_epochs=4, seed=seed)


def pendulum_agent(make, seed):
    nets = {"net_arch": [64, 64]}
    return SAC("MlpPolicy", make(), 1e-3, batch_size=128, policy_kwargs=nets, seed=seed)


PROBLEMS = {
    "car": Problem(
        "MountainCarContinuous with a third of its power, PPO",
        "MountainCarContinuous-v0",
        {"power": {"low": 0.0005, "high": 0.015, "scale": "log"}, "goal_position": (-0.3, 0.45)},
        {"power": 0.0005, "goal_position": 0.45},
        *(car_agent, 61_440, 10_240, 70),
    ),
    "pole": Problem(
        "CartPole with a short pole and 40 m/s², PPO",
        "CartPole-v1",
        {"gravity": (1.0, 40.0), "length": (0.1, 2.0)},
        {"gravity": 40, "length": 0.1},
        *(lambda make, seed: PPO("MlpPolicy", make(), seed=seed), 100_000, 2048, 475),
    ),
    "pendulum": Problem(
        "Pendulum, SAC",
        "Pendulum-v1",
        {"g": (2, 14), "m": {"low": 0.5, "high": 2, "scale": "log"}},
        {"g": 10, "m": 1},
        *(pendulum_agent, 8000, 400, -250),
    ),
}
# Each preset's measure on its targets.
PRESETS = dict.fromkeys(["gate", "widegate", "twogate"], "discounted_return") | {"maze": "success"}


class StopOnceSolved(BaseCallback):
    def __init__(self, problem):
        super().__init__()
        self.problem, self.scored_at, self.score = problem, 0, -np.inf
        self.envs = make_vec_env(lambda: problem.make(on_target=True), EPISODES)

    def _on_rollout_start(self):
        if self.model.num_timesteps >= self.scored_at + self.problem.every:
            self.scored_at = self.model.num_timesteps
            self.score = summarize(run_episodes(self.model, self.envs, EPISODES))["return"]

    def _on_step(self):
        return self.score < self.problem.good

    def _on_training_end(self):
        self._on_rollout_start()


def solve(problem, is_taught, seed):
    """The steps after which the agent solves the target, if it does, and its last score."""
    model = problem.agent(lambda: problem.make(on_target=not is_taught), seed)
    stop = StopOnceSolved(problem)
    teaching = [CurriculumCallback(cg.Pathfinder(problem.target))] * is_taught
    model.learn(problem.steps, [*teaching, stop])
    return {
        "solved_at": stop.scored_at if stop.score >= problem.good else None,
        "score": stop.score,
    }


def run_preset(name, seed):
    """The final score, and the share of the CPU time that `CurriculumCallback` took."""
    preset, seconds = load_preset(f"{name}-pathfinder", {"seed": seed}), {}

    def timed(function, key):
        def run(*arguments):
            began = time.process_time()
            answer = function(*arguments)
            seconds[key] = seconds.get(key, 0) + time.process_time() - began
            return answer

        return run

    [callback] = agent_building.make_callbacks(preset)
    [teacher] = callback.curricula
    teacher.update = timed(teacher.update, "teacher")
    callback.on_step = timed(callback.on_step, "callback")
    callback.on_rollout_end = timed(callback.on_rollout_end, "callback")
    model = agent_building.make_model(preset, agent_building.make_training_env(preset))
    model.set_logger(Logger(None, []))
    timed(model.learn, "all")(preset.steps, callback)
    envs = agent_building.make_evaluation_env(preset.env, preset.eval.episodes)
    tasks = share_out(teacher.targets, preset.eval.episodes)
    score = summarize(run_episodes(model, envs, tasks, deterministic=False))[PRESETS[name]]
    return {"score": score, "reached": int(not teacher.obstacle()), **seconds}


def run(names=(*PROBLEMS, *PRESETS), seeds=SEEDS):
    th.set_num_threads(1)
    warnings.simplefilter("ignore", cg.CurriculumWarning)
    for seed, name in product(seeds, names):
        key = {"problem": name, "seed": seed}
        if name in PRESETS and not STUDY.rows("presets.csv", **key):
            STUDY.record(key | run_preset(name, seed), "presets.csv")
        for taught in (1, 0) if name in PROBLEMS else ():
            if not STUDY.rows(**key, taught=taught):
                STUDY.record(key | {"taught": taught} | solve(PROBLEMS[name], taught, seed))


def column(rows, key):
    return np.array([float(row[key]) for row in rows if row[key]])


def steps_to_solve(name, taught):
    rows = STUDY.rows(problem=name, taught=taught)
    steps = column(rows, "solved_at") / 1000
    spread = f", {steps.mean():.1f}k ({steps.min():.1f} to {steps.max():.1f})" if len(steps) else ""
    return f"{len(steps)} of {len(rows)}{spread}"


def draw():
    rows = [
        [one.title, one.good, steps_to_solve(name, 1), steps_to_solve(name, 0)]
        for name, one in PROBLEMS.items()
    ]
    STUDY.write_table(["Problem", "Return", "Pathfinder", "Target only"], rows)
    rows = []
    for name in PRESETS:
        runs = STUDY.rows("presets.csv", problem=name)
        scores, whole = column(runs, "score"), column(runs, "all").sum()
        shares = [f"{column(runs, key).sum() / whole:.1%}" for key in ("teacher", "callback")]
        score = f"{scores.mean():.2f} ± {scores.std(ddof=1):.2f}"
        rows.append([f"`{name}-pathfinder`", len(runs), score, *shares])
    header = ["Preset", "Seeds", "Final score", "Teacher's time", "With the callback's"]
    STUDY.write_table(header, rows, "presets.md")


if __name__ == "__main__":
    main(__doc__, run, draw)
