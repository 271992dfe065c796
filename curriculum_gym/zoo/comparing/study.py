"""The record of a study: the command that reproduces it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from curriculum_gym.zoo.comparing.plan import Job
from curriculum_gym.zoo.storage.run_folder import STUDY, RunFolder
from curriculum_gym.zoo.storage.run_record import StudyRecord


def compare_command(sources: Sequence[str], flags: Mapping[str, object]) -> list[str]:
    """The words of a ``compare`` command, with each path relative to the current folder.

    >>> compare_command(["gate-gated"], {"--baselines": True, "--set": ["a=1", "b=2"], "-x": None})
    ['curriculum-gym', 'compare', 'gate-gated', '--baselines', '--set', 'a=1', '--set', 'b=2']
    """
    words = ["curriculum-gym", "compare", *map(_relative, sources)]
    for flag, given in flags.items():
        for value in given if isinstance(given, list) else [given] if given else []:
            words += [flag] if value is True else [flag, _with_relative_paths(str(value))]
    return words


def write_study(out: Path, command: Sequence[str], jobs: Sequence[Job]) -> None:
    """Record the command, and the run folders that it makes."""
    runs = [job.folder.relative_to(out).as_posix() for job in jobs]
    RunFolder(out).write_record(STUDY, StudyRecord(command=list(command), runs=runs))


def _with_relative_paths(setting: str) -> str:
    """A value is a whole path, which may hold spaces, or else YAML with paths among its words."""
    key, equals, value = setting.partition("=")
    whole = _relative(value)
    words = re.sub(r"""[^\s,=\[\]{}'"]+""", lambda word: _relative(word[0]), value)
    return key + equals + (whole if whole != value else words)


def _relative(text: str) -> str:
    if not os.path.isabs(text) or not any(
        os.path.exists(text + end) for end in ("", ".yaml", ".yml")
    ):
        return text
    try:
        path = Path(os.path.relpath(text))
    except ValueError:  # Windows has no way from one drive to another.
        return text
    # A bare word would be taken for a shipped preset, or for no file at all.
    return path.as_posix() if path.suffix or len(path.parts) > 1 else f"./{path}"
