"""The Pathfinder teacher: what it remembers, when it plans, and what it tells the user."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task, check_task, format_task, weight_names
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumWarning, check_number
from curriculum_gym.geometry.fitted import Array, distances, predict, refit_scales
from curriculum_gym.teachers.box import Range, check_ranges
from curriculum_gym.teachers.pathfinder import search
from curriculum_gym.teachers.pathfinder.clock import Clock
from curriculum_gym.teachers.pathfinder.memory import CAPACITY, Memory
from curriculum_gym.teachers.pathfinder.outcomes import Standard, return_under, tails
from curriculum_gym.teachers.pathfinder.search import Route
from curriculum_gym.teachers.pathfinder.targets import Cube, check_targets, check_within

# The predicted outcome, from 0 to 1, at which the agent counts as able to do a task.
LEVEL = 0.35
# Shares of the episodes, and how many tasks divide each.
_FRONTIER, _SCOUTS, _TRAIL, _UNIFORM = 0.65, 0.2, 0.1, 0.05
_SCOUT_TASKS, _UNIFORM_TASKS, _OPENING_TASKS = 48, 16, 256
_OPENING_TARGET_SHARE = 0.1
# The share of the run without progress after which a frontier is blocked.
_BLOCKED = 0.25
# Length scales, in units of a parameter's range.
_SHORTEST, _LONGEST = 0.01, 3.3
_CANDIDATES, _TARGET_COPIES = 512, 4


class Pathfinder(Teacher):
    """Finds a curriculum, given only the target.

    It predicts each task's outcome from recent episodes, and so learns how much each parameter
    matters. It trains on the tasks that are nearest the target by that measure, among those that
    the agent can do, and also on scouts elsewhere and on the way that it came.

    Args:
        target: The task to learn, or a list of up to 20. Only the parameters that it names move.
        bounds: For some of them, a ``(low, high)`` narrower than the env's.
        success: An ``info`` key, or a function of the `Episode`, to judge episodes by. By default
            they are judged by their return, under the target's reward weights.
        min_return: Or count an episode a success if that return is at least this.

    Attributes:
        scales: Each parameter's length scale, as a share of its range. A short one matters more.

    >>> Pathfinder([{"gap": 2.0}, {"gap": -2.0}], bounds={"gap": (-3, 3)}).names
    ('gap',)
    """

    state = ("_records", "_scales", "_pool", "_warned")

    def __init__(
        self,
        target: Mapping[str, float] | Sequence[Mapping[str, float]],
        bounds: Mapping[str, Range] | None = None,
        *,
        success: Success | None = None,
        min_return: float | None = None,
    ) -> None:
        self.targets = check_targets(target)
        self.names = tuple(self.targets[0])
        self.bounds = check_ranges({} if bounds is None else bounds)
        check_within(self.targets, self.bounds)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)

    def prepare(self, setting: Setting) -> None:
        self.targets = [check_task(setting.parameters, target) for target in self.targets]
        self.needs_forces = not set(self.names).isdisjoint(weight_names(setting.parameters))
        self._cube = Cube(setting.parameters, self.names, self.bounds)
        super().prepare(setting)
        self._goals = self._cube.points(self.targets)
        count, axes = self._goals.shape
        self._steps_left = setting.horizon or 0
        self._clock = Clock()
        self._routes = [Route(np.empty((0, axes)), np.full(axes, 0.5))] * count
        self._memory = Memory(np.empty((0, axes)), np.empty(0), np.empty(0))
        self._standard: Standard | None = None
        self._scales = np.maximum(np.sqrt(axes) / 10, self._cube.spacings)
        self._warned: list[str] = []
        self._teach_anywhere()

    def update(self, feedback: Feedback) -> None:
        self._steps_left -= feedback.steps
        self._clock = self._clock.after(feedback.steps, self._steps_left)
        if not feedback.episodes:
            return
        self._remember(feedback.episodes)
        if not self._memory.is_due(self._clock):
            return
        self._memory = self._memory._replace(planned_at=self._clock.now, fresh=0)
        outcomes = self._outcomes()
        if outcomes is None:
            self._teach_anywhere()
        else:
            self._plan(outcomes)
        blocker = self.blocked_by
        if blocker and blocker not in self._warned:
            self._warned.append(blocker)
            warnings.warn(str(self.obstacle()), CurriculumWarning, stacklevel=2)

    def mix(self) -> Mix:
        return Mix(*self._pool)

    @property
    def task(self) -> Task:
        """Where the frontier stands, on the way to the furthest target."""
        index = int(np.linalg.norm(self._gaps(), axis=1).argmax())
        return self._standing(index)

    @property
    def scales(self) -> dict[str, float]:
        return dict(zip(self._cube.names, self._scales.tolist(), strict=True))

    @property
    def distance(self) -> float:
        """How many length scales lie between the frontier and the target, for the furthest one."""
        return float(np.linalg.norm(self._gaps(), axis=1).max())

    @property
    def blocked_by(self) -> str | None:
        """The parameter with most of that distance, once a quarter of the run brings no gain."""
        since = self._clock.now - _BLOCKED * self._clock.span
        stuck = [len(route.trail) and route.moved_at <= since for route in self._routes]
        gaps = self._gaps()[np.array(stuck, dtype=bool)]
        return self._cube.names[gaps.max(axis=0).argmax()] if gaps.any() else None

    def logs(self) -> dict[str, float]:
        scales = {f"scale_{name}": scale for name, scale in self.scales.items()}
        return {"distance": self.distance} | scales

    def obstacle(self) -> str | None:
        if all(route.reached for route in self._routes):
            return None
        if self._standard is None:
            return (
                "Pathfinder has not yet seen some tasks go better than others, so it has no place "
                "to start from. Let it see more episodes, or widen the bounds to easier tasks."
            )
        gaps, blocker = self._gaps(), self.blocked_by
        axis = self._cube.names.index(blocker) if blocker else gaps.max(axis=0).argmax()
        index, name = int(gaps[:, axis].argmax()), self._cube.names[axis]
        at, target = self._standing(index), self.targets[index]
        stands = (
            f"The agent can do tasks near {format_task(at)}, and the target is {format_task(target)}. "
            f"That is {np.linalg.norm(gaps[index]):.1f} length scales away"
        )
        if not blocker:
            return f"{stands}, mostly in {name}. Train for longer."
        return (
            f"Pathfinder is blocked by {name}. {stands}, and it has stopped getting nearer. Train "
            f"for longer, ease the target's {name}, or name more parameters that may open a way."
        )

    def identity(self) -> Any:
        judge = self.success if isinstance(self.success, str) else self.success is not None
        return [super().identity(), self.names, self._cube.box.ranges, judge, self.min_return]

    def _remember(self, episodes: Sequence[Episode]) -> None:
        episodes = episodes[-CAPACITY:]
        points = self._cube.points([episode.task for episode in episodes])
        nearest = distances(points, self._goals, np.ones(points.shape[1])).argmin(axis=1)
        scores = [
            self._score(one, self.targets[k]) for one, k in zip(episodes, nearest, strict=True)
        ]
        self._memory = self._memory.added(points, np.array(scores), self._clock)

    def _score(self, episode: Episode, target: Task) -> float:
        if self.success is not None:
            return float(episode.succeeded(success=self.success))
        score = check_number("An episode's return", return_under(episode, target))
        return score if self.min_return is None else float(score >= self.min_return)

    def _outcomes(self) -> Array | None:
        """The remembered scores on a scale from 0 to 1, or None while nothing tells them apart."""
        scores, now = self._memory.scores, self._clock.now
        if self.success is not None or self.min_return is not None:
            self._standard = Standard(0.0, 1.0, 1.0) if scores.any() else self._standard
            return scores if self._standard else None
        worst, best = tails(scores)
        if self._standard is None and worst == best:
            return None
        before = self._standard or Standard(worst, best, best)
        self._standard = before.widened(worst, best)
        if self._standard.marked > before.marked:
            pairs = zip(self._routes, self._goals, strict=True)
            self._routes = [route.cut_back(goal, self._scales, now) for route, goal in pairs]
        return self._standard.outcomes(scores, leniency=now / self._clock.span)

    def _plan(self, outcomes: Array) -> None:
        rng, goals, points = self.rng, self._goals, self._memory.points
        now, ending = self._clock.now, self._clock.ending
        if ending < 1:  # Episodes on the targets alone say nothing of the scales.
            shortest = np.maximum(_SHORTEST, self._cube.spacings)
            self._scales = refit_scales(points, outcomes, self._scales, shortest, _LONGEST)
        count = max(_CANDIDATES, 128 * len(goals))
        proposed = self._cube.snap(
            search.propose(rng, points, outcomes, goals, self._scales, count)
        )
        candidates = np.vstack([proposed, np.repeat(goals, _TARGET_COPIES, axis=0)])
        predicted, masses = predict(candidates, points, outcomes, self._scales)
        # If the agent can do almost nothing, the best tenth of the candidates will have to do.
        shortfalls = np.maximum(min(LEVEL, np.quantile(predicted, 0.9)) - predicted, 0.0)

        scouts = candidates[search.draw(rng, search.promise(predicted, masses), _SCOUT_TASKS)]
        parts = [(scouts, _SCOUTS), (rng.random((_UNIFORM_TASKS, goals.shape[1])), _UNIFORM)]
        for index, gaps in enumerate(distances(goals, candidates, self._scales)):
            near, route = search.frontier(gaps, shortfalls), self._routes[index]
            if not len(route.trail) or (predicted[near].min() >= LEVEL and not ending):
                front = candidates[near].mean(axis=0)
                route = route.advanced(front, goals[index], self._scales, now)
            reached = bool(predicted[count + index * _TARGET_COPIES] >= LEVEL)
            moved_at = now if reached else route.moved_at
            self._routes[index] = route._replace(reached=reached, moved_at=moved_at)
            parts += [
                (candidates[near], _FRONTIER / len(goals)),
                (route.trail, _TRAIL / len(goals)),
            ]
        self._teach(parts, ending)

    def _teach_anywhere(self) -> None:
        points = self.rng.random((_OPENING_TASKS, self._goals.shape[1]))
        self._teach([(points, 1.0)], max(self._clock.ending, _OPENING_TARGET_SHARE))

    def _teach(self, parts: Sequence[tuple[Array, float]], target_share: float) -> None:
        """Set the mix: the targets with their share, and then each group of points with its own."""
        points = np.vstack([self._goals, *(group for group, _ in parts)])
        shares = [(self._goals, target_share), *((a, b * (1 - target_share)) for a, b in parts)]
        chances = np.concatenate([np.full(len(group), one / len(group)) for group, one in shares])
        tasks = self._cube.tasks(points)
        # The way through the cube and back may round a target.
        for target, goal in zip(self.targets, self._goals, strict=True):
            for row in np.flatnonzero((points == goal).all(axis=1)):
                tasks[row] = dict(target)
        kept = np.flatnonzero(chances)
        self._pool = ([tasks[row] for row in kept], (chances[kept] / chances.sum()).tolist())

    def _gaps(self) -> Array:
        """For each target and parameter, the length scales that are left to go."""
        left = np.abs([route.front for route in self._routes] - self._goals) / self._scales
        return left * [[not route.reached] for route in self._routes]

    def _standing(self, index: int) -> Task:
        route = self._routes[index]
        return (
            dict(self.targets[index]) if route.reached else self._cube.tasks(route.front[None])[0]
        )

    @property
    def _records(self) -> list[Any]:
        """The named tuples among its attributes, as the plain ones that a saved state holds."""
        records = (self._standard or (), self._clock, self._memory, *self._routes)
        return [tuple(record) for record in records]

    @_records.setter
    def _records(self, saved: list[Any]) -> None:
        standard, clock, memory, *routes = saved
        self._standard = Standard(*standard) if standard else None
        self._clock, self._memory = Clock(*clock), Memory(*memory)
        self._routes = [Route(*route) for route in routes]
