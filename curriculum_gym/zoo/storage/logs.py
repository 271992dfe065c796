"""A run's logs, which can be wound back to a checkpoint."""

import csv
import itertools
import time
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import KVWriter, TensorBoardOutputFormat, filter_excluded_keys
from torch.utils.tensorboard import SummaryWriter

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.storage.csv_files import as_csv
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.writing import writing


class ProgressFile(KVWriter):
    """progress.csv. SB3's own writer empties the file, and rewrites it in place for a new key.

    Args:
        file: The file.
        rows: How many of the rows in it to keep.
    """

    def __init__(self, file: Path, rows: int = 0) -> None:
        self.file = file
        self.rows = rows if file.is_file() else 0
        self._keys: list[str] = []
        self._rewrite([])

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        values = filter_excluded_keys(key_values, key_excluded, "csv")
        if new_keys := sorted(values.keys() - set(self._keys)):
            self._rewrite(new_keys)
        with writing(self.file.parent), self.file.open("a", newline="", encoding="utf-8") as stream:
            stream.write(as_csv([map(values.get, self._keys)]))
        self.rows += 1

    def close(self) -> None:
        """Nothing is held open between rows."""

    def _rewrite(self, new_keys: list[str]) -> None:
        """Keep the rows that count, and give them an empty cell under each new key."""
        rows: list[list[str]] = []
        if self.rows:
            with self.file.open(newline="", encoding="utf-8", errors="replace") as stream:
                reader = csv.reader(stream)
                self._keys, rows = next(reader, []), list(itertools.islice(reader, self.rows))
        if len(rows) < self.rows:
            raise CurriculumError(
                f"{self.file} has {len(rows)} of the {self.rows} rows that the checkpoint counts. "
                "Restore the file, or delete it to go on without the earlier rows."
            )
        self._keys += new_keys
        padded = [row + [""] * (len(self._keys) - len(row)) for row in rows]
        RunFolder(self.file.parent).write_text(self.file.name, as_csv([self._keys, *padded]))


class TensorBoardFiles(TensorBoardOutputFormat):
    """TensorBoard events. Those that an earlier process logged after ``steps`` are hidden."""

    def __init__(self, folder: Path, steps: int) -> None:
        # TensorBoard orders a run's files by name, and a name tells the time only to the second.
        if any(folder.glob(f"events.out.tfevents.{int(time.time()):010d}.*")):
            time.sleep(1)
        self._folder = folder
        with writing(folder):
            # A run that starts again from nothing also logs step 0 again.
            self.writer = SummaryWriter(str(folder), purge_step=steps + 1 if steps else 0)
        self._is_closed = False

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        with writing(self._folder):
            super().write(key_values, key_excluded, step)

    def add_picture(self, tag: str, pixels: np.ndarray, step: int) -> None:
        """Log an image ``[H, W, 3]``."""
        with writing(self._folder):
            self.writer.add_image(tag, pixels, step, dataformats="HWC")

    def close(self) -> None:
        with writing(self._folder):
            super().close()
