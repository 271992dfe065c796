"""Train the Pathfinder presets on ten seeds, at their own length and at twice that.

    python -m benchmarks.pathfinder.presets [--draw] [--part I/N]

Runs already in ``results/presets/runs.csv`` are skipped. ``--part 1/2`` and ``--part 2/2`` share
the seeds between two processes. Seeds from 100 up were used for tuning.
"""

import argparse
import io
import warnings

import numpy as np

from benchmarks._seeds import column, lead, spread
from benchmarks._study import FIGURES, Study

STUDY = Study("pathfinder/presets")
SEEDS = range(10)
# Each preset's measure on the target, and the figure that it was meant to reach.
ROWS = {
    "gate-pathfinder": ("discounted_return", 10.0),
    "widegate-pathfinder": ("discounted_return", 10.0),
    "twogate-pathfinder": ("discounted_return", 8.5),
    "maze-pathfinder": ("success", 0.95),
}
OUTSIDE = ("car-pathfinder", "pendulum-pathfinder")


def train(preset: str, seed: int, length: int = 1, alone: bool = False) -> None:
    """Record one run, of ``length`` times the preset's steps, unless it is on record."""
    key = {"preset": preset, "teacher": "none" if alone else "Pathfinder", "length": length}
    if STUDY.rows(**key, seed=seed):
        return
    from benchmarks.pathfinder import _lean
    from curriculum_gym.zoo.config.preset_files import load_preset

    settings = load_preset(preset)
    overrides: dict[str, object] = {"steps": length * settings.steps}
    trained = preset
    if alone and preset in ROWS:
        trained = preset.replace("pathfinder", "base")
    elif alone:
        overrides |= {"curriculum": None, "env.task": settings.curriculum["target"]}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = _lean.train(trained, seed, overrides, marks=8)
    curve = [one[ROWS[preset][0] if preset in ROWS else "return"] for one in result.scores]
    finders = [] if alone else result.teachers
    scales = {name: scale for one in finders for name, scale in one.scales.items()}
    STUDY.record(
        key
        | {"seed": seed, "steps": result.steps, "score": curve[-1]}
        | {"seconds": result.seconds, "teacher_seconds": result.teacher_seconds}
        | {"reached": int(not any(one.obstacle() for one in finders))}
        | {"warned": int(any("is blocked" in str(one.message) for one in caught))}
        | {"curve": " ".join(f"{score:.2f}" for score in curve)}
        | {"scales": " ".join(f"{scale:.3f}" for scale in scales.values())}
    )


def run(seeds: range) -> None:
    for seed in seeds:
        for preset in (*ROWS, *OUTSIDE):
            train(preset, seed)
            train(preset, seed, alone=True)
    for seed in seeds:
        for preset in ROWS:
            train(preset, seed, length=2)


def runs(preset: str, length: int = 1, teacher: str = "Pathfinder") -> list[dict[str, str]]:
    found = STUDY.rows(preset=preset, length=length, teacher=teacher)
    return sorted(found, key=lambda row: int(row["seed"]))


def common_cells(preset: str, rows: list[dict[str, str]], digits: int = 2) -> list[str]:
    scores = column(rows, "score")
    steps, extremes = f"{int(rows[0]['steps']) / 1000:.0f}k", (scores.min(), scores.max())
    between = " to ".join(f"{score:.{digits}f}" for score in extremes)
    return [f"`{preset}`", steps, str(len(rows)), spread(scores, digits), between]


def teacher_share(rows: list[dict[str, str]]) -> str:
    return f"{column(rows, 'teacher_seconds').sum() / column(rows, 'seconds').sum():.1%}"


def write_tables() -> None:
    heads = ["Preset", "Steps", "Seeds", "Final score, mean ± s.d.", "Range"]
    single, double, outside = [], [], []
    for preset, (_, aim) in ROWS.items():
        rows, longer = runs(preset), runs(preset, length=2)
        at_aim = np.sum(column(rows, "score") >= aim)
        alone = spread(column(runs(preset, teacher="none"), "score"))
        single.append([*common_cells(preset, rows), aim, at_aim, alone, teacher_share(rows)])
        if len(longer) > 1:
            double.append([*common_cells(preset, longer), lead(longer, rows)])
    for preset in OUTSIDE:
        taught, alone = runs(preset), runs(preset, teacher="none")
        for rows in (taught, alone) if len(alone) > 1 else ():
            name, *cells = common_cells(preset, rows, 1)
            cells.append(spread(column(rows, "curve").mean(axis=1), 1))
            if rows is taught:
                outside.append([name, *cells, lead(taught, alone, 1), teacher_share(rows)])
            else:
                outside.append(["its target alone", *cells, "", ""])
    STUDY.write_table([*heads, "Aim", "Seeds at the aim", "Target alone", "Teacher's time"], single)
    STUDY.write_table([*heads, "Gain on the same seeds"], double, "double.md")
    heads += ["Mean over training", "Final lead", "Teacher's time"]
    STUDY.write_table(heads, outside, "outside.md")

    scales = column(runs("widegate-pathfinder"), "scales")
    groups = {"`gate_position`": [0], "`gate_width`": [1], "`drag`": [2]}
    groups["the nine idle ones"] = list(range(3, 12))
    quantiles = {name: np.quantile(scales[:, at], [0.5, 0, 1]) for name, at in groups.items()}
    rows = [[name, *(f"{scale:.2f}" for scale in found)] for name, found in quantiles.items()]
    STUDY.write_table(["Parameter", "Median scale", "Shortest", "Longest"], rows, "scales.md")


def draw() -> None:
    from matplotlib.figure import Figure
    from PIL import Image

    from curriculum_gym.drawing import add_legend, as_png, line_style, set_up_panel

    write_tables()
    figure, handles = Figure((10, 6), layout="constrained"), {}
    arms = {"Pathfinder": {}, "Pathfinder, twice as long": {"length": 2}}
    arms["the target alone"] = {"teacher": "none"}
    for place, preset in enumerate([*ROWS, *OUTSIDE], start=1):
        axes = figure.add_subplot(2, 3, place)
        set_up_panel(axes, preset)
        axes.set_ylabel(ROWS[preset][0].replace("_", " ") if preset in ROWS else "return")
        for index, (label, arm) in enumerate(arms.items()):
            if rows := runs(preset, **arm):
                curves, style = column(rows, "curve"), line_style(index)
                steps = np.linspace(0, int(rows[0]["steps"]), curves.shape[1] + 1)[1:]
                axes.plot(steps, curves.T, color=style["color"], alpha=0.25, linewidth=0.7)
                handles[label] = axes.plot(steps, curves.mean(axis=0), linewidth=2.2, **style)[0]
        if preset in ROWS:
            axes.axhline(ROWS[preset][1], color="#444444", linestyle=":", linewidth=1)
        axes.set_xlim(left=0)
    add_legend(figure, list(handles.values()), list(handles), columns=3)
    picture = Image.open(io.BytesIO(as_png(figure, dpi=100))).convert("RGB")
    picture.quantize(128).save(FIGURES / "pathfinder.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draw", action="store_true", help="only redraw from recorded results")
    parser.add_argument("--part", default="1/1", help="run every Nth seed, from the Ith")
    arguments = parser.parse_args()
    if not arguments.draw:
        part, parts = map(int, arguments.part.split("/"))
        run(SEEDS[part - 1 :: parts])
    draw()
