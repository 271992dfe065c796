"""The regret of model-based learners under each schedule: `curriculum-gym geodesic`'s table.

    python -m benchmarks.geodesics.regret [--draw]

``--draw`` redraws the table. The figure is the command's own, and is drawn when its case is run.
"""

import time

from benchmarks._study import FIGURES, Study, main
from benchmarks.geodesics._trip import END, START
from curriculum_gym.drawing import as_png
from curriculum_gym.envs.grid_world import GridWorld
from curriculum_gym.geometry import ExactMetric
from curriculum_gym.studies.geodesics.experiment import COLUMNS, LINEAR, run_experiment
from curriculum_gym.studies.geodesics.figure import experiment_figure

STUDY = Study("geodesics/regret")
DRAWN = "7×7, α = 2"
# The grid's size, the temperature, the start and the end.
CASES = {
    DRAWN: (7, 2.0, START, END),
    "7×7, α = 1": (7, 1.0, START, END),
    "5×5, three goals, α = 1.5": (
        5,
        1.5,
        {"top_right": 0.0, "bottom_left": 0.8, "top_left": 0.2},
        {"top_right": 0.9, "bottom_left": -0.2, "top_left": 0.4},
    ),
}


def run() -> None:
    for case, (size, temperature, start, end) in CASES.items():
        if STUDY.rows(case=case):
            continue
        mdp, bounds = GridWorld(size, list(start)).mdp, dict.fromkeys(start, (-1, 1))
        began = time.process_time()
        arms = run_experiment(mdp, start, end, bounds, temperature)
        seconds = time.process_time() - began
        for name, arm in arms.items():
            cells = dict(zip(COLUMNS, [name, *arm.figures()], strict=True))
            checked = arm.schedule.checked_length if arm.metric else None
            STUDY.record({"case": case, **cells, "checked_length": checked, "seconds": seconds})
        if case == DRAWN:
            metric = ExactMetric(mdp, temperature, "regret")
            figure = experiment_figure(arms, metric, "regret", bounds)
            FIGURES.mkdir(exist_ok=True)
            (FIGURES / "geodesic_regret.png").write_bytes(as_png(figure, dpi=90))


def draw() -> None:
    table = []
    for row in STUDY.rows():
        linear = STUDY.rows(case=row["case"], schedule=LINEAR)[0]
        planned = [f"{float(row[key]):.4g}" if row[key] else "" for key in COLUMNS[1:3]]
        regrets = [
            f"{float(row[key]):.4g} ({float(row[key]) / float(linear[key]):.2g})"
            for key in COLUMNS[3:]
        ]
        table.append([row["case"] * (row == linear), row["schedule"], *planned, *regrets])
    learners = [f"Regret, {learner} (÷ linear)" for learner in COLUMNS[3:]]
    STUDY.write_table(["Case", "Schedule", "Length", "L²/T", *learners], table)


if __name__ == "__main__":
    main(__doc__, run, draw)
