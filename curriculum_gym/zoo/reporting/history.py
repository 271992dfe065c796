"""What one run, finished or not, recorded on its way. Older runs recorded less."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pydantic

from curriculum_gym.core.parameters import TEMPERATURE, Task, format_task
from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import validate
from curriculum_gym.zoo.reporting.quantities import Quantity, Series, quantities
from curriculum_gym.zoo.reporting.teacher_logs import TeacherLog, teacher_logs
from curriculum_gym.zoo.reporting.traces import Array, Columns, Trace, is_usable
from curriculum_gym.zoo.storage.run_folder import SUMMARY, RunFolder
from curriculum_gym.zoo.storage.run_record import RunRecord
from curriculum_gym.zoo.storage.task_tables import TaskTable

# Runs that agree in all of these saw the same episodes, and made the same updates.
_TRAINING_KEYS = ("rollout/ep_rew_mean", "train/loss", "train/value_loss", "train/critic_loss")


class _Target(pydantic.BaseModel):
    target: dict[str, pydantic.FiniteFloat] = {}


@dataclass(frozen=True)
class History:
    """A run's logs, sorted out for drawing."""

    record: RunRecord
    targets: list[Task]  # the tasks that it was scored on
    frontiers: dict[str, Trace]  # the value that the teachers logged for each parameter
    logs: list[TeacherLog]  # what else they logged
    series: dict[Quantity, Series]  # the curves that get a panel each
    evaluations: Columns
    taught: TaskTable  # a sample of the training episodes
    sets: dict[str, TaskTable]  # the scores on each task of each evaluation set
    has_curriculum: bool  # False if its teachers drew from the same tasks all along
    fingerprint: bytes  # equal in runs that trained identically, and empty if nothing tells

    @functools.cached_property
    def moved(self) -> list[str]:
        """The parameters that a teacher set, or that differed between training episodes."""
        named = [name for names in self.record.teachers for name in names]
        varied = [name for name, values in self.taught.tasks.items() if np.unique(values).size > 1]
        return [
            name
            for name in dict.fromkeys([*named, *self.frontiers, *varied])
            if name in self.frontiers or name in self.taught.tasks
        ]

    @property
    def holds(self) -> list[Trace]:
        """For each curriculum with gates, the number of the one that held it, or 0."""
        return [log.traces["held_by"] for log in self.logs if "held_by" in log.traces]

    def curve(self, column: str) -> Trace:
        """A column of the evaluations on the target tasks."""
        return Trace.of(self.evaluations, self.stored_name(column), clock="steps")

    def stored_name(self, metric: str) -> str:
        """The worst tenth of a single target is that target, and is not stored twice."""
        return metric if self.record.target_count > 1 else metric.removeprefix("worst_")

    def episodes(self, names: Sequence[str]) -> Array:
        """The timestep and these parameters of each recorded episode [1 + names, episodes]."""
        unknown = np.full_like(self.taught.steps, np.nan)
        rows = np.array([self.taught.steps, *(self.taught.tasks.get(n, unknown) for n in names)])
        return rows[:, is_usable(rows).all(axis=0)]

    def target_values(self, name: str) -> Array:
        """A parameter's value in each target, or NaN where the target leaves it open."""
        values = np.array([target.get(name, np.nan) for target in self.targets], dtype=float)
        return np.where(is_usable(values), values, np.nan)

    def is_logarithmic(self, name: str) -> bool:
        """Whether the parameter belongs on a logarithmic axis."""
        return any(one.name == name and one.scale == "log" for one in self.record.parameters)

    def choices(self, name: str) -> list[str]:
        """The names of a parameter's choices, if it has any."""
        return [str(c) for one in self.record.parameters if one.name == name for c in one.choices]

    def describe(self, task: Mapping[str, float]) -> str:
        """A task on one line, with its choices by name."""
        parameters = self.record.parameters
        return format_task(
            task, [p for p in parameters if task.get(p.name) in range(len(p.choices))]
        )


def read_history(folder: RunFolder) -> History:
    """Read a run's JSON and CSV files."""
    record, progress, sets = folder.record(), folder.progress(), folder.scores()
    targets = record.targets
    if not targets and folder.is_finished:
        targets = [validate(_Target, folder.summary(), SUMMARY).target]
    names = dict.fromkeys(name for group in [*record.teachers, *targets] for name in group)
    logs = teacher_logs(progress, {*names, TEMPERATURE.name}, record.teachers)
    logged = {name: Trace.of(progress, f"curriculum/{name}") for name in names}
    # The agent's temperature is no part of a task, and has a panel of its own.
    logged.pop(TEMPERATURE.name, None)
    return History(
        record=record,
        targets=[target for target in targets if target],
        frontiers={name: trace for name, trace in logged.items() if trace.steps.size},
        logs=logs,
        series=quantities(progress, logs, sets),
        evaluations=folder.evaluations(),
        taught=folder.taught(),
        sets=sets,
        has_curriculum=not _is_stationary(folder),
        fingerprint=b"".join(Trace.of(progress, key).values.tobytes() for key in _TRAINING_KEYS),
    )


def scores_in(returns: Array, successes: Array, metric: str) -> tuple[str, Array]:
    """The successes if those are asked for and known, else the returns; and which they are."""
    is_success = "success" in metric and is_usable(successes).any()
    return ("success", successes) if is_success else ("return", returns)


def _is_stationary(folder: RunFolder) -> bool:
    try:
        return folder.preset().is_stationary
    except CurriculumError:  # Its logs can still be drawn.
        return False
