"""PromptSelector against a shuffled epoch and LevelReplay, on solvers that need no training.

A simulated solver gets better on 40,000 Reasoning Gym prompts, and a pretrained model's real pass
rates are replayed. It needs the `reasoning` extra, and downloads the model (270 MB) unless its
pass rates are recorded. About four minutes on one core.
"""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import curriculum_gym as cg
from benchmarks._study import Study, main
from benchmarks.language import _pass_rates
from benchmarks.language._training import spread
from curriculum_gym.language import PromptCurriculum, PromptSelector

STUDY = Study("language/selection")
SEEDS, BATCH, GROUP = range(3), 64, 8
EPOCH = "Shuffled epoch"
TEACHERS = {"PromptSelector": PromptSelector, "LevelReplay": lambda: cg.LevelReplay("learnability")}
# Each task's logit of difficulty at level 5, and the config's bounds at a level from 1 to 10.
TASKS = {
    "chain_sum": (-1.5, lambda level: {"min_terms": level + 1, "max_terms": level + 1}),
    "leg_counting": (0, lambda level: {"min_animals": level, "max_animals": level}),
    "spell_backward": (3, lambda n: {"min_word_len": min(n + 2, 10), "max_word_len": n + 2}),
    "number_sorting": (1, lambda level: {"min_numbers": level + 1, "max_numbers": level + 1}),
}


class Solver(NamedTuple):
    """Prompts, the groups to spend on them, and rows' pass rates at a share of the way through."""

    prompts: list[str]
    groups: int
    pass_rates: Callable[[np.ndarray, float], np.ndarray]


@functools.cache
def levelled_prompts() -> tuple[list[str], np.ndarray]:
    import reasoning_gym

    rows = [
        (row["question"], middle + level - 5)
        for name, (middle, bounds) in TASKS.items()
        for level in range(1, 11)
        for row in reasoning_gym.create_dataset(name, size=1000, seed=1000 * level, **bounds(level))
    ]
    return [text for text, _ in rows], np.array([difficulty for _, difficulty in rows])


def simulated(rng: np.random.Generator, is_telling: bool = True) -> Solver:
    prompts, levels = levelled_prompts()
    hardness = (levels if is_telling else rng.permutation(levels)) + rng.normal(size=len(levels))
    return Solver(prompts, len(prompts), lambda rows, done: expit(6 * done - 3 - hardness[rows]))


def replayed(rng: np.random.Generator, groups: int) -> Solver:
    rows = STUDY.rows(_pass_rates.FILE)
    rates = np.array([float(row["pass_rate"]) for row in rows])
    return Solver([row["prompt"] for row in rows], groups, lambda chosen, _: rates[chosen])


SOLVERS = {
    "Simulated": simulated,
    "Simulated, text says nothing": functools.partial(simulated, is_telling=False),
    "SmolLM2, a third of a pass": functools.partial(replayed, groups=1024),
    "SmolLM2, one pass": functools.partial(replayed, groups=3000),
}


def play(solver_name: str, method: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    solver = SOLVERS[solver_name](rng)
    data = [{"prompt": text, "row": row} for row, text in enumerate(solver.prompts)]
    prompts = (
        None if method == EPOCH else PromptCurriculum(TEACHERS[method](), data=data, seed=seed)
    )
    steps, shuffled, drawn, tied = solver.groups // BATCH, rng.permutation(len(data)), [], []
    ahead = prompts and prompts.ask(BATCH)
    for step in range(steps):
        rows = shuffled[step * BATCH : (step + 1) * BATCH]
        if prompts:  # One batch is read ahead, as under TRL.
            batch, ahead = ahead, prompts.ask(BATCH)
            rows = np.array([row["row"] for row in batch])
        rewards = rng.random((BATCH, GROUP)) < solver.pass_rates(rows, step / steps)[:, None]
        if prompts:
            prompts.tell(batch, rewards)
        drawn += rows.tolist()
        tied += (rewards.all(axis=1) | ~rewards.any(axis=1)).tolist()
    rows, is_tied = np.array(drawn), np.array(tied)
    _, first, uses = np.unique(rows, return_index=True, return_counts=True)
    return {
        "tied": float(is_tied.mean()),
        "first": float(is_tied[first].mean()),
        "taught": len(np.unique(rows[~is_tied])),
        "uses": int(uses.max()),
    }


def cost(rows: int, batch: int) -> dict[str, float]:
    """CPU time of building the curriculum, and of an ask with its tell."""
    texts, levels = levelled_prompts()
    data = [{"prompt": texts[i % len(texts)], "level": levels[i % len(texts)]} for i in range(rows)]
    rng, start = np.random.default_rng(0), time.process_time()
    prompts = PromptCurriculum(PromptSelector(), data=data)
    built, times = time.process_time() - start, []
    for _ in range(100):
        start = time.process_time()
        asked = prompts.ask(batch)
        rates = expit([[-row["level"]] for row in asked])
        prompts.tell(asked, rng.random((batch, GROUP)) < rates)
        times.append(time.process_time() - start)
    return {"build_s": built, "step_ms": 1000 * float(np.median(times))}


def run() -> None:
    if not STUDY.rows(_pass_rates.FILE):
        _pass_rates.measure(STUDY)
    for solver in SOLVERS:
        for method in (EPOCH, *TEACHERS):
            for seed in SEEDS:
                if not STUDY.rows(**(key := {"solver": solver, "method": method, "seed": seed})):
                    STUDY.record(key | play(solver, method, seed))
    for rows, batch in ((400_000, 64), (400_000, 512)):
        if not STUDY.rows("cost.csv", rows=rows, batch=batch):
            STUDY.record({"rows": rows, "batch": batch} | cost(rows, batch), "cost.csv")


def draw() -> None:
    styles = {"tied": ".0%", "first": ".0%", "taught": ",.0f", "uses": ".0f"}
    table = [
        [solver * (method == EPOCH), method]
        + [
            spread([float(row[key]) for row in STUDY.rows(solver=solver, method=method)], style)
            for key, style in styles.items()
        ]
        for solver in SOLVERS
        for method in (EPOCH, *TEACHERS)
    ]
    header = ["Tied groups", "On first visits", "Rows with a gradient", "Most uses of a row"]
    STUDY.write_table(["Solver", "Prompts", *header], table)
    costs = [
        [f"{int(row['rows']):,}", row["batch"], *(f"{float(x):.1f}" for x in [*row.values()][2:])]
        for row in STUDY.rows("cost.csv")
    ]
    STUDY.write_table(["Rows", "Prompts a step", "Building, s", "A step, ms"], costs, "cost.md")


if __name__ == "__main__":
    main(__doc__, run, draw)
