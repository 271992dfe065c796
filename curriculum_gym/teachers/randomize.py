"""Domain randomisation: over a whole box, or over one that success widens on each side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task, check_task
from curriculum_gym.core.parts import Draws, Episode, Setting
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.errors import CurriculumError, check_count, check_number, check_positive
from curriculum_gym.teachers.box import Points
from curriculum_gym.teachers.box_teacher import BoxTeacher, Targets

# The share of episodes that test one side of one range.
_TESTS = 0.5
_WINDOW = Draws(10)


class Randomize(BoxTeacher):
    """Draws every parameter evenly from its range, in the parameter's own scale.

    With a ``start``, this is automatic domain randomisation (Akkaya et al., arXiv 1910.07113).
    The ranges begin at that task. Half of the episodes put one parameter on one side of its
    range, and their success moves that side out or back in.

    Args:
        bounds: Ranges by name, for names that cannot be keywords.
        target: The task or tasks on which agents are scored, by default a spread over the box.
            A parameter that only the target names takes the env's bounds.
        start: The task to widen from. A parameter that it leaves out has its whole range.
        widen_at: The success rate at which a side moves out.
        narrow_at: The rate at which it moves back.
        step: How far it moves, as a share of the whole range; an integer moves by 1 or more.
        window: The episodes on a side that make one test.
        min_return: An episode succeeds if its return is at least this.
        success: Or else an ``info`` key, or a function of the `Episode`. By default, the env's
            ``info["is_success"]`` decides.
        **ranges: ``name=(low, high)``.

    Attributes:
        reach: For each side and parameter, ``[2, d]``, the steps that it has moved out.
    """

    state = (*BoxTeacher.state, "reach", "wins", "tests", "sides")

    def __init__(
        self,
        bounds: Mapping[str, Sequence[float]] | None = None,
        *,
        target: Targets | None = None,
        start: Mapping[str, float] | None = None,
        widen_at: float = 0.7,
        narrow_at: float = 0.3,
        step: float = 0.05,
        window: int = _WINDOW,
        min_return: float | None = None,
        success: Success | None = None,
        **ranges: Sequence[float],
    ) -> None:
        super().__init__(target, bounds, ranges)
        if start is not None and not (isinstance(start, Mapping) and start):
            raise CurriculumError(f"start is a task, like {{'g': 10}}, not {start!r}.")
        if start is None and (min_return is not None or success is not None):
            raise CurriculumError(
                "Success widens the ranges from a start, and there is none. Add a start, like "
                f"start={{{self.names[0]!r}: ...}}, or leave out min_return and success."
            )
        self.start = dict(start or {})
        self.widen_at = check_number("widen_at", widen_at, 0, 1)
        self.narrow_at = check_number("narrow_at", narrow_at, 0, 1)
        if self.narrow_at >= self.widen_at:
            raise CurriculumError(f"narrow_at must be below widen_at, which is {self.widen_at:g}.")
        self.step = check_number("step", check_positive("step", step), 0, 1)
        self.window = check_count("window", window)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)
        # An unsolved choice would fail every side's tests.
        self.needs_order = bool(self.start)
        self.needs_success = bool(self.start) and success is None and min_return is None

    def identity(self) -> Any:
        """The box, and what a side's steps are counted in."""
        return [super().identity(), self.start, self.step if self.start else None]

    def logs(self) -> dict[str, float]:
        """Both ends of each range that widens."""
        low, high = self.sides
        return {
            f"{name}_{end}": side[name]
            for name in self.start
            for end, side in (("low", low), ("high", high))
        }

    def obstacle(self) -> str | None:
        """The first range that does not yet hold the targets."""
        low, high = self.sides
        for name in self.start:
            wanted = [task[name] for task in self.given_targets] or self.box.ranges[name]
            if not all(low[name] <= value <= high[name] for value in wanted):
                return (
                    f"It has widened {name} to ({low[name]:.4g}, {high[name]:.4g}), short of "
                    f"({min(wanted):.4g}, {max(wanted):.4g}). A side moves out when "
                    f"{self.widen_at:.0%} of its episodes succeed."
                )
        return None

    def prepare(self, setting: Setting) -> None:
        """Start from ``start``, if the box holds it."""
        for name in self.start.keys() - set(self.names):
            raise CurriculumError(
                f"start names {name}, which has no range. Add {name}=(low, high)."
            )
        self.start = check_task(setting.parameters, self.start)
        self._window = setting.episodes(self.window)
        super().prepare(setting)

    def forget(self) -> None:
        box = self.box
        for name, value in self.start.items():
            check_number(f"The start's {name}", value, *box.ranges[name])
        widens = np.array([name in self.start for name in self.names]) & box.varies
        self._axes = np.flatnonzero(widens)
        [centre] = box.points([{name: low for name, (low, _) in box.ranges.items()} | self.start])
        self._origins = np.where(widens, centre, [[0.0], [1.0]])
        cells = [
            1 / (high - low + 1) if parameter.integer else 0
            for parameter, (low, high) in zip(box.parameters, box.ranges.values(), strict=True)
        ]
        self._strides = np.maximum(self.step, cells) * [[-1], [1]]
        self._most = np.ceil(([[0], [1]] - self._origins) / self._strides).astype(int)
        self.reach, self.wins, self.tests = np.zeros((3, 2, len(self.names)), int)
        self.sides = box.tasks(self._edges())

    def hear(self, episode: Episode) -> None:
        for axis in self._axes.tolist():
            name = self.names[axis]
            for side in (0, 1):
                # An episode that began before its side moved no longer matches, and is left out.
                if math.isclose(episode.task[name], self.sides[side][name], rel_tol=1e-6):
                    self.wins[side, axis] += episode.succeeded(self.min_return, self.success)
                    self.tests[side, axis] += 1

    def learn(self) -> None:
        judged, rates = self.tests >= self._window, self.wins / np.maximum(self.tests, 1)
        moves = (rates >= self.widen_at).astype(int) - (rates <= self.narrow_at)
        self.reach = (self.reach + judged * moves).clip(0, self._most)
        self.wins[judged] = self.tests[judged] = 0
        self.sides = self.box.tasks(self._edges())

    def draw(self, count: int) -> list[Task]:
        edges = self._edges()
        points = self.rng.uniform(edges[0], edges[1], (count, len(self.names)))
        if len(self._axes):
            rows = np.arange(int(_TESTS * count))
            axes = self.rng.choice(self._axes, len(rows))
            sides = self.rng.integers(2, size=len(rows))
            points[rows, axes] = edges[sides, axes]
        return self.box.tasks(points)

    def _edges(self) -> Points:
        return (self._origins + self.reach * self._strides).clip(0, 1)
