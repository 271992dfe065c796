"""A family of prompts: one source, and the teachers that hear of its rows alone."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import SEED, Parameter, Task, default_task
from curriculum_gym.core.parts import Episode
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, check_number
from curriculum_gym.language.groups import TOLERANCE
from curriculum_gym.language.selector import PromptSelector
from curriculum_gym.language.sources import Row, Rows, Source


class Run(NamedTuple):
    """The training that teachers are prepared for.

    Attributes:
        horizon: Its steps, if they are known.
        seed: Seeds the teachers and the prompts.
        prompts: The prompts in a batch.
        group_size: The completions of each.
    """

    horizon: int | None
    seed: int
    prompts: int = 1
    group_size: int = 1


class Teachers:
    """Teachers under a `Driver`, who keep their place when they are prepared for another run.

    They are first prepared for a trial run, which finds mistakes before there is a trainer.
    """

    def __init__(self, teachers: Sequence[Teacher]) -> None:
        self.teachers = list(teachers)
        self.has_heard = False
        self._is_loaded = [False] * len(teachers)
        self._run = Run(horizon=1000, seed=0)

    def start(self, parameters: Sequence[Parameter], run: Run | None = None) -> None:
        """Prepare for ``run``, or else again for the last."""
        self._run = run = run or self._run
        for index, teacher in enumerate(self.teachers):
            self._is_loaded[index] |= teacher._is_restored
            if self.has_heard or self._is_loaded[index]:
                teacher.load_state_dict(teacher.state_dict())  # A driver goes on from such a one.
        self.driver = Driver(
            self.teachers,
            parameters,
            n_envs=run.prompts * run.group_size,
            horizon=run.horizon,
            seed=run.seed,
            group_size=run.group_size,
            has_agent=True,
        )
        for teacher in (one for one in self.teachers if one.boosts):
            raise CurriculumError(
                f"This {type(teacher).__name__} would boost the entropy bonus, which is the "
                "trainer's to set. Leave boost out, and under TRL set "
                "GRPOConfig(use_adaptive_entropy=True, entropy_target=...)."
            )

    def hear(self, episodes: Sequence[Episode], steps: int, entropy: float | None) -> None:
        """Teach from a batch."""
        self.driver.hear(episodes, steps, entropy=entropy)
        self.has_heard = True

    def load_states(self, states: Sequence[Mapping[str, Any]]) -> None:
        """Go on from the driver's ``states``."""
        self.driver.load_states(states)
        self.has_heard = True


class Family:
    """A source of rows, its teachers, and its rule for success.

    Attributes:
        columns: The names in a row.
        is_chat: Whether its prompts are conversations.
        is_by_row: Whether a task is only a row's number, which says nothing of difficulty.
    """

    def __init__(self, teachers: Sequence[Teacher], source: Source, solved_at: float | None):
        self.source, self.teachers = source, Teachers(teachers)
        self.solved_at = None if solved_at is None else check_number("solved_at", solved_at)
        self.is_by_row = type(source) is Rows
        self._is_graded = False
        self._selector = None
        if isinstance(source, Rows) and self.is_by_row:
            for name in {name for teacher in teachers for name in teacher.names} - {SEED}:
                raise CurriculumError(
                    f"The teacher moves {name!r}. If that is a column of data, add "
                    f"difficulty={name!r}. Without one, the only parameter is {SEED!r}, the "
                    "row's number."
                )
            self.make({SEED: 0}, np.random.default_rng(0))
            if isinstance(teachers[0], PromptSelector):
                self._selector = teachers[0]
                self._selector.read(source.data, by_success=solved_at is not None)
        self.start()
        rng = np.random.default_rng(0)
        row = self.make(self.draw(1, rng, [])[0], rng)
        self.columns, self.is_chat = list(row), not isinstance(row["prompt"], str)

    def start(self, run: Run | None = None) -> None:
        """Prepare the teachers for ``run``, or else again for the last."""
        self.teachers.start(self.source.parameters, run)

    def draw(self, count: int, rng: np.random.Generator, pending: Sequence[Task]) -> list[Task]:
        """The tasks of so many prompts. It changes nothing."""
        if self._selector:
            return self._selector.choose(count, rng, pending)
        return self.teachers.driver.draw(count, rng)

    def make(self, task: Task, rng: np.random.Generator) -> Row:
        """A row of this task."""
        row = self.source.make(task, rng)
        if not isinstance(row, Mapping) or "prompt" not in row:
            found = f"has only {list(row)}" if isinstance(row, Mapping) else f"is {row!r}"
            raise CurriculumError(
                f"A row must be like {{'prompt': ..., 'answer': ...}}, and the one for {task} "
                f"{found}."
            )
        return row

    def for_evaluation(self, count: int, rng: np.random.Generator) -> list[tuple[Task, Row]]:
        """Rows that are held out of a dataset, or else made at the targets, with their tasks."""
        source = self.source
        if not isinstance(source, Rows):
            targets = self.teachers.driver.targets
            places = np.arange(count) * len(targets) // count
            tasks = [default_task(source.parameters) | targets[place] for place in places]
            return [(task, self.make(task, rng)) for task in tasks]
        if len(source.data) - count >= len(source.kept):
            return source.hold_out(count)
        if self.teachers.has_heard:
            raise CurriculumError(
                "Training has begun, so the model may have seen any row. Call eval_dataset before."
            )
        rows = source.hold_out(count)
        if self._selector:
            self._selector.keep(source.kept)
        self.start()
        return rows

    def success(self, reward: float, info: Mapping[str, Any]) -> bool | None:
        """Whether a completion is solved: by ``solved_at``, as its info says, or by full marks."""
        if self.solved_at is not None:
            return reward >= self.solved_at - TOLERANCE * abs(self.solved_at)
        if "is_success" in info:
            return None if info["is_success"] is None else bool(info["is_success"])
        return None if self._is_graded or reward > 1 + TOLERANCE else reward >= 1 - TOLERANCE

    def check(self, episodes: Sequence[Episode]) -> None:
        """Refuse episodes that a teacher could not judge."""
        teachers = self.teachers.teachers
        if any(one.needs_success or one.success == "is_success" for one in teachers):
            for episode in (one for one in episodes if one.success is None):
                raise CurriculumError(
                    "The teacher counts successes, but the reward is a sum of several or has been "
                    f"above 1, so full marks are unknown. One reward is {episode.total_reward:g}. "
                    "Give PromptCurriculum the reward from which an answer is right, as solved_at=."
                )
        for teacher in teachers:
            teacher._check_episodes(episodes)

    def hear(self, episodes: Sequence[Episode], steps: int, entropy: float | None) -> None:
        """Teach from this family's part of a batch."""
        self.teachers.hear(episodes, steps, entropy)
        self._is_graded |= any(one.total_reward > 1 + TOLERANCE for one in episodes)

    def logs(self) -> dict[str, float]:
        """What the teachers log."""
        logs = self.teachers.driver.logs()
        if self._selector:
            del logs[f"curriculum/{SEED}"]
        return logs

    def state_dict(self) -> dict[str, Any]:
        """All that hearing has changed."""
        data, states = self.source.identity, self.teachers.driver.states()
        return {"data": data, "teachers": states, "is_graded": self._is_graded}

    def check_state(self, state: Mapping[str, Any]) -> None:
        """Refuse a `state_dict` of other data."""
        if state.get("data", self.source.identity) != self.source.identity:
            raise CurriculumError(
                "The saved curriculum had other prompts, so what its teacher learnt does not apply "
                "to these. Use the same rows in the same order, and hold out as many with "
                "eval_dataset. To go on with other data, start a new run from the saved model."
            )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`."""
        self.teachers.load_states(state["teachers"])
        self._is_graded = state["is_graded"]
