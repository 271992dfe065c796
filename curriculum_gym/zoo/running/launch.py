"""What one ``train`` command is to do, and how it is written into the run."""

import datetime
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.storage import run_folder, run_record
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.run_record import Changes, RunRecord, Start


@dataclass(frozen=True)
class Launch:
    """A checked preset, and the locked folder in which it trains.

    Attributes:
        preset: The settings.
        folder: The run's folder.
        overrides: All the overrides that went into the settings.
        changes: How the settings differ from those that the run has had so far.
        source: The model whose weights a new run starts with.
        threads: Torch's threads.
        command: The command line.
    """

    preset: Preset
    folder: RunFolder
    overrides: Mapping[str, Any]
    changes: Changes
    source: Path | None
    threads: int
    command: str

    @property
    def first_weights(self) -> Path | None:
        """The source or, in a run that has already begun, the copy that it keeps."""
        kept = self.folder.path / run_folder.START_MODEL
        return self.source or (kept if kept.exists() else None)

    def write(self, record: RunRecord, step: int) -> None:
        """Record this start, with the parameters, teachers and targets in ``record``."""
        folder, starts = self.folder, self.folder.record().starts
        # First, so that no run exists without the weights that it is to start with.
        if self.source:
            folder.copy_model(self.source, run_folder.START_MODEL)
        if not folder.holds_run:
            folder.write_config(self.preset, self.overrides)
        source = None if starts else self.first_weights
        start = Start(
            date=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            command=self.command,
            versions=run_record.versions(),
            step=step,
            changes=self.changes,
            source=str(source) if source else None,
        )
        record.starts = [*starts, start]
        folder.write_record(run_folder.RECORD, record)
        # Last, so that no change takes effect unrecorded.
        if self.changes:
            folder.write_config(self.preset, self.overrides)
        folder.mark_as_own()


def command_line(preset: object, overrides: Mapping[str, Any], flags: Mapping[str, object]) -> str:
    """The ``train`` command with these arguments. A flag that is None or False is left out.

    >>> command_line("gate-gated", {"seed": 1, "algorithm.net": [8, 8]}, {"--resume": True})
    "curriculum-gym train gate-gated --seed 1 --set 'algorithm.net=[8, 8]' --resume"
    """
    words = ["curriculum-gym", "train", str(preset)]
    for key, value in overrides.items():
        text = json.dumps(value, ensure_ascii=False)
        words += [f"--{key}", text] if key in ("seed", "steps") else ["--set", f"{key}={text}"]
    for flag, value in flags.items():
        if value:
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)
