"""A run's folder: what it holds, and how it is read. Nothing here loads torch or a pickle."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import filelock
import pydantic

from curriculum_gym.atomic import copy_file, replacing
from curriculum_gym.errors import CurriculumError, check_format
from curriculum_gym.files import read_text, read_yaml, validate
from curriculum_gym.files.validation import Model
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.config.migration import with_spaces_of
from curriculum_gym.zoo.config.preset import FORMAT, Preset
from curriculum_gym.zoo.config.preset_files import stored_preset
from curriculum_gym.zoo.config.used_files import FILES, as_stored, keep_copies
from curriculum_gym.zoo.storage import run_record
from curriculum_gym.zoo.storage.csv_files import Columns, as_columns, as_csv, read_rows
from curriculum_gym.zoo.storage.run_record import Changes, RunRecord
from curriculum_gym.zoo.storage.settings import describe_changes, flattened, to_yaml
from curriculum_gym.zoo.storage.task_tables import TaskTable, read_scores, read_taught
from curriculum_gym.zoo.storage.writing import writing

CONFIG = "config.yaml"
SUMMARY = "summary.json"
PROGRESS = "progress.csv"
EVALUATIONS = "evaluations.csv"
RECORD = "run.json"
TAUGHT, SCORES = "taught.csv", "scores.csv"
MAP, MAP_PLOT, MAP_RECORD = "map.csv", "map.png", "map.json"
MODEL, NORMALIZER = "model.zip", "normalizer.npz"
BEST_MODEL, BEST_NORMALIZER = "best_model.zip", "best_normalizer.npz"
START_MODEL = "start_model.zip"
PLOT = "training.png"
STUDY = "study.json"
CHECKPOINTS = "checkpoints"

_LOGS = (PROGRESS, EVALUATIONS, TAUGHT, SCORES)
_RUN_FILES = (CONFIG, RECORD, SUMMARY, *_LOGS, MODEL, BEST_MODEL, NORMALIZER, CHECKPOINTS)
_LOCK = ".lock"
_MAX_JSON_BYTES = 50_000_000
# These do not change what is learnt, so they may differ on resuming.
_FREE_KEYS = ("name", "description", "checkpoint_every")
_HEADER = "# To repeat this run: curriculum-gym train config.yaml --out ANOTHER_FOLDER\n"
_CHANGED_HEADER = f"# The latest settings. To repeat this run, give the commands in {RECORD}.\n"


class FolderInUse(CurriculumError):
    """Another process holds a run folder's lock."""


class RunFolder:
    """The files that ``train`` leaves in ``path``."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)

    @property
    def holds_run(self) -> bool:
        """Whether training here would overwrite anything."""
        return any(os.path.exists(self.path / name) for name in _RUN_FILES)

    @property
    def is_finished(self) -> bool:
        """Whether the run reached its last step. The summary is the last file written."""
        return (self.path / SUMMARY).is_file()

    def config(self) -> dict[str, Any]:
        """config.yaml as plain data. None of the classes that it names is imported."""
        file = self.path / CONFIG
        config = read_yaml(file) if file.is_file() else None
        if not isinstance(config, dict) or "versions" not in config:
            inside = [*self.path.glob(f"*/{CONFIG}"), *self.path.glob(f"*/*/{CONFIG}")]
            fix = f"one inside it, like {min(inside).parent}" if inside else "train's --out folder"
            raise CurriculumError(
                f"{self.path} is not a run folder, as it has no {CONFIG} written by train. "
                f"Name {fix}."
            )
        check_format(file, config.get("format"), FORMAT)
        return config

    def preset(self) -> Preset:
        """The preset that the run was trained with."""
        return stored_preset(self.config(), self.path)

    def check_trust(self) -> None:
        """Refuse settings that name code which this user has neither trained with nor trusted."""
        trust.check(self.path / CONFIG, self.config())

    def mark_as_own(self) -> None:
        """Trust the settings, which this user has trained with. A read-only home stops nothing."""
        with suppress(CurriculumError):
            trust.grant(self.path / CONFIG, self.config())

    def summary(self) -> dict[str, Any]:
        """The finished run's results."""
        file = self.path / SUMMARY
        if not self.is_finished:
            raise CurriculumError(f"{self.path} has no {SUMMARY}. Finish it with train --resume.")
        return _read_json(file, FORMAT)

    def record(self) -> RunRecord:
        """The env's parameters, the targets, and the command, date and versions of each start."""
        return read_record(RunRecord, self.path / RECORD) or RunRecord()

    def progress(self) -> Columns:
        """The columns of progress.csv, with NaN where a row has no number."""
        return as_columns(*read_rows(self.path / PROGRESS, ["time/total_timesteps"]))

    def evaluations(self) -> Columns:
        """The columns of evaluations.csv."""
        return as_columns(*read_rows(self.path / EVALUATIONS, ["steps", "return"]))

    def taught(self) -> TaskTable:
        """An even sample of the training episodes: the task that each ran under, and its end."""
        return read_taught(self.path / TAUGHT)

    def scores(self) -> dict[str, TaskTable]:
        """For each set of tasks, the score on each task at each evaluation."""
        return read_scores(self.path / SCORES)

    def map(self) -> Columns:
        """The columns of map.csv, which ``eval --grid`` writes."""
        return as_columns(*read_rows(self.path / MAP, ["return", "success"]))

    def steps_saved(self) -> int:
        """The timesteps behind the last model or, in an unfinished run, the newest checkpoint."""
        if self.is_finished:
            return int(self.summary()["steps"])
        saved = (self.path / CHECKPOINTS).glob("step-" + "[0-9]" * 12)
        return max((int(path.name.removeprefix("step-")) for path in saved), default=0)

    def differences(self, preset: Preset) -> Changes:
        """The run's value and ``preset``'s, for each setting in which they differ."""
        own = self.preset()
        saved, given = _comparable(own), _comparable(with_spaces_of(own, preset))
        return {
            key: (saved.get(key), given.get(key))
            for key in saved | given
            if key not in _FREE_KEYS and saved.get(key) != given.get(key)
        }

    def check_same(self, preset: Preset) -> None:
        """Refuse to go on with ``preset`` if the run here began with another."""
        if differences := self.differences(preset):
            raise CurriculumError(
                f"{self.path} was started with other settings: {describe_changes(differences)}. "
                "Resume with the same settings, or choose another folder with --out."
            )

    def write_config(self, preset: Preset, overrides: Mapping[str, Any]) -> None:
        """Record the resolved preset, the files and overrides that went into it, and versions."""
        extras = {"overrides": dict(overrides), "versions": run_record.versions()}
        is_plain = not (self.holds_run or (self.path / START_MODEL).exists())
        header = _HEADER if is_plain else _CHANGED_HEADER
        stored = as_stored(preset.to_data())
        with writing(self.path):
            keep_copies(stored, self.path)
        self.write_text(CONFIG, header + to_yaml(stored | extras))

    def write_text(self, name: str, text: str) -> None:
        """Replace one of the files in a single step."""
        with writing(self.path), replacing(self.path / name) as partial:
            partial.write_text(text, encoding="utf-8", newline="")

    def write_record(self, name: str, record: pydantic.BaseModel) -> None:
        """Replace one of the JSON files that `run_record` describes."""
        self.write_text(name, record.model_dump_json(indent=2) + "\n")

    def copy_model(self, model: Path, name: str) -> None:
        """Keep a copy of a model and of its normaliser. The zip appears last."""
        statistics, copy = normalizer_of(model), self.path / name
        with writing(self.path):
            if statistics.exists():
                copy_file(statistics, normalizer_of(copy))
            else:
                normalizer_of(copy).unlink(missing_ok=True)
            copy_file(model, copy)

    def append_rows(self, name: str, header: list[str], rows: list[list[Any]]) -> None:
        """Add rows to a CSV file, which gets the header if it is new."""
        file = self.path / name
        text = as_csv(rows if file.exists() else [header, *rows])
        with writing(self.path), file.open("a", encoding="utf-8", newline="") as stream:
            stream.write(text)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, and keep other processes out. The lock dies with its process.

        A folder that this made is removed afterwards, if nothing was put in it.
        """
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        with writing(self.path):
            made = [path for path in (self.path, *self.path.parents) if not os.path.exists(path)]
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise FolderInUse(
                    f"Another process is training in {self.path}. Wait for it to end, or choose "
                    "another folder with --out."
                ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and the release removes it there.
                if not self.holds_run:
                    (self.path / _LOCK).unlink()
            lock.release()
            with suppress(OSError):
                for path in made:
                    path.rmdir()


def normalizer_of(model: Path) -> Path:
    """Where the statistics that go with a saved model are.

    >>> normalizer_of(Path("best_model.zip")).name
    'best_normalizer.npz'
    """
    is_ours = re.fullmatch(r"(best_|start_)?model(_at_\d+)?", model.stem)
    stem = model.stem if is_ours else "model"
    return model.with_name(stem.replace("model", "normalizer") + ".npz")


def model_file(run: Path, best: bool = False) -> Path:
    """The last or the best model of a run folder; or ``run`` itself, if it is a file."""
    if not os.path.exists(run):
        raise CurriculumError(f"There is no {run}. Name a folder that train has written.")
    if run.is_file():
        return run
    file = run / (BEST_MODEL if best else MODEL)
    if not file.exists() and (run / BEST_MODEL).exists():
        raise CurriculumError(
            f"{run} has no {file.name}, as it has not finished. Finish it with train --resume, or "
            f"name {run / BEST_MODEL} (eval takes --best)."
        )
    if not file.exists():
        raise CurriculumError(f"There is no {file}. Finish the run, or check the path.")
    return file


def _comparable(preset: Preset) -> dict[str, Any]:
    """The settings by dotted key, with each file under a name that its contents decide."""
    return flattened({key: one for key, one in as_stored(preset.to_data()).items() if key != FILES})


def read_record(model: type[Model], file: Path) -> Model | None:
    """The contents of one of the JSON files that `run_record` describes, if there is the file."""
    return validate(model, _read_json(file, run_record.FORMAT), file) if file.is_file() else None


def _read_json(file: Path, readable_format: int) -> dict[str, Any]:
    text = read_text(file, _MAX_JSON_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CurriculumError(f"{file} is damaged ({error}). Copy it again.") from None
    if not isinstance(data, dict):
        raise CurriculumError(f"{file} is damaged (it holds no JSON object). Copy it again.")
    check_format(file, data.get("format"), readable_format)
    return data
