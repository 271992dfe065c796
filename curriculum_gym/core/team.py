"""What several teachers of one run come to together."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from curriculum_gym.core.parameters import TEMPERATURE, Task
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError

_MOST_COMBINATIONS = 10_000


def check_disjoint(groups: Sequence[Collection[str]]) -> None:
    """Refuse teachers, given by the names that they move, if two share a parameter."""
    names = [name for group in groups for name in group]
    for name in names:
        if names.count(name) > 1:
            raise CurriculumError(
                f"Two curricula move {name!r}. Keep one, or give them different parameters."
            )


def combined_targets(teachers: Sequence[Teacher]) -> list[Task]:
    """The tasks to score an agent on: prepared teachers' targets, less the temperature.

    They are combined in every way. Past 10,000 ways it is a fixed sample, which holds each of a
    teacher's targets about equally often. The first is always of every teacher's first.
    """
    lists = [one.targets for one in teachers if one.targets]
    size = max([_MOST_COMBINATIONS, *map(len, lists)])
    combinations: Iterable[Sequence[Task]] = itertools.product(*lists)
    if math.prod(map(len, lists)) > size:
        rng = np.random.default_rng(0)
        orders = [[0, *(1 + rng.permutation(size - 1))] for _ in lists]
        columns = [
            [one[i % len(one)] for i in order] for one, order in zip(lists, orders, strict=True)
        ]
        combinations = zip(*columns, strict=True)
    return [
        {name: value for task in one for name, value in task.items() if name != TEMPERATURE.name}
        for one in combinations
    ]


def combined_boost(teachers: Sequence[Teacher]) -> float:
    """The factor on the agent's entropy bonus: the product of the teachers' own."""
    return math.prod(teacher.temperature_factor() for teacher in teachers)


def log_values(teachers: Sequence[Teacher], tasks: Sequence[Task] = ()) -> dict[str, float]:
    """``curriculum/<parameter>`` for each teacher's task, and what each teacher logs.

    The latter goes under ``curriculum_1/``, ``curriculum_2/`` and so on if a parameter has taken
    its name, or if there are several teachers. Each one's parameters then stand there too.
    """
    tasks = tasks or [teacher.task for teacher in teachers]
    values = {f"curriculum/{name}": value for task in tasks for name, value in task.items()}
    several = len(teachers) > 1
    for number, (teacher, task) in enumerate(zip(teachers, tasks, strict=True), start=1):
        for name, value in ((task if several else {}) | teacher.logs()).items():
            numbered = several or name in teacher.names
            values[f"curriculum_{number}/{name}" if numbered else f"curriculum/{name}"] = value
    return values
