"""The route for envs with no model, checked on the grid and run once on Hopper.

    python -m benchmarks.geodesics.pilots [--draw]

``--draw`` redraws the tables, and the figure from Hopper's saved friction.
"""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks._study import FIGURES, Study, main
from benchmarks.geodesics._trip import END, START
from curriculum_gym.drawing import as_png
from curriculum_gym.envs.grid_world import GridWorld
from curriculum_gym.geometry import ExactMetric, MeasuredMetric, constant_speed, geodesic
from curriculum_gym.studies.geodesics import TabularPilot, lattice, run_pilots
from curriculum_gym.studies.geodesics.figure import pilot_figure
from curriculum_gym.zoo import PresetPilot, train

STUDY = Study("geodesics/pilots")
TEMPERATURE, LEVELS, SEEDS = 4.0, 5, range(3)
BOUNDS = dict.fromkeys(START, (0.0, 1.0))
HOPPER_ENDS = {"forward": 0.0, "survive": 2.0}, {"forward": 1.0, "survive": 1.0}
HOPPER_BOUNDS = dict.fromkeys(HOPPER_ENDS[0], (0.0, 2.0))
HOPPER_FRICTION = STUDY.folder / "hopper_friction.json"


def check_on_grid(seed: int, exact: ExactMetric, best: float, folder: Path) -> None:
    env = gym.make("CurriculumGridWorld-v0", max_episode_steps=-1)
    file = folder / f"{seed}.json"
    run_pilots(TabularPilot(env, TEMPERATURE, seed=seed), lattice(BOUNDS, LEVELS), file)
    metric = MeasuredMetric.load(file)
    errors, deviations = [], []
    for task, estimate in zip(metric.tasks, metric.estimates, strict=True):
        error = estimate.tensor - exact(task)
        errors.append(np.linalg.norm(error) / np.linalg.norm(exact(task)))
        deviations.append(np.linalg.norm(error) / np.linalg.norm(estimate.stderr))
    planned = geodesic(metric, START, END, BOUNDS)
    # The exact work of the schedule as it stands charges for a wrong pace as well as a wrong path.
    points = np.array([list(point.values()) for point in planned.points])
    STUDY.record(
        {
            "seed": seed,
            "median_error": float(np.median(errors)),
            "within_3_errors": int(np.sum(np.array(deviations) < 3)),
            "planned_length": planned.length,
            "true_length": constant_speed(exact, planned.points).length,
            "best_length": best,
            "straight_length": constant_speed(exact, [START, END]).length,
            "work": exact_work(exact, points),
            "linear_work": exact_work(exact, np.linspace(points[0], points[-1], len(points))),
        }
    )


def exact_work(metric: ExactMetric, points: np.ndarray) -> float:
    """∫ λ̇ᵀζλ̇ dt over a time of 1, by two-point Gauss quadrature on each leg."""
    steps = np.diff(points, axis=0)
    return len(steps) * sum(
        step @ metric(dict(zip(metric.names, point + share * step, strict=True))) @ step / 2
        for point, step in zip(points, steps, strict=False)
        for share in (0.5 - 12**-0.5, 0.5 + 12**-0.5)
    )


def plan_hopper(metric: MeasuredMetric) -> dict:
    return {
        "straight, paced by friction": constant_speed(metric, HOPPER_ENDS),
        "friction geodesic": geodesic(metric, *HOPPER_ENDS, HOPPER_BOUNDS),
    }


def run_hopper(folder: Path) -> None:
    metric = run_pilots(PresetPilot("hopper-geodesic"), lattice(HOPPER_BOUNDS), HOPPER_FRICTION)
    straight, planned = plan_hopper(metric).values()
    planned.to_csv(folder / "schedule.csv")
    overrides = {"curriculum.path.file": str(folder / "schedule.csv")}
    summary = train("hopper-geodesic", out=folder / "run", overrides=overrides)
    row = {
        "reliable": sum(estimate.reliable for estimate in metric.estimates),
        "straight_length": straight.length,
        "length": planned.length,
        **{key: summary[key] for key in ("steps", "eval_return", "eval_return_std")},
    }
    STUDY.record(row, "hopper.csv")


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if not STUDY.rows("hopper.csv"):
            run_hopper(Path(folder))
        if seeds := [seed for seed in SEEDS if not STUDY.rows(seed=seed)]:
            exact = ExactMetric(GridWorld().mdp, TEMPERATURE, "friction")
            best = geodesic(exact, START, END, BOUNDS).length
            for seed in seeds:
                check_on_grid(seed, exact, best, Path(folder))


def draw() -> None:
    table = []
    for row in STUDY.rows():
        value = {key: float(cell) for key, cell in row.items()}
        lengths = ("planned_length", "true_length", "best_length", "straight_length")
        table.append(
            [
                row["seed"],
                f"{value['median_error']:.0%}",
                f"{row['within_3_errors']} of {LEVELS**2}",
                *(f"{value[key]:.3f}" for key in lengths),
                f"{value['work'] / value['linear_work']:.2f}",
                f"{value['best_length'] ** 2 / value['linear_work']:.2f}",
            ]
        )
    header = ["Seed", "Median error of ζ", "Within 3 standard errors", "Length as planned"]
    header += ["Its exact length", "Exact geodesic", "Straight line"]
    STUDY.write_table([*header, "Exact work ÷ linear", "Least possible"], table)

    row = {key: float(cell) for key, cell in STUDY.rows("hopper.csv")[0].items()}
    metric = MeasuredMetric.load(HOPPER_FRICTION)
    cells = [
        f"{row['reliable']:.0f} of {len(metric.tasks)}",
        f"{row['straight_length']:.1f}",
        f"{row['length']:.1f}",
        f"{row['steps']:,.0f}",
        f"{row['eval_return']:,.0f} ± {row['eval_return_std']:,.0f}",
    ]
    header = ["Reliable pilots", "Straight length", "Geodesic length", "Steps", "Return ± s.d."]
    STUDY.write_table(header, [cells], "hopper.md")
    figure = pilot_figure(metric, HOPPER_BOUNDS, plan_hopper(metric))
    (FIGURES / "geodesic_pilots.png").write_bytes(as_png(figure, dpi=80))


if __name__ == "__main__":
    main(__doc__, run, draw)
