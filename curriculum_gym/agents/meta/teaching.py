"""Where meta-training's tasks come from: a list, or teachers who hear how adaptation went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.agents.meta.rollouts import Rollout
from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import TEMPERATURE, Parameter, Task, check_task, weight_names
from curriculum_gym.core.parts import Episode
from curriculum_gym.core.raw_rewards import RETURN, RawSteps, Totals
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.teachers.specs import as_curricula

Tasks = Sequence[Mapping[str, float]] | Teacher | Sequence[Teacher]


def listed(tasks: Any, parameters: Sequence[Parameter]) -> list[Task]:
    """Return a copy of ``tasks``, if it is a list of this env's tasks."""
    if not isinstance(tasks, list | tuple) or not tasks:
        raise CurriculumError(
            f"tasks must list at least one task, like [{{'g': 2}}, {{'g': 9}}], not {tasks!r:.80}. "
            "For training, a teacher such as cg.Randomize(g=(2, 9)) will also do."
        )
    with located("tasks"):
        return [check_task(parameters, task) for task in tasks]


class Teaching:
    """Draws each update's tasks. With a list there are no teachers, and the draw is even."""

    def __init__(self, tasks: Any, parameters: Sequence[Parameter]) -> None:
        first = tasks[0] if isinstance(tasks, list | tuple) and tasks else tasks
        self.teachers = as_curricula(tasks) if isinstance(first, Teacher) else []
        self._tasks = [] if self.teachers else listed(tasks, parameters)
        self._parameters = parameters
        if any(TEMPERATURE.name in teacher.names for teacher in self.teachers):
            raise CurriculumError("MAML's entropy bonus is ent_coef, which no teacher can move.")

    def start(
        self, width: int, horizon: int, seed: int, states: Sequence[Mapping[str, Any]]
    ) -> None:
        """Prepare the teachers for ``width`` tasks at a time, and go on from any ``states``."""
        offers = {"has_agent": True, "has_critic": True, "has_steps": True}
        self.driver = Driver(self.teachers, self._parameters, width, horizon, seed, **offers)
        if states and self.teachers:
            self.driver.load_states(states)

    def draw(self, count: int, rng: np.random.Generator) -> list[Task]:
        """The next ``count`` tasks."""
        if not self.teachers:
            places = rng.choice(len(self._tasks), count, replace=count > len(self._tasks))
            return [self._tasks[place] for place in places]
        # Only what teachers move, so that the env keeps its own values of the rest.
        names = [name for teacher in self.teachers for name in teacher.names]
        return [{name: task[name] for name in names} for task in self.driver.draw(count, rng)]

    def hear(
        self, steps: int, rollout: Rollout, errors: NDArray[Any], entropy: float
    ) -> dict[str, float]:
        """Tell the teachers of the adapted policies' episodes. Return what they log."""
        if not self.teachers:
            return {}
        episodes, rewards, forces = [], [], []
        for at, length in np.ndenumerate(rollout.live.sum(axis=2)):
            own_rewards, own_forces = self._samples(rollout, at, length)
            rewards += own_rewards
            forces += own_forces
            info = rollout.info(*at, length - 1)
            sums = np.sum(own_forces, axis=0)[0].tolist() if own_forces else []
            total = info.get(RETURN, rollout.rewards[at].sum())
            episode = Episode.ended(info["task"], float(total), int(length), info)
            episode.forces = dict(zip(weight_names(self._parameters), sums, strict=False))
            episode.value_errors = errors[at][:length]
            episodes.append(episode)
        # The episodes are laid end to end, as if one env had played them all.
        paid, pushed = (np.array(one, np.float64) if one else None for one in (rewards, forces))
        self.driver.hear(episodes, steps, rewards=paid, forces=pushed, entropy=entropy)
        return self.driver.logs()

    def _samples(
        self, rollout: Rollout, at: tuple[int, ...], length: int
    ) -> tuple[list[Any], list[Any]]:
        """An episode's raw rewards ``[T, 1]`` and forces ``[T, 1, K]``, if anyone reads them."""
        with_forces, raw = self.driver.needs_forces, RawSteps([Totals()])
        steps = [
            raw.read(rollout.rewards[at][step, None], [rollout.info(*at, step)], with_forces)
            for step in range(length if with_forces or self.driver.needs_samples else 0)
        ]
        return [reward for reward, _ in steps], [forces for _, forces in steps if forces]
