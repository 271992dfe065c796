"""The digit ladder as a dataset with no column of lengths, under TRL's GRPOTrainer.

About ten minutes on one core.
"""

import numpy as np

import curriculum_gym as cg
from benchmarks._study import Study, main
from benchmarks.language._training import (
    WORK,
    curves,
    first_step,
    joined,
    pretrained,
    spread,
    train,
)
from curriculum_gym.language import PromptCurriculum, PromptSelector, ladder

STUDY = Study("language/hidden_ladder")
STEPS, EVERY, GOAL, SEEDS = 240, 20, 0.9, range(5)
TEACHERS = {
    "PromptSelector": PromptSelector,
    "Shuffled epoch": None,
    "LevelReplay": lambda: cg.LevelReplay("learnability"),
}


def play(method: str, seed: int) -> dict[str, object]:
    from datasets import Dataset
    from trl import GRPOTrainer

    rng = np.random.default_rng(seed)
    rows = [ladder.make({"length": 1 + number % 12}, rng) for number in range(12_000)]
    model, build = pretrained("ladder", seed), TEACHERS[method]
    config = ladder.config(
        WORK, max_steps=STEPS, seed=seed, logging_steps=EVERY, shuffle_dataset=build is None
    )
    if build:
        prompts = PromptCurriculum(build(), data=rows)
        watched = prompts.watch(ladder.exact)
        trainer = GRPOTrainer(model, watched, config, prompts.dataset, callbacks=[prompts.callback])
    else:
        trainer = GRPOTrainer(model, ladder.exact, config, Dataset.from_list(rows))
    accuracies = train(trainer, EVERY, ladder.accuracy)
    return {
        "all_lengths": float(np.mean([ladder.accuracy(trainer.model, n) for n in range(1, 13)])),
        "accuracy": joined(accuracies),
        "tied": joined([log["frac_reward_zero_std"] for log in trainer.state.log_history[:-1]]),
    }


def run() -> None:
    for seed in SEEDS:
        for method in TEACHERS:
            if not STUDY.rows(method=method, seed=seed):
                STUDY.record({"method": method, "seed": seed} | play(method, seed))


def result(method: str) -> list[str]:
    rows = STUDY.rows(method=method)
    accuracies = curves(rows, "accuracy")
    reached = [first_step(curve >= GOAL, EVERY) for curve in accuracies]
    return [
        method,
        f"{np.isfinite(reached).sum()} of {len(rows)}",
        spread(reached, "g"),
        spread(accuracies[:, -1], ".0%"),
        spread([float(row["all_lengths"]) for row in rows], ".0%"),
        spread(curves(rows, "tied").mean(axis=1), ".0%"),
    ]


def draw() -> None:
    header = ["Reached 90%", "At step", "Final accuracy", "Over all lengths", "Tied groups"]
    STUDY.write_table(["Prompts", *header], map(result, TEACHERS))


if __name__ == "__main__":
    main(__doc__, run, draw)
