"""The one place where tasks are drawn from a mix: for one env, or dealt out to a batch."""

import bisect
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curriculum_gym.core.parameters import Parameter, Task, check_task, default_task
from curriculum_gym.errors import CurriculumError


def systematic_sample(chances: ArrayLike, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """``size`` indices in order, of which ⌊size · pᵢ⌋ or ⌈size · pᵢ⌉ are i: size · pᵢ on average.

    So none repeats unless its chance is over 1 / size (Madow's systematic sampling).

    >>> systematic_sample([0.5, 0.25, 0.25], 4, np.random.default_rng(0))
    array([0, 0, 1, 2])
    """
    order = rng.permutation(np.size(chances))  # In their own order, it would take every other one.
    bounds = np.cumsum(np.asarray(chances)[order])
    marks = (rng.random() + np.arange(size)) / size * bounds[-1]
    return np.sort(order[np.searchsorted(bounds, marks, side="right").clip(max=len(bounds) - 1)])


class CheckedTasks(list[Task]):
    """The tasks of a mix that `check_mix` has passed, which each env need not check again."""

    @functools.cached_property
    def distinct(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The distinct tasks' values, in the first task's order of names, and each task's row."""
        table = np.array([[task[name] for task in self] for name in self[0]], float).T
        table = np.ascontiguousarray(table)
        as_bytes = table.view(f"V{table[0].nbytes}").ravel()  # Far quicker than axis=0.
        _, first, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
        return table[first], rows


def check_mix(
    parameters: Sequence[Parameter],
    tasks: Sequence[Mapping[str, float]],
    probabilities: Sequence[float],
) -> CheckedTasks:
    """Return a copy of ``tasks``, if they and their probabilities make a mix."""
    error = CurriculumError(
        "A mix needs tasks with the same names, and a probability for each that sum to 1."
    )
    chances = np.asarray(probabilities)
    if not len(tasks) or chances.shape != (len(tasks),) or chances.dtype.kind not in "iuf":
        raise error
    if not (chances.min() >= 0 and abs(chances.sum() - 1) <= 1e-6):
        raise error
    names = check_task(parameters, tasks[0]).keys()
    try:
        checked = CheckedTasks(map(dict, tasks))
        for parameter in (one for one in parameters if one.name in names):
            name, check = parameter.name, parameter.check
            for task in checked:
                task[name] = check(task[name])
    except (KeyError, TypeError):
        raise error from None
    if set(map(len, checked)) != {len(names)}:
        raise error
    return checked


class Assignment:
    """The tasks that new episodes get.

    Attributes:
        task: The value last set, or last drawn, for every parameter.
        decks: For each mix, the indices of the tasks that `deal` has still to give out.

    >>> assignment = Assignment([Parameter("g", 1, 12, 10), Parameter("m", 1, 5, 1)])
    >>> assignment.set_mix([{"g": 2}, {"g": 4}], [0, 1])
    >>> assignment.draw(np.random.default_rng(0))
    {'g': 4.0, 'm': 1.0}
    """

    def __init__(
        self, parameters: Sequence[Parameter], task: Mapping[str, float] | None = None
    ) -> None:
        self.parameters = tuple(parameters)
        self.task = default_task(parameters) | check_task(parameters, task or {})
        self.decks: dict[tuple[str, ...], NDArray[np.intp]] = {}
        self._mixes: dict[tuple[str, ...], tuple[CheckedTasks, list[float]]] = {}

    def set_task(self, task: Mapping[str, float]) -> Task:
        """Fix these parameters, and return their checked values. The rest stay as they are."""
        checked = check_task(self.parameters, task)
        self._drop_mixes(checked)
        self.task |= checked
        return checked

    def set_mix(self, tasks: Sequence[Mapping[str, float]], probabilities: Sequence[float]) -> None:
        """Draw these tasks' parameters afresh for each episode."""
        if not isinstance(tasks, CheckedTasks):
            tasks = check_mix(self.parameters, tasks, probabilities)
        self._drop_mixes(tasks[0])
        self._mixes[tuple(sorted(tasks[0]))] = (tasks, list(itertools.accumulate(probabilities)))

    def draw(self, generator: np.random.Generator) -> Task:
        """The task for one env's new episode."""
        # In name order, so that a seed's draws do not depend on which mix arrived last.
        for _, (tasks, bounds) in sorted(self._mixes.items()):
            self.task |= tasks[bisect.bisect_right(bounds, generator.random() * bounds[-1])]
        return dict(self.task)

    def deal(
        self, generator: np.random.Generator, count: int, width: int = 0
    ) -> NDArray[np.float64]:
        """Tasks ``[count, parameters]`` for new episodes of a batch that is ``width`` wide.

        They come from a shuffled `systematic_sample` of that size, so the batch repeats as few
        as the chances allow. With no width, it takes a sample of its own and changes nothing.
        """
        names = list(self.task)
        rows = np.tile(np.array([*self.task.values()], float), (count, 1))
        decks = self.decks if width else {}
        for key, (tasks, bounds) in sorted(self._mixes.items()) if count else ():
            table, places = tasks.distinct
            if len(decks.get(key, ())) < count:
                chances = np.bincount(places, np.diff(bounds, prepend=0))
                sample = systematic_sample(chances, max(width, count), generator)
                decks[key] = generator.permutation(sample)
            dealt, decks[key] = decks[key][:count], decks[key][count:]
            rows[:, [names.index(name) for name in tasks[0]]] = table[dealt]
        return rows

    def _drop_mixes(self, names: Iterable[str]) -> None:
        for mixed in [mixed for mixed in self._mixes if not set(mixed).isdisjoint(names)]:
            del self._mixes[mixed]
            self.decks.pop(mixed, None)
