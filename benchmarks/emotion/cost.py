"""Time each stabiliser and GRPO against stock PPO, taking turns in one process on one core.

    python -m benchmarks.emotion.cost [--draw]

A round is one rollout and one update. Delete the CSV to time it again.
"""

import csv
import time
from pathlib import Path

import numpy as np

from benchmarks._study import main

RESULTS = Path(__file__).parent / "results" / "cost"
BASELINE = "stock PPO"
# Envs, rounds and settings. The first is like the presets, and the second like SB3's defaults.
WORKLOADS = {
    "4 epochs of batches of 512": (32, 25, {"n_steps": 32, "batch_size": 512, "n_epochs": 4}),
    "10 epochs of batches of 64": (8, 21, {"n_steps": 32, "batch_size": 64, "n_epochs": 10}),
}
OPTIONS = {
    "all options off": {},
    "Clip-Cov": {"clip_cov": 0.01},
    "KL-Cov": {"kl_cov": 0.05},
    "GPPO": {"gppo": True},
    "strategy boost": {"strategy_boost": 0.2},
    "actor curiosity": {"actor_curiosity": 0.5},
    "critic curiosity": {"critic_curiosity": 0.5},
}


def time_rounds(n_envs: int, rounds: int, settings: dict) -> dict[str, list[float]]:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    from curriculum_gym.agents import GRPO, StabilizedPPO

    def build(algorithm: type[PPO], **options: object) -> PPO:
        env = make_vec_env("CurriculumEmotionalUser-v0", n_envs, env_kwargs={"render_mode": None})
        return algorithm("MlpPolicy", env, seed=0, device="cpu", **settings, **options)

    agents = {BASELINE: build(PPO)}
    agents |= {name: build(StabilizedPPO, **options) for name, options in OPTIONS.items()}
    agents["GRPO"] = build(GRPO)
    seconds: dict[str, list[float]] = {name: [] for name in agents}
    order = np.random.default_rng(0)
    for _ in range(rounds + 1):
        for name in order.permutation(list(agents)):
            start = time.process_time()
            agents[name].learn(1, reset_num_timesteps=False)
            seconds[name].append(time.process_time() - start)
    return {name: times[1:] for name, times in seconds.items()}  # the first round warms up


def run() -> None:
    import torch

    torch.set_num_threads(1)
    rows = [["workload", "agent", "median_ms", "ratio_q1", "ratio_median", "ratio_q3"]]
    for workload, arguments in WORKLOADS.items():
        seconds = time_rounds(*arguments)
        for name, times in seconds.items():
            quartiles = np.percentile(np.divide(times, seconds[BASELINE]), [25, 50, 75])
            rows.append([workload, name, round(1000 * np.median(times), 1), *quartiles.round(3)])
    RESULTS.mkdir(parents=True, exist_ok=True)
    with open(RESULTS / "times.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def draw() -> None:
    cells: dict[str, list[str]] = {}
    with open(RESULTS / "times.csv", newline="") as file:
        for row in csv.DictReader(file):
            low, ratio, high = (float(row[f"ratio_{key}"]) for key in ("q1", "median", "q3"))
            cell = f"{ratio:.2f} ({low:.2f} to {high:.2f})"
            baseline = f"1 ({float(row['median_ms']):.0f} ms a round)"
            cells.setdefault(row["agent"], []).append(
                baseline if row["agent"] == BASELINE else cell
            )
    lines = [f"| Time over stock PPO's | {' | '.join(WORKLOADS)} |", "|---|---|---|"]
    lines += [f"| {name} | {' | '.join(row)} |" for name, row in cells.items()]
    (RESULTS / "table.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=RESULTS / "times.csv")
