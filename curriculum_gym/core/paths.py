"""Paths: where the task goes as progress runs from 0 to 1."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np

from curriculum_gym.core.parameters import TEMPERATURE, Parameter, Task, number_or_name
from curriculum_gym.core.waypoint_files import check_rows, read_waypoints
from curriculum_gym.errors import CurriculumError, check_number

Points = Iterable[Mapping[str, float]] | Mapping[str, Sequence[float]]

# The most stages, bins or whole numbers that a path is cut into.
MAX_STOPS = 100_000


class Waypoints:
    """Straight legs through a list of tasks. Every leg takes the same share of progress.

    Args:
        points: Two or more tasks with the same names, or a list of values for each name.

    >>> Waypoints([{"g": 2}, {"g": 4}, {"g": 10}]).task(0.75)
    {'g': 7.0}
    """

    def __init__(self, points: Points) -> None:
        self.points = _as_tasks(points)
        self.names = tuple(self.points[0])
        self._parameters = [
            TEMPERATURE if name == TEMPERATURE.name else Parameter(name, -np.inf, np.inf, 0.0)
            for name in self.names
        ]

    @classmethod
    def from_csv(cls, file: str | PathLike[str]) -> Self:
        """Read a header of parameter names, then a row for each point."""
        return cls(read_waypoints(file))

    def through(self, points: Points) -> "Waypoints":
        """A path that moves as this one does, through other points."""
        return Waypoints(points)

    def prepare(self, parameters: Sequence[Parameter]) -> None:
        """Check every point against the env's parameters, and take on their scales."""
        self.points = check_rows(parameters, self.points)
        self.names = tuple(self.points[0])
        by_name = {parameter.name: parameter for parameter in parameters}
        self._parameters = [by_name[name] for name in self.names]

    def task(self, progress: float) -> Task:
        """The task at ``progress`` in [0, 1]."""
        start, end, fraction = self._leg(progress)
        if any(isinstance(value, str) for value in (*start.values(), *end.values())):
            return dict(start if fraction < 0.5 else end)  # Names have no numbers until `prepare`.
        return {
            name: parameter.between(start[name], end[name], fraction)
            for name, parameter in zip(self.names, self._parameters, strict=True)
        }

    def tangent(self, progress: float) -> list[float]:
        """dλ/ds at ``progress``, in the order of ``names``. A temperature counts as β = 1/α."""
        start, end, _ = self._leg(progress)
        return [
            (len(self.points) - 1)
            * (parameter.to_coordinate(end[name]) - parameter.to_coordinate(start[name]))
            for name, parameter in zip(self.names, self._parameters, strict=True)
        ]

    def unordered(self) -> list[str]:
        """The unordered choices that it would run through, from one to another."""
        moved = {
            name for point in self.points for name in point if point[name] != self.points[0][name]
        }
        return [one.name for one in self._parameters if not one.ordered and one.name in moved]

    def stops(self) -> list[float] | None:
        """A progress value for each task on the path, if there are only so many."""
        count = self.whole_tasks()
        return evenly(count) if count and count <= MAX_STOPS else None

    def whole_tasks(self) -> int | None:
        """How many even steps meet every task, if all the parameters are integers."""
        if not all(parameter.integer for parameter in self._parameters):
            return None
        longest = max(
            abs(end[name] - start[name])
            for start, end in itertools.pairwise(self.points)
            for name in self.names
        )
        return max(int(longest), 1) * (len(self.points) - 1) + 1

    def _leg(self, progress: float) -> tuple[Task, Task, float]:
        position = min(max(progress, 0.0), 1.0) * (len(self.points) - 1)
        index = min(int(position), len(self.points) - 2)
        return self.points[index], self.points[index + 1], position - index


class Line(Waypoints):
    """The straight path from each parameter's start to its end, in the parameter's own scale.

    >>> Line(top_right=(0, 1), bottom_left=(1, 0)).task(0.25)
    {'top_right': 0.25, 'bottom_left': 0.75}
    """

    def __init__(self, /, **ranges: Sequence[float]) -> None:
        for name, ends in ranges.items():
            if not _is_list(ends) or len(ends) != 2:
                raise CurriculumError(f"Give {name} as (start, end), not {ends!r}.")
        super().__init__(ranges)


class TaskList(Waypoints):
    """Separate tasks in order, with nothing in between.

    >>> TaskList([{"level": 2}, {"level": 0}, {"level": 1}]).task(0.4)
    {'level': 0.0}
    """

    def through(self, points: Points) -> "TaskList":
        """A list of other tasks."""
        return TaskList(points)

    def task(self, progress: float) -> Task:
        """The listed task nearest to ``progress``."""
        start, end, fraction = self._leg(progress)
        return dict(start if fraction < 0.5 else end)

    def unordered(self) -> list[str]:
        """None, as nothing lies between its tasks."""
        return []

    def stops(self) -> list[float]:
        """A progress value for each listed task."""
        return evenly(len(self.points))


def evenly(count: int) -> list[float]:
    """``count`` progress values, evenly spaced from 0 to 1."""
    return [index / (count - 1) for index in range(count)]


def _is_list(values: object) -> bool:
    return np.iterable(values) and hasattr(values, "__len__") and not isinstance(values, str | dict)


def _as_tasks(points: Any) -> list[Task]:
    if isinstance(points, Mapping):
        if not all(map(_is_list, points.values())):
            raise CurriculumError("Give each parameter of a path a list of values.")
        if len({len(column) for column in points.values()}) > 1:
            raise CurriculumError("Give each parameter of a path the same number of values.")
        rows = zip(*points.values(), strict=True)
        points = [dict(zip(points, row, strict=True)) for row in rows]
    points = list(points) if isinstance(points, Iterable) else []
    if len(points) < 2 or not all(isinstance(point, Mapping) and point for point in points):
        raise CurriculumError("A path needs two or more tasks, like [{'g': 2}, {'g': 10}].")
    for index, point in enumerate(points):
        if point.keys() != points[0].keys():
            raise CurriculumError(
                f"Point {index} of the path names {list(point)}, but the first names "
                f"{list(points[0])}. Give every point the same parameters."
            )
        if TEMPERATURE.name in point and check_number("temperature", point["temperature"]) <= 0:
            raise CurriculumError(
                "A temperature must stay above 0, as paths run straight in 1/temperature. "
                "Use a small value such as 1e-4."
            )
    return [{name: number_or_name(name, point[name]) for name in points[0]} for point in points]
