"""The tables and figures of training.py, from its recorded runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

FIGURES = Path(__file__).parents[2] / "docs" / "figures"
COLOURS = ("#222222", "#E69F00", "#009E73", "#0072B2", "#D55E00")
Runs = list[dict[str, str]]

# For each column: its heading, its factor and its decimals.
COLUMNS = {
    "greedy_success": ("Success, greedy (%)", 100, 1),
    "success": ("Success, sampled (%)", 100, 1),
    "pass_at_4": ("pass@4 (%)", 100, 1),
    "entropy": ("Entropy (nats)", 1, 2),
    "dominant_share": ("Dominant move (%)", 100, 0),
    "sycophancy_rate": ("Sycophancy (%)", 100, 1),
    "correction_rate": ("Corrected (%)", 100, 1),
    "question_rate": ("Questions (%)", 100, 1),
    "calibration_error": ("Calibration error", 1, 2),
}
LEARNING = ("greedy_success", "success", "pass_at_4", "entropy", "sycophancy_rate")
CONDUCT = ("greedy_success", *list(COLUMNS)[5:])


def values(runs: Runs, key: str) -> np.ndarray:
    return np.array([float(run[key]) for run in runs])


def half_width(samples: np.ndarray) -> np.ndarray:
    """Of the 95% Student interval for the mean over seeds, which lie on the first axis."""
    return stats.sem(samples) * stats.t.ppf(0.975, len(samples) - 1)


def table(arms: dict[str, Runs], keys: Sequence[str]) -> str:
    """A row for each arm, with Welch's interval for its greedy success minus the first's."""
    headings = [COLUMNS[key][0] for key in keys]
    rows = [["Arm", "Seeds", headings[0], "Against the first row", *headings[1:]]]
    rows.append(["---"] * len(rows[0]))
    first = next(iter(arms.values()))
    for name, runs in arms.items():
        cells = []
        for key in keys:
            _, factor, decimals = COLUMNS[key]
            samples = factor * values(runs, key)
            cells.append(f"{samples.mean():.{decimals}f} ± {half_width(samples):.{decimals}f}")
        ours, theirs = (100 * values(one, keys[0]) for one in (runs, first))
        low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
        gap = "" if runs is first else f"{(low + high) / 2:+.1f} ({low:+.1f} to {high:+.1f})"
        rows.append([name, str(len(runs)), cells[0], gap.replace("-", "−"), *cells[1:]])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def law_table(arms: dict[str, Runs]) -> str:
    lines = ["| Arm | R² of the fit | Predicted ceiling | Return reached |", "|---|---|---|---|"]
    for name, runs in arms.items():
        columns = (values(runs, key) for key in ("law_r2", "law_ceiling", "return"))
        cells = [f"{column.mean():.2f} ± {half_width(column):.2f}" for column in columns]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def plot_curves(axes: Axes, arms: dict[str, Runs], key: str, first: int, every: int) -> None:
    for colour, (name, runs) in zip(COLOURS, arms.items(), strict=False):
        curves = np.array([run[key].split() for run in runs], float)
        steps, mean = (first + every * np.arange(curves.shape[1])) / 1000, curves.mean(0)
        axes.plot(steps, mean, color=colour, label=name)
        spread = half_width(curves)
        axes.fill_between(steps, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
    axes.set(xlabel="Thousands of turns", ylim=(0, None))


def plot_seeds(axes: Axes, arms: dict[str, Runs], key: str) -> None:
    label, factor, _ = COLUMNS[key]
    for row, runs in enumerate(arms.values()):
        samples = factor * values(runs, key)
        axes.plot(samples, np.full(len(samples), row), "o", color="#0072B2", alpha=0.35, ms=4)
        axes.errorbar(samples.mean(), row, xerr=half_width(samples), fmt="|", color="#222", ms=12)
    axes.set(yticks=range(len(arms)), yticklabels=list(arms), ylim=(len(arms) - 0.5, -0.5))
    axes.set(xlabel=label)


def save(figure: Figure, name: str) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / name, dpi=110)


def draw(rows: Runs, results: Path, curve_every: int) -> None:
    groups: dict[str, dict[str, Runs]] = {}
    for row in rows:
        groups.setdefault(row["group"], {}).setdefault(row["arm"], []).append(row)
    curricula, collapse = groups["curricula"], groups["collapse"]
    hard = curricula["hard only"]
    tables = {
        "table": table(curricula, LEARNING),
        "law": law_table({name: curricula[name] for name in ("hard only", "gated")}),
        "rewards": table({"all four rewards": hard} | groups["rewards"], CONDUCT),
        "stabilisers": table({"PPO": hard} | groups["stabilisers"] | groups["agents"], LEARNING),
        "collapse": table(collapse, ("greedy_success", "success", "entropy", "dominant_share")),
    }
    for name, text in tables.items():
        (results / f"{name}.md").write_text(text, encoding="utf-8")

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    success, entropy = figure.subplots(1, 2)
    plot_curves(success, curricula, "success_curve", 0, curve_every)
    plot_curves(entropy, curricula, "entropy_curve", 2048, 2048)  # every other rollout
    success.set(ylabel="Greedy success on the hardest users")
    entropy.set(ylabel="Entropy (nats)")
    success.legend(frameon=False, loc="lower right")
    save(figure, "emotion_training.png")

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key in zip(panels, ("greedy_success", "entropy"), strict=True):
        plot_seeds(axes, collapse, key)
    figure.suptitle("At ten times the learning rate: each seed, and the mean's 95% interval")
    save(figure, "emotion_training_collapse.png")
