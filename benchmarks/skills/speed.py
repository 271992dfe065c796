"""A lookup among 100,000 skills in a file, beside scikit-learn's exact search of the same vectors.

    python -m benchmarks.skills.speed [--draw]

The vectors are random. Their widths are those of the numeric user and of the sentence encoder.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks._study import Study, main
from curriculum_gym.language.skills import SkillLibrary

STUDY = Study("skills/library")
SKILLS, WIDTHS, QUERIES = 100_000, (27, 384), 100


def timed(function: Callable, *arguments: object) -> tuple[float, object]:
    start, result = time.process_time(), function(*arguments)
    return time.process_time() - start, result


def fill(path: Path, vectors: np.ndarray) -> None:
    library = SkillLibrary(path)
    with library.batch():
        for number, vector in enumerate(vectors):
            library.add(vector, [number, 1, 2, 3])
    library.close()


def measure(width: int, path: Path) -> dict[str, float]:
    from sklearn.neighbors import NearestNeighbors

    vectors = np.random.default_rng(0).standard_normal((SKILLS + QUERIES, width), np.float32)
    filling, _ = timed(fill, path, vectors[:SKILLS])
    opening, library = timed(SkillLibrary, path)
    peer, times = NearestNeighbors(n_neighbors=100, algorithm="brute").fit(vectors[:SKILLS]), []
    for query in vectors[SKILLS:]:
        ours, skills = timed(library.retrieve, query)
        theirs, (_, [rows]) = timed(peer.kneighbors, query[None])
        assert {skill.steps[0] for skill in skills} == set(rows[:5].tolist())
        times.append([1000 * ours, 1000 * theirs])
    library.close()
    ours, theirs = np.transpose(times)
    lookup = {"median": np.median(ours), "slow": np.quantile(ours, 0.95)}
    costs = {"filling": filling, "opening": opening, "megabytes": path.stat().st_size / 1e6}
    return lookup | {"ratio": np.median(ours / theirs)} | costs


def run() -> None:
    for width in WIDTHS:
        if not STUDY.rows("speed.csv", width=width):
            with tempfile.TemporaryDirectory() as folder:
                STUDY.record({"width": width} | measure(width, Path(folder, "a")), "speed.csv")


def draw() -> None:
    forms = ("{:.0f}", "{:.1f} ms", "{:.1f} ms", "{:.2f}×", "{:.1f} s", "{:.1f} s", "{:.0f} MB")
    rows = [
        [form.format(float(cell)) for form, cell in zip(forms, row.values(), strict=True)]
        for row in STUDY.rows("speed.csv")
    ]
    header = ["Numbers in a situation", "Median lookup", "95th percentile"]
    header += ["Time against scikit-learn", "Filling", "Opening", "File"]
    STUDY.write_table(header, rows, "speed.md")


if __name__ == "__main__":
    main(__doc__, run, draw)
