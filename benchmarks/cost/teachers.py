"""What a teacher adds to the time of stepping envs, beside Syllabus's equivalent.

    python -m benchmarks.cost.teachers [--draw]

Syllabus is timed where it is installed (``pip install syllabus-rl``). The envs take random actions
in SB3's DummyVecEnv, and each side takes turns with the bare envs, step by step. Times are by the
wall clock, as Syllabus works in a thread of its own.
"""

import importlib.util
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np

import curriculum_gym as cg
from benchmarks._study import Study, main
from benchmarks.cost._case import STAGES, STEPS, Case, Rollout

STUDY = Study("cost/teachers")
SIZES, SECONDS = (4, 64), 2  # Each figure covers whole rollouts, for at least this long.
SIDES = ("ours", "Syllabus, synchronised", "Syllabus, called directly")


def door_key() -> gym.Env:
    from minigrid.wrappers import ImgObsWrapper

    env = gym.make("MiniGrid-DoorKey-5x5-v0", max_steps=50)
    return gym.wrappers.FlattenObservation(ImgObsWrapper(env))


CASES = {
    "MiniGrid-DoorKey-5x5-v0": Case(door_key, "max_steps", (50, 55), 0.01),
    "CartPole-v1": Case(lambda: gym.make("CartPole-v1"), "force_mag", (10.0, 15.0), 20),
}
# Each row's score and number of levels. Gated stages have neither.
TEACHERS = {
    "Gated stages": (None, 0),
    "Value error, 200 levels": ("value_error", 200),
    "Value error, 100,000 levels": ("value_error", 100_000),
    "Learnability, 100,000 levels": ("learnability", 100_000),
}


def bare(case: Case, count: int) -> Rollout:
    from stable_baselines3.common.vec_env import DummyVecEnv

    envs = DummyVecEnv([case.make] * count)
    envs.reset()

    def rollout(actions: np.ndarray) -> Iterator[None]:
        for row in actions:
            envs.step(row)
            yield

    return rollout


def ours(case: Case, count: int, score: str | None, levels: int) -> Rollout:
    """SB3's collection loop, with random numbers in place of the policy and the critic."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    from curriculum_gym.callbacks import CurriculumCallback

    if score:
        teacher, knobs = cg.LevelReplay(score, min_return=case.min_return), {"seeds": levels}
    else:
        knobs = {"attributes": {case.attribute: case.span}}
        gate = cg.SuccessGate(0.8, min_return=case.min_return, patience=10**9)
        teacher = cg.Curriculum(cg.Line(**knobs["attributes"]), cg.Stages(STAGES), [gate])
    envs = DummyVecEnv([lambda: cg.CurriculumWrapper(case.make(), **knobs)] * count)
    model = PPO("MlpPolicy", envs, n_steps=STEPS, seed=0, device="cpu")
    _, callback = model._setup_learn(10**9, CurriculumCallback(teacher))
    callback.on_training_start({"self": model, "callback": callback}, {})
    rng = np.random.default_rng(0)
    for _ in range(20_000 // 32 if score else 0):  # The buffer is full well into a run.
        ended = [
            cg.Episode(task, 2 * case.min_return * rng.random(), value_errors=rng.random(4))
            for task in rng.choice(teacher.mix().tasks, 32)
        ]
        teacher.update(cg.Feedback(0, episodes=ended))

    def rollout(actions: np.ndarray) -> Iterator[None]:
        for row in actions:
            _, rewards, dones, infos = envs.step(row)
            model.num_timesteps += count
            callback.update_locals({"rewards": rewards, "dones": dones, "infos": infos})
            callback.on_step()
            yield
        model.rollout_buffer.returns = rng.random(actions.shape)
        callback.on_rollout_end()

    return rollout


def ratio(taught: Rollout, plain: Rollout, case: Case, count: int) -> float:
    rng, choices = np.random.default_rng(0), case.make().action_space.n

    def one_round() -> np.ndarray:
        actions, seconds = rng.integers(choices, size=(STEPS, count)), np.zeros(2)
        sides = taught(actions), plain(actions)
        for step in range(STEPS + 1):
            for side in (step % 2, 1 - step % 2):
                start = time.perf_counter()
                next(sides[side], None)
                seconds[side] += time.perf_counter() - start
        return seconds

    total = 0 * one_round()  # The first warms the caches.
    while total.sum() < SECONDS:
        total += one_round()
    return float(total[0] / total[1])


def run() -> None:
    import torch as th

    th.set_num_threads(1)
    has_syllabus = importlib.util.find_spec("syllabus") is not None
    for (env, case), teacher, count, side in product(CASES.items(), TEACHERS, SIZES, SIDES):
        key = {"env": env, "teacher": teacher, "envs": count, "side": side}
        # Syllabus measures learnability in evaluations of its own, which is no equivalent.
        if STUDY.rows(**key) or (side != "ours" and ("Learn" in teacher or not has_syllabus)):
            continue
        with ExitStack() as threads:
            if side == "ours":
                taught = ours(case, count, *TEACHERS[teacher])
            else:
                from benchmarks.cost import _syllabus

                levels = TEACHERS[teacher][1]
                build = partial(_syllabus.replay, levels) if levels else _syllabus.stages
                taught = build(case, count, threads if "synchronised" in side else None)
            STUDY.record(key | {"ratio": ratio(taught, bare(case, count), case, count)})


def draw() -> None:
    def cell(**key: object) -> str:
        return "".join(f"{float(row['ratio']):.2f}×" for row in STUDY.rows(**key))

    rows = [
        [env, teacher, count, *(cell(env=env, teacher=teacher, envs=count, side=s) for s in SIDES)]
        for env, teacher, count in product(CASES, TEACHERS, SIZES)
    ]
    STUDY.write_table(["Env", "Teacher", "Envs", "curriculum-gym", *SIDES[1:]], rows)


if __name__ == "__main__":
    main(__doc__, run, draw)
