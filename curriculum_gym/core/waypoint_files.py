"""Read waypoints and lists of tasks from CSV files."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Parameter, Task, check_task
from curriculum_gym.errors import CurriculumError, CurriculumWarning, located
from curriculum_gym.files.tables import read_table

# Ticks that were rounded, like 0, 33, 67, 100, still count as even.
_TICK_TOLERANCE = 0.01


def read_waypoints(path: str | PathLike[str]) -> dict[str, list[Any]]:
    """Return each parameter's column of values, in the order of the ``tick`` column, if any."""
    lines, columns = read_table(path)
    tick = next((name for name in columns if name.lower() == "tick"), "")
    ticks = columns.pop(tick, None)
    if not columns or len(lines) < 2:
        raise CurriculumError(
            f"{path} holds no waypoints. It needs a header of parameter names, then two or "
            "more rows of values."
        )
    order = _order_of(path, lines, ticks) if ticks else range(len(lines))
    return {name: [column[row] for row in order] for name, column in columns.items()}


def read_tasks(path: str | PathLike[str]) -> list[dict[str, Any]]:
    """Return a task for each row."""
    columns = read_table(path).columns
    if not columns:
        raise CurriculumError(
            f"{path} holds no tasks. It needs a header of parameter names, then a row of values "
            "for each task."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def check_rows(parameters: Sequence[Parameter], rows: Sequence[Mapping[str, Any]]) -> list[Task]:
    """The tasks of a table's rows. A column of text that is no parameter's labels the rows.

    >>> check_rows([Parameter("g", 1, 9, 1)], [{"G": 2}])
    [{'g': 2.0}]
    """
    known = {one.name for one in parameters}
    by_lower_case = {name.lower(): name for name in known}
    given = dict.fromkeys(name for row in rows for name in row)
    names: dict[str, str] = {}
    for name in given:
        meant = name if name in known else by_lower_case.get(str(name).lower(), name)
        # With two spellings of one name, the odd one is refused as unknown.
        names[name] = name if meant in given or meant in names.values() else meant
    # A misspelt name over a parameter's choices is a mistake, and no label.
    choices = {text for one in parameters if one.name not in names.values() for text in one.choices}
    for name in [name for name, meant in names.items() if meant not in known]:
        cells = [row[name] for row in rows if name in row]
        is_text = all(isinstance(cell, str) and cell not in choices for cell in cells)
        if is_text and not known.isdisjoint(names.values()):
            message = f"The column {name!r} names no parameter, so it is taken for labels."
            warnings.warn(message, CurriculumWarning, stacklevel=1)
            del names[name]
    tasks = []
    for number, row in enumerate(rows, start=1):
        with located(f"Task {number}"):
            tasks.append(check_task(parameters, {names[n]: row[n] for n in row if n in names}))
    return tasks


def _order_of(path: object, lines: list[int], column: list[Any]) -> list[int]:
    if isinstance(column[0], str):
        raise CurriculumError(f"{path}, line {lines[0]}: tick {column[0]!r:.60} is not a number.")
    order = np.argsort(column, kind="stable")
    ticks = np.array(column)[order]
    even = np.linspace(ticks[0], ticks[-1], len(ticks))
    is_off = abs(ticks - even) > _TICK_TOLERANCE * (ticks[-1] - ticks[0])
    is_off[1:] |= np.diff(ticks) == 0
    if is_off.any():
        row = int(is_off.argmax())
        raise CurriculumError(
            f"{path}, line {lines[order[row]]}: tick {ticks[row]:g} is out of step. Every leg of "
            "a path takes the same time, so add rows until the ticks rise evenly, or remove the "
            "tick column."
        )
    return order.tolist()
