"""What teachers share that offer a sample of tasks, and draw it anew every few episodes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import MAX_MIX, Episode, Feedback, Setting
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumError, check_number
from curriculum_gym.teachers.box import Box, Range, check_ranges

Targets = Mapping[str, float] | Sequence[Mapping[str, float]]

# The tasks on which agents are scored, where a teacher has a whole range and no target.
SPREAD = 50
_LEAST_POOL = 64


class PoolTeacher(Teacher):
    """Hears episodes one by one, and after each ``every`` of them draws a new pool of tasks."""

    state: ClassVar[tuple[str, ...]] = ("pool", "heard")
    every = 32

    def prepare(self, setting: Setting) -> None:
        """Start with nothing heard."""
        super().prepare(setting)
        self.forget()
        self._renew(self.every)

    def update(self, feedback: Feedback) -> None:
        """Hear the episodes, and renew the pool if it is time."""
        for episode in feedback.episodes:
            self.hear(episode)
        self.heard += len(feedback.episodes)
        if self.heard >= self.every:
            self.learn()
            self._renew(self.heard)

    def mix(self) -> Mix:
        """The pool, in which every entry is equally likely."""
        return Mix(self.pool, [1 / len(self.pool)] * len(self.pool))

    def obstacle(self) -> str | None:
        """None, as any task of its range can be drawn."""
        return None

    def forget(self) -> None:
        """Give the rest of ``state`` its first values."""

    def hear(self, episode: Episode) -> None:
        """Take note of one episode."""

    def learn(self) -> None:
        """Draw conclusions from the episodes heard, before a new pool is drawn."""

    def draw(self, count: int) -> list[Task]:
        """The next pool, of about ``count`` tasks."""
        raise NotImplementedError

    def _renew(self, episodes: int) -> None:
        # Twice the episodes that the last pool served, so that few tasks repeat by chance.
        self.pool = self.draw(min(max(2 * episodes, _LEAST_POOL), MAX_MIX))
        self.heard = 0


class BoxTeacher(PoolTeacher):
    """Draws from a box: the ``ranges`` given, and the env's bounds for the rest of ``target``."""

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
    return [
        {
            name: check_number(f"The target's {name}", task[name], *ranges.get(name, ()))
            for name in names
        }
        for task in targets
    ]
