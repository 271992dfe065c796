"""Find run folders and group them into arms: the runs that differ only in their seed.

A run folder may be someone else's, so only its YAML, JSON and CSV files are opened, and no name
in them is imported.
"""

import json
import math
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from curriculum_gym.core.task_sets import CRITERIA
from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import read_text, validate
from curriculum_gym.zoo.config.preset_files import RUN_KEYS
from curriculum_gym.zoo.reporting.formatting import metric_words
from curriculum_gym.zoo.reporting.history import History, read_history
from curriculum_gym.zoo.reporting.score_maps import Grid
from curriculum_gym.zoo.reporting.traces import is_usable
from curriculum_gym.zoo.storage.run_folder import (
    CONFIG,
    MAP_RECORD,
    MODEL,
    PROGRESS,
    SUMMARY,
    RunFolder,
    read_record,
)
from curriculum_gym.zoo.storage.run_record import MapRecord, Start
from curriculum_gym.zoo.storage.settings import flattened

# `compare` leaves this file in the folder of a run that failed.
ERROR_FILE = "error.txt"

_NOT_SETTINGS = ("name", "description", "seed", "format", "checkpoint_every", *RUN_KEYS)
_MAX_NAMED_DIFFERENCES = 3


class Summary(pydantic.BaseModel):
    """What a report uses of summary.json."""

    name: str
    seed: int = pydantic.Field(lt=2**128)
    steps: int = pydantic.Field(ge=0, lt=2**53)
    seconds: float = math.nan
    target: dict[str, float] = {}
    eval_return: float | None
    eval_discounted_return: float | None = None
    eval_success: float | None = None
    eval_worst_return: float | None = None
    eval_worst_success: float | None = None
    reached_target: bool | None = None
    stopped_at: dict[str, float] = {}
    obstacle: str = ""


@dataclass(frozen=True)
class Run:
    """One finished run."""

    path: Path
    note: str
    preset: dict[str, Any]  # its settings, under the dotted keys that --set takes
    settings: dict[str, Any]  # the same, in the form in which runs are compared
    versions: dict[str, str]
    summary: Summary
    history: History
    grid: Grid  # what `eval --grid` scored, unless that was another model than the last
    is_plain: bool  # whether it had these settings all along, and began from scratch

    def score(self, metric: str) -> float:
        """Its final score on the target tasks, or NaN if it has none."""
        score = getattr(self.summary, f"eval_{self.history.stored_name(metric)}")
        return math.nan if score is None else score


class Arm(NamedTuple):
    """Runs of one configuration, in the order of their seeds."""

    name: str
    runs: list[Run]


class LeftOut(NamedTuple):
    """A run that the statistics do not count, and why."""

    path: Path
    reason: str


def flat_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """What in a preset's data shapes training, apart from the seed, under dotted keys.

    >>> flat_settings({"name": "a", "seed": 1, "env": {"id": "Ant-v5", "task": {}}, "steps": 9})
    {'env.id': 'Ant-v5', 'steps': 9}
    """
    settings = flattened({key: config[key] for key in config if key not in _NOT_SETTINGS})
    return {key: value for key, value in settings.items() if value is not None and value != []}


def find_run_folders(paths: Sequence[Path]) -> list[Path]:
    """The run folders at or below ``paths``, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise CurriculumError(f"{path} is not a folder. Name run folders, or their parent.")
        below = []
        for folder, subfolders, files in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if ERROR_FILE in files or (CONFIG in files and (PROGRESS in files or SUMMARY in files)):
                below.append(Path(folder))
                subfolders.clear()
        if not below:
            raise CurriculumError(
                f"{path} holds no run. Name a folder that 'train' or 'compare' wrote, or the "
                "output_dir of a trainer that had a PromptCurriculum's callback."
            )
        for run_folder in below:
            found.setdefault(run_folder.resolve(), run_folder)
    return list(found.values())


def read_arms(folders: Sequence[Path], metric: str) -> tuple[list[Arm], list[LeftOut]]:
    """Group the finished runs, in order of appearance, and say why any other is left out."""
    groups: dict[str, dict[int, Run]] = defaultdict(dict)
    left_out = []
    for folder in folders:
        try:
            run = _read_run(folder)
            _check_scored(run, metric)
            by_seed = groups[json.dumps([run.summary.name, _as_text(run.settings)], sort_keys=True)]
            if (twin := by_seed.setdefault(run.summary.seed, run)) is not run:
                raise CurriculumError(f"It repeats the settings and seed of {twin.path.name}.")
        except CurriculumError as error:
            left_out.append(LeftOut(folder, str(error)))
        except OSError as error:
            left_out.append(LeftOut(folder, f"It cannot be read: {error.strerror}."))
    arms = [[by_seed[seed] for seed in sorted(by_seed)] for by_seed in groups.values()]
    return list(map(Arm, _names([runs[0] for runs in arms]), arms)), left_out


def differing_keys(runs: Sequence[Run]) -> list[str]:
    """The settings that are not the same in all of these runs."""
    texts = [_as_text(run.settings) for run in runs]
    keys = dict.fromkeys(key for settings in texts for key in settings)
    return [key for key in keys if any(one.get(key) != texts[0].get(key) for one in texts)]


def _as_text(settings: Mapping[str, Any]) -> dict[str, str]:
    """As text, since settings may hold NaN, which equals nothing, or keys that do not sort."""
    return {key: repr(value) for key, value in settings.items()}


def _read_run(path: Path) -> Run:
    folder = RunFolder(path)
    if not folder.is_finished:
        error = path / ERROR_FILE
        # Its text goes into the page, so a link to a file elsewhere is not followed.
        if error.is_file() and not error.is_symlink():
            raise CurriculumError(f"It failed: {read_text(error).strip():.500}")
        resume = f"curriculum-gym train {shlex.quote(str(path))} --resume"
        raise CurriculumError(f"It has not finished. Go on with: {resume}")
    summary = validate(Summary, folder.summary(), SUMMARY)
    config, history = folder.config(), read_history(folder)
    changes = _changes_of_course(history.record.starts)
    return Run(
        path=path,
        note=str(config.get("description") or ""),
        preset=flat_settings(config),
        settings=_comparable(config) | changes,
        versions={key: str(value) for key, value in flattened(config["versions"]).items()},
        summary=summary,
        history=history,
        grid=_final_grid(folder, summary),
        is_plain=not changes,
    )


def _final_grid(folder: RunFolder, summary: Summary) -> Grid:
    undated = MapRecord(model=MODEL, steps=summary.steps)  # Release 0.1 wrote no map.json.
    about = read_record(MapRecord, folder.path / MAP_RECORD) or undated
    is_final = (about.model, about.steps) == (MODEL, summary.steps)
    return Grid(folder.map() if is_final else {}, about.fixed, about.episodes)


def _comparable(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, less what only spells them differently: a list of one teacher, or 6.0 for 6."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        return int(value) if isinstance(value, float) and value.is_integer() else value

    teachers = config.get("curriculum")
    if isinstance(teachers, list) and len(teachers) == 1:
        config = {**config, "curriculum": teachers[0]}
    return {key: plain(value) for key, value in flat_settings(config).items()}


def _changes_of_course(starts: Sequence[Start]) -> dict[str, str]:
    """What sets a run apart from one that had its final settings all along, and from scratch."""
    changes = {
        f"{key} until resumed": str(old)
        for start in reversed(starts)
        for key, (old, _) in start.changes.items()
        if key not in _NOT_SETTINGS
    }
    if any(start.source for start in starts):
        changes["first weights"] = "another run's"
    return changes


def _check_scored(run: Run, metric: str) -> None:
    if is_usable(run.score(metric)):
        return
    others = [other for other in CRITERIA[:3] if is_usable(run.score(other))]
    unjudged = "Its env reports none, and it was trained with no eval.success or eval.min_return. "
    cause = unjudged if "success" in metric and others and "success" not in others else ""
    fix = f"Choose --metric {' or '.join(others)}." if others else "Its scores are not numbers."
    raise CurriculumError(f"It has no final {metric_words(metric)}. {cause}{fix}")


def _names(firsts: Sequence[Run]) -> list[str]:
    """Each run's name and, if other arms share it, the settings that set this one apart."""
    by_name = defaultdict(list)
    for run in firsts:
        by_name[run.summary.name].append(run)
    labels = {}
    for name, namesakes in by_name.items():
        keys = differing_keys(namesakes)
        for number, run in enumerate(namesakes, start=1):
            marks = [f"{key}={run.settings.get(key, 'default')}" for key in keys]
            if len(keys) > _MAX_NAMED_DIFFERENCES:
                marks = [f"#{number}"]
            labels[run.path] = " ".join([name, *marks])
    return [labels[run.path] for run in firsts]
