"""What a user asks Pathfinder to solve: single tasks, or whole ranges of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import TEMPERATURE, Parameter, Task, check_task, format_task
from curriculum_gym.errors import CurriculumError, check_number
from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.box import Box, Range, check_ranges

# Each target brings its own frontier and trail, and they share one memory of episodes.
MAX_TARGETS = 20
# The tasks that stand for a range when an agent is scored.
_EVEN_SAMPLE = 50

# For each name a value, a (low, high), or names of choices.
Wanted = Mapping[str, Any]


def check_targets(target: Any) -> list[dict[str, Any]]:
    """Return one target or a list of them as a list, with a tuple of values for each name."""
    given = list(target) if isinstance(target, list | tuple) else [target]
    if not given or not all(isinstance(one, Mapping) and one for one in given):
        raise CurriculumError(
            "A target is a task like {'g': 12}, a range like {'g': (8, 12)}, or a list of them, "
            f"not {target!r:.80}."
        )
    if any(one.keys() != given[0].keys() for one in given):
        raise CurriculumError("The targets name different parameters. Give each of them the same.")
    if len(given) > MAX_TARGETS:
        raise CurriculumError(
            f"There are {len(given)} targets, and the limit is {MAX_TARGETS}. Keep the hardest, or "
            "give a range, like {'g': (8, 12)}."
        )
    if TEMPERATURE.name in given[0]:
        raise CurriculumError(
            "Pathfinder compares episodes of different tasks, and an agent has one temperature for "
            "them all. Move the temperature with a Curriculum of its own."
        )
    return [{name: _values(name, value) for name, value in one.items()} for one in given]


def _values(name: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, str):
        return (given,)
    if not isinstance(given, list | tuple | np.ndarray) or getattr(given, "ndim", 1) == 0:
        return (check_number(f"The target's {name}", given),)
    return check_ranges({name: given})[name]


def check_within(targets: Sequence[Wanted], bounds: Mapping[str, Range]) -> None:
    """Refuse bounds that leave out part of a target, or are on a parameter which none names."""
    for name, ends in bounds.items():
        if name not in targets[0]:
            raise CurriculumError(
                f"There are bounds for {name!r}, but the target names only "
                f"{', '.join(targets[0])}. Give it a value in the target, or drop its bounds."
            )
        for value in (value for target in targets for value in target[name]):
            low, high = ends[0], ends[-1]
            is_numeric = not isinstance(value, str) and not isinstance(low, str)
            if is_numeric and not low <= value <= high:
                raise CurriculumError(
                    f"The target's {name} = {value:g} is outside its bounds, {low:g} to "
                    f"{high:g}. Widen them."
                )


class Target:
    """One target among an env's parameters.

    Attributes:
        values: For each name its value, the two ends of its range, or its unordered choices.
        is_range: Whether it holds more than one task.
        apart: The parameters that set its parts apart: ranges, and unordered choices.

    >>> size = Parameter("size", 1, 9, 1, integer=True)
    >>> Target([size], {"size": (2, 4)}).even_sample()
    [{'size': 2}, {'size': 3}, {'size': 4}]
    """

    def __init__(self, parameters: Sequence[Parameter], wanted: Wanted) -> None:
        known = {parameter.name: parameter for parameter in parameters}
        self.values: dict[str, list[float]] = {}
        for name, given in wanted.items():
            values = [check_task(parameters, {name: value})[name] for value in given]
            if known[name].ordered and (len(values) > 2 or values[0] > values[-1]):
                raise CurriculumError(
                    f"The choices of {name} are in order, so give the first and the last that are "
                    f"to be solved, in that order, not {list(given)}."
                )
            if not known[name].ordered and not isinstance(given[0], str):
                values = [*range(int(values[0]), int(values[-1]) + 1)]
            self.values[name] = sorted(set(values))
        self._parameters = [known[name] for name in wanted]
        self._choices = {name: self.values[name] for name in wanted if not known[name].ordered}
        # An unordered parameter is drawn as a place in the list of its wanted choices.
        places = [
            Parameter(name, 0, len(choices) - 1, 0, integer=True)
            for name, choices in self._choices.items()
        ]
        ends = {n: (v[0], v[-1]) for n, v in self.values.items() if n not in self._choices}
        self._box = Box([*parameters, *places], wanted, ends)
        self.is_range = bool(self._box.varies.any())
        self.apart = [n for n, v in self.values.items() if len(v) > 1 or n in self._choices]

    def sample(self, rng: np.random.Generator, count: int) -> list[Task]:
        """A Latin hypercube of ``count`` tasks from all over a range, or the one task."""
        cells = np.tile(np.arange(count if self.is_range else 1), (len(self.values), 1))
        places = rng.permuted(cells, axis=1) + rng.random(cells.shape)
        return self._tasks(places.T / cells.shape[1])

    def even_sample(self) -> list[Task]:
        """Distinct tasks that stand for it, the same in every run."""
        count = max([_EVEN_SAMPLE, *map(len, self._choices.values())])
        cells = np.tile(np.arange(count), (len(self.values), 1))
        tasks = self._tasks((np.random.default_rng(0).permuted(cells, axis=1).T + 0.5) / count)
        distinct = {tuple(task.values()): task for task in tasks}
        return [distinct[key] for key in sorted(distinct)]

    def holds(self, task: Mapping[str, float]) -> bool:
        """Whether the task is part of it, even as an env reports it in single precision."""
        for name, values in self.values.items():
            low, high, value = values[0], values[-1], task[name]
            if not low - 1e-6 * abs(low) <= value <= high + 1e-6 * abs(high):
                return False
        return all(task[name] in choices for name, choices in self._choices.items())

    def __str__(self) -> str:
        parts = []
        for name, values in self.values.items():
            shown = [format_task({name: one}, self._parameters)[len(name) + 1 :] for one in values]
            parts.append(f"{name}={('/' if name in self._choices else ' to ').join(shown)}")
        return ", ".join(parts)

    def _tasks(self, points: Array) -> list[Task]:
        return [
            task | {name: choices[int(task[name])] for name, choices in self._choices.items()}
            for task in self._box.tasks(points)
        ]
