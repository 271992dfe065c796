"""What a skill library gains: composition in MiniGrid, little forgetting, and a short prompt.

    python -m benchmarks.skills.library [--draw]

Each arm first tries all of its settings on the tuning seed, and is reported with its best.
"""

import itertools
import time
from collections.abc import Callable

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from benchmarks._study import FIGURES, Study, main
from benchmarks.skills import _needs as needs
from benchmarks.skills import _prompt as prompts
from curriculum_gym import drawing
from curriculum_gym.language.skills import Search, SkillLibrary, solve

STUDY = Study("skills/library")
SEEDS, LAYOUTS, STEPS = range(5), 20, 50_000
TUNING_SEED = 100


def grid(**values: tuple) -> list[dict]:
    return [dict(zip(values, one, strict=True)) for one in itertools.product(*values.values())]


def in_rooms(event: Callable | None, seed: int, walk: int) -> dict:
    """Each layout gets a new library. The steps that each took are kept, or 0 if unsolved."""
    env = gym.make(needs.EXAMPLE["ROOMS"]).unwrapped
    # The search never reads the agent's view, and drawing it is nine tenths of a step's cost.
    env.gen_obs = lambda: None
    settings = {"steps": STEPS, "situation": needs.EXAMPLE["layout"], "min_return": 0.01}
    episodes = [
        solve(SkillLibrary(), env, Search(event, walk), seed=1000 * seed + layout, **settings)[0]
        for layout in range(LAYOUTS)
    ]
    steps = " ".join(str(one.info["steps"] * one.success) for one in episodes)
    return {"success": float(np.mean([one.success for one in episodes])), "steps": steps}


def coarse_event(rooms: gym.Env, observation: object) -> tuple:
    """What is held and the door's state, with no word of what blocks the door."""
    door = rooms.room_grid[0][0].doors[0]
    return rooms.carrying and rooms.carrying.type, door.is_locked, door.is_open


def across_needs(learner: Callable, seed: int, **setting: object) -> dict:
    return needs.measure(learner(seed, **setting), curve=seed in SEEDS)


WALKS = grid(walk=(100, 200, 400, 576))
RECALLS = grid(neighbours=(100, 300), explore=(0.2, 0.5), discount=(0.0, 0.5))
PPOS = grid(rate=(0.001, 0.003, 0.01), entropy=(0.005, 0.05), rollout=(256, 1024))
# For each part and arm: what runs it, that function's first argument, and the settings to try.
ARMS = {
    "needs": {
        "skill library": (across_needs, needs.library, RECALLS),
        "PPO": (across_needs, needs.ppo, PPOS),
    },
    "rooms": {
        "skill library": (in_rooms, needs.EXAMPLE["progress"], WALKS),
        "skill library, coarser events": (in_rooms, coarse_event, WALKS),
        "no library": (in_rooms, None, WALKS),
    },
}


def label(setting: dict) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items())


def tuned(part: str, arm: str, setting: dict) -> float:
    rows = STUDY.rows(f"{part}-tuning.csv", arm=arm, setting=label(setting))
    return float(np.mean([float(row["success"]) for row in rows]))


def best(part: str, arm: str) -> dict:
    return max(ARMS[part][arm][2], key=lambda setting: tuned(part, arm, setting))


def once(file: str, arm: str, runner: Callable, first: object, setting: dict, seed: int) -> None:
    key = {"arm": arm, "setting": label(setting), "seed": seed}
    if not STUDY.rows(file, **key):
        start, result = time.process_time(), runner(first, seed, **setting)
        STUDY.record(key | {"cpu_seconds": round(time.process_time() - start, 1)} | result, file)


def run() -> None:
    for part, arms in ARMS.items():
        for arm, (runner, first, settings) in arms.items():
            for setting in settings:
                once(f"{part}-tuning.csv", arm, runner, first, setting, TUNING_SEED)
            for seed in SEEDS:
                once(f"{part}.csv", arm, runner, first, best(part, arm), seed)
    for seed in SEEDS:
        if not STUDY.rows("prompt.csv", seed=seed):
            lengths, prompt = prompts.measure(seed)
            if seed == 0:
                (STUDY.folder / "example.md").write_text(f"```text\n{prompt}\n```\n", "utf-8")
            STUDY.record({"seed": seed} | lengths, "prompt.csv")


def column(file: str, key: str, **matching: object) -> np.ndarray:
    return np.array([float(row[key]) for row in STUDY.rows(file, **matching)])


def spread(values: np.ndarray, form: str = ".0%") -> str:
    return f"{values.mean():{form}} ± {values.std(ddof=1):{form}}"


def first_need(arm: str) -> np.ndarray:
    """Success on the first need after each stage, ``[seeds, stages]``."""
    keys = [f"first_after_{stage}" for stage in range(1, len(needs.NEEDS))] + needs.NEEDS[:1]
    return np.transpose([column("needs.csv", key, arm=arm) for key in keys])


def steps_taken(arm: str) -> np.ndarray:
    """The steps that each layout took, ``[seeds, layouts]``; infinite if it was not solved."""
    steps = np.array([row["steps"].split() for row in STUDY.rows("rooms.csv", arm=arm)], float)
    return np.where(steps > 0, steps, np.inf)


def write_tables() -> None:
    def start(part: str, arm: str) -> list[str]:
        success = column(f"{part}.csv", "success", arm=arm)
        return [arm, spread(success), ", ".join(f"{100 * one:.0f}" for one in success)]

    rows = []
    for arm in ARMS["rooms"]:
        median = np.median(steps_taken(arm))
        rows.append([*start("rooms", arm), f"{median:,.0f}" if median <= STEPS else "unsolved"])
    STUDY.write_table(["Search", "Solved ± s.d.", "By seed (%)", "Median steps"], rows, "rooms.md")

    rows = []
    for arm in ARMS["needs"]:
        before, *_, after = first_need(arm).T
        change = f"{100 * (after - before).mean():+.0f} ± {100 * (after - before).std(ddof=1):.0f}"
        last = column("needs.csv", needs.NEEDS[-1], arm=arm)
        rows.append([*start("needs", arm), spread(before), spread(after), change, spread(last)])
    header = ["Learner", "All five at the end ± s.d.", "By seed (%)", "First need, once learnt"]
    header += ["First need at the end", "Change (points)", "Last need"]
    STUDY.write_table(header, rows, "needs.md")

    rows = []
    for part, arms in ARMS.items():
        for arm, (*_, settings) in arms.items():
            scores = [tuned(part, arm, setting) for setting in settings]
            seconds = column(f"{part}.csv", "cpu_seconds", arm=arm).mean()
            tried = [len(settings), f"{min(scores):.0%} to {max(scores):.0%}"]
            rows.append([part, arm, *tried, f"`{label(best(part, arm))}`", f"{seconds:.0f}"])
    header = ["Study", "Arm", "Settings", "Their success", "Chosen", "CPU seconds a seed"]
    STUDY.write_table(header, rows, "tuning.md")

    prompt, whole = column("prompt.csv", "prompt"), column("prompt.csv", "transcripts")
    row = [spread(prompt, ",.0f"), spread(whole, ",.0f"), spread(whole / prompt, ".1f")]
    header = ["The library's prompt, in tokens ± s.d.", "The same six, whole", "Ratio"]
    STUDY.write_table(header, [row], "prompt.md")


def draw() -> None:
    write_tables()
    figure = Figure((5.2, 6), layout="constrained")
    rooms, users = figure.subplots(2)
    budgets, stages = np.linspace(0, STEPS, 201), np.arange(1, len(needs.NEEDS) + 1)
    drawing.set_up_panel(rooms, "BlockedUnlockPickup: layouts solved")
    drawing.set_up_panel(users, "Success on the first need")
    users.set(xlabel="needs learnt", xticks=stages)
    solved = {arm: (steps_taken(arm)[..., None] <= budgets).mean(1) for arm in ARMS["rooms"]}
    kept = {arm: first_need(arm) for arm in ARMS["needs"]}
    for axes, places, curves in ((rooms, budgets, solved), (users, stages, kept)):
        key = {}
        for index, (arm, runs) in enumerate(curves.items()):
            band = runs.min(0), runs.max(0)
            key[drawing.draw_line(axes, places, runs.mean(0), band, index)] = arm
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter("{x:.0%}")
        drawing.add_key(axes, key, "upper left")
    (FIGURES / "skills.png").write_bytes(drawing.as_png(figure))


if __name__ == "__main__":
    main(__doc__, run, draw)
