"""Where prompts come from: a function of the task, or the rows of a dataset."""

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import SEED, Parameter, Task
from curriculum_gym.errors import CurriculumError, check_number, unknown
from curriculum_gym.language.rewards import prompt_text

Row = Mapping[str, Any]
Make = Callable[[dict[str, float], np.random.Generator], Row]

MOST_LEVELS = 20


class Source:
    """Makes the row of a task.

    Attributes:
        parameters: What a teacher may move.
        identity: Plain data that tells it from sources on which a saved state would be wrong.
        score: Gives the reward of a completion's text, for its row and task, if the source can.
    """

    parameters: Sequence[Parameter]
    identity: Any = None
    score: Callable[[str, Row, Task], float] | None = None

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        """A row of this task."""
        raise NotImplementedError


class Made(Source):
    """Rows that a user's function makes."""

    def __init__(self, parameters: Sequence[Parameter], make: Make) -> None:
        self.parameters, self._make = _checked(parameters), make

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        return self._make(dict(task), rng)


class Rows(Source):
    """A dataset's rows. Each is a task, numbered under the name that `LevelReplay` expects.

    Attributes:
        kept: The rows for training, which are those not held out.
    """

    def __init__(self, data: Any) -> None:
        self.data = data
        self._shuffled = np.random.default_rng(0).permutation(len(data))
        self._keep(np.arange(len(data)))

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        return self.data[int(self.kept[int(task[SEED])])]

    @property
    def identity(self) -> Any:
        """The numbers of rows and of those for training, and a checksum."""
        return [len(self.data), len(self.kept), self._checksum]

    def hold_out(self, count: int) -> list[tuple[Task, Row]]:
        """Keep so many rows from training, and give them with their tasks."""
        if count >= len(self.data):
            raise CurriculumError(
                f"Holding out {count:,} of the {len(self.data):,} rows would leave none to train "
                "on. Ask for fewer."
            )
        if len(self.data) - count < len(self.kept):
            self._keep(np.sort(self._shuffled[count:]))
        return [(self._task_of(row), self.data[row]) for row in self._shuffled[:count].tolist()]

    def _keep(self, rows: np.ndarray) -> None:
        self.kept = rows
        self.parameters = [Parameter(SEED, 0, len(rows) - 1, 0, integer=True)]

    def _task_of(self, row: int) -> Task:
        return {}

    @functools.cached_property
    def _checksum(self) -> int:
        checksum = 0
        for prompt in read_column(self.data, "prompt"):
            checksum = zlib.crc32(f"{prompt_text(prompt)}\0".encode(errors="replace"), checksum)
        return checksum


class RowsByDifficulty(Rows):
    """A task is a value of ``column``, and its prompts are the rows near that value."""

    def __init__(self, data: Any, column: str) -> None:
        self._column, self._values = column, _numbers(data, column)
        low, high = float(self._values.min()), float(self._values.max())
        whole = bool((self._values % 1 == 0).all())
        self.parameters = [Parameter(column, low, high, high, integer=whole)]
        super().__init__(data)

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        ranked = self._ranked
        level = self._levels[np.abs(self._levels - task[self._column]).argmin()]
        first, end = np.searchsorted(ranked, level), np.searchsorted(ranked, level, side="right")
        # A column of scores would give each task a single row, to be learnt by heart.
        margin = 0 if len(self._levels) <= MOST_LEVELS else len(ranked) // (2 * MOST_LEVELS)
        rank = rng.integers(max(first - margin, 0), min(end + margin, len(ranked)))
        return self.data[int(self.kept[rank])]

    @property
    def identity(self) -> Any:
        """The rows', and a checksum of their difficulties."""
        return [*super().identity, zlib.crc32(self._values.astype("<f8").tobytes())]

    def _keep(self, rows: np.ndarray) -> None:
        self.kept = rows[np.argsort(self._values[rows], kind="stable")]
        self._ranked = self._values[self.kept]
        self._levels = np.unique(self._ranked)

    def _task_of(self, row: int) -> Task:
        return {self._column: self.parameters[0].check(self._values[row])}


def choose_source(
    parameters: Sequence[Parameter], make: Make | None, data: Any, difficulty: str | None
) -> Source:
    """The source that `PromptCurriculum`'s arguments describe."""
    if data is None:
        if not callable(make) or difficulty is not None:
            raise CurriculumError(
                "Say where prompts come from: parameters=[...] with make=lambda task, rng: "
                "{'prompt': ...}, or data=dataset, with or without difficulty='column'."
            )
        return Made(parameters, make)
    if make is not None or parameters:
        raise CurriculumError(
            "Give either data=, or parameters= with make=. A dataset brings its own parameter."
        )
    if isinstance(data, str | Mapping) or not hasattr(data, "__len__") or hasattr(data, "iloc"):
        raise CurriculumError(
            f"data must be a Dataset or a list of rows, not a {type(data).__name__}. Pick one "
            "split, as in load_dataset(name, split='train'), and do not stream it. Of a DataFrame, "
            "give frame.to_dict('records')."
        )
    if len(data) == 0:
        raise CurriculumError("data has no rows.")
    if not isinstance(data[0], Mapping):
        raise CurriculumError(f"A row of data must be like {{'prompt': ...}}, not {data[0]!r}.")
    return Rows(data) if difficulty is None else RowsByDifficulty(data, difficulty)


def read_column(data: Any, name: str) -> Sequence[Any]:
    """One column's cells."""
    if name not in data[0]:
        raise unknown("column", name, data[0])
    # Reading a Dataset row by row would decode every column of it.
    is_stored = hasattr(data, "column_names") and data.format["type"] != "custom"
    return data[name][:] if is_stored else [row.get(name) for row in data]


def _numbers(data: Any, column: str) -> np.ndarray:
    cells = read_column(data, column)
    try:
        values = np.array([check_number(f"row {i}", cell) for i, cell in enumerate(cells)])
    except CurriculumError as error:
        raise CurriculumError(
            f"In the column {column!r}, {error} Map the column to numbers, or filter such rows out."
        ) from None
    if values.min() == values.max():
        raise CurriculumError(
            f"Every row has {column} = {values[0]:g}, so there is nothing to order. Choose another "
            "column, or leave difficulty out and use PromptSelector."
        )
    return values


def _checked(parameters: Sequence[Parameter]) -> list[Parameter]:
    given = list(parameters) if isinstance(parameters, Sequence) else [parameters]
    if not given or not all(isinstance(parameter, Parameter) for parameter in given):
        raise CurriculumError(
            "parameters must be like [Parameter('length', 1, 12, 12, integer=True)], "
            f"not {parameters!r}."
        )
    for parameter in given:
        if parameter.kind != "dynamics":
            raise CurriculumError(
                f"{parameter.name} has kind={parameter.kind!r}, but a task can only choose the "
                "prompt. Leave kind out. To weigh a reward, put the weight in a column."
            )
    return given
