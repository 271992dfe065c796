"""Measure transfer between four gate positions of the point mass.

    python -m benchmarks.curricula.transfer [--draw]

The measurement is skipped if ``results/transfer/changes.csv`` exists.
"""

from pathlib import Path

import numpy as np

from benchmarks._study import main
from curriculum_gym.studies.task_order import Transfer, measure_transfer

CHANGES = Path(__file__).parent / "results" / "transfer" / "changes.csv"
FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "transfer.png"

TASKS = [{"gate_position": position} for position in (-2.5, -1.0, 1.0, 2.5)]
SCORE = "discounted_return"


def run() -> None:
    from curriculum_gym.zoo.building.agent_building import make_model, make_training_env
    from curriculum_gym.zoo.config.preset_files import load_preset

    preset = load_preset("gate-target", {"env.task": {"gate_position": 0, "gate_width": 3}})
    checkpoint = make_model(preset, make_training_env(preset)).learn(30_720)
    transfer = measure_transfer(
        checkpoint,
        lambda: make_training_env(preset),
        TASKS,
        steps=8192,
        episodes=64,
        repeats=5,
        score=SCORE,
        deterministic=False,
    )
    CHANGES.parent.mkdir(parents=True, exist_ok=True)
    header = (
        "A column for each task. The scores before, then the changes by repeat and task trained."
    )
    rows = np.vstack([transfer.before, *transfer.changes])
    np.savetxt(CHANGES, rows, fmt="%.3f", delimiter=",", header=header)


def draw() -> None:
    before, *rows = np.loadtxt(CHANGES, delimiter=",")
    transfer = Transfer(TASKS, SCORE, before, np.reshape(rows, (-1, len(TASKS), len(TASKS))))
    transfer.plot(FIGURE)
    print("Before:", before, "Order:", transfer.task_list().points)


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=CHANGES)
