"""How the exact solver's time and memory grow with the grid.

    python -m benchmarks.geodesics.scaling [--draw]

Each size runs in a fresh process, so that its peak memory is its own (read as on Linux).
"""

import multiprocessing
import resource
import time

from benchmarks._study import Study, main
from curriculum_gym.envs.grid_world import GridWorld
from curriculum_gym.geometry import ExactMetric

STUDY = Study("geodesics/scaling")
SIZES = (7, 15, 25, 50, 100)
WARM_SOLVES = 10


def measure(size: int) -> dict[str, object]:
    def peak_megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def solve(step: int) -> float:
        began = time.process_time()
        metric({"top_right": 0.9 - 0.001 * step, "bottom_left": 0.5})
        return 1000 * (time.process_time() - began)

    # A small sparse solve first, so that loading SciPy is not counted.
    metric = ExactMetric(GridWorld(13).mdp, 2.0, "regret")
    solve(0)
    before = peak_megabytes()
    metric = ExactMetric(GridWorld(size).mdp, 2.0, "regret")
    cold, *warm = (solve(step) for step in range(WARM_SOLVES + 1))
    added = peak_megabytes() - before
    return {"size": size, "cold_ms": cold, "warm_ms": sum(warm) / len(warm), "megabytes": added}


def run() -> None:
    for size in SIZES:
        if not STUDY.rows(size=size):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                STUDY.record(pool.apply(measure, [size]))


def draw() -> None:
    table = []
    for row in STUDY.rows():
        size, cold, warm, megabytes = map(float, row.values())
        dense = 8 * (5 * size**2) ** 2 / 2**20
        figures = [f"{cold:,.0f}", f"{warm:,.1f}", f"{megabytes:,.0f}", f"{dense:,.1f}"]
        table.append([f"{size:.0f}×{size:.0f}", f"{5 * size**2:,.0f}", *figures])
    header = ["Grid", "State-action pairs", "First task (ms)", "Nearby task (ms)"]
    STUDY.write_table([*header, "Added peak memory (MB)", "One dense matrix would be (MB)"], table)


if __name__ == "__main__":
    main(__doc__, run, draw)
