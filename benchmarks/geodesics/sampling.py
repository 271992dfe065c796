"""Do geodesics help a learner that samples? Tabular soft Q-learning on the 7×7 grid.

    python -m benchmarks.geodesics.sampling [--draw]

Each schedule gets its own reward-rate step size, tuned on seeds that are not reported.
"""

import gymnasium as gym
import numpy as np
from scipy import stats

from benchmarks._study import Study, main
from benchmarks.geodesics._trip import BOUNDS, END, START
from curriculum_gym.envs.grid_world import GridWorld
from curriculum_gym.geometry import ExactMetric, constant_speed, geodesic
from curriculum_gym.studies.geodesics.experiment import flat_metric
from curriculum_gym.studies.geodesics.q_learning import SoftQLearner, follow_by_sampling

STUDY = Study("geodesics/sampling")
TEMPERATURE = 2.0
TICKS, STEPS_PER_TICK = 250, 200
EPISODE_STEPS = (20, 200)
ARMS = ("jump", "linear", "friction geodesic", "regret geodesic", "visit-weighted geodesic")
RATE_STEP_SIZES = (0.0001, 0.0005, 0.002, 0.01)
TUNING_SEEDS, SEEDS = range(100, 102), range(20)


def plan(arm: str, episode_steps: int) -> tuple[list[dict[str, float]], float]:
    """The arm's tasks, and its regret as the visit-weighted metric predicts it."""
    mdp = GridWorld().mdp
    weighted = ExactMetric(mdp, TEMPERATURE, "regret", episode_steps=episode_steps)
    if arm == "jump":
        return [START, *[END] * (TICKS - 1)], np.nan
    if arm == "linear":
        return constant_speed(flat_metric, [START, END], points=TICKS).points, np.nan
    is_weighted = arm == ARMS[-1]
    metric = weighted if is_weighted else ExactMetric(mdp, TEMPERATURE, arm.split()[0])
    path = geodesic(metric, START, END, BOUNDS, points=TICKS, duration=TICKS * STEPS_PER_TICK)
    return path.points, path.excess_work if is_weighted else np.nan


def score(tasks, file, key, runs, predicted) -> None:
    """Record the regret of each (reward-rate step size, seed) of ``runs``."""
    learners = [
        SoftQLearner(
            gym.make("CurriculumGridWorld-v0", max_episode_steps=key["episode_steps"]),
            TEMPERATURE,
            rate_step_size=rate,
            seed=seed,
        )
        for rate, seed in runs
    ]
    regrets = follow_by_sampling(learners, tasks, STEPS_PER_TICK)
    for (rate, seed), regret in zip(runs, regrets, strict=True):
        last = regret[-1] / STEPS_PER_TICK
        results = {"regret": regret.sum(), "last_regret": last, "predicted": predicted}
        STUDY.record({**key, "rate": rate, "seed": seed, **results}, file)


def column(name: str, file: str = "runs.csv", **matching: object) -> np.ndarray:
    return np.array([float(row[name]) for row in STUDY.rows(file, **matching)])


def run() -> None:
    for episode_steps in EPISODE_STEPS:
        for arm in ARMS:
            key = {"episode_steps": episode_steps, "arm": arm}
            if STUDY.rows(**key):
                continue
            tasks, predicted = plan(arm, episode_steps)
            if not STUDY.rows("tuning.csv", **key):
                runs = [(rate, seed) for rate in RATE_STEP_SIZES for seed in TUNING_SEEDS]
                score(tasks, "tuning.csv", key, runs, predicted)
            means = [column("regret", "tuning.csv", rate=r, **key).mean() for r in RATE_STEP_SIZES]
            best = RATE_STEP_SIZES[np.argmin(means)]
            score(tasks, "runs.csv", key, [(best, seed) for seed in SEEDS], predicted)


def draw() -> None:
    rows = []
    for episode_steps in EPISODE_STEPS:
        linear = column("regret", episode_steps=episode_steps, arm="linear")
        for arm in ARMS:
            key = {"episode_steps": episode_steps, "arm": arm}
            regret, predicted = column("regret", **key), column("predicted", **key)[0]
            interval = stats.bootstrap(
                (regret, linear), lambda a, b, axis: a.mean(axis) / b.mean(axis), rng=0
            ).confidence_interval
            ratio = (
                f"{regret.mean() / linear.mean():.2f} ({interval.low:.2f} to {interval.high:.2f})"
            )
            rows.append(
                [
                    episode_steps,
                    arm,
                    STUDY.rows(**key)[0]["rate"],
                    f"{regret.mean():,.0f} ± {regret.std(ddof=1):,.0f}",
                    "1" if arm == "linear" else ratio,
                    f"{(column('last_regret', **key) < 0.01).sum()} of {len(regret)}",
                    "" if np.isnan(predicted) else f"{predicted:,.0f}",
                ]
            )
    header = ["Episode", "Schedule", "κ", "Regret ± s.d.", "÷ linear (95%)", "Arrived", "L²/T"]
    STUDY.write_table(header, rows)


if __name__ == "__main__":
    main(__doc__, run, draw)
