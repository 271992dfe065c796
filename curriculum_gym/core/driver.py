"""Run several teachers side by side, and pass their tasks on to envs."""

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from curriculum_gym.core.assignment import check_mix
from curriculum_gym.core.parameters import TEMPERATURE, Task, weight_names
from curriculum_gym.core.parts import MAX_MIX, Feedback, Setting
from curriculum_gym.core.recorder import Recorder
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumError, CurriculumWarning, located

# Steps of one env with no episode's end, after which a task that waits for a reset is reported:
# once the teachers have arrived, and in any case. The first is above MuJoCo's time limit.
_ENDLESS_ON_ARRIVAL, _ENDLESS = 1500, 30_000


def env_targets(teachers: Sequence[Teacher]) -> list[Task]:
    """The tasks to score an agent on: prepared teachers' targets, less the temperature.

    Several teachers' targets are combined in every way, up to the size of a mix.
    """
    combinations = itertools.product(*(one.targets for one in teachers if one.targets))
    merged = ({key: value for task in one for key, value in task.items()} for one in combinations)
    return [_for_envs(task) for task in itertools.islice(merged, MAX_MIX)]


def env_target(teachers: Sequence[Teacher]) -> Task:
    """The first of `env_targets`, for whoever can take only one."""
    return _for_envs(
        {k: v for one in teachers for task in one.targets[:1] for k, v in task.items()}
    )


def _for_envs(task: Task) -> Task:
    return {name: value for name, value in task.items() if name != TEMPERATURE.name}


def log_values(teachers: Sequence[Teacher], tasks: Sequence[Task] = ()) -> dict[str, float]:
    """``curriculum/<parameter>`` for each teacher's task, and what each teacher logs.

    The latter goes under ``curriculum_1/``, ``curriculum_2/`` and so on if a parameter has taken
    its name, or if there are several teachers. Each one's parameters then stand there too.
    """
    tasks = tasks or [teacher.task for teacher in teachers]
    values = {f"curriculum/{name}": value for task in tasks for name, value in task.items()}
    several = len(teachers) > 1
    for number, (teacher, task) in enumerate(zip(teachers, tasks, strict=True), start=1):
        for name, value in ((task if several else {}) | teacher.logs()).items():
            numbered = several or name in teacher.names
            values[f"curriculum_{number}/{name}" if numbered else f"curriculum/{name}"] = value
    return values


class Driver:
    """Prepares and updates teachers, and tells the envs of each change.

    A teacher whose state has just been loaded goes on from it. Any other starts afresh.

    Args:
        teachers: Teachers of different parameters.
        setting: The run that they steer.
    """

    def __init__(self, teachers: Sequence[Teacher], setting: Setting) -> None:
        self.teachers = list(teachers)
        self._parameters = setting.parameters
        for teacher in teachers:
            restored = teacher.state_dict() if teacher._is_restored else None
            teacher.prepare(setting)
            teacher._check_needs(setting)  # Its needs may depend on the setting.
            _check_prepared(teacher)
            if restored:
                teacher.load_state_dict(restored)
            teacher._is_restored = False
        self.needs_value_errors = any(one.needs_value_errors for one in teachers)
        self.needs_episodes = self.needs_value_errors or any(one.needs_episodes for one in teachers)
        self.needs_samples = any(one.needs_samples for one in teachers)
        self.needs_entropy = any(one.needs_entropy for one in teachers)
        weights = weight_names(setting.parameters)
        self.needs_forces = bool(weights) and any(one.needs_forces for one in teachers)
        self._sent: list[Mix | None] = [None] * len(teachers)
        self._means: list[Task | None] = [None] * len(teachers)
        at_once = {*weights, TEMPERATURE.name}
        self._awaiting_reset = [
            name for one in teachers for name in one.names if name not in at_once
        ]
        self._unended = 0

    def recorder(self, n_envs: int) -> Recorder:
        """A recorder of what these teachers need."""
        weights = weight_names(self._parameters) if self.needs_forces else ()
        return Recorder(n_envs, weights, self.needs_value_errors)

    def update(self, feedback: Feedback) -> None:
        """Let every teacher take in what happened."""
        for teacher in self.teachers:
            teacher.update(feedback)
            teacher._is_restored = False

    def publish(self, call: Callable[..., object]) -> None:
        """Send what has changed, by ``call(method_name, *arguments)`` on the envs."""
        for index, teacher in enumerate(self.teachers):
            tasks, chances = teacher.mix()
            if (list(tasks), list(chances)) == self._sent[index]:
                continue
            # An error in a worker would kill it, so the check is here, once for all of them.
            with located(f"{type(teacher).__name__}.mix"):
                checked = self._checked(teacher, tasks, chances)
            self._sent[index] = Mix(list(map(dict, tasks)), list(chances))
            self._means[index] = None
            if not checked.tasks[0]:
                continue
            if teacher.varies_by_episode:
                call("set_mix", *checked)
            else:
                call("set_task", checked.tasks[0])

    def tasks(self) -> list[Task]:
        """Each teacher's `Teacher.task`. A mix's mean is worked out only once."""
        tasks = []
        for index, teacher in enumerate(self.teachers):
            is_mean = type(teacher).task is Teacher.task
            self._means[index] = task = (is_mean and self._means[index]) or teacher.task
            tasks.append(task)
        return tasks

    def watch_episodes(self, dones: Any) -> None:
        """Be told of each step's ends of episodes, so as to warn if none ever comes."""
        if not self._awaiting_reset:
            return
        self._unended += 1
        if any(dones):
            self._awaiting_reset = []
        elif self._unended % _ENDLESS_ON_ARRIVAL == 0 and (
            self._unended >= _ENDLESS or not any(one.obstacle() for one in self.teachers)
        ):
            warnings.warn(
                f"No episode has ended in {self._unended:,} steps of each env, and "
                f"{self._awaiting_reset[0]} changes only at a reset, so the envs are still on "
                "their first task. Give them a time limit, with gym.wrappers.TimeLimit.",
                CurriculumWarning,
                stacklevel=2,
            )
            self._awaiting_reset = []

    def states(self) -> list[dict[str, Any]]:
        """Each teacher's state, as plain JSON data."""
        return [teacher.state_dict() for teacher in self.teachers]

    def load_states(self, states: Sequence[Mapping[str, Any]]) -> None:
        """Go on from `states`."""
        if len(states) != len(self.teachers):
            raise CurriculumError("This state is of other curricula. Use those that saved it.")
        for teacher, state in zip(self.teachers, states, strict=True):
            teacher.load_state_dict(state)
            teacher._is_restored = False

    def _checked(self, teacher: Teacher, tasks: Sequence[Task], chances: Sequence[float]) -> Mix:
        most = MAX_MIX if teacher.varies_by_episode else 1
        if len(tasks) > most:
            raise CurriculumError(
                f"It has {len(tasks):,} tasks, and the limit is {most:,}. Give a sample of them."
            )
        checked = check_mix(self._parameters, tasks, chances)
        if checked[0].keys() != set(teacher.names):
            raise CurriculumError(
                f"Its tasks name {sorted(checked[0])}, but the teacher's names are "
                f"{sorted(teacher.names)}. Make them the same."
            )
        if len({task.pop(TEMPERATURE.name, None) for task in checked}) > 1:
            raise CurriculumError("An agent has one temperature. Give all tasks the same.")
        return Mix(checked, list(map(float, chances)))


def _check_prepared(teacher: Teacher) -> None:
    kind = type(teacher)
    if isinstance(teacher.names, str) or not teacher.names:
        raise CurriculumError(
            f"{kind.__name__} needs the parameters that it moves: names = ('g',)."
        )
    if not isinstance(teacher.targets, list | tuple) or not teacher.targets:
        raise CurriculumError(f"{kind.__name__} needs a list of tasks: targets = [{{'g': 12}}].")
    for method in ("update", "mix"):
        if getattr(kind, method) is getattr(Teacher, method):
            raise CurriculumError(f"{kind.__name__} has no {method} method. Write one.")
    teacher.state_dict()  # A state that cannot be saved should not wait for the first checkpoint.
