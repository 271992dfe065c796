"""Compare four ways to set SAC's temperature, and vary MEW's settings a hundredfold.

    python -m benchmarks.temperature.rules [--draw]

Runs already in ``results/rules/runs.csv`` are skipped.
"""

import argparse
import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

RESULTS = Path(__file__).parent / "results" / "rules"
RUNS = RESULTS / "runs.csv"
FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "temperature.png"

SETTINGS = {"learning_rate": 5e-3, "batch_size": 64, "tau": 0.04, "learning_starts": 800}
N_ENVS = 4  # with one update for each step of all four


class Task(NamedTuple):
    steps: int
    seeds: int
    gamma: float
    episodes: int
    digits: int  # after the point, in the table


TASKS = {
    "Pendulum-v1": Task(steps=6_400, seeds=10, gamma=0.98, episodes=10, digits=0),
    "Reacher-v5": Task(steps=10_400, seeds=5, gamma=0.9, episodes=20, digits=1),
}


class Cell(NamedTuple):
    arm: str
    start: float = 0.2
    end: float = 0.02
    window: int = 5000
    scale: float = 1.0


CELLS = [
    Cell("MEW"),
    Cell("automatic"),
    Cell("MEW", scale=0.1),
    Cell("automatic", scale=0.1),
    Cell("MEW", end=0.002),
    Cell("constant", end=0.2),
    Cell("linear"),
    Cell("MEW", scale=10),
    Cell("automatic", scale=10),
    Cell("MEW", window=50),
    Cell("MEW", end=0.002, scale=0.1),
    Cell("MEW", end=0.002, scale=10),
    Cell("MEW", end=0.05),
]
COLUMNS = ["return_halfway", "return", "temperature_halfway", "temperature"]


def train(env_id: str, cell: Cell, seed: int) -> list[float]:
    """Return the values of ``COLUMNS``. Returns are unscaled."""
    import gymnasium as gym
    import torch as th
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    import curriculum_gym as cg
    from curriculum_gym.agents import FastSAC
    from curriculum_gym.callbacks import CurriculumCallback, MEWCallback
    from curriculum_gym.callbacks.temperature import read_temperature

    th.set_num_threads(1)
    task = TASKS[env_id]
    eval_envs = make_vec_env(env_id, task.episodes)
    returns, temperatures = [], []

    class Checkpoints(BaseCallback):
        def _on_step(self) -> bool:
            if self.num_timesteps % (task.steps // 2) == 0:
                eval_envs.seed(10_000)
                returns.append(evaluate_policy(self.model, eval_envs, task.episodes)[0])
                temperatures.append(read_temperature(self.model))
            return True

    callbacks: list[BaseCallback] = [Checkpoints()]
    if cell.arm == "MEW":
        callbacks.insert(0, MEWCallback(cell.start, cell.end, window=cell.window))
    elif cell.arm == "linear":
        line = cg.Line(temperature=(cell.start, cell.end))
        callbacks.insert(0, CurriculumCallback(cg.Curriculum(line, cg.Constant())))

    def scaled_env() -> gym.Env:
        env = gym.make(env_id, disable_env_checker=True)
        return gym.wrappers.TransformReward(env, lambda reward: cell.scale * reward)

    FastSAC(
        "MlpPolicy",
        make_vec_env(scaled_env, N_ENVS),
        ent_coef=f"auto_{cell.start}" if cell.arm == "automatic" else cell.start,
        gamma=task.gamma,
        policy_kwargs={"net_arch": [64, 64]},
        precision="float32",
        device="cpu",
        seed=seed,
        **SETTINGS,
    ).learn(task.steps, callbacks)
    return returns + temperatures


def recorded() -> dict[tuple[str, Cell], dict[int, dict[str, str]]]:
    runs: dict = {}
    for row in csv.DictReader(RUNS.read_text().splitlines()):
        cell = Cell(row["arm"], *(float(row[name]) for name in Cell._fields[1:]))
        runs.setdefault((row["env"], cell), {})[int(row["seed"])] = row
    return runs


def run(tasks: dict[str, Task], cells: list[Cell]) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    if not RUNS.exists():
        RUNS.write_text(",".join(["env", *Cell._fields, "seed", *COLUMNS]) + "\n")
    done = recorded()
    for cell in cells:
        for env_id, task in tasks.items():
            for seed in sorted(set(range(task.seeds)) - set(done.get((env_id, cell), ()))):
                row = [env_id, *cell, seed, *(f"{one:.4g}" for one in train(env_id, cell, seed))]
                with RUNS.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row)
                print(*row, flush=True)


def values(runs: dict, env_id: str, cell: Cell, column: str) -> np.ndarray:
    return np.array([float(row[column]) for row in runs[env_id, cell].values()])


def describe(cell: Cell) -> str:
    moves = cell.arm in ("MEW", "linear")
    temperatures = f"{cell.start:g} to {cell.end:g}" if moves else f"{cell.start:g}"
    window = f", window {cell.window:g}" if cell.window != Cell("MEW").window else ""
    return f"{cell.arm}{' from' if cell.arm == 'automatic' else ''} {temperatures}{window}"


def write_table(name: str, runs: dict, tasks: dict[str, Task], cells: list[Cell]) -> None:
    heads = [f"{env_id}, {when}" for env_id in tasks for when in ("halfway", "end", "last α")]
    lines = [f"| Reward scale | Temperature | {' | '.join(heads)} |", "|---" * 8 + "|"]
    for cell in cells:
        texts = [f"{cell.scale:g}", describe(cell)]
        for env_id, task in tasks.items():
            for column in ("return_halfway", "return"):
                returns = values(runs, env_id, cell, column)
                digits = task.digits
                texts.append(f"{returns.mean():.{digits}f} ± {returns.std(ddof=1):.{digits}f}")
            texts.append(f"{np.median(values(runs, env_id, cell, 'temperature')):.2g}")
        lines.append(f"| {' | '.join(texts)} |")
    (RESULTS / f"{name}.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


def draw_figure(runs: dict, cells: list[Cell]) -> None:
    from matplotlib.figure import Figure

    colours = {"MEW": "C0", "automatic": "C1", "constant": "C7", "linear": "C2"}
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(cells)), layout="constrained")
    panels = figure.subplots(1, len(TASKS), sharey=True)
    for axes, (env_id, task) in zip(panels, TASKS.items(), strict=True):
        for row, cell in enumerate(cells):
            returns, colour = values(runs, env_id, cell, "return"), colours[cell.arm]
            axes.scatter(returns, np.full(len(returns), row), 18, colour, alpha=0.5, linewidths=0)
            axes.plot(returns.mean(), row, "|", color=colour, markersize=15, markeredgewidth=2)
            if row and cell.scale != cells[row - 1].scale:
                axes.axhline(row - 0.5, color="0.85", linewidth=1)
        axes.set(title=f"{env_id}, {task.steps:,} steps", xlabel="Final return (seeds and mean)")
        axes.spines[["top", "right"]].set_visible(False)
    labels = [f"{describe(cell)}, rewards × {cell.scale:g}" for cell in cells]
    panels[0].set_yticks(range(len(cells)), labels)
    panels[0].invert_yaxis()
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURE, dpi=110)


def finished(runs: dict, tasks: dict[str, Task], cells: list[Cell]) -> list[Cell]:
    """The cells that have all their seeds, in the order in which they are shown."""
    whole = [
        cell
        for cell in cells
        if all(len(runs.get((env_id, cell), ())) == task.seeds for env_id, task in tasks.items())
    ]
    return sorted(whole, key=lambda cell: (cell.scale, cell.arm.lower(), -cell.end, -cell.window))


def draw() -> None:
    runs = recorded()
    write_table("table", runs, TASKS, finished(runs, TASKS, CELLS))
    draw_figure(runs, finished(runs, TASKS, CELLS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draw", action="store_true", help="only redraw the table and figure")
    if not parser.parse_args().draw:
        run(TASKS, CELLS)
    draw()
