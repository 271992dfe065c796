"""The simple alternatives to any teacher, on that teacher's own targets and box."""

from collections.abc import Mapping
from typing import Any

from curriculum_gym.core.parameters import TEMPERATURE, Task
from curriculum_gym.core.parts import Feedback, Setting
from curriculum_gym.core.pool import PoolTeacher
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.teachers.box import Box, check_ranges
from curriculum_gym.teachers.specs import as_curricula

KINDS = ("target only", "linear", "box")
# The share of the run in which the linear baseline reaches its targets.
_ARRIVAL = 0.5


class Baseline(PoolTeacher):
    """Stands in for a teacher, so that agents are scored on the same targets by the same judge.

    Stored presets name this class, so it must stay in this module.

    Args:
        kind: ``"target only"``; ``"linear"``, straight from the box's centre to the targets in
            half of the run; or ``"box"``, evenly over the box.
        of: The teacher, or its description. The box is its ``bounds``, or else the env's.
    """

    state = (*PoolTeacher.state, "steps", "deadline")

    def __init__(self, kind: str, of: Teacher | Mapping[str, Any] | str) -> None:
        if kind not in KINDS:
            raise unknown("kind of baseline:", kind, KINDS)
        self.kind, [self.of] = kind, as_curricula(of)
        self.needs_episodes = kind == "box"
        self._copy_goals()

    def prepare(self, setting: Setting) -> None:
        """Ask the teacher for its targets, and start from the beginning."""
        if self.kind == "linear" and setting.horizon is None:
            raise CurriculumError("A linear baseline needs the run's length. Use a callback.")
        self.of.prepare(setting)
        self._copy_goals()
        self.varies_by_episode = self.kind == "box" or len(self.targets) > 1
        self._horizon = setting.horizon or 0
        if self.kind != "target only":
            given = getattr(self.of, "bounds", None)
            ranges = check_ranges(given) if isinstance(given, Mapping) else {}
            if TEMPERATURE.name in self.names:  # An agent has one, and it has no useful bounds.
                ranges[TEMPERATURE.name] = (self.targets[0][TEMPERATURE.name],) * 2
            self.box = Box(setting.parameters, self.names, ranges)
        super().prepare(setting)

    def update(self, feedback: Feedback) -> None:
        """Move along the line, or renew the sample of the box."""
        self.steps += feedback.steps
        if self.kind == "box":
            super().update(feedback)
        else:
            self.pool = self.draw(len(self.targets))

    def identity(self) -> Any:
        """The kind, and the teacher's tasks."""
        return [self.kind, self.of.identity()]

    def forget(self) -> None:
        self.steps, self.deadline = 0, _ARRIVAL * self._horizon

    def draw(self, count: int) -> list[Task]:
        if self.kind == "box":
            return self.box.tasks(self.rng.random((count, len(self.names))))
        targets, most = list(self.targets), self._prepared().mix_size
        if len(targets) > most:
            targets = [targets[i] for i in self.rng.choice(len(targets), most, replace=False)]
        if self.kind == "target only" or self.steps >= self.deadline:
            return targets
        # No line runs through unordered choices, so they are the targets' from the start.
        shares = [self.steps / self.deadline if one.ordered else 1 for one in self.box.parameters]
        return self.box.tasks(0.5 + shares * (self.box.points(targets) - 0.5))

    def _copy_goals(self) -> None:
        self.names, self.targets = self.of.names, self.of.targets
        self.success, self.min_return = self.of.success, self.of.min_return
