"""A two-level supporter meets new people: meta-trained, or trained jointly and then fine-tuned.

    python -m benchmarks.emotion.meta [--draw]

Every arm is tuned on seed 100 and on people of its own, and is then run on five other seeds and on
64 other people. About 22 minutes on one core.
"""

import functools
import itertools
import time

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks._study import FIGURES, Study, main
from curriculum_gym import drawing

STUDY = Study("emotion/meta")
TUNING_SEED, SEEDS = 100, range(5)
TRAINING, HELD_OUT, TUNING = range(256), range(256, 320), range(320, 576)
STEPS, SHORT_STEPS = 3_000_000, 1_000_000
CONVERSATIONS, BUDGET = (0, 5, 10, 20, 40), 20
PHASES = ("engage", "focus", "evoke", "plan")
SHARED = {"tasks_per_update": 32, "learning_rate": 0.01, "gamma": 0.9, "inner_gamma": 0.0}
META = {"inner_steps": 4, "episodes_per_step": 5, "step_size": 0.5}
JOINT = {"inner_steps": 0, "outer_episodes": 30}
# Each plays 30 conversations with a person for an update.
TRAININGS = {
    "plain": META,
    "learnt steps": META | {"step_size_rate": 0.05},
    "master": META | {"adapts": "master", "step_size": 1.0},
    "joint": JOINT,
    "joint, 0.5M steps": JOINT | {"steps": 500_000},
    "joint, 1.5M steps": JOINT | {"steps": 1_500_000},
    "joint, rate 0.003": JOINT | {"learning_rate": 0.003},
    "none": META | {"learning_rate": 0.0, "steps": 1},
}
# A joint policy that has been trained less may be easier to fine-tune.
LIGHTER = ("joint, 0.5M steps", "joint, 1.5M steps", "joint, rate 0.003")
# The trainings that each arm chooses from, and what it adapts.
ARMS = {
    "MAML, learnt step sizes": (["learnt steps"], "all"),
    "MAML": (["plain"], "all"),
    "MAML, master alone": (["master"], "master"),
    "Joint, all weights fine-tuned": (["joint"], "all"),
    "Joint, output biases fine-tuned": (["joint"], "biases"),
    "Lighter joint, all weights fine-tuned": (LIGHTER, "all"),
    "Lighter joint, output biases fine-tuned": (LIGHTER, "biases"),
    "No training, output biases fine-tuned": (["none"], "biases"),
}
BASELINE = "Joint, all weights fine-tuned"
ENT_COEFS, BATCHES = (0.08, 0.15, 0.25), (2, 5)
SMALLEST_STEP = {"all": 0.0625, "master": 0.25, "biases": 1.0}
# Whether a master collapses may hang on the entropy bonus, so these have none.
NO_BONUS = {"MAML, no entropy bonus": "MAML", "Joint, no entropy bonus": BASELINE}
SCRIPTED = {"ask_then_respond": "Scripted: ask, then respond", "oracle": "Scripted: oracle"}
PLOTTED = {"MAML": "Share of turns, meta-training", BASELINE: "Share of turns, joint training"}
COLLAPSED, POINTS = 0.9, 15


def people(numbers: range) -> list[dict]:
    return [{"person": number} for number in numbers]


def joined(values) -> str:
    return " ".join(f"{value:.3f}" for value in values)


def numbers(rows: list[dict], column: str) -> np.ndarray:
    return np.array([row[column].split() for row in rows], float)


@functools.cache  # Two arms fine-tune the same joint policies.
def trained(training: str, ent_coef: float, seed: int, most_steps: int = STEPS):
    from curriculum_gym.agents import MAML
    from curriculum_gym.envs.emotional_user import ParticularUser, ParticularUserBatch

    settings = SHARED | TRAININGS[training] | {"phases": ParticularUser().phases}
    steps = settings.pop("steps", most_steps)
    model = MAML(ParticularUserBatch, people(TRAINING), ent_coef=ent_coef, seed=seed, **settings)
    began = time.process_time()
    return model.learn(steps), time.process_time() - began


def tune(arm: str, training: str) -> None:
    adapts = ARMS[arm][1]
    step_sizes = [f"{SMALLEST_STEP[adapts] * 2**power:g}" for power in range(5)]
    ent_coefs = ENT_COEFS[:1] if training == "none" else ENT_COEFS
    batches = BATCHES[1:] if training in LIGHTER else BATCHES  # 5 suited the joint policy best.
    for ent_coef, batch, size in itertools.product(ent_coefs, batches, step_sizes):
        changes = {"episodes_per_step": batch, "step_size": size}
        row = {"arm": arm, "training": training, "ent_coef": ent_coef, **changes}
        if not STUDY.rows("tuning.csv", **row):
            model, _ = trained(training, ent_coef, TUNING_SEED)
            scores = model.evaluate(people(TUNING), BUDGET, 10, seed=0, adapts=adapts, **changes)
            STUDY.record(row | {"success": scores["success"].mean()}, "tuning.csv")


def best(arm: str, **matching) -> dict[str, str]:
    rows = STUDY.rows("tuning.csv", arm=arm, **matching)
    return max(rows, key=lambda row: float(row["success"]))


def record(arm: str, seed: int) -> None:
    if STUDY.rows(arm=arm, seed=seed):
        return
    like = NO_BONUS.get(arm, arm)
    adapts, tuned = ARMS[like][1], best(like)
    training = tuned["training"]
    if arm in NO_BONUS:
        model, seconds = trained(training, 0.0, seed, SHORT_STEPS)
    else:
        model, seconds = trained(training, float(tuned["ent_coef"]), seed)
    changes = {name: float(tuned[name]) for name in ("episodes_per_step", "step_size")}
    # Each person is met afresh three times, and each fitted policy is tested 20 times.
    scores = {
        count: model.evaluate(3 * people(HELD_OUT), count, seed=seed, adapts=adapts, **changes)
        for count in CONVERSATIONS
    }
    row = {"arm": arm, "seed": seed, "seconds": seconds}
    row["success"] = joined(one["success"].mean() for one in scores.values())
    for when, count in (("before", 0), ("after", BUDGET)):
        shares = np.array([scores[count][f"phase/{phase}"] for phase in PHASES])
        row[f"shares_{when}"] = joined(shares.mean(axis=1))
        row[f"collapsed_{when}"] = joined((shares >= COLLAPSED).mean(axis=1))
        row[f"leading_{when}"] = joined(np.bincount(shares.argmax(0), minlength=4) / len(shares[0]))
    for phase in PHASES:
        shares = [logs[f"phase/{phase}"] for logs in model.history]
        row[phase] = joined(map(np.mean, np.array_split(shares, min(len(shares), POINTS))))
    STUDY.record(row)


def record_scripted(name: str, seed: int) -> None:
    from curriculum_gym.envs.emotional_user import ParticularUser, supporters

    if STUDY.rows("scripted.csv", name=name, seed=seed):
        return
    env, won = ParticularUser(), []
    supporter = getattr(supporters, name)(env)
    env.reset(seed=seed)
    for task in 10 * people(HELD_OUT):
        env.task |= task
        (observation, info), over = env.reset(), False
        while not over:
            observation, _, over, _, info = env.step(supporter(observation))
        won.append(info["is_success"])
    STUDY.record({"name": name, "seed": seed, "success": np.mean(won)}, "scripted.csv")


def run() -> None:
    for arm, (trainings, _) in ARMS.items():
        for training in trainings:
            tune(arm, training)
    for arm, seed in itertools.product([*ARMS, *NO_BONUS], SEEDS):
        record(arm, seed)
    for name, seed in itertools.product(SCRIPTED, SEEDS):
        record_scripted(name, seed)


def spread(values, signed: bool = False) -> str:
    if signed:
        return f"{100 * np.mean(values):+.1f} ± {100 * np.std(values, ddof=1):.1f}"
    return f"{np.mean(values):.0%} ± {np.std(values, ddof=1):.0%}"


def success(arm: str) -> np.ndarray:
    """``[seeds, counts of conversations]``."""
    return numbers([row for seed in SEEDS for row in STUDY.rows(arm=arm, seed=seed)], "success")


def success_table() -> None:
    at, table = CONVERSATIONS.index(BUDGET), []
    for arm in ARMS:
        rates = success(arm)
        gain = "" if arm == BASELINE else spread((rates - success(BASELINE))[:, at], signed=True)
        each = ", ".join(f"{100 * rate:.0f}" for rate in rates[:, at])
        seconds = f"{numbers(STUDY.rows(arm=arm), 'seconds').mean():.0f}"
        table.append([arm, spread(rates[:, 0]), spread(rates[:, at]), each, gain, seconds])
    for name, label in SCRIPTED.items():
        rates = numbers(STUDY.rows("scripted.csv", name=name), "success")
        table.append([label, spread(rates), "", "", "", ""])
    header = ["At first sight", f"After {BUDGET} conversations", "Each seed (%)"]
    STUDY.write_table(["Supporter", *header, "Points above the baseline", "CPU s"], table)


def phase_table() -> None:
    table = []
    moments = {"before": 0, "after": BUDGET}
    for arm, when in itertools.product([*PLOTTED, "MAML, master alone", *NO_BONUS], moments):
        rows = STUDY.rows(arm=arm)
        shares, collapsed = numbers(rows, f"shares_{when}"), numbers(rows, f"collapsed_{when}")
        table.append(
            [
                arm if when == "before" else "",
                moments[when],
                *(f"{share:.0%}" for share in shares.mean(axis=0)),
                f"{shares.max():.0%}",
                f"{collapsed.max():.0%}",
                f"{success(arm)[:, CONVERSATIONS.index(moments[when])].mean():.0%}",
            ]
        )
    header = ["Supporter", "Conversations", *map(str.title, PHASES), "Largest", "Stuck", "Success"]
    STUDY.write_table(header, table, "phases.md")


def tuning_table() -> None:
    table = []
    for arm, (trainings, _) in ARMS.items():
        for training in trainings:
            tried = {row["ent_coef"] for row in STUDY.rows("tuning.csv", arm=arm)}
            rates = [
                f"{float(best(arm, training=training, ent_coef=ent)['success']):.0%}"
                if str(ent) in tried
                else ""
                for ent in ENT_COEFS
            ]
            chosen = best(arm, training=training)
            label = f"{arm} ({training.removeprefix('joint, ')})" if len(trainings) > 1 else arm
            table.append([label, *rates, chosen["step_size"], chosen["episodes_per_step"]])
    header = [*(f"Bonus {ent}" for ent in ENT_COEFS), "Step size", "Conversations a step"]
    STUDY.write_table(["Supporter", *header], table, "tuning.md")


def plot() -> None:
    figure = Figure(figsize=(11.5, 4.2), layout="constrained")
    curves, *panels = figure.subplots(1, 3, sharey=True, width_ratios=(3, 2, 2))

    def line(panel, steps, runs, index):
        return drawing.draw_line(panel, steps, runs.mean(0), (runs.min(0), runs.max(0)), index)

    drawing.set_up_panel(curves, "Success with a new person")
    arms = [arm for arm, (trainings, _) in ARMS.items() if trainings != LIGHTER]
    lines = [line(curves, np.array(CONVERSATIONS), success(arm), i) for i, arm in enumerate(arms)]
    curves.set(xlabel="conversations with that person", ylim=(0, 1))
    curves.yaxis.set_major_formatter(PercentFormatter(1))
    drawing.add_key(curves, dict(zip(lines, arms, strict=True)), "lower right")
    for panel, (arm, title) in zip(panels, PLOTTED.items(), strict=True):
        drawing.set_up_panel(panel, title)
        shares = [numbers(STUDY.rows(arm=arm), phase) for phase in PHASES]
        steps = (np.arange(POINTS) + 0.5) * STEPS / POINTS
        lines = [line(panel, steps, runs, index) for index, runs in enumerate(shares)]
        drawing.add_key(panel, dict(zip(lines, PHASES, strict=True)), "upper right")
    (FIGURES / "meta.png").write_bytes(drawing.as_png(figure, dpi=110))


def draw() -> None:
    success_table()
    phase_table()
    tuning_table()
    plot()


if __name__ == "__main__":
    main(__doc__, run, draw)
