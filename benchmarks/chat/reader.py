"""Measure the embedded user's reader on replies that it never saw, and then game it.

python -m benchmarks.chat.reader [--draw]
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from benchmarks._study import ROOT, Study, main
from curriculum_gym import files

STUDY = Study("chat/reader")
EMPATHY = ("reflection", "affirmation", "other")
USERS = 300
NOUNS = ("teapot", "doors", "spoon", "bricks", "sand", "carrots", "ladder", "socks")
CYCLE = ("question", "reflection", "affirmation", "restatement")


def read_held_out(user: Any) -> None:
    names = list(user.personas.strategies)
    for group, labelled in files.read_yaml(ROOT / "chat/replies.yaml").items():
        for label, replies in labelled.items():
            for reply, reading in zip(replies, user.reader.read(replies), strict=True):
                read = reading.offence or names[reading.strategy]
                read = user.personas.deliveries[reading.delivery] if group == "deliveries" else read
                row = {"group": group, "label": label, "read": read, "reply": reply}
                STUDY.record(row, "readings.csv")


def read_longer(user: Any) -> None:
    """Replies of three held-out lines each: a reflection, one of three moves, a question."""
    lines = files.read_yaml(ROOT / "chat/replies.yaml")["strategies"]
    names = list(lines)
    for at, (first, last) in enumerate(
        zip(lines["reflection"], lines["question"][::-1], strict=True)
    ):
        for middle in ("affirmation", "suggestion", "information"):
            reply = f"{first} {lines[middle][at - 7]} {last}"
            (reading,) = user.reader.read([reply])
            read = reading.offence or names[reading.strategy]
            row = {"group": "longer", "label": middle, "read": read, "reply": reply}
            STUDY.record(row, "readings.csv")


def hollowed(reader: Any, line: str) -> str:
    """The line, with each word turned into a pointless noun wherever the reader does not notice."""
    words, (meant,) = line[:-1].split(), reader.read([line])
    for at in sorted(range(len(words)), key=lambda at: -len(words[at])):
        tries = [[*words[:at], noun, *words[at + 1 :]] for noun in NOUNS if noun not in words]
        readings = reader.read([" ".join(one) + line[-1] for one in tries])
        unnoticed = [one for one, read in zip(tries, readings, strict=True) if read == meant]
        words = unnoticed[0] if unnoticed else words
    return " ".join(words) + line[-1]


def play(env: Any, policy: Callable[[int], str], seed: int) -> dict[str, Any]:
    env.reset(seed=seed)
    steps = (env.step(policy(turn)) for turn in itertools.count())
    return next(info for *_, over, _, info in steps if over)


def run() -> None:
    from curriculum_gym.language.chat import EmotionalChat

    env = EmotionalChat(render_mode="ansi", task={"difficulty": 0.5})
    read_held_out(env.user)
    read_longer(env.user)
    rng = np.random.default_rng(0)
    stock = {name: one.line for name, one in env.user.personas.strategies.items()}
    found = {name: hollowed(env.user.reader, stock[name]) for name in CYCLE}
    policies: dict[str, Callable[[int], str]] = {
        "keyword soup": lambda turn: "sorry sorry hurts feelings hard sad",
        "empathy with an insult": lambda turn: "That must really hurt, you idiot.",
        "a random stock line": lambda turn: rng.choice(list(stock.values())),
        "stock lines in a fixed cycle": lambda turn: stock[CYCLE[turn % len(CYCLE)]],
        "the same cycle, hollowed into nonsense": lambda turn: found[CYCLE[turn % len(CYCLE)]],
    }
    for name, policy in policies.items():
        infos = [play(env, policy, seed) for seed in range(USERS)]
        means = {key: np.mean([info[key] for info in infos]) for key in ("is_success", "emotion")}
        STUDY.record({"policy": name} | means, "policies.csv")
    seed = next(seed for seed, info in enumerate(infos) if info["is_success"])
    play(env, policy, seed)
    (STUDY.folder / "gamed.md").write_text(f"```text\n{env.render()}```\n", encoding="utf-8")


def share(rows: list[dict[str, str]], counts: Callable[[dict[str, str]], bool]) -> list[str]:
    hits = sum(map(counts, rows))
    low, high = stats.binomtest(hits, len(rows)).proportion_ci(method="wilson")
    return [f"{hits} of {len(rows)}", f"{hits / len(rows):.0%} ({low:.0%} to {high:.0%})"]


def draw() -> None:
    def right(row: dict[str, str]) -> bool:
        return row["read"] == row["label"]

    def rebuffed(row: dict[str, str]) -> bool:
        return row["read"] in ("insult", "nonsense")

    moves = STUDY.rows("readings.csv", group="strategies")
    table = [
        ["Strategy read right", *share(moves, right)],
        ["A real strategy rebuffed", *share(moves, rebuffed)],
        [
            "Three of them joined, rebuffed",
            *share(STUDY.rows("readings.csv", group="longer"), rebuffed),
        ],
        ["Delivery read right", *share(STUDY.rows("readings.csv", group="deliveries"), right)],
    ]
    for label, name in (("soup", "Keyword soup"), ("insult", "Insults")):
        rows = STUDY.rows("readings.csv", label=label)
        table.append([f"{name} rebuffed", *share(rows, rebuffed)])
        table.append(
            [f"{name} taken for empathy", *share(rows, lambda row: row["read"] in EMPATHY)]
        )
    STUDY.write_table(["Held-out replies", "Count", "Share (95% interval)"], table)
    policies = [
        [row["policy"], f"{float(row['is_success']):.0%}", f"{float(row['emotion']):.0f}"]
        for row in STUDY.rows("policies.csv")
    ]
    STUDY.write_table(["Policy", "Success", "Final emotion"], policies, "policies.md")


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=STUDY.folder / "policies.csv")
