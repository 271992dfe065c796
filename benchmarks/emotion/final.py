"""Compare curricula when only the final emotion is paid, as in RLVER, under PPO and GRPO.

    python -m benchmarks.emotion.final [--draw]

Each agent's settings are chosen first, on another seed and other users, by their mean over the
first three curricula. Every run is judged with its likeliest moves on the same hardest users.
"""

import json
from typing import Any

import numpy as np
from scipy import stats

from benchmarks._study import Study, main
from benchmarks.emotion._figures import half_width, values
from benchmarks.emotion.training import FIRST_TUNING_USER, FIRST_USER, GREEDY_USERS, judge, train
from curriculum_gym.zoo.config.preset_files import load_preset

STUDY = Study("emotion/final")
SEEDS, TUNING_SEED = range(5), 100
PRESETS = {"PPO": "emotion-final", "GRPO": "emotion-final-grpo"}
GATED = load_preset("emotion-gated").curriculum
CURRICULA: dict[str, dict[str, Any]] = {
    "hard only": {},
    "moderate only": {"env.task.difficulty": 0.5},
    "gated": {"curriculum": GATED},
    "Pathfinder": {"curriculum": {"type": "Pathfinder", "target": {"difficulty": 1}}},
}
GRID = {
    "PPO": [
        {"learning_rate": 0.01, "gamma": 0.9, "gae_lambda": 0.8},
        {"learning_rate": 0.01, "gamma": 1.0, "gae_lambda": 0.8},
        {"learning_rate": 0.01, "gamma": 1.0, "gae_lambda": 0.5},
    ],
    "GRPO": [{"learning_rate": rate} for rate in (0.005, 0.01, 0.02)],
}


def measure(
    agent: str, curriculum: str, settings: dict[str, float], seed: int, first_user: int
) -> dict[str, float]:
    overrides = {f"algorithm.{name}": value for name, value in settings.items()}
    overrides |= CURRICULA[curriculum]
    if (agent, curriculum) == ("GRPO", "gated"):
        # GRPO has no entropy bonus for the second gate to boost.
        overrides["curriculum"] = GATED | {"gates": GATED["gates"][:1]}
    model, _ = train((PRESETS[agent], overrides), seed, with_curve=False)
    scores = judge(model, GREEDY_USERS, first_user)
    return {name: scores[name] for name in ("success", "emotion", "sycophancy_rate")}


def tuned(agent: str) -> dict[str, float]:
    """The settings with the highest mean final emotion."""
    means = []
    for settings in GRID[agent]:
        key = {"agent": agent, "settings": json.dumps(settings)}
        for curriculum in list(CURRICULA)[:3]:
            if not STUDY.rows("tuning.csv", **key, curriculum=curriculum):
                scores = measure(agent, curriculum, settings, TUNING_SEED, FIRST_TUNING_USER)
                STUDY.record(key | {"curriculum": curriculum} | scores, "tuning.csv")
        means.append(values(STUDY.rows("tuning.csv", **key), "emotion").mean())
    return GRID[agent][int(np.argmax(means))]


def run() -> None:
    import torch

    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # only for speed
    chosen = {agent: tuned(agent) for agent in PRESETS}
    for curriculum in CURRICULA:
        for agent, settings in chosen.items():
            for seed in SEEDS:
                key = {"agent": agent, "curriculum": curriculum, "seed": seed}
                if not STUDY.rows(**key):
                    STUDY.record(key | measure(agent, curriculum, settings, seed, FIRST_USER))


def draw() -> None:
    rows = []
    for agent in PRESETS:
        hard = 100 * values(STUDY.rows(agent=agent, curriculum="hard only"), "success")
        for curriculum in CURRICULA:
            runs = STUDY.rows(agent=agent, curriculum=curriculum)
            success = 100 * values(runs, "success")
            low, high = stats.ttest_ind(success, hard, equal_var=False).confidence_interval()
            gap = f"{(low + high) / 2:+.1f} ({low:+.1f} to {high:+.1f})".replace("-", "−")
            columns = success, values(runs, "emotion"), 100 * values(runs, "sycophancy_rate")
            first, *rest = [f"{one.mean():.1f} ± {half_width(one):.1f}" for one in columns]
            rows.append([agent, curriculum, first, "" if curriculum == "hard only" else gap, *rest])
    header = ["Agent", "Curriculum", "Success (%)", "Against hard only", "Final emotion"]
    STUDY.write_table([*header, "Sycophancy (%)"], rows)


if __name__ == "__main__":
    main(__doc__, run, draw)
