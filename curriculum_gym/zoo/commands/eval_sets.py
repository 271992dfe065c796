"""Read which tasks ``eval`` is to score, and give out the score on each."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curriculum_gym.core import task_sets
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.errors import CurriculumError, located, unknown
from curriculum_gym.files import as_path
from curriculum_gym.zoo.config.pairs import split_pairs
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.csv_files import as_csv
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.run_record import MapRecord
from curriculum_gym.zoo.storage.writing import ELSEWHERE, writing

if TYPE_CHECKING:
    from curriculum_gym.callbacks.episodes import TaskScore

_OUTCOMES = ("return", "success")
_MOST_PRINTED = 30


def chosen_spec(
    folder: RunFolder, grid: Sequence[str] | None, on: str | None, held_out: int | None
) -> dict[str, Any] | None:
    """The set that the flags describe. A mistake is refused here, before torch loads."""
    flags = {"--grid": grid, "--on": on, "--held-out": held_out}
    given = [flag for flag, value in flags.items() if value]
    if len(given) > 1:
        raise CurriculumError(f"{' and '.join(given)} each choose the tasks. Keep one.")
    if not given:
        return None
    parameters = folder.record().parameters
    with located(given[0]):
        described = {"grid": _axes(grid)} if grid else {"held_out": held_out}
        spec = task_sets.checked_spec(_named_set(folder, on) if on else described)
        if parameters:
            chosen = task_sets.build_set(spec, parameters, [{}], episodes=1)
            if "tasks" in spec:
                spec["tasks"] = chosen.tasks  # Or a column of labels would be reported twice.
    return spec


def _axes(flags: Sequence[str]) -> dict[str, str]:
    axes: dict[str, str] = {}
    for text in flags:
        for name, values in split_pairs("It", text, "mass=0.5:2:8 or g=1,2,3"):
            if name in axes:
                raise CurriculumError(f"It gives {name} twice. Keep one.")
            axes[name] = values
    return axes


def _named_set(folder: RunFolder, name: str) -> Any:
    sets = (folder.config().get("eval") or {}).get("sets") or {}
    if name in sets:
        return sets[name]
    if Path(name).suffix or os.path.exists(name):
        return as_path(name)
    raise unknown("set", name, sets)


def check_writable(out: Path) -> None:
    """Refuse a folder that cannot take the map, before the time is spent."""
    with writing(out, ELSEWHERE):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()


def write_map(
    folder: RunFolder, scores: "Sequence[TaskScore]", names: Sequence[str], out: Path, file: Path
) -> dict[str, str]:
    """Write the map of the model in ``file``: its table, its picture and what it is a map of."""
    from curriculum_gym.callbacks.episodes import shared_values
    from curriculum_gym.zoo.reporting.run_plot import plot_map
    from curriculum_gym.zoo.storage.model_files import saved_attribute

    swept = [f"task/{name}" if name in _OUTCOMES else name for name in names]
    rows = [[*map(one.task.get, names), *map(one.means.get, _OUTCOMES)] for one in scores]
    about = MapRecord(
        model=file.name,
        steps=saved_attribute(file, "num_timesteps"),
        episodes=min(one.episodes for one in scores),
        fixed=shared_values([one.task for one in scores]),
    )
    table, picture = out / run_folder.MAP, out / run_folder.MAP_PLOT
    columns = dict(zip([*swept, *_OUTCOMES], np.array(rows, dtype=float).T, strict=True))
    with writing(out, ELSEWHERE):
        # In this order, a kill cannot leave one model's table under another's record.
        table.unlink(missing_ok=True)
        RunFolder(out).write_record(run_folder.MAP_RECORD, about)
        RunFolder(out).write_text(table.name, as_csv([columns, *rows]))
        plot_map(folder, columns, swept, picture)
    return {"table": str(table), "map": str(picture)}


def with_names(task: Mapping[str, float], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """The task as one would type it, with each choice that has a name by that name."""
    names = {
        one.name: one.choices[int(task[one.name])]
        for one in parameters
        if one.choices and one.name in task
    }
    return {**task, **{key: name for key, name in names.items() if isinstance(name, str)}}


def print_scores(scores: "Sequence[TaskScore]", parameters: Sequence[Parameter]) -> None:
    """Print the score on each task, if there are several and they fit on a screen."""
    if not 1 < len(scores) <= _MOST_PRINTED:
        return
    names = [name for name in scores[0].task if len({one.task.get(name) for one in scores}) > 1]
    if not names:
        return
    outcomes = [name for name in _OUTCOMES if name in scores[0].means]
    table = Table(box=None, padding=(0, 2))
    for name in (*names, *outcomes):
        table.add_column(Text(name), justify="right")
    for one in scores:
        values = with_names(one.task, parameters)
        cells = [values.get(name, "") for name in names]
        task = [Text(cell if isinstance(cell, str) else f"{cell:.10g}") for cell in cells]
        table.add_row(*task, *(f"{one.means.get(name, np.nan):.4g}" for name in outcomes))
    Console().print(table, "")
