"""The layout of taught.csv and scores.csv, whose rows are tasks and how the agent did on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curriculum_gym.zoo.storage.csv_files import Columns, as_columns, read_rows

# A parameter may itself be called "length" or "steps".
_TASK = "task/"
OUTCOMES = ("return", "success", "length")


class TaskTable(NamedTuple):
    """Tasks and their outcomes, as arrays of one length.

    Attributes:
        steps: The timesteps of training at which each row was measured.
        tasks: The values of each parameter, but for one that no row fixes, such as a drawn level.
        returns: The mean raw return.
        successes: The share of successes, or NaN if nothing judges success.
        lengths: The mean episode length.
        episodes: The episodes that the means are over.
    """

    steps: np.ndarray
    tasks: dict[str, np.ndarray]
    returns: np.ndarray
    successes: np.ndarray
    lengths: np.ndarray
    episodes: np.ndarray


def taught_header(names: Sequence[str]) -> list[str]:
    """The columns of taught.csv, for an env with these parameters."""
    return ["steps", *(_TASK + name for name in names), *OUTCOMES]


def scores_header(names: Sequence[str]) -> list[str]:
    """The columns of scores.csv."""
    return ["set", *taught_header(names), "episodes"]


def read_taught(file: Path) -> TaskTable:
    """taught.csv, or a table with no rows."""
    return _as_table(as_columns(*read_rows(file, taught_header([]))))


def read_scores(file: Path) -> dict[str, TaskTable]:
    """scores.csv, as a table for each set."""
    header, rows = read_rows(file, scores_header([]))
    by_set = defaultdict(list)
    for row in rows:
        by_set[row[header.index("set")]].append(row)
    return {name: _as_table(as_columns(header, own)) for name, own in by_set.items()}


def _as_table(columns: Mapping[str, np.ndarray]) -> TaskTable:
    steps = columns.get("steps", np.empty(0))
    tasks: Columns = {
        name.removeprefix(_TASK): values
        for name, values in columns.items()
        if name.startswith(_TASK) and not (values.size and np.isnan(values).all())
    }
    returns, successes, lengths = (columns.get(name, np.empty(0)) for name in OUTCOMES)
    episodes = columns.get("episodes", np.ones_like(steps))
    return TaskTable(steps, tasks, returns, successes, lengths, episodes)
