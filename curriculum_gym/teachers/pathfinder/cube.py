"""The space that Pathfinder searches: tasks as points of a unit cube."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from curriculum_gym.core.parameters import Parameter, Task
from curriculum_gym.errors import CurriculumError
from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.box import Box, Range

# Length scales, in units of an axis. At their shortest, two choices tell nothing of each other.
_SHORTEST, _SHORTEST_OF_CHOICE, LONGEST = 0.01, 0.3, 3.3
_MOST_CHOICES = 100


class Cube:
    """A `Box` with no axis for a parameter that the bounds hold, and one for each unordered choice.

    A task lies at 1 on the axis of its choice and at 0 on the others, so none is between two.

    Attributes:
        axes: For each parameter that varies, the indices of its axes.
        choices: Those of the unordered ones.
        shortest: The shortest length scale on each axis. For an integer it is most of the widest
            gap between two values, as less would leave the next one out of reach.
        first_scales: The length scales before any evidence.
    """

    def __init__(
        self, parameters: Sequence[Parameter], names: Sequence[str], bounds: Mapping[str, Range]
    ) -> None:
        for one in parameters:
            if one.name in names and one.name not in bounds and math.isinf(one.high - one.low):
                raise CurriculumError(
                    f"The env puts no limit on {one.name}. Say where to look, with "
                    f"bounds={{{one.name!r}: (low, high)}}."
                )
        self.box = Box(parameters, names, bounds)
        unordered = {one.name for one in parameters if not one.ordered}
        self.axes: dict[str, list[int]] = {}
        self.size = 0
        for name, (low, high) in self.box.ranges.items():
            count = int(high - low) + 1 if name in unordered else 1
            if count > _MOST_CHOICES:
                raise CurriculumError(
                    f"{name} has {count:,} unordered choices, and Pathfinder takes up to "
                    f"{_MOST_CHOICES}. Use LevelReplay to choose among so many."
                )
            if low < high:
                self.axes[name] = list(range(self.size, self.size + count))
                self.size += count
        if not self.size:
            raise CurriculumError(
                "The bounds hold one task, so there is no way to find. Widen them."
            )
        self.choices = [axes for axes in self.axes.values() if len(axes) > 1]
        self._columns = [self.box.names.index(name) for name in self.axes]
        lowest = {name: low for name, (low, _) in self.box.ranges.items()}
        following = lowest | {
            one.name: lowest[one.name] + 1
            for one in self.box.parameters
            if one.integer and one.name not in unordered
        }
        self._is_whole = following != lowest
        spacings = 0.7 * np.ptp(self.points([lowest, following]), axis=0)
        self.shortest = np.maximum(spacings, _SHORTEST)
        self.first_scales = np.maximum(np.sqrt(len(self.axes)) / 10, spacings)
        for axes in self.choices:
            self.shortest[axes], self.first_scales[axes] = _SHORTEST_OF_CHOICE, 1.0

    def points(self, tasks: Sequence[Mapping[str, float]]) -> Array:
        """The tasks as points ``[n, d]``."""
        shares, points = self.box.points(tasks), np.empty((len(tasks), self.size))
        for column, axes in zip(self._columns, self.axes.values(), strict=True):
            part, places = shares[:, [column]], np.arange(len(axes))
            points[:, axes] = np.floor(part * len(axes)) == places if len(axes) > 1 else part
        return points

    def tasks(self, points: Array) -> list[Task]:
        """The nearest allowed task to each point."""
        shares = np.zeros((len(points), len(self.box.names)))
        for column, axes in zip(self._columns, self.axes.values(), strict=True):
            part = points[:, axes]
            is_choice = len(axes) > 1
            shares[:, column] = (part.argmax(axis=1) + 0.5) / len(axes) if is_choice else part[:, 0]
        return self.box.tasks(shares)

    def snap(self, points: Array) -> Array:
        """The points, moved to whole values of the integers and to one of each set of choices."""
        return self.points(self.tasks(points)) if self._is_whole or self.choices else points

    def axes_of(self, names: Iterable[str]) -> list[int]:
        """The axes of those of these parameters that vary."""
        return [axis for name in names for axis in self.axes.get(name, ())]

    def widest(self, gaps: Array) -> str:
        """The parameter of the axis with the largest of the gaps ``[d]``."""
        return next(name for name, axes in self.axes.items() if gaps.argmax() in axes)
