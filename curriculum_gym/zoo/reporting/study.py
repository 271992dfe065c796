"""The command that ``compare`` stored with a study, and that trains its runs again."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from curriculum_gym.zoo.storage.run_folder import STUDY, read_record
from curriculum_gym.zoo.storage.run_record import StudyRecord


def read_study(folder: Path | None, runs: Sequence[Path]) -> tuple[list[str], list[Path]]:
    """The command stored in ``folder`` if it makes just these runs, and the runs in its order."""
    if not (folder and (study := read_record(StudyRecord, folder / STUDY))):
        return [], list(runs)
    places = {os.path.abspath(folder / run): place for place, run in enumerate(study.runs)}
    is_ours = study.command[:2] == ["curriculum-gym", "compare"]
    is_whole = places.keys() == set(map(os.path.abspath, runs))
    ordered = sorted(runs, key=lambda run: places.get(os.path.abspath(run), len(places)))
    return study.command if is_ours and is_whole else [], ordered


def scored_as(command: Sequence[str], metric: str, threshold: float | None) -> str:
    """The command, with a report's metric and threshold in place of its own.

    >>> scored_as(["compare", "my env.yaml", "--threshold", "3", "--seeds", "5"], "success", None)
    "compare 'my env.yaml' --seeds 5 --metric success"
    """
    words = list(command)
    for option, value in [("--metric", metric), ("--threshold", threshold)]:
        if option in words:
            del words[words.index(option) : words.index(option) + 2]
        words += [option, str(value)] * (value not in (None, "return"))
    return shlex.join(words)
