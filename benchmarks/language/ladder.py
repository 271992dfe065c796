"""Five ways to choose the digit ladder's prompts, under TRL's GRPOTrainer.

Each takes its best learning rate on the tuning seed, and is then run on five other seeds.
About 40 minutes on one core.
"""

import numpy as np
from matplotlib.figure import Figure

import curriculum_gym as cg
from benchmarks._study import FIGURES, Study, main
from benchmarks.language._training import (
    WORK,
    curves,
    draw_curves,
    first_step,
    joined,
    logged,
    pretrained,
    set_up_panel,
    spread,
    train,
)
from curriculum_gym import drawing
from curriculum_gym.language import PromptCurriculum, ladder

STUDY = Study("language/ladder")
STEPS, EVERY, GOAL = 300, 20, 0.9
TUNING_SEED, SEEDS = 100, range(5)
RATES = (3e-4, 1e-3, 3e-3)
# Linear did well at two rates on the tuning seed, so it also gets a try at its second best.
SECOND_TRY = ("Linear", 3e-3)
LINE = cg.Line(length=(1, 12))
TEACHERS = {
    "Gate": lambda: cg.Curriculum(LINE, cg.Stages(12), [cg.SuccessGate(0.6, window=64)]),
    "Pathfinder": lambda: cg.Pathfinder({"length": 12}),
    "Linear": lambda: cg.Curriculum(LINE, cg.Constant(steps=240)),
    "Uniform": lambda: cg.Curriculum(LINE, sampler=cg.Uniform(bins=12)),
    "Hardest only": lambda: cg.Randomize(length=(12, 12)),
}
# A plain gate lost one of `SEEDS`, so this cure also has five others. It takes the gate's rate.
RETREAT, MORE_SEEDS = "Gate with retreat", range(10)


def teacher(method: str) -> cg.Teacher:
    if method != RETREAT:
        return TEACHERS[method]()
    return cg.Curriculum(LINE, cg.Stages(12), [cg.SuccessGate(0.6, window=64, retreat=0.05)])


def record(method: str, rate: float, seed: int, file: str) -> None:
    if STUDY.rows(file, method=method, rate=rate, seed=seed):
        return
    from trl import GRPOTrainer

    prompts = PromptCurriculum(teacher(method), parameters=[ladder.LENGTH], make=ladder.make)
    trainer = GRPOTrainer(
        pretrained("ladder", seed),
        prompts.watch(ladder.exact),
        ladder.config(WORK, max_steps=STEPS, learning_rate=rate, seed=seed, logging_steps=EVERY),
        prompts.dataset,
        callbacks=[prompts.callback],
    )
    accuracies = train(trainer, EVERY, ladder.accuracy)
    row = {
        "method": method,
        "rate": rate,
        "seed": seed,
        "sampled": ladder.accuracy(trainer.model, sample=True),
        "all_lengths": float(np.mean([ladder.accuracy(trainer.model, n) for n in range(1, 13)])),
        "accuracy": joined(accuracies),
        "length": joined(logged(trainer, "curriculum/drawn_length")),
        "tied": joined(logged(trainer, "curriculum/tied_groups")),
    }
    STUDY.record(row, file)


def final(row: dict[str, str]) -> float:
    return curves([row], "accuracy")[0, -1]


def steps_to_goal(row: dict[str, str]) -> float:
    return first_step(curves([row], "accuracy")[0] >= GOAL, EVERY)


def best_rate(method: str) -> float:
    """By final accuracy at 12 digits, then by speed, then by accuracy over all lengths."""

    def merit(row: dict[str, str]) -> tuple[float, ...]:
        return round(final(row), 2), -steps_to_goal(row), float(row["all_lengths"])

    return float(max(STUDY.rows("tuning.csv", method=method), key=merit)["rate"])


def run() -> None:
    for method in TEACHERS:
        for rate in RATES:
            record(method, rate, TUNING_SEED, "tuning.csv")
        for seed in SEEDS:
            record(method, best_rate(method), seed, "runs.csv")
    for seed in SEEDS:
        record(*SECOND_TRY, seed, "runs.csv")
    for seed in MORE_SEEDS:
        record(RETREAT, best_rate("Gate"), seed, "runs.csv")


def draw() -> None:
    settings = [(method, best_rate(method)) for method in TEACHERS]
    plot(settings)
    settings.insert(list(TEACHERS).index(SECOND_TRY[0]) + 1, SECOND_TRY)
    settings.insert(1, (RETREAT, best_rate("Gate")))
    header = ["Reached 90%", "At step", "Final accuracy", "Sampled", "Tied groups"]
    STUDY.write_table(["Prompts", "Learning rate", *header], [result(*one) for one in settings])
    tuning = [[method, *(tuned(method, rate) for rate in RATES)] for method in TEACHERS]
    STUDY.write_table(["Prompts", *(f"{rate:g}" for rate in RATES)], tuning, "tuning.md")


def result(method: str, rate: float) -> list[str]:
    rows = STUDY.rows(method=method, rate=rate)
    reached = [steps_to_goal(row) for row in rows]
    return [
        method,
        f"{rate:g}",
        f"{np.isfinite(reached).sum()} of {len(rows)}",
        spread(reached, "g"),
        spread([final(row) for row in rows], ".0%"),
        spread([float(row["sampled"]) for row in rows], ".0%"),
        spread(curves(rows, "tied").mean(axis=1), ".0%"),
    ]


def tuned(method: str, rate: float) -> str:
    (row,) = STUDY.rows("tuning.csv", method=method, rate=rate)
    if np.isfinite(steps := steps_to_goal(row)):
        return f"{final(row):.0%} (90% at step {steps})"
    return f"{final(row):.0%} ({float(row['all_lengths']):.1%} over all lengths)"


def plot(settings: list[tuple[str, float]]) -> None:
    figure = Figure(figsize=(10.5, 3.2), layout="constrained")
    titles = {"accuracy": "Accuracy at 12 digits", "length": "Digits drawn", "tied": "Tied groups"}
    runs = [STUDY.rows(method=method, rate=rate) for method, rate in settings]
    for panel, (column, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        lines = [draw_curves(panel, curves(rows, column), EVERY, i) for i, rows in enumerate(runs)]
        set_up_panel(panel, title)
    drawing.add_legend(figure, lines, list(TEACHERS), columns=5)
    (FIGURES / "ladder.png").write_bytes(drawing.as_png(figure, dpi=110))


if __name__ == "__main__":
    main(__doc__, run, draw)
