"""Teach a tiny language model to add 3 to digits from two families of prompts, with TRL.

One is a dataset with no column of difficulties, from which a PromptSelector chooses. The other
is made to order, behind a gate. It takes about a minute on a CPU, and downloads nothing. It needs
the `language` extra.
"""

import os
import tempfile

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import numpy as np
from transformers import PrinterCallback, TrainerCallback, logging
from trl import GRPOTrainer

import curriculum_gym as cg
from curriculum_gym.language import PromptCurriculum, PromptSelector, ladder


class Report(TrainerCallback):
    """Prints a few of the trainer's many logs."""

    def on_log(self, args, state, control, logs, **_):
        if "reward" in logs:
            print(
                f"step {state.global_step:3}   from dataset {logs['curriculum/dataset/share']:.0%}"
                f"   digits made {logs['curriculum/made/length']:4.1f}"
                f"   tied groups {logs['curriculum/tied_groups']:4.0%}"
            )
        elif "eval_reward" in logs:
            print(f"           held-out accuracy {logs['eval_reward']:.0%}")


def main(steps=200, pretraining=500, folder="runs/prompt-families"):
    logging.disable_progress_bar()
    rng = np.random.default_rng(0)
    rows = [ladder.make({"length": 1 + number % 12}, rng) for number in range(6000)]
    gate = cg.SuccessGate(0.6, window=32, retreat=0.05)
    course = cg.Curriculum(cg.Line(length=(1, 12)), cg.Stages(12), gates=[gate])
    prompts = PromptCurriculum.mix(
        {
            "dataset": PromptCurriculum(PromptSelector(), data=rows),
            "made": PromptCurriculum(course, parameters=[ladder.LENGTH], make=ladder.make),
        }
    )
    evaluation = {"eval_strategy": "steps", "eval_steps": 40, "per_device_eval_batch_size": 128}
    with tempfile.TemporaryDirectory() as model:
        print("Pre-training a small model to copy digits carelessly...")
        trainer = GRPOTrainer(
            ladder.pretrain(model, steps=pretraining),
            prompts.watch(ladder.exact),
            ladder.config(folder, max_steps=steps, logging_steps=20, **evaluation),
            prompts.dataset,
            prompts.eval_dataset(32),
            callbacks=[prompts.callback, Report()],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    print(f"To see the run: curriculum-gym report {folder}")
    return trainer


if __name__ == "__main__":
    main()
