"""A few real GRPO steps of SmolLM2-135M-Instruct on sums, behind a success gate.

It downloads the model (about 270 MB) once, and takes about two minutes on one core.
"""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import curriculum_gym as cg
from benchmarks._study import Study, main
from benchmarks.language._training import WORK, train
from curriculum_gym.language import PromptCurriculum, model_folder

STUDY = Study("language/ladder_smollm")
MODEL, STEPS = "HuggingFaceTB/SmolLM2-135M-Instruct", 8
DIGITS = cg.Parameter("digits", 1, 4, 4, integer=True)
COLUMNS = {
    "Step": "step",
    "Digits": "curriculum/drawn_digits",
    "Reward": "reward",
    "Tied groups": "curriculum/tied_groups",
    "Entropy": "entropy",
    "Gradient norm": "grad_norm",
}


def make(task: Mapping[str, float], rng: np.random.Generator) -> dict[str, Any]:
    a, b = rng.integers(10 ** (task["digits"] - 1), 10 ** task["digits"], size=2)
    return {"prompt": [{"role": "user", "content": f"{a} + {b} = ?"}], "answer": str(a + b)}


def has_answer(completions: Sequence[Any], answer: Sequence[str], **_: object) -> list[float]:
    numbers = [re.findall(r"\d+", completion[0]["content"]) for completion in completions]
    return [float(right in found) for right, found in zip(answer, numbers, strict=True)]


def run() -> None:
    from trl import GRPOConfig, GRPOTrainer

    gate = cg.SuccessGate(0.25, window=8)
    teacher = cg.Curriculum(cg.Line(digits=(1, 4)), cg.Stages(4), [gate])
    prompts = PromptCurriculum(teacher, parameters=[DIGITS], make=make)
    config = GRPOConfig(
        str(WORK),
        max_steps=STEPS,
        per_device_train_batch_size=8,
        num_generations=4,
        max_completion_length=20,
        learning_rate=1e-5,
        logging_steps=1,
        shuffle_dataset=False,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model, reward = str(model_folder(MODEL)), prompts.watch(has_answer)
    trainer = GRPOTrainer(model, reward, config, prompts.dataset, callbacks=[prompts.callback])
    start = time.process_time()
    seconds = np.diff([start, *train(trainer, 1, lambda _: time.process_time())])
    for logs, spent in zip(trainer.state.log_history[:STEPS], seconds, strict=True):
        STUDY.record({name: logs[key] for name, key in COLUMNS.items()} | {"CPU seconds": spent})


def draw() -> None:
    rows = STUDY.rows()
    STUDY.write_table(list(rows[0]), [[f"{float(x):.2g}" for x in row.values()] for row in rows])


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=STUDY.folder / "runs.csv")
