"""A range for each of several parameters, seen as the unit cube."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curriculum_gym.core.parameters import Parameter, Task
from curriculum_gym.errors import CurriculumError, check_number, unknown

Range = tuple[Any, ...]
Points = NDArray[np.float64]

# Each scale's map from values to the coordinate in which the cube is even, and its inverse.
_MAPS = {
    "linear": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "inverse": (np.reciprocal, np.reciprocal),
}


def check_ranges(ranges: Mapping[str, Any]) -> dict[str, Range]:
    """Return ``ranges`` as tuples, if each is ``(low, high)`` or a list of choices by name."""
    if not isinstance(ranges, Mapping):
        raise CurriculumError(f"Give ranges by name, like {{'g': (2, 10)}}, not {ranges!r}.")
    checked = {}
    for name, given in ranges.items():
        if isinstance(given, list | tuple) and given and all(isinstance(n, str) for n in given):
            checked[name] = tuple(given)
            continue
        if not isinstance(given, list | tuple | np.ndarray) or np.shape(given) != (2,):
            raise CurriculumError(
                f"Give the range of {name} as (low, high), not {given!r}. If {name} is meant as "
                "a setting, check its spelling."
            )
        low, high = (check_number(f"An end of the range of {name}", end) for end in given)
        if low > high:
            raise CurriculumError(f"The range of {name} runs backward. Give ({high:g}, {low:g}).")
        checked[name] = (low, high)
    return checked


def _ends(parameter: Parameter, given: Range) -> Range:
    """The ends of a range that may be given as choices by name."""
    if not isinstance(given[0], str):
        return given
    indices = {parameter.check(name) for name in given}
    is_pair = parameter.ordered and len(given) == 2
    if not is_pair and len(indices) <= max(indices) - min(indices):
        raise CurriculumError(
            f"A range of {parameter.name} cannot skip choices, and {list(given)} does. Name those "
            f"between too, or declare these side by side in {list(parameter.choices)}."
        )
    return min(indices), max(indices)


class Box:
    """Maps tasks to points of the unit cube, and back.

    Each axis is even in its parameter's own scale, so a log-scaled parameter is even in its
    logarithm. An integer parameter gives each of its values a cell, the two ends included.

    Args:
        parameters: The env's parameters.
        names: Those that the box spans, one for each axis.
        ranges: For some of them, a range narrower than the env's bounds.

    >>> box = Box([Parameter("mass", 1, 100, 1, scale="log")], ["mass"])
    >>> box.points([{"mass": 10}]).round(9), box.tasks([[1.0]])
    (array([[0.5]]), [{'mass': 100.0}])
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        names: Iterable[str],
        ranges: Mapping[str, Range] | None = None,
    ) -> None:
        known, ranges = {parameter.name: parameter for parameter in parameters}, ranges or {}
        self.names = tuple(names)
        self.ranges: dict[str, Range] = {}
        for name in self.names:
            if name not in known:
                raise unknown("parameter", name, known)
            low, high = _ends(known[name], ranges.get(name, (known[name].low, known[name].high)))
            if not np.isfinite([low, high]).all():
                raise CurriculumError(
                    f"The env does not bound {name}. Give bounds={{{name!r}: (low, high)}}."
                )
            self.ranges[name] = (known[name].check(low), known[name].check(high))
        self.parameters = [known[name] for name in self.names]
        self._ends = []
        for parameter, (low, high) in zip(self.parameters, self.ranges.values(), strict=True):
            margin = 0.5 if parameter.integer and low < high else 0.0
            self._ends.append(_MAPS[parameter.scale][0](np.array([low - margin, high + margin])))

    @property
    def varies(self) -> NDArray[np.bool_]:
        """For each axis, whether its range holds more than one value."""
        return np.array([low < high for low, high in self.ranges.values()])

    def points(self, tasks: Sequence[Mapping[str, float]]) -> Points:
        """The tasks as points ``[n, d]``. An axis with a single value is always at 0."""
        points = np.empty((len(tasks), len(self.names)))
        for axis, parameter in enumerate(self.parameters):
            first, last = self._ends[axis]
            values = np.array([task[parameter.name] for task in tasks], dtype=float)
            points[:, axis] = (_MAPS[parameter.scale][0](values) - first) / (last - first or np.inf)
        return points

    def tasks(self, points: ArrayLike) -> list[Task]:
        """The nearest allowed task to each of the points ``[n, d]``."""
        columns = []
        for axis, shares in enumerate(np.clip(points, 0.0, 1.0).T):
            parameter, (first, last) = self.parameters[axis], self._ends[axis]
            values = _MAPS[parameter.scale][1](first + shares * (last - first))
            low, high = self.ranges[parameter.name]
            # Rounding must neither leave the range nor miss its ends.
            values = np.select([shares == 0, shares == 1], [low, high], values.clip(low, high))
            columns.append((np.rint(values).astype(int) if parameter.integer else values).tolist())
        return list(map(dict, map(zip, itertools.repeat(self.names), zip(*columns, strict=True))))
