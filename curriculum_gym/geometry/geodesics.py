"""The cheapest way from one task to another, travelled at constant thermodynamic speed."""

import csv
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import NamedTuple

import numpy as np

from curriculum_gym.errors import CurriculumError, CurriculumWarning, check_count, check_positive
from curriculum_gym.geometry.bending import shorten
from curriculum_gym.geometry.lengths import (
    Legs,
    Resolution,
    at_constant_speed,
    gauss_length,
    measure,
    subdivide,
)
from curriculum_gym.geometry.roadmap import Roadmap
from curriculum_gym.geometry.space import Bounds, Metric, TaskSpace, UnsolvableTask, task_vector

MAX_DISAGREEMENT = 0.01
_ROUGH = Resolution(width=0.25, share=0.15, error=0.02)
_FINE = Resolution(width=0.125, share=0.04, error=0.002)
_FINAL = _FINE.finer(1.5)._replace(strict=True)
_CHECK_SPACING = 1 / 300
# While bending, crossing the bounds costs at least this share of the length. Without it, the path
# would wander in directions that the metric makes free.
_DETOUR_COST = 0.02
_BROKEN_PROMISE = 1.05
_FINENESS_LADDER = (1, 8, 64)


@dataclass(frozen=True, eq=False)
class Schedule:
    """Tasks an equal thermodynamic length apart, ready for `Waypoints`.

    Attributes:
        points: The tasks, from start to end.
        length: L = ∫ √(dλᵀg dλ).
        checked_length: L again, by a second and finer quadrature. The two agree to 1%.
        duration: T, the time that the schedule takes.
    """

    points: list[dict[str, float]] = field(repr=False)
    length: float
    checked_length: float
    duration: float

    @property
    def excess_work(self) -> float:
        """The predicted excess work L²/T. Under the regret metric, it is the total regret."""
        return self.length**2 / self.duration

    def to_csv(self, file: str | PathLike[str]) -> None:
        """Write a row for each point and a column for each parameter, as presets read them."""
        with open(file, "w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(self.points[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.points)


class _Found(NamedTuple):
    """A path, and the least length that any stage of the search believed possible."""

    legs: Legs
    promised: float


def geodesic(
    metric: Metric,
    start: Mapping[str, float],
    end: Mapping[str, float],
    bounds: Bounds,
    *,
    points: int = 101,
    duration: float | None = None,
) -> Schedule:
    """The shortest path from ``start`` to ``end`` within ``bounds``, at constant speed.

    Of all schedules that take the time T, this one does the least excess work ∫ λ̇ᵀgλ̇ dt, which
    is L²/T (Adamczyk et al., arXiv 2603.12324). A graph search over the bounds picks routes, and
    Newton's method refines them. With one parameter there is only the pace to choose:
    λ̇ ∝ 1/√g(λ).

    Args:
        metric: A function from a task to g, a positive semi-definite ``[K, K]`` array. Its rows
            are in the order of ``metric.names`` if it has them, or else of ``start``. It is
            called a few thousand times, and only inside the bounds.
        start: The first task.
        end: The last task.
        bounds: ``(low, high)`` for each parameter. Equal bounds hold a parameter still.
        points: How many tasks to return.
        duration: T. By default, one tick from each point to the next.

    >>> path = geodesic(lambda task: task["x"] ** -2, {"x": 1}, {"x": 8}, {"x": (1, 8)}, points=4)
    >>> [round(point["x"], 3) for point in path.points], round(path.length, 3)  # log 8
    ([1.0, 2.0, 4.0, 8.0], 2.079)
    """
    space = TaskSpace(metric, _names(metric, start), bounds)
    ends = np.array([space.point(start), space.point(end)])
    if space.dimensions < 2 or (ends[0] == ends[1]).all():
        return constant_speed(metric, [start, end], points=points, duration=duration)
    schedule = _schedule(
        space, lambda fineness: _search(space, ends, fineness), (start, end), points, duration
    )
    if space.refusal:
        warnings.warn(
            "The path and its length are right, but it keeps to tasks where the metric can be "
            f"solved, so a shorter one may exist. {space.refusal}",
            CurriculumWarning,
            stacklevel=2,
        )
    return schedule


def constant_speed(
    metric: Metric,
    waypoints: Sequence[Mapping[str, float]],
    *,
    points: int = 101,
    duration: float | None = None,
) -> Schedule:
    """Measure and pace the straight legs through ``waypoints``. The rest is as for `geodesic`.

    >>> corner = [{"x": 0, "y": 0}, {"x": 1, "y": 0}, {"x": 1, "y": 1}]
    >>> round(constant_speed(lambda task: [[9, 0], [0, 1]], corner).length, 6)
    4.0
    """
    if not isinstance(waypoints, Sequence) or len(waypoints) < 2:
        raise CurriculumError("A path needs two or more tasks, like [{'g': 2}, {'g': 10}].")
    names = _names(metric, waypoints[0])
    columns = np.array([task_vector(task, names) for task in waypoints]).T
    bounds = {name: (min(column), max(column)) for name, column in zip(names, columns, strict=True)}
    space = TaskSpace(metric, names, bounds)
    corners = np.array([space.point(task) for task in waypoints])
    ends = (waypoints[0], waypoints[-1])
    return _schedule(
        space, lambda _: _Found(measure(space, corners, _FINE), math.inf), ends, points, duration
    )


def _names(metric: Metric, task: Mapping[str, float]) -> list[str]:
    if not isinstance(task, Mapping) or not task:
        raise CurriculumError(f"A task must be like {{'g': 9.8}}, not {task!r:.60}.")
    return list(getattr(metric, "names", task))


def _search(space: TaskSpace, ends: np.ndarray, fineness: float) -> _Found:
    routes = Roadmap(space, ends[0], ends[1], fineness).routes()
    if not routes:
        raise UnsolvableTask(f"No path between the tasks can be measured. {space.refusal}")
    rough, fine = (
        limits._replace(strict=fineness > 1, fineness=fineness) for limits in (_ROUGH, _FINE)
    )
    space.floor = (_DETOUR_COST * routes[0].length) ** 2
    rivals = [shorten(space, measure(space, corners, rough), rough, 3e-3) for corners, _ in routes]
    best = shorten(space, min(rivals, key=lambda legs: legs.length), fine, 1e-4)
    floor, space.floor = space.floor, 0.0
    legs = Legs(best.corners, best.tensors - floor * np.eye(space.dimensions))
    return _Found(legs, min(routes[0].length, *(one.length for one in (*rivals, legs))))


def _schedule(
    space: TaskSpace,
    find_path: Callable[[float], _Found],
    ends: Sequence[Mapping[str, float]],
    points: int,
    duration: float | None,
) -> Schedule:
    """Find a path ever more finely until a second quadrature confirms its length."""
    points = check_count("points", points, low=2)
    duration = points - 1 if duration is None else check_positive("duration", duration)
    first, last = ({name: float(task[name]) for name in space.names} for task in ends)
    if not space.dimensions:
        return Schedule([dict(first) for _ in range(points)], 0.0, 0.0, duration)
    for fineness in _FINENESS_LADDER:
        legs, promised = find_path(fineness)
        legs = subdivide(space, legs, _FINAL._replace(width=_FINAL.width / fineness))
        # A search that overlooked part of the length may well have chosen the wrong route.
        if legs.length > _BROKEN_PROMISE * promised and fineness < _FINENESS_LADDER[-1]:
            continue
        checked = gauss_length(space, legs, _CHECK_SPACING / fineness)
        if math.isclose(legs.length, checked, rel_tol=MAX_DISAGREEMENT):
            inner = space.tasks(at_constant_speed(legs, points)[1:-1])
            return Schedule([first, *inner, last], legs.length, checked, duration)
    raise CurriculumError(
        f"Two quadratures give the path a length of {legs.length:.4g} and of {checked:.4g}, so the "
        "metric has features too thin to resolve. Smooth it, or narrow the bounds."
    )
