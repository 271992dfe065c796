"""What the wrapper and the callbacks cost, as ratios to the same work without them.

    python -m benchmarks.cost.overhead [--draw]

The two sides take turns in short bursts of CPU time on one thread, so that the machine's drift
falls on both. The table gives the median of the bursts' ratios, and its bootstrap interval.
"""

import csv
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch as th
from scipy import stats
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv

import curriculum_gym as cg
from benchmarks._study import main
from curriculum_gym.callbacks import CurriculumCallback, MEWCallback
from curriculum_gym.envs.point_mass_batch import PointMassGateBatch

RESULTS = Path(__file__).parent / "results" / "overhead"

Burst = Callable[[], object]


def cartpoles(wrapped: bool) -> list[Callable[[], gym.Env]]:
    def make() -> gym.Env:
        env = gym.make("CartPole-v1")
        return cg.CurriculumWrapper(env, attributes={"force_mag": (5.0, 15.0)}) if wrapped else env

    return [make] * 4


def stepping(vectorise: Callable, wrapped: bool) -> Burst:
    envs = vectorise(cartpoles(wrapped))
    envs.reset()
    actions = np.random.default_rng(0).integers(2, size=(200, 4))
    return lambda: [envs.step(action) for action in actions]


def batch(teacher: cg.Teacher | None) -> Burst:
    """Fifty steps of 4,096 point masses, under random actions."""
    envs = PointMassGateBatch(4096)
    envs = cg.CurriculumVectorWrapper(envs, teacher, steps=10**8) if teacher else envs
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    actions = rng.uniform(-10, 10, (200, 4096, 2))

    def burst() -> None:
        for index in rng.integers(200, size=50):
            envs.step(actions[index])

    return burst


def ppo(wrapped: bool) -> Burst:
    model = PPO("MlpPolicy", DummyVecEnv(cartpoles(wrapped)), n_steps=128, seed=0, device="cpu")
    gate = cg.SuccessGate(0.5, min_return=15, patience=10**6)
    course = cg.Curriculum(cg.Line(force_mag=(10, 11)), cg.Constant(10**6), [gate])
    callback = CurriculumCallback(course) if wrapped else None
    return lambda: model.learn(512, callback, reset_num_timesteps=False)


def timed(burst: Burst) -> float:
    start = time.process_time()
    burst()
    return time.process_time() - start


def ratios(ours: Burst, bare: Burst, rounds: int) -> list[float]:
    ours(), bare()
    found = []
    for index in range(rounds):
        first, second = (ours, bare) if index % 2 else (bare, ours)
        times = {first: timed(first), second: timed(second)}
        found.append(times[ours] / times[bare])
    return found


def wide_ratios(teacher: cg.Teacher) -> list[float]:
    """Each is over four pairs of bursts, as a teacher's costly plans come only now and then."""
    return np.reshape(ratios(batch(teacher), batch(None), 40), (10, 4)).mean(axis=1).tolist()


class TimedMEW(MEWCallback):
    """Adds up the time spent in every hook that SB3 calls."""

    seconds = 0.0

    def _timed(self, hook: Callable, *arguments: object) -> object:
        start = time.process_time()
        result = hook(*arguments)
        self.seconds += time.process_time() - start
        return result

    def on_step(self):
        return self._timed(super().on_step)

    def on_rollout_start(self):
        return self._timed(super().on_rollout_start)

    def on_rollout_end(self):
        return self._timed(super().on_rollout_end)

    def update_locals(self, locals_):
        return self._timed(super().update_locals, locals_)


def mew_on_humanoid() -> list[float]:
    """A difference under 1% drowns between two runs, so the callback is timed within one."""
    model = SAC("MlpPolicy", "Humanoid-v5", learning_starts=5000, buffer_size=20_000, seed=0)
    callback = TimedMEW(steps=10**6)
    model.learn(5000, callback)
    found = []
    # Together the bursts span one estimate's period, of 1,000 steps.
    for _ in range(5):
        callback.seconds = 0.0
        total = timed(lambda: model.learn(200, callback, reset_num_timesteps=False))
        found.append(total / (total - callback.seconds))
    return found


def measure() -> None:
    th.set_num_threads(1)
    sync = gym.vector.SyncVectorEnv
    line, gate = cg.Line(gate_width=(8, 0.5)), cg.SuccessGate(patience=10**9)
    teachers = {
        "a linear schedule": cg.Curriculum(line, cg.Constant()),
        "gated stages": cg.Curriculum(line, cg.Stages(5), [gate]),
        "Randomize": cg.Randomize(gate_width=(0.5, 8), gate_position=(-4, 4)),
        "Pathfinder": cg.Pathfinder({"gate_width": 0.5, "gate_position": 2.5}),
    }
    cases = {
        f"4,096 batched point masses, with {name}": partial(wide_ratios, teacher)
        for name, teacher in teachers.items()
    } | {
        "Four wrapped CartPoles in SB3's DummyVecEnv": lambda: ratios(
            stepping(DummyVecEnv, True), stepping(DummyVecEnv, False), 100
        ),
        "Four wrapped CartPoles in Gymnasium's SyncVectorEnv": lambda: ratios(
            stepping(sync, True), stepping(sync, False), 100
        ),
        "PPO on CartPole, with the wrapper and a gated curriculum": lambda: ratios(
            ppo(True), ppo(False), 50
        ),
        "SAC on Humanoid, with MEWCallback": mew_on_humanoid,
    }
    RESULTS.mkdir(parents=True, exist_ok=True)
    with (RESULTS / "ratios.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["case", "ratio", "low", "high"])
        for name, case in cases.items():
            found = case()
            interval = stats.bootstrap([found], np.median, method="percentile", rng=0)
            values = (np.median(found), *interval.confidence_interval)
            writer.writerow([name, *(f"{value:.4f}" for value in values)])


def draw() -> None:
    lines = ["| Case | Time, as a ratio to the bare case | 95% interval |", "|---|---|---|"]
    for row in csv.DictReader((RESULTS / "ratios.csv").read_text().splitlines()):
        ratio, low, high = (f"{float(row[key]):.3f}" for key in ("ratio", "low", "high"))
        lines.append(f"| {row['case']} | {ratio} | {low} to {high} |")
    (RESULTS / "table.md").write_text("\n".join(lines) + "\n")
    print("\n".join(lines))


if __name__ == "__main__":
    main(__doc__, measure, draw)
