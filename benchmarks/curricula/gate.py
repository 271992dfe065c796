"""Train the six gate presets on ten seeds, and score them on the target task.

    python -m benchmarks.curricula.gate [--draw] [ARM ...]

Runs already in ``results/gate/runs.csv`` are skipped. Seeds from 100 up were used for tuning.
"""

import argparse
import csv
import io
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

RESULTS = Path(__file__).parent / "results" / "gate"
RUNS = RESULTS / "runs.csv"
FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "gate.png"

SEEDS = range(10)
GOAL = 9.0
PUBLISHED_LENGTH = {"steps": 819_200, "eval.every": 40_960}
QUICK_PPO = {
    "env.n_envs": 32,
    "algorithm.n_epochs": 6,
    "algorithm.learning_rate": 3e-3,
    "algorithm.clip_range": 0.3,
    "curriculum.pace.steps": 20_000,
    "curriculum.gates": [
        {"type": "SuccessGate", "threshold": 0.5, "min_return": 25}
        | {"window": 20, "min_episodes": 10, "reach": 0.2}
    ],
    "steps": 102_400,
}
# Each arm's overrides. Its name starts with its preset's.
ARMS = {
    "gate-target": PUBLISHED_LENGTH,
    "gate-uniform": {},
    "gate-linear": {},
    "gate-gated": {},
    "gate-mew": {},
    "gate-best": {},
    "gate-linear+drag": {"curriculum.path.drag": [3, 0]},
    "gate-best+quick": QUICK_PPO,
    "gate-gated+long": PUBLISHED_LENGTH,
}
PAIRS = [
    ("gate-mew", "gate-gated"),
    ("gate-gated", "gate-linear"),
    ("gate-best", "gate-gated"),
    ("gate-best", "gate-linear+drag"),
]


class Run(NamedTuple):
    """A row of runs.csv. ``curve`` has the return at evenly spaced steps, the last at ``steps``."""

    arm: str
    seed: int
    steps: int
    path_end: float
    deterministic: float
    success: float
    cpu_seconds: float
    curve: str

    @property
    def returns(self) -> np.ndarray:
        return np.array(self.curve.split(), dtype=float)

    @property
    def clock(self) -> np.ndarray:
        return np.linspace(0, self.steps, len(self.returns) + 1)[1:]


def train(arm: str, seed: int) -> Run:
    from curriculum_gym import zoo
    from curriculum_gym.zoo.config.evaluation import EvalSettings
    from curriculum_gym.zoo.evaluating.saved_agent import open_agent
    from curriculum_gym.zoo.storage.run_folder import MODEL, RunFolder

    with tempfile.TemporaryDirectory() as parent:
        out, began = Path(parent) / "run", time.process_time()
        summary = zoo.train(arm.partition("+")[0], out=out, seed=seed, overrides=ARMS[arm])
        seconds, folder = time.process_time() - began, RunFolder(out)
        with open_agent(folder, out / MODEL) as agent:
            deterministic = agent.evaluate(EvalSettings(episodes=50)).metrics["discounted_return"]
        log, returns = folder.progress(), folder.evaluations()["discounted_return"][1:]
    steps = log["time/total_timesteps"]
    at_end = steps[log.get("curriculum/progress", np.zeros_like(steps)) == 1]
    path_end = at_end[0] if len(at_end) else np.nan
    curve = " ".join(f"{value:.2f}" for value in returns)
    scores = round(deterministic, 2), summary["eval_success"]
    return Run(arm, seed, summary["steps"], path_end, *scores, round(seconds, 1), curve)


def recorded() -> list[Run]:
    rows = list(csv.reader(RUNS.read_text().splitlines()))[1:]
    kinds = Run.__annotations__.values()
    return [Run(*(kind(cell) for kind, cell in zip(kinds, row, strict=True))) for row in rows]


def run(arms: list[str]) -> None:
    import torch as th

    th.distributions.Distribution.set_default_validate_args(False)  # A tenth faster.
    RESULTS.mkdir(parents=True, exist_ok=True)
    if not RUNS.exists():
        RUNS.write_text(",".join(Run._fields) + "\n")
    done = {(one.arm, one.seed) for one in recorded()}
    for seed in SEEDS:
        for arm in arms:
            if (arm, seed) not in done:
                row = train(arm, seed)
                with RUNS.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row)
                print(*row, flush=True)


def thousands(steps: float) -> str:
    return f"{steps / 1000:.0f}k" if np.isfinite(steps) else "–"


def table_row(arm: str, runs: list[Run]) -> list[str]:
    curves, clock = np.array([one.returns for one in runs]), runs[0].clock
    finals = curves[:, -1]
    crossings = clock[curves.mean(axis=0) >= GOAL]
    return [
        f"`{arm}`",
        thousands(runs[0].steps),
        f"{finals.mean():.2f} ± {finals.std(ddof=1):.2f}",
        f"{finals.min():.2f} to {finals.max():.2f}",
        f"{np.sum(finals >= GOAL)} of {len(runs)}",
        thousands(min(crossings, default=np.inf)),
        thousands(np.median([one.path_end for one in runs])),
        f"{np.mean([one.deterministic for one in runs]):.2f}",
        f"{np.median([one.cpu_seconds for one in runs]):.0f}",
    ]


def paired_row(first: list[Run], second: list[Run]) -> list[str]:
    """The first arm's lead over the second on the same seeds, with 95% t intervals."""
    from scipy import stats

    cells = [f"`{first[0].arm}` − `{second[0].arm}`"]
    for measure in (lambda returns: returns[-1], np.mean):
        pairs = zip(first, second, strict=False)
        leads = [measure(one.returns) - measure(other.returns) for one, other in pairs]
        low, high = stats.ttest_1samp(leads, 0).confidence_interval()
        cells.append(f"{np.mean(leads):+.2f} ({low:+.2f} to {high:+.2f})")
    return cells


def write_table(name: str, heads: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows)]
    (RESULTS / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


def draw_curves(arms: dict[str, list[Run]]) -> None:
    from matplotlib.figure import Figure
    from PIL import Image

    from curriculum_gym.drawing import as_png, line_style, set_up_panel

    figure = Figure((10, 7), layout="constrained")
    for index, (arm, runs) in enumerate(arms.items()):
        axes = figure.add_subplot(3, 3, index + 1, ylim=(0, 12))
        set_up_panel(axes, arm)
        curves, colour = np.array([one.returns for one in runs]), line_style(0)["color"]
        axes.plot(runs[0].clock, curves.T, color=colour, alpha=0.3, linewidth=0.8)
        axes.plot(runs[0].clock, curves.mean(axis=0), color=colour, linewidth=2.2)
        axes.axhline(GOAL, color="#444444", linestyle=":", linewidth=1)
        axes.set_xlim(0, max(runs[0].steps, 163_840))
    figure.supylabel("discounted return on the target", fontsize=10)
    FIGURE.parent.mkdir(exist_ok=True)
    Image.open(io.BytesIO(as_png(figure, dpi=100))).convert("RGB").quantize(128).save(FIGURE)


def draw() -> None:
    runs = sorted(recorded())
    arms = {arm: [one for one in runs if one.arm == arm] for arm in ARMS}
    arms = {arm: found for arm, found in arms.items() if len(found) > 1}
    heads = ["Arm", "Steps", "Return, mean ± s.d.", "Range", "Seeds at 9.0", "Mean reaches 9.0"]
    heads += ["Path ends (median)", "Deterministic return", "CPU s a run"]
    write_table("table.md", heads, [table_row(*arm) for arm in arms.items()])
    rows = [paired_row(arms[one], arms[other]) for one, other in PAIRS if {one, other} <= set(arms)]
    write_table("pairs.md", ["Difference", "Final return", "Mean return over training"], rows)
    draw_curves(arms)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("arms", nargs="*", default=list(ARMS))
    parser.add_argument("--draw", action="store_true", help="only redraw the table and figure")
    arguments = parser.parse_args()
    if not arguments.draw:
        run(arguments.arms)
    draw()
