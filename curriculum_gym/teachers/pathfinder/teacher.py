"""The Pathfinder teacher: what it is given, what it hears, and what it tells the user."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task, format_task, weight_names
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.plain import from_plain
from curriculum_gym.core.success import Success, check_success, judge
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumWarning, check_format, check_number
from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.box import Range, check_ranges
from curriculum_gym.teachers.pathfinder import migration
from curriculum_gym.teachers.pathfinder.cube import Cube
from curriculum_gym.teachers.pathfinder.memory import CAPACITY, Memory, is_due
from curriculum_gym.teachers.pathfinder.outcomes import return_under
from curriculum_gym.teachers.pathfinder.planner import Planner
from curriculum_gym.teachers.pathfinder.targets import Target, Wanted, check_targets, check_within

_FORMAT = 2
# The share of the run without progress after which a frontier is blocked.
_BLOCKED = 0.25
# A target's mean share of the steps while unreached: below the first, the search led the way,
# and from the second, it had too few steps to matter. Between them, one run cannot tell.
_AIDED, _UNAIDED = 0.45, 0.8
# The most episodes that are taken from one update, and that wait for a plan.
_MOST_NEWS = 3 * CAPACITY
_NO_COUNTS = {"steps": 0, "target_steps": 0, "judged": 0, "heard": 0, "varied": 0}


class Pathfinder(Teacher):
    """Finds a curriculum if the target needs one, given only the target.

    It trains on the target for as long as that pays. The other steps go to a search, which
    predicts each task's outcome from recent episodes, and trains on those nearest the target that
    the agent can learn from.

    Args:
        target: The task to learn, or a list of up to 20. A ``(low, high)`` in it is a range, all
            of which is to be learnt, and so is a list of unordered choices. Only the parameters
            that it names move.
        bounds: For some of them, a ``(low, high)`` to search in, narrower than the env's.
        success: An ``info`` key, or a function of the `Episode`, to judge episodes by. By default
            they are judged by their return, under the target's reward weights, and by the env's
            ``is_success`` if it has one.
        min_return: Or count an episode a success if that return is at least this.

    Attributes:
        targets: The targets. Once it is prepared, a range shows as an even sample of its tasks.

    >>> Pathfinder({"gap": 2.0, "mass": (0.5, 2.0)}, bounds={"gap": (0, 3)}).names
    ('gap', 'mass')
    """

    state = ("_plans", "_news", "_counts", "_pool", "_warned")
    _edits_tasks = False

    def __init__(
        self,
        target: Wanted | Sequence[Wanted],
        bounds: Mapping[str, Range] | None = None,
        *,
        success: Success | None = None,
        min_return: float | None = None,
    ) -> None:
        self._wanted = check_targets(target)
        self.names = tuple(self._wanted[0])
        self.targets = [
            {name: values[end] for name, values in wanted.items()}
            for wanted in self._wanted
            for end in ((0, -1) if max(map(len, wanted.values())) > 1 else (0,))
        ]
        self.bounds = check_ranges({} if bounds is None else bounds)
        check_within(self._wanted, self.bounds)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)
        self._has_rule = success is not None or min_return is not None

    def prepare(self, setting: Setting) -> None:
        targets = [Target(setting.parameters, wanted) for wanted in self._wanted]
        cube = Cube(setting.parameters, self.names, self.bounds)
        check_within([target.values for target in targets], cube.box.ranges)
        self.targets = [task for target in targets for task in target.even_sample()]
        self.needs_forces = not set(self.names).isdisjoint(weight_names(setting.parameters))
        super().prepare(setting)
        self.box, self._goals = cube.box, cube.points(self.targets)
        self._steps_left = setting.horizon or 0
        self._planner = Planner(targets, cube, setting, self._has_rule)
        self._news: list[list[Any]] = []
        self._counts = dict(_NO_COUNTS)
        self._warned: list[str] = []
        self._pool: tuple[Any, ...] = tuple(self._planner.opening(self.rng))

    def update(self, feedback: Feedback) -> None:
        width, planner, counts = self._prepared().n_envs, self._planner, self._counts
        self._steps_left -= feedback.steps
        planner.clock = planner.clock.after(feedback.steps, self._steps_left)
        if not feedback.episodes:
            return
        stride = -(-len(feedback.episodes) // _MOST_NEWS)
        for episode in feedback.episodes[::stride]:
            self._hear(episode, stride)
        del self._news[:-_MOST_NEWS]
        if not is_due(planner.clock, planner.planned_at, counts["heard"], counts["varied"], width):
            return
        news = Memory.of(self._news, planner.cube, len(planner.targets))
        self._news, counts["heard"], counts["varied"] = [], 0, 0
        self._pool = tuple(planner.plan(self.rng, news, is_judged=counts["judged"] > 0))
        blocker = self.blocked_by
        if blocker and blocker not in self._warned:
            self._warned.append(blocker)
            warnings.warn(str(self.obstacle()), CurriculumWarning, stacklevel=2)

    def mix(self) -> Mix:
        self._prepared()
        return Mix(*self._pool)

    @property
    def task(self) -> Task:
        """Where the frontier stands, on the way to the furthest target."""
        index, planner = int(np.linalg.norm(self._gaps(), axis=1).argmax()), self._planner
        route = planner.routes[index]
        if route.has_arrived and index in planner.singles:
            return {name: value for name, [value] in planner.targets[index].values.items()}
        return planner.cube.tasks((route.goal if route.has_arrived else route.front)[None])[0]

    @property
    def scales(self) -> dict[str, float]:
        """Each parameter's length scale, as a share of its range. A short one matters more."""
        self._prepared()
        scales = self._planner.scales
        return {name: float(scales[axes].min()) for name, axes in self._planner.cube.axes.items()}

    @property
    def distance(self) -> float:
        """How many length scales lie between the frontier and the target, for the furthest one."""
        return float(np.linalg.norm(self._gaps(), axis=1).max())

    @property
    def blocked_by(self) -> str | None:
        """The parameter with most of that distance, once a quarter of the run brings no gain."""
        gaps, planner = self._gaps(), self._planner
        since = planner.clock.now - _BLOCKED * planner.clock.span
        gaps = gaps[[bool(len(one.trail)) and one.moved_at <= since for one in planner.routes]]
        return planner.cube.widest(gaps.max(axis=0)) if gaps.any() else None

    @property
    def target_share(self) -> float:
        """The share of all finished episodes' steps that were on a target."""
        self._prepared()
        return self._counts["target_steps"] / max(self._counts["steps"], 1)

    @property
    def needed_curriculum(self) -> bool | None:
        """Whether the search had most steps until the targets were reached, or None if unclear."""
        self._prepared()
        least = min(trial.mean_share for trial in self._planner.trials)
        return None if _AIDED <= least < _UNAIDED else least < _AIDED

    def logs(self) -> dict[str, float]:
        return {
            "distance": self.distance,
            "target_share": self.target_share,
            "target_success": min(trial.rate for trial in self._planner.trials),
            "needed_curriculum": {False: 0.0, None: 0.5, True: 1.0}[self.needed_curriculum],
            **{f"scale_{name}": scale for name, scale in self.scales.items()},
        }

    def verdict(self) -> str:
        """How the run went, in a sentence or two: the `obstacle`, or how the target was reached."""
        way = {
            True: " by way of easier tasks",
            None: " with easier tasks mixed in, which it may or may not have needed",
            False: ", and training on it paid from the start, so it probably needs no curriculum",
        }[self.needed_curriculum]
        share = f"{self.target_share:.0%} of the steps were on the target itself"
        return self.obstacle() or f"The agent reached the target{way}. {share}."

    def obstacle(self) -> str | None:
        """Where it stands and why; None once half of the episodes on each target succeed."""
        gaps, blocker, planner = self._gaps(), self.blocked_by, self._planner
        unreached = [index for index, one in enumerate(planner.trials) if not one.is_reached]
        if not unreached:
            return None
        if planner.standard is None:
            return (
                "Pathfinder has not yet seen some tasks go better than others, so it has no place "
                "to start from. Let it see more episodes, or widen the bounds to easier tasks."
            )
        if not gaps.any():
            return self._shortfall(unreached[0])
        name = blocker or planner.cube.widest(gaps.max(axis=0))
        index = int(gaps[:, planner.cube.axes[name]].max(axis=1).argmax())
        route, target = planner.routes[index], planner.targets[index]
        at, goal = (
            format_task(task, self.box.parameters)
            for task in planner.cube.tasks(np.array([route.front, route.goal]))
        )
        aim = (
            f"the furthest part of the target is {goal}"
            if target.is_range
            else f"the target is {goal}"
        )
        stands = (
            f"The agent can do tasks near {at}, and {aim}. That is "
            f"{np.linalg.norm(gaps[index]):.1f} length scales away"
        )
        if not blocker:
            return f"{stands}, mostly in {name}. Train for longer."
        return (
            f"Pathfinder is blocked by {name}. {stands}, and it has stopped getting nearer. Train "
            f"for longer, ease the target's {name}, or name more parameters that may open a way."
        )

    def identity(self) -> Any:
        self._prepared()
        rule = self.success if isinstance(self.success, str) else self.success is not None
        targets = [
            {name: values if len(values) > 1 else values[0] for name, values in one.values.items()}
            for one in self._planner.targets
        ]
        return [targets, self.names, self.box.ranges, rule, self.min_return]

    def _shortfall(self, index: int) -> str:
        trial, target = self._planner.trials[index], self._planner.targets[index]
        where = f"the weakest part of {target}" if target.is_range else str(target)
        opening = f"The agent trains on {where}, and {trial.rate:.0%} of its latest episodes there"
        bar = trial.success_bar(self._planner.standard)
        if self._counts["judged"] or np.isinf(bar):
            return f"{opening} succeeded. Train for longer."
        return (
            f"{opening} had a return of {bar:.4g} or more. Pathfinder takes that for success, as "
            "the env reports no is_success. Train for longer, or say what counts with min_return."
        )

    def _hear(self, episode: Episode, weight: int) -> None:
        """Note an episode that stands for ``weight`` of them."""
        planner, counts = self._planner, self._counts
        if episode.forces:
            nearest = np.linalg.norm(self._goals - planner.cube.points([episode.task]), axis=1)
            rescored = return_under(episode, self.targets[int(nearest.argmin())])
            episode = replace(episode, total_reward=rescored)
        score, success = check_number("An episode's return", episode.total_reward), judge(episode)
        if self._has_rule:
            score = success = episode.succeeded(self.min_return, self.success)
        task, length = {name: episode.task[name] for name in self.names}, episode.length or 1
        inside = [target.holds(task) for target in planner.targets]
        self._news.append([task, score, planner.clock.now, bool(success), length, inside])
        counts["steps"] += weight * length
        counts["target_steps"] += weight * length * any(inside)
        counts["judged"] += success is not None
        counts["heard"] += weight
        counts["varied"] += not any(inside[index] for index in planner.singles)

    def _gaps(self) -> Array:
        """For each target and axis, the length scales that are left to go."""
        self._prepared()
        return np.array([route.gaps(self._planner.scales) for route in self._planner.routes])

    @property
    def _plans(self) -> dict[str, Any]:
        return {"format": _FORMAT, **self._planner.state()}

    @_plans.setter
    def _plans(self, saved: Mapping[str, Any]) -> None:
        check_format("The saved Pathfinder", saved["format"], _FORMAT)
        self._planner.load(saved)

    def _restore(self, values: Mapping[str, Any]) -> None:
        if "_records" in values:
            old = from_plain(dict(values))
            self._planner.load(migration.planner_state(old, self._goals, self._has_rule))
            values = {name: values[name] for name in ("_pool", "_warned", "rng")}
            values |= {"_news": [], "_counts": _NO_COUNTS}
        super()._restore(values)
