"""Does MEW beat automatic temperature tuning on Humanoid?

    python -m benchmarks.temperature.humanoid [--arms ARM ...] [--seeds N ...] [--out DIR] [--draw]

Each run is the first 600,000 steps of its preset's million-step schedule, and takes hours. Stop
the script at any time: run again, it resumes. Copies with different arms or seeds can run side by
side. Only a finished run is recorded.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np

from benchmarks._study import FIGURES, Study
from curriculum_gym.zoo import train
from curriculum_gym.zoo.running.interruption import Interrupted

STUDY = Study("temperature/humanoid")
ARMS = ("mew", "auto", "linear")
SEEDS = (0, 1, 2)
STEPS, SCHEDULE_STEPS, EVALUATE_EVERY = 600_000, 1_000_000, 30_000
LATE_EVALUATIONS = 5
LOGGED = {"temperature": "train/ent_coef", "entropy": "train/entropy", "rho": "train/rho"}

Curves = dict[str, np.ndarray]


def file_name(arm: str, seed: int) -> str:
    return f"{arm}-seed{seed}.csv"


def run(arm: str, seed: int, out: Path) -> None:
    if STUDY.rows(file_name(arm, seed)):
        return
    folder = out / f"{arm}-seed{seed}"
    overrides = {} if arm == "auto" else {"curriculum.pace.steps": SCHEDULE_STEPS}
    options = {"seed": seed, "steps": STEPS, "overrides": overrides}
    train(f"humanoid-{arm}", out=folder, resume=True, show_progress=True, **options)
    for row in evaluations(folder):
        STUDY.record(row, file_name(arm, seed))


def evaluations(folder: Path) -> list[dict[str, float]]:
    """Each evaluation, with the median of what training logged in the 5,000 steps before it.

    ``peak_rho`` is the highest ρ since the last one: a collapse can pass between two evaluations.
    """
    tests, logs = (
        list(csv.DictReader((folder / name).read_text("utf-8").splitlines()))
        for name in ("evaluations.csv", "progress.csv")
    )
    logs = [log for log in logs if log["train/rho"]]
    rows = []
    for test in (test for test in tests if int(test["steps"])):
        steps = int(test["steps"])
        ages = [(steps - int(log["time/total_timesteps"]), log) for log in logs]
        recent = [log for age, log in ages if 0 <= age <= 5_000]
        peak = max(float(log["train/rho"]) for age, log in ages if 0 <= age < EVALUATE_EVERY)
        scores = {key: float(test[key]) for key in ("return", "return_std", "length")}
        logged = {
            name: np.median([float(log[key]) for log in recent]) for name, key in LOGGED.items()
        }
        rows.append({"steps": steps, **scores, **logged, "peak_rho": peak})
    return rows


def finished(arm: str) -> dict[int, Curves]:
    tables = {seed: STUDY.rows(file_name(arm, seed)) for seed in SEEDS}
    return {
        seed: {key: np.array([row[key] for row in rows], float) for key in rows[0]}
        for seed, rows in tables.items()
        if rows
    }


def summary(values: list[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:,.0f}" if values else "not measured"
    each = "; ".join(f"{value:,.0f}" for value in values)
    return f"{np.mean(values):,.0f} ± {np.std(values, ddof=1):,.0f} ({each})"


def draw() -> None:
    arms = {arm: finished(arm) for arm in ARMS}
    late = STEPS - (LATE_EVALUATIONS - 1) * EVALUATE_EVERY
    header = ["Preset", "Finished seeds", f"Return at {STEPS:,} steps", f"Mean from {late:,} on"]
    rows = [
        [
            f"`humanoid-{arm}`",
            f"{len(runs)} of {len(SEEDS)}",
            summary([curves["return"][-1] for curves in runs.values()]),
            summary([curves["return"][-LATE_EVALUATIONS:].mean() for curves in runs.values()]),
        ]
        for arm, runs in arms.items()
    ]
    STUDY.write_table(header, rows)
    if any(arms.values()):
        draw_figure(arms)


def draw_figure(arms: dict[str, dict[int, Curves]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    returns, temperatures, rates = figure.subplots(1, 3, width_ratios=[2, 1, 1])
    for index, (arm, runs) in enumerate(arms.items()):
        for number, curves in enumerate(runs.values()):
            thousands, color = curves["steps"] / 1000, f"C{index}"
            returns.plot(thousands, curves["return"], color, label=None if number else arm)
            temperatures.semilogy(thousands, curves["temperature"], color)
            rates.plot(thousands, curves["peak_rho"], color)
    returns.set(xlabel="Thousands of steps", ylabel="Return (10 episodes)", ylim=0)
    temperatures.set(xlabel="Thousands of steps", ylabel="Temperature α")
    rates.set(xlabel="Thousands of steps", ylabel="Highest ρ between evaluations")
    returns.legend(title="A line for each seed")
    figure.savefig(FIGURES / "humanoid.png", dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, choices=SEEDS, default=SEEDS)
    parser.add_argument("--out", type=Path, default=Path("runs/humanoid-study"))
    parser.add_argument("--draw", action="store_true", help="only redraw the table and figure")
    arguments = parser.parse_args()
    try:
        for seed in () if arguments.draw else arguments.seeds:
            for arm in arguments.arms:
                run(arm, seed, arguments.out)
    except Interrupted as stop:
        sys.exit(f"{stop.folder} is saved at step {stop.steps:,}. Run this again to go on.")
    draw()
