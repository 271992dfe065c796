"""Check that FastSAC and ASAC learn Pendulum-v1 as well as SB3's SAC, in both precisions.

    python -m benchmarks.sac.pendulum [--draw]

Runs already in ``results/pendulum/returns.csv`` are skipped. bfloat16 is emulated, slowly,
on a CPU without the instructions.
"""

import csv
import statistics
import warnings
from pathlib import Path

from benchmarks._study import main

RESULTS = Path(__file__).parent / "results" / "pendulum"
RETURNS = RESULTS / "returns.csv"
SEEDS = range(5)
CHECKPOINTS = (1_500, 2_000, 2_500, 3_000)
EPISODES = 20
SETTINGS = {"learning_rate": 3e-3, "batch_size": 128, "tau": 0.02, "learning_starts": 500}
ARMS = {
    "SB3 SAC": ("SAC", {}),
    "FastSAC, float32": ("FastSAC", {"precision": "float32"}),
    "FastSAC, bfloat16": ("FastSAC", {"precision": "bfloat16"}),
    "ASAC, float32": ("ASAC", {"precision": "float32"}),
    "ASAC, bfloat16": ("ASAC", {"precision": "bfloat16"}),
    "ASAC with reset cost, float32": (
        "ASAC",
        {"precision": "float32", "termination": "reset_cost"},
    ),
}


def learning_curve(arm: str, seed: int) -> list[float]:
    """Return the deterministic policy's mean return at each checkpoint, from the same starts."""
    import torch as th
    from stable_baselines3 import SAC
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    from curriculum_gym.agents import ASAC, FastSAC

    th.set_num_threads(1)
    warnings.filterwarnings("ignore", "No bfloat16 instructions")
    name, options = ARMS[arm]
    agent = {"SAC": SAC, "FastSAC": FastSAC, "ASAC": ASAC}[name]
    options = {**SETTINGS, **options, "policy_kwargs": {"net_arch": [64, 64]}}
    model = agent("MlpPolicy", "Pendulum-v1", seed=seed, device="cpu", **options)
    returns = []
    for steps in CHECKPOINTS:
        model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
        envs = make_vec_env("Pendulum-v1", EPISODES, seed=10_000)
        returns.append(evaluate_policy(model, envs, EPISODES)[0])
    return returns


def recorded() -> list[dict[str, str]]:
    return list(csv.DictReader(RETURNS.read_text().splitlines())) if RETURNS.exists() else []


def run() -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    if not RETURNS.exists():
        RETURNS.write_text(",".join(["arm", "seed", *map(str, CHECKPOINTS)]) + "\n")
    done = {(row["arm"], int(row["seed"])) for row in recorded()}
    for seed in SEEDS:
        for arm in ARMS:
            if (arm, seed) not in done:
                row = [arm, seed, *(f"{value:.1f}" for value in learning_curve(arm, seed))]
                with RETURNS.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row)
                print(*row, flush=True)


def draw() -> None:
    heads = [f"{steps:,} steps" for steps in CHECKPOINTS]
    lines = [f"| Agent | {' | '.join(heads)} | Worst seed at the end |"]
    lines.append("|---" * (len(heads) + 2) + "|")
    for arm in ARMS:
        rows = [row for row in recorded() if row["arm"] == arm]
        columns = [[float(row[str(steps)]) for row in rows] for steps in CHECKPOINTS]
        cells = [f"{statistics.mean(one):.0f} ± {statistics.stdev(one):.0f}" for one in columns]
        lines.append(f"| {arm} | {' | '.join(cells)} | {min(columns[-1]):.0f} |")
    (RESULTS / "table.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main(__doc__, run, draw)
