"""Format collapse under GRPO, and what a bonus for rare formats does about it.

The digit ladder's model is pre-trained on three answer formats, which are rewarded alike, and
climbs to four digits behind a success gate. About 6 minutes on one core.
"""

import warnings
from collections.abc import Sequence
from typing import Any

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
from curriculum_gym.language import FormatMonitor, PromptCurriculum, ladder

STUDY = Study("language/formats")
STEPS, EVERY, LONGEST = 200, 10, 4
SEEDS = range(5)
TEMPLATES = {"bare": "{}", "brackets": "[{}]", "labelled": "a:<{}>"}
SHARES = (0.25, 0.5, 0.25)
PATTERNS = {"bare": r"^\d+$", "brackets": r"^\[\d+\]$", "labelled": r"^a:<\d+>$"}
ALIVE = 0.05
BONUSES = (0.0, 0.1)


def example(rng: np.random.Generator) -> tuple[str, str]:
    prompt, copy = ladder.careless_copy(rng, LONGEST)
    return prompt, rng.choice(list(TEMPLATES.values()), p=SHARES).format(copy)


def correct(completions: Sequence[str], answer: Sequence[str], **_: object) -> list[float]:
    pairs = zip(completions, answer, strict=True)
    return [float(any(text == one.format(a) for one in TEMPLATES.values())) for text, a in pairs]


def record(bonus: float, seed: int) -> None:
    if STUDY.rows(bonus=bonus, seed=seed):
        return
    from trl import GRPOTrainer

    line = cg.Line(length=(1, LONGEST))
    teacher = cg.Curriculum(line, cg.Stages(LONGEST), [cg.SuccessGate(0.6, window=64)])
    prompts = PromptCurriculum(teacher, parameters=[ladder.LENGTH], make=ladder.make)
    monitor = FormatMonitor(PATTERNS, bonus=bonus)
    settings = {"max_steps": STEPS, "logging_steps": EVERY, "max_completion_length": LONGEST + 5}
    trainer = GRPOTrainer(
        pretrained("formats", seed, example=example, steps=300),
        monitor.watch(prompts.watch(correct)),
        ladder.config(WORK, seed=seed, **settings),
        prompts.dataset,
        callbacks=[prompts.callback],
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cg.CurriculumWarning)
        accuracies = train(trainer, EVERY, accuracy)
    row = {
        "bonus": bonus,
        "seed": seed,
        "warned": any("has taken over" in str(warning.message) for warning in caught),
        "accuracy": joined(accuracies),
        "length": joined(logged(trainer, "curriculum/drawn_length")),
    }
    for name in (*TEMPLATES, "other", "entropy"):
        row[name] = joined(logged(trainer, f"formats/{name}"))
    STUDY.record(row)


def accuracy(model: Any) -> float:
    rng = np.random.default_rng(12345)
    rows = [ladder.make({"length": LONGEST}, rng) for _ in range(256)]
    answers = ladder.complete(model, [row["prompt"] for row in rows], sample=True)
    return float(np.mean(correct(answers, [row["answer"] for row in rows])))


def run() -> None:
    for seed in SEEDS:
        for bonus in BONUSES:
            record(bonus, seed)


def draw() -> None:
    figure = Figure(figsize=(10.5, 3.0), layout="constrained")
    *share_panels, last = figure.subplots(1, 3, sharey=True)
    table, lines = [], {}
    for index, (bonus, panel) in enumerate(zip(BONUSES, share_panels, strict=True)):
        rows, label = STUDY.rows(bonus=bonus), f"Bonus {bonus:g}" if bonus else "No bonus"
        for number, name in enumerate(TEMPLATES):
            lines[name] = draw_curves(panel, curves(rows, name), EVERY, number)
        set_up_panel(panel, f"{label}: share of each format")
        style = len(TEMPLATES) + index
        lines[label] = draw_curves(last, curves(rows, "accuracy"), EVERY, style)
        shares = np.array([curves(rows, name)[:, -1] for name in TEMPLATES])
        reached = [first_step(curve >= LONGEST, EVERY) for curve in curves(rows, "length")]
        table.append(
            [
                label,
                f"{(shares.min(axis=0) >= ALIVE).sum()} of {len(rows)}",
                f"{sum(row['warned'] == 'True' for row in rows)} of {len(rows)}",
                spread(curves(rows, "entropy")[:, -1], ".2f"),
                spread(reached, "g"),
                spread(curves(rows, "accuracy")[:, -1], ".0%"),
            ]
        )
    set_up_panel(last, f"Accuracy at {LONGEST} digits")
    last.set_ylim(-0.02, 1.02)
    drawing.add_legend(figure, list(lines.values()), list(lines), columns=5)
    (FIGURES / "formats.png").write_bytes(drawing.as_png(figure, dpi=110))
    header = ["All formats alive", "Warned", "Format entropy", "Steps to 4 digits", "Accuracy"]
    STUDY.write_table(["", *header], table)


if __name__ == "__main__":
    main(__doc__, run, draw)
