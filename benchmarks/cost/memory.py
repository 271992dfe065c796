"""Memory over a run of ten times the usual length. It reads /proc, so it needs Linux.

python -m benchmarks.cost.memory [--draw]
"""

import csv
import os
import tempfile
from pathlib import Path

from benchmarks._study import main

RESULTS = Path(__file__).parent / "results" / "memory"
PRESET = "gate-mew"
LENGTHS = (1, 2, 5, 10)


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure() -> None:
    from curriculum_gym.zoo import train
    from curriculum_gym.zoo.config.preset_files import load_preset

    usual = load_preset(PRESET).steps
    readings: dict[int, float] = {}

    def read(done: int, total: int) -> None:
        for steps in (length * usual for length in LENGTHS):
            if done >= steps:
                readings.setdefault(steps, resident_megabytes())

    with tempfile.TemporaryDirectory() as folder:
        train(PRESET, out=folder, steps=max(LENGTHS) * usual, on_progress=read)
    RESULTS.mkdir(parents=True, exist_ok=True)
    rows = "".join(f"{steps},{megabytes:.1f}\n" for steps, megabytes in readings.items())
    (RESULTS / "resident.csv").write_text("steps,megabytes\n" + rows)


def draw() -> None:
    rows = list(csv.DictReader((RESULTS / "resident.csv").read_text().splitlines()))
    steps = " | ".join(f"{int(row['steps']):,}" for row in rows)
    megabytes = " | ".join(f"{float(row['megabytes']):.0f}" for row in rows)
    table = f"| Steps | {steps} |\n{'|---' * (len(rows) + 1)}|\n| Resident MB | {megabytes} |\n"
    (RESULTS / "table.md").write_text(table)
    print(table)


if __name__ == "__main__":
    main(__doc__, measure, draw)
