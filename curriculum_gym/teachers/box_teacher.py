"""What teachers share that draw their pool of tasks from a box."""

from collections.abc import Mapping, Sequence
from typing import Any

from curriculum_gym.core.parameters import Task, check_task, number_or_name
from curriculum_gym.core.parts import Setting
from curriculum_gym.core.pool import PoolTeacher
from curriculum_gym.errors import CurriculumError, check_number
from curriculum_gym.teachers.box import Box, Range, check_ranges

Targets = Mapping[str, float] | Sequence[Mapping[str, float]]

# The tasks on which agents are scored, where a teacher has a whole range and no target.
SPREAD = 50


class BoxTeacher(PoolTeacher):
    """Draws from a box: the ``ranges`` given, and the env's bounds for the rest of ``target``.

    Attributes:
        needs_order: Whether it takes tasks that lie near each other to be alike.
    """

    needs_order = True

    def __init__(self, target: Targets | None, *ranges: Mapping[str, Any] | None) -> None:
        self.bounds: dict[str, Range] = {}
        for given in ranges:
            checked = check_ranges({} if given is None else given)
            for name in checked.keys() & self.bounds.keys():
                raise CurriculumError(f"The range of {name} is given twice. Keep one.")
            self.bounds |= checked
        self.given_targets = [] if target is None else _check_targets(target, self.bounds)
        self.targets = self.given_targets
        self.names = tuple(self.targets[0] if self.targets else self.bounds)
        if not self.names:
            raise CurriculumError(f"Give a range, like {type(self).__name__}(g=(2, 10)).")

    def prepare(self, setting: Setting) -> None:
        """Find the box among the env's parameters, and start with nothing heard."""
        from scipy.stats import qmc

        self.box = Box(setting.parameters, self.names, self.bounds)
        for parameter, varies in zip(self.box.parameters, self.box.varies, strict=True):
            if varies and self.needs_order and not parameter.ordered:
                raise CurriculumError(
                    f"This {type(self).__name__} moves through neighbouring tasks, and the choices "
                    f"of {parameter.name} have no order. Use Pathfinder, or give {parameter.name} "
                    "a teacher of its own, such as Randomize with no start."
                )
        self.given_targets = [check_task(setting.parameters, one) for one in self.given_targets]
        for name, value in (pair for one in self.given_targets for pair in one.items()):
            check_number(f"The target's {name}", value, *self.box.ranges[name])
        self.targets = self.given_targets
        if not self.given_targets:
            spread = qmc.LatinHypercube(len(self.names), scramble=False, rng=0).random(SPREAD)
            self.targets = list({(*one.values(),): one for one in self.box.tasks(spread)}.values())
        super().prepare(setting)

    def identity(self) -> Any:
        """The box, and the targets if they were given."""
        return [list(self.box.ranges.items()), self.given_targets]


def _check_targets(given: Targets, ranges: Mapping[str, Range]) -> list[Task]:
    tasks = list(given) if isinstance(given, list | tuple) else [given]
    if not tasks or not all(isinstance(task, Mapping) and task for task in tasks):
        raise CurriculumError(
            f"The target is a task, like {{'g': 10}}, or a list of tasks, not {given!r}."
        )
    targets: list[Any] = tasks
    names = list({**targets[0], **ranges})
    if any(task.keys() != set(names) for task in targets):
        raise CurriculumError(
            f"Every target needs a value for each of {', '.join(names)}, and for nothing else."
        )
    return [{name: _within(name, task[name], ranges) for name in names} for task in targets]


def _within(name: str, value: Any, ranges: Mapping[str, Range]) -> Any:
    """``value``, if it is in its range. Names of choices can be checked only against the env."""
    ends = ranges.get(name, ())
    if any(isinstance(one, str) for one in (value, *ends)):
        return number_or_name(f"The target's {name}", value)
    return check_number(f"The target's {name}", value, *ends)
