"""Check a teacher's mix and send it on, only when it has changed."""

from collections.abc import Callable, Sequence

from curriculum_gym.core.assignment import check_mix
from curriculum_gym.core.parameters import TEMPERATURE, Task
from curriculum_gym.core.parts import Setting
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumError, located


class Offer:
    """A teacher's latest mix, and who has had it."""

    def __init__(self, teacher: Teacher, setting: Setting) -> None:
        self._teacher, self._setting = teacher, setting
        self._given: Mix | None = None
        self._mean: Task | None = None
        self._sent_to: set[str] = set()

    def send(self, call: Callable[..., object], to: str) -> None:
        """Have ``call(method, *arguments)`` pass the mix on, unless ``to`` has it already."""
        self._refresh()
        if to in self._sent_to or not self._checked.tasks[0]:
            return
        if self._teacher.varies_by_episode:
            call("set_mix", *self._checked)
        else:
            call("set_task", self._checked.tasks[0])
        self._sent_to.add(to)

    def task(self) -> Task:
        """The teacher's `Teacher.task`. A mix's mean is worked out only once."""
        if type(self._teacher).task is not Teacher.task:
            return self._teacher.task
        self._refresh()
        self._mean = self._mean or self._teacher.task
        return self._mean

    def _refresh(self) -> None:
        listed, shares = self._teacher.mix()
        tasks, chances = list(listed), list(shares)
        if (tasks, chances) == self._given:
            return
        # An error in a worker would kill it, so the check is here, once for all of them.
        with located(f"{type(self._teacher).__name__}.mix"):
            self._checked = self._check(tasks, chances)
        self._given = Mix(list(map(dict, tasks)) if self._teacher._edits_tasks else tasks, chances)
        self._mean, self._sent_to = None, set()

    def _check(self, tasks: Sequence[Task], chances: Sequence[float]) -> Mix:
        teacher = self._teacher
        most = self._setting.mix_size if teacher.varies_by_episode else 1
        if len(tasks) > most:
            raise CurriculumError(
                f"It has {len(tasks):,} tasks, and the limit is {most:,}. Give a sample of them."
            )
        checked = check_mix(self._setting.parameters, tasks, chances)
        if checked[0].keys() != set(teacher.names):
            raise CurriculumError(
                f"Its tasks name {sorted(checked[0])}, but the teacher's names are "
                f"{sorted(teacher.names)}. Make them the same."
            )
        has_temperature = TEMPERATURE.name in teacher.names
        if has_temperature and len({task.pop(TEMPERATURE.name) for task in checked}) > 1:
            raise CurriculumError("An agent has one temperature. Give all tasks the same.")
        return Mix(checked, list(map(float, chances)))
