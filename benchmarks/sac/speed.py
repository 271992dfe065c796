"""Time SB3's SAC, SBX's SAC, FastSAC and ASAC on Humanoid-v5, side by side on one core.

    python -m benchmarks.sac.speed [--draw]

A step is one env step and one update. SBX is timed where it is installed (``pip install sbx-rl``,
best in a venv of its own), the sparse kernel where Numba is and the CPU suits it, and bfloat16
where the CPU has the instructions. Each CPU model keeps its own results; delete its file to time
it again.
"""

import argparse
import csv
import importlib.metadata
import importlib.util
import os
import platform
import re
import statistics
import time
from pathlib import Path
from unittest import mock

RESULTS = Path(__file__).parent / "results" / "speed"
BASELINE = "SB3 SAC"
CPUS = {
    "amd_epyc_family_23_avx2": "Zen 1",
    "amd_epyc_family_25_avx2": "Zen 3",
    "amd_epyc_family_25_avx512_bf16": "Zen 4",
    "amd_epyc_family_26_avx512_bf16": "Zen 5",
    "intel_r_xeon_r_processor_2_00ghz_family_6_avx512f": "Skylake",
}
ROUNDS, STEPS_A_ROUND = 15, 40
SETTINGS = {
    "learning_rate": 3e-4,
    "batch_size": 256,
    "tau": 0.005,
    "buffer_size": 1_000_000,
    "learning_starts": 2_000,
    "seed": 0,
    "device": "cpu",
}


def use_one_core() -> None:
    """Call before JAX starts, which sizes its thread pool by the cores that it may use."""
    import torch as th

    th.set_num_threads(1)
    os.environ["JAX_PLATFORMS"] = "cpu"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_name() -> str:
    from curriculum_gym.agents.sac.dense_products import cpu_description

    text = cpu_description()
    model = re.search(r"model name\s*: (.*)", text)
    # Virtual machines give CPUs of different generations one model name.
    family = re.search(r"cpu family\s*: (.*)", text)
    widest = next((flag for flag in ("avx512_bf16", "avx512f", "avx2") if flag in text), "")
    parts = model[1] if model else platform.processor(), family and f"family {family[1]}", widest
    return " ".join(filter(None, parts))


def without_numba(agent: type) -> type:
    class Dense(agent):
        def _build_update(self) -> None:
            with mock.patch("curriculum_gym.agents.sac.kernels._numba_works", lambda: False):
                super()._build_update()

    return Dense


def build_agents() -> dict:
    import torch as th
    from stable_baselines3 import SAC

    from curriculum_gym.agents import ASAC, FastSAC
    from curriculum_gym.agents.sac.kernels import has_bfloat16

    def build(agent, **options):
        layers = {"net_arch": [256, 256]}
        return agent("MlpPolicy", "Humanoid-v5", policy_kwargs=layers, **SETTINGS, **options)

    agents = {BASELINE: build(SAC)}
    if importlib.util.find_spec("sbx"):
        import jax
        import sbx

        # Otherwise its last update could run on into the next agent's time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        agents[f"SBX {importlib.metadata.version('sbx-rl')} SAC"] = build(sbx.SAC)
    else:
        print("SBX is not installed, so it is left out.")
    precisions = ["float32"]
    if has_bfloat16(th.device("cpu")):
        precisions.append("bfloat16")
    else:
        print("This CPU has no bfloat16 instructions, so bfloat16 is left out.")
    for precision in precisions:
        for agent in (FastSAC, ASAC):
            for variant in (without_numba(agent), agent):
                model = build(variant, precision=precision)
                agents[agent.__name__ + model.update_path.removeprefix("fast")] = model
    return agents


def measure(path: Path) -> None:
    """Time the agents in turn, many times over, so that a slow spell falls on them all."""
    agents = build_agents()
    for model in agents.values():
        model.learn(SETTINGS["learning_starts"] + STEPS_A_ROUND)
    rows = []
    for _ in range(ROUNDS):
        row = {"cpu": cpu_name()}
        for name, model in agents.items():
            start = time.perf_counter()
            model.learn(STEPS_A_ROUND, reset_num_timesteps=False)
            row[name] = f"{1e3 * (time.perf_counter() - start) / STEPS_A_ROUND:.2f}"
        rows.append(row)
    RESULTS.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def draw() -> None:
    lines = ["| CPU | SB3's step | Kernel | FastSAC | ASAC |", "|---|---|---|---|---|"]
    for path in sorted(RESULTS.glob("*.csv")):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        step = statistics.median(float(row[BASELINE]) for row in rows)
        first = f"{CPUS.get(path.stem, rows[0]['cpu'])} | {step:.0f} ms"
        for name in list(rows[0])[2:]:
            agent, _, kernel = name.partition(", ")
            if agent != "ASAC":
                asac = speed(rows, f"ASAC, {kernel}") if kernel else ""
                kernel = kernel or f"none: {agent} instead"
                lines.append(f"| {first} | {kernel} | {speed(rows, name)} | {asac} |")
                first = "|"
    (RESULTS / "table.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


def speed(rows: list[dict[str, str]], agent: str) -> str:
    """The median of SB3's time over the agent's in each round, and its quartiles."""
    low, middle, high = statistics.quantiles(float(r[BASELINE]) / float(r[agent]) for r in rows)
    return f"{middle:.2f}× ({low:.2f}–{high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draw", action="store_true", help="only redraw the table")
    if not parser.parse_args().draw:
        use_one_core()
        path = RESULTS / f"{re.sub(r'[^a-z0-9]+', '_', cpu_name().lower())}.csv"
        if not path.exists():
            measure(path)
    draw()


if __name__ == "__main__":
    main()
