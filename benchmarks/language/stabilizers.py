"""Entropy and accuracy on the digit ladder under each option of ``StabilizedGRPOTrainer``.

    python -m benchmarks.language.stabilizers [--draw]

No arm is tuned: each has its paper's values, and the ladder's learning rate.
"""

import numpy as np

import curriculum_gym as cg
from benchmarks._study import Study, main
from benchmarks.language._training import (
    WORK,
    curves,
    first_step,
    joined,
    logged,
    pretrained,
    spread,
    train,
)
from curriculum_gym.language import PromptCurriculum, ladder

STUDY = Study("language/stabilizers")
STEPS, EVERY, SEEDS, GOAL = 300, 20, range(5), 0.9
# Each arm's KL weight, and its options. The papers train with no KL term.
ARMS = {
    "None": (0.0, {}),
    "Clip-Cov": (0.0, {"clip_cov": 2e-4}),
    "KL-Cov": (0.0, {"kl_cov": 2e-3}),
    "GPPO": (0.0, {"gppo": True}),
    "Curiosity": (0.0, {"actor_curiosity": 1.0, "curiosity_until": STEPS // 2}),
    "TRL's `beta=0.04`": (0.04, {}),
}


def measure(arm: str, seed: int) -> dict[str, object]:
    from curriculum_gym.language import StabilizedGRPOTrainer

    gate = cg.SuccessGate(0.6, window=64, retreat=0.05)
    teacher = cg.Curriculum(cg.Line(length=(1, 12)), cg.Stages(12), [gate])
    prompts = PromptCurriculum(teacher, parameters=[ladder.LENGTH], make=ladder.make)
    beta, options = ARMS[arm]
    settings = {"max_steps": STEPS, "num_iterations": 2, "logging_steps": EVERY}
    trainer = StabilizedGRPOTrainer(
        pretrained("ladder", seed),
        prompts.watch(ladder.exact),
        ladder.config(WORK, beta=beta, seed=seed, **settings),
        prompts.dataset,
        callbacks=[prompts.callback],
        **options,
    )
    accuracies = train(trainer, EVERY, ladder.accuracy)
    return {"accuracy": joined(accuracies), "entropy": joined(logged(trainer, "entropy"))}


def run() -> None:
    for seed in SEEDS:
        for arm in ARMS:
            if not STUDY.rows(arm=arm, seed=seed):
                STUDY.record({"arm": arm, "seed": seed} | measure(arm, seed))


def summary(arm: str) -> list[str]:
    rows = STUDY.rows(arm=arm)
    accuracy, entropy = curves(rows, "accuracy"), curves(rows, "entropy")
    reached = [first_step(curve >= GOAL, EVERY) for curve in accuracy]
    return [
        arm,
        f"{np.isfinite(reached).sum()} of {len(rows)}",
        spread(reached, "g"),
        spread(accuracy[:, -1], ".0%"),
        spread(entropy.mean(axis=1), ".2f"),
        spread(entropy[:, -1], ".2f"),
    ]


def draw() -> None:
    header = ["Option", "Reached 90%", "At step", "Final accuracy", "Mean entropy", "Final entropy"]
    STUDY.write_table(header, map(summary, ARMS))


if __name__ == "__main__":
    main(__doc__, run, draw)
