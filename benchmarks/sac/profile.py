"""Where a FastSAC step's time goes on Humanoid-v5, and the bound that its matrix products set.

    python -m benchmarks.sac.profile [--draw]

The settings are those of ``speed.py``. Whole steps and the env are timed by the clock, and
torch's operators by its profiler, in rounds that take turns.
"""

import time
from collections import Counter
from statistics import median

from benchmarks._study import Study, main
from benchmarks.sac.speed import BASELINE, SETTINGS, STEPS_A_ROUND, use_one_core

STUDY = Study("sac/profile")
ROUNDS = 5
PRODUCTS, SIMULATOR, OTHER, REST = (
    "Matrix products",
    "The env",
    "Other operators",
    "Python, and sampling",
)
OPERATORS = {
    PRODUCTS: ("mm", "bmm", "addmm", "baddbmm", "_linear_pointwise"),
    "Copies and conversions": ("copy_",),
    "Adam and the targets' average": ("_fused_adam_", "lerp_"),
}
PARTS = (*OPERATORS, OTHER, SIMULATOR, REST)


def one_round(model, profiled: bool) -> Counter:
    """The seconds that a round takes in all and, if ``profiled``, in each part."""
    from torch.profiler import profile

    seconds, step = Counter(), model.env.step_wait

    def timed_step():
        seconds[SIMULATOR] -= time.perf_counter()
        result = step()
        seconds[SIMULATOR] += time.perf_counter()
        return result

    model.env.step_wait, start = timed_step, time.perf_counter()
    model.learn(STEPS_A_ROUND, reset_num_timesteps=False)
    model.env.step_wait, whole = step, time.perf_counter() - start
    if profiled:
        with profile() as profiler:
            model.learn(STEPS_A_ROUND, reset_num_timesteps=False)
        for event in profiler.key_averages():
            library, _, name = event.key.partition("::")
            if library in ("aten", "mkldnn"):
                part = next((part for part, names in OPERATORS.items() if name in names), OTHER)
                seconds[part] += event.self_cpu_time_total / 1e6
    seconds[REST], seconds["step"] = whole - seconds.total(), whole
    return seconds


def run() -> None:
    from stable_baselines3 import SAC

    from curriculum_gym.agents import FastSAC

    use_one_core()
    agents = {BASELINE: SAC("MlpPolicy", "Humanoid-v5", **SETTINGS)}
    for precision in ("float32", "bfloat16"):
        agents[precision] = FastSAC("MlpPolicy", "Humanoid-v5", precision=precision, **SETTINGS)
    for model in agents.values():
        model.learn(SETTINGS["learning_starts"] + STEPS_A_ROUND)
    for _ in range(ROUNDS):
        for name, model in agents.items():
            seconds = one_round(model, profiled=name != BASELINE)
            times = {part: 1e3 * seconds[part] / STEPS_A_ROUND for part in ("step", *PARTS)}
            STUDY.record({"agent": name} | times)


def draw() -> None:
    def ms(agent: str, part: str) -> float:
        return median(float(row[part]) for row in STUDY.rows(agent=agent))

    agents, stock = ("float32", "bfloat16"), ms(BASELINE, "step")
    rows = [
        [
            part,
            *(f"{ms(one, part):.1f} ms ({ms(one, part) / ms(one, 'step'):.0%})" for one in agents),
        ]
        for part in PARTS
    ]
    rows.append(
        [f"A step, against SB3's {stock:.1f} ms", *(f"{ms(a, 'step'):.1f} ms" for a in agents)]
    )
    bounds = (f"{stock / (ms(one, PRODUCTS) + ms(one, SIMULATOR)):.1f}×" for one in agents)
    rows.append(["The bound: SB3's time over the products and the env alone", *bounds])
    STUDY.write_table(["Part of a FastSAC step", *agents], rows)


if __name__ == "__main__":
    main(__doc__, run, draw, unless_exists=STUDY.folder / "runs.csv")
