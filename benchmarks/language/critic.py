"""The adversarial critic on the digit ladder, beside the true verifier and supervised training.

For a seed, every method starts from the same pre-trained model, and has the same prompts.
About 40 minutes on one core.
"""

import time
import warnings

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
from curriculum_gym.language import AdversarialCritic, PromptCurriculum, ladder

STUDY = Study("language/critic")
STEPS, SUPERVISED_STEPS, EVERY, GOAL = 300, 160, 20, 0.9
TUNING_SEED, SEEDS = 100, range(5)
SIZES, RATES = (30, 300, 3000), (3e-4, 1e-3, 3e-3)
# The KL penalty that the ladder comes with, and a stronger one.
WEAK, STRONG = 0.04, 0.15
# Method, penalty and seed, each with 300 prompts.
TRIALS = [
    ("Critic", WEAK, 100),
    ("Critic", STRONG, 100),
    ("Critic", STRONG, 101),
    ("Critic, gate", WEAK, 100),
    ("Critic, gate, rehearsal", WEAK, 100),
    ("Verifier, gate", WEAK, 100),
    ("Verifier, gate", STRONG, 100),
    ("Verifier, gate, rehearsal", WEAK, 100),
]
# Method, prompts and penalty.
ARMS = [
    ("Critic", 300, STRONG),
    ("Critic", 300, WEAK),
    ("Critic", 30, STRONG),
    ("Critic, gate", 300, STRONG),
    ("Verifier, gate", 300, WEAK),
    ("Verifier", 300, WEAK),
]
# The stronger penalty was tried after seeing `SEEDS`, so the main comparison also has other seeds.
FRESH_SEEDS, FRESH_ARMS = range(5, 10), [("Critic", 300, STRONG), ("Verifier, gate", 300, WEAK)]


def expert_rows(size: int, seed: int) -> list[dict]:
    """Prompts and their answers, with the 12 lengths in turn."""
    rng = np.random.default_rng(seed)
    tasks = [{"length": 1 + i % ladder.LONGEST} for i in range(size)]
    return [ladder.make(task, rng) | task for task in tasks]


def reinforce(method: str, size: int, beta: float, seed: int) -> dict[str, object]:
    """GRPO, with the critic's reward or the verifier's, and with or without a curriculum."""
    from datasets import Dataset
    from trl import GRPOTrainer

    model, rows = pretrained("ladder", seed), expert_rows(size, seed)
    start = time.process_time()
    reward, callbacks, solved_at = ladder.exact, [], None
    if method.startswith("Critic"):
        reward = AdversarialCritic(model)
        callbacks, solved_at = [reward.callback], reward.tie
    is_gated = "gate" in method
    if is_gated:
        gate = cg.SuccessGate(0.6, window=64)
        sampler = cg.Rehearse(0.5) if "rehearsal" in method else None
        teacher = cg.Curriculum(cg.Line(length=(1, 12)), cg.Stages(12), [gate], sampler=sampler)
        prompts = PromptCurriculum(teacher, data=rows, difficulty="length", solved_at=solved_at)
        reward, data = prompts.watch(reward), prompts.dataset
        callbacks.append(prompts.callback)
    else:
        data = Dataset.from_list(rows)
    settings = {"max_steps": STEPS, "logging_steps": EVERY, "shuffle_dataset": not is_gated}
    config = ladder.config(WORK, beta=beta, seed=seed, **settings)
    trainer = GRPOTrainer(model, reward, config, data, callbacks=callbacks)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cg.CurriculumWarning)
        accuracies = train(trainer, EVERY, ladder.accuracy)
    return outcome(trainer.model, start, accuracies) | {
        "warned": any("won outright" in str(warning.message) for warning in caught),
        "critic_accuracy": joined(logged(trainer, "critic/accuracy")),
        "ties": joined(logged(trainer, "critic/ties")),
        "length": joined(logged(trainer, "curriculum/drawn_length")),
    }


def imitate(size: int, rate: float, seed: int) -> dict[str, object]:
    """Supervised training on the same answers, in batches of 32."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder, rows = pretrained("ladder", seed), expert_rows(size, seed)
    start = time.process_time()
    model = AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    texts = [row["prompt"] + row["answer"] + tokenizer.eos_token for row in rows]
    tokens = tokenizer(texts, padding=True, return_tensors="pt").input_ids
    labels = tokens.masked_fill(tokens == tokenizer.pad_token_id, -100)
    labels[:, : ladder.LONGEST + 1] = -100
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0, fused=True)
    rng, accuracies = np.random.default_rng(seed), []
    for step in range(1, SUPERVISED_STEPS + 1):
        batch = rng.permutation(size)[:32]
        optimizer.zero_grad()
        model(tokens[batch], labels=labels[batch], use_cache=False).loss.backward()
        optimizer.step()
        if step % EVERY == 0:
            accuracies.append(ladder.accuracy(model))
    return outcome(model, start, accuracies)


def outcome(model: object, start: float, accuracies: list[float]) -> dict[str, object]:
    return {
        "cpu_seconds": time.process_time() - start,
        "sampled": ladder.accuracy(model, sample=True),
        "accuracy": joined(accuracies),
    }


def record(file: str, run_one, **key: object) -> None:
    if not STUDY.rows(file, **key):
        STUDY.record(key | run_one(**key), file)


def final(row: dict[str, str]) -> float:
    return curves([row], "accuracy")[0, -1]


def steps_to_goal(row: dict[str, str]) -> float:
    return first_step(curves([row], "accuracy")[0] >= GOAL, EVERY)


def best_rate(size: int) -> float:
    """Of supervised training: by final accuracy, and then by speed."""
    tried = STUDY.rows("supervised.csv", size=size, seed=TUNING_SEED)
    return float(max(tried, key=lambda row: (round(final(row), 2), -steps_to_goal(row)))["rate"])


def run() -> None:
    for method, beta, seed in TRIALS:
        record("tuning.csv", reinforce, method=method, size=300, beta=beta, seed=seed)
    for method, size, beta in ARMS:
        for seed in SEEDS:
            record("runs.csv", reinforce, method=method, size=size, beta=beta, seed=seed)
    for seed in FRESH_SEEDS:
        for method, size, beta in FRESH_ARMS:
            record("fresh.csv", reinforce, method=method, size=size, beta=beta, seed=seed)
    for size in SIZES:
        for rate in RATES:
            record("supervised.csv", imitate, size=size, rate=rate, seed=TUNING_SEED)
        for seed in SEEDS:
            record("supervised.csv", imitate, size=size, rate=best_rate(size), seed=seed)


def supervised(size: int) -> list[dict[str, str]]:
    rows = STUDY.rows("supervised.csv", size=size, rate=best_rate(size))
    return [row for row in rows if int(row["seed"]) in SEEDS]


def draw() -> None:
    arms = {arm: STUDY.rows(method=arm[0], size=arm[1], beta=arm[2]) for arm in ARMS}
    results = [[method, size, beta, *result(rows)] for (method, size, beta), rows in arms.items()]
    results += [["Supervised", f"{size:,}", "", *result(supervised(size))] for size in SIZES]
    header = ["Final accuracy", "Seeds at 90%", "First at 90%, step", "Sampled", "CPU seconds"]
    STUDY.write_table(["Training", "Prompts", "`beta`", *header], results)
    fresh = [[*arm, *result(STUDY.rows("fresh.csv", method=arm[0]))] for arm in FRESH_ARMS]
    STUDY.write_table(["Training", "Prompts", "`beta`", *header], fresh, "fresh.md")
    trials = [
        [method, beta, seed, f"{final(row):.0%}", spread([steps_to_goal(row)], "g")]
        for method, beta, seed in TRIALS
        for row in STUDY.rows("tuning.csv", method=method, beta=beta, seed=seed)
    ]
    STUDY.write_table(["Training", "`beta`", "Seed", header[0], header[2]], trials, "tuning.md")
    plot(arms)


def result(rows: list[dict[str, str]]) -> list[str]:
    return [
        spread([final(row) for row in rows], ".0%"),
        f"{sum(final(row) >= GOAL for row in rows)} of {len(rows)}",
        spread([steps_to_goal(row) for row in rows], "g"),
        spread([float(row["sampled"]) for row in rows], ".0%"),
        f"{np.median([float(row['cpu_seconds']) for row in rows]):.0f}",
    ]


def plot(arms: dict[tuple[str, int, float], list[dict[str, str]]]) -> None:
    lines = {
        "Critic": arms["Critic", 300, STRONG],
        "Verifier, gate": arms["Verifier, gate", 300, WEAK],
        "Supervised": supervised(300),
        "Verifier": arms["Verifier", 300, WEAK],
        "Critic, gate": arms["Critic, gate", 300, STRONG],
    }
    few = {"Critic": arms["Critic", 30, STRONG], "Supervised": supervised(30)}
    figure = Figure(figsize=(10.5, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    handles = {}
    for panel, size, runs in zip(panels, (300, 30), (lines, few), strict=True):
        for name, rows in runs.items():
            index = list(lines).index(name)
            handles[name] = draw_curves(panel, curves(rows, "accuracy"), EVERY, index)
        set_up_panel(panel, f"Accuracy at 12 digits, from {size} prompts")
        panel.set_xlabel("training steps")
    drawing.add_key(panels[0], {line: name for name, line in handles.items()}, (0.07, 0.45))
    (FIGURES / "critic.png").write_bytes(drawing.as_png(figure, dpi=110))


if __name__ == "__main__":
    main(__doc__, run, draw)
