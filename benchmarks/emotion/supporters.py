"""Check the simulated user with scripted supporters, and against published dialogue statistics.

python -m benchmarks.emotion.supporters [--draw]
"""

import csv
import itertools
from pathlib import Path

import numpy as np

from benchmarks._study import main
from curriculum_gym.envs.emotional_user import EmotionalUser, load_personas, supporters

RESULTS = Path(__file__).parent / "results" / "supporters"
DIFFICULTIES = (0.0, 0.25, 0.5, 0.75, 1.0)
USERS, SCREENING_USERS = 1000, 100
CHANGES = (-10, -5, 5, 10)
# Counted in the 600 dialogues published with SAGE (arXiv 2505.02847).
PUBLISHED = "| SAGE's dialogues | 15% | 34% | 35% | 15% | 77% | 23% | 19 to 68, by supporter |"


def measure(env: EmotionalUser, supporter: supporters.Supporter, seeds: range) -> dict[str, float]:
    finals, changes = [], []
    for seed in seeds:
        (observation, info), over = env.reset(seed=seed), False
        emotions = [info["emotion"]]
        while not over:
            observation, _, over, _, info = env.step(supporter(observation))
            emotions.append(info["emotion"])
        finals.append(info)
        changes.append(np.diff(emotions))
    rose_before = np.concatenate([change[:-1] > 0 for change in changes])
    rose = np.concatenate([change[1:] > 0 for change in changes])
    return {
        "success": np.mean([info["is_success"] for info in finals]),
        "emotion": np.mean([info["emotion"] for info in finals]),
        **{f"change_{size}": np.mean(np.concatenate(changes) == size) for size in CHANGES},
        "rise_after_rise": rose[rose_before].sum() / max(rose_before.sum(), 1),
        "rise_after_fall": rose[~rose_before].sum() / max((~rose_before).sum(), 1),
    }


def best_fixed_move(env: EmotionalUser) -> tuple[str, str]:
    """The best of all fixed moves, picked on other users than those it is then measured on."""
    personas, seeds = load_personas(), range(USERS, USERS + SCREENING_USERS)

    def score(move: tuple[str, str]) -> tuple[float, float]:
        figures = measure(env, supporters.fixed_move(env, *move), seeds)
        return figures["success"], figures["emotion"]

    return max(itertools.product(personas.strategies, personas.deliveries), key=score)


def run() -> None:
    rows = []
    for difficulty in DIFFICULTIES:
        env = EmotionalUser(task={"difficulty": difficulty})
        move = best_fixed_move(env)
        for name, supporter in {
            "oracle": supporters.oracle(env),
            "ask, then respond": supporters.ask_then_respond(env),
            "best fixed move": supporters.fixed_move(env, *move),
            "random": supporters.random_moves(env, seed=USERS + SCREENING_USERS),
        }.items():
            figures = measure(env, supporter, range(USERS))
            row = {"supporter": name, "difficulty": difficulty}
            row["move"] = " ".join(move) if name == "best fixed move" else ""
            rows.append(row | {key: f"{value:.4g}" for key, value in figures.items()})
    RESULTS.mkdir(parents=True, exist_ok=True)
    with open(RESULTS / "supporters.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def draw() -> None:
    with open(RESULTS / "supporters.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    lines = [
        "| Success at difficulty | " + " | ".join(f"{level:g}" for level in DIFFICULTIES) + " |",
        "|---" * (len(DIFFICULTIES) + 1) + "|",
    ]
    for name in dict.fromkeys(row["supporter"] for row in rows):
        rates = [f"{float(row['success']):.1%}" for row in rows if row["supporter"] == name]
        lines.append(f"| {name} | {' | '.join(rates)} |")
    (RESULTS / "table.md").write_text("\n".join(lines) + "\n", encoding="utf-8")

    lines = [
        "| Turns | −10 | −5 | +5 | +10 | Rise after a rise | Rise after a fall | Final emotion |",
        "|---" * 8 + "|",
        PUBLISHED,
    ]
    shares = [*(f"change_{size}" for size in CHANGES), "rise_after_rise", "rise_after_fall"]
    for row in rows:
        if row["supporter"] in ("random", "ask, then respond") and float(row["difficulty"]) in (
            0.5,
            1,
        ):
            cells = " | ".join(f"{float(row[key]):.0%}" for key in shares)
            name = f"{row['supporter']}, difficulty {float(row['difficulty']):g}"
            lines.append(f"| {name} | {cells} | {float(row['emotion']):.0f} |")
    (RESULTS / "dynamics.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=RESULTS / "supporters.csv")
