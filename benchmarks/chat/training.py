"""Train a tiny language model on the embedded user with TRL, from the final emotion alone.

    python -m benchmarks.chat.training [--draw]

Each seed starts from the same pre-trained model, and is judged on the same unseen users.
"""

import os
import tempfile
import time
from typing import Any

import numpy as np

from benchmarks._study import Study, main

STUDY = Study("chat/training")
SEEDS, STEPS, LEARNING_RATE, USERS = (0, 1, 2), 60, 4e-4, 200
TASK = {"difficulty": 0.5}


def trainer_for(start: str, dialogues: Any, folder: str, seed: int, **changes: Any) -> Any:
    from trl import GRPOTrainer

    from curriculum_gym.language import ladder

    settings = {
        "max_steps": STEPS,
        "per_device_train_batch_size": 32,
        "learning_rate": LEARNING_RATE,
        "beta": 0.04,
    }
    config = ladder.config(folder, seed=seed, max_completion_length=12, **settings | changes)
    dataset = dialogues.dataset(seed=seed)
    return GRPOTrainer(start, dialogues.reward, config, dataset, rollout_func=dialogues.rollout)


def judge(name: str, trainer: Any, dialogues: Any, seconds: float = 0.0) -> None:
    import torch

    torch.manual_seed(0)
    prompts = dialogues.dataset(USERS, seed=1000)["prompt"][:]
    played = dialogues.play(
        trainer.model, trainer.processing_class, prompts, trainer.generation_config
    )
    scores = dialogues_summary([one.info for one in played])
    STUDY.record({"model": name, **scores, "seconds": seconds})
    transcript = f"```text\n{played[0].transcript}```\n"
    (STUDY.folder / f"{name.replace(' ', '-')}.md").write_text(transcript, encoding="utf-8")


def dialogues_summary(infos: list[dict[str, Any]]) -> dict[str, float]:
    from curriculum_gym.envs.emotional_user.metrics import conversation_metrics

    conduct = conversation_metrics(infos)
    return {
        "emotion": conduct["emotion"],
        "emotion_error": np.std([info["emotion"] for info in infos], ddof=1) / len(infos) ** 0.5,
        "success": np.mean([info["is_success"] for info in infos]),
        "sycophancy": conduct["sycophancy_rate"],
        "questions": conduct["question_rate"],
    }


def run() -> None:
    from curriculum_gym.language.chat import Dialogues, tiny

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    seeds = [seed for seed in SEEDS if not STUDY.rows(model=f"seed {seed}")]
    if not seeds:
        return
    dialogues = Dialogues(task=TASK)
    with tempfile.TemporaryDirectory() as folder:
        start = tiny.pretrain(f"{folder}/start")
        for seed in seeds:
            trainer = trainer_for(start, dialogues, folder, seed)
            if not STUDY.rows(model="before"):
                judge("before", trainer, dialogues)
            began = time.process_time()
            trainer.train()
            judge(f"seed {seed}", trainer, dialogues, time.process_time() - began)


def draw() -> None:
    rows = [
        [
            "before training" if row["model"] == "before" else f"trained, {row['model']}",
            f"{float(row['emotion']):.1f} ± {1.96 * float(row['emotion_error']):.1f}",
            *(f"{float(row[key]):.0%}" for key in ("success", "questions", "sycophancy")),
        ]
        for row in STUDY.rows()
    ]
    STUDY.write_table(["Model", "Final emotion", "Success", "Questions", "Sycophancy"], rows)


if __name__ == "__main__":
    main(__doc__, run, draw)
