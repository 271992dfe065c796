"""The sets that a run scores unasked: a coarse map, and the tasks that it taught earlier."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import SEED, Parameter, Task
from curriculum_gym.core.task_sets import EARLIER, MAP, TaskSet, grid, levels_of
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.teachers.box import Box

# Each of the two may cost this share of the training, counted in training steps. The last map
# may cost twice as much, as it is the one that shows the finished agent.
ALLOWANCE = 0.05
MOST_EARLIER = 8
# One episode says as much of its start as of its task, so every task gets a few.
EPISODES, FINE_EARLIER_EPISODES = 3, 12
SIDE, FINE_SIDE = 5, 10
# A batch runs all the episodes of a fine map at once.
BATCH_WIDTH = EPISODES * FINE_SIDE**2


def map_axes(
    teachers: Sequence[Teacher], parameters: Sequence[Parameter], side: int
) -> dict[str, list[float]]:
    """A grid over the first two parameters that differ among the tasks that the teachers may set.

    It keeps within those, as the far corners of an env's bounds may never have been tried, and the
    first target is on it. Reward weights are left out: they change the score, and not how the
    agent acts.
    """
    by_name = {one.name: one for one in parameters if one.kind == "dynamics" and one.name != SEED}
    spans: dict[str, list[float]] = {}
    for teacher in teachers:
        tasks = [*teacher.targets, *teacher.mix().tasks]
        if isinstance(box := getattr(teacher, "box", None), Box):
            tasks += [{name: end} for name, ends in box.ranges.items() for end in ends]
        for name in filter(by_name.__contains__, teacher.names):
            values = [task[name] for task in tasks if name in task]
            if min(values) < max(values) and len(spans) < 2:
                spans[name] = values
    count = side if len(spans) > 1 else 2 * side
    return {name: _ticks(by_name[name], values, count) for name, values in spans.items()}


def _ticks(parameter: Parameter, values: list[float], count: int) -> list[float]:
    """Even steps across ``values``, of which the one nearest to the first value is moved to it."""
    low, high = min(values), max(values)
    ticks = [parameter.between(low, high, share) for share in np.linspace(0, 1, count).tolist()]
    ticks[int(np.abs(np.subtract(ticks, values[0])).argmin())] = values[0]
    return sorted(set(ticks))


def taught_now(teachers: Sequence[Teacher], parameters: Sequence[Parameter]) -> Task:
    """The task that stands for what is taught now, as the env can take it."""
    task = {name: value for teacher in teachers for name, value in teacher.task.items()}
    return {
        one.name: one.check(np.clip(round(value) if one.integer else value, one.low, one.high))
        for one in parameters
        if one.name != SEED and (value := task.get(one.name)) is not None
    }


class Probes:
    """Decides at each evaluation which of the two sets to score, within their allowance.

    Args:
        state: Plain data that it keeps up to date, and goes on from.
        teachers: The run's teachers, prepared.
        parameters: The env's.
        total_steps: The length of the run.
        width: The number of envs that run the episodes side by side.
        step_cost: The cost of one step of them all, in training steps. At 0, there is no limit.
        is_fine: Whether to take a finer map, and more episodes on each task.
    """

    def __init__(
        self,
        state: dict[str, Any],
        teachers: Sequence[Teacher],
        parameters: Sequence[Parameter],
        total_steps: int,
        width: int,
        step_cost: float,
        is_fine: bool,
    ) -> None:
        if not state:
            axes = map_axes(teachers, parameters, FINE_SIDE if is_fine else SIDE)
            state |= {
                "axes": axes,
                "earlier": [],
                "spent": {},
            }
        self._state, self._teachers, self._parameters = state, teachers, parameters
        self._total, self._step_cost = total_steps, step_cost
        self._width, self._is_fine = width, is_fine
        # For each set, how long the longest of the episodes that ran side by side last took.
        self._lengths = state.setdefault("lengths", {})

    def due(self, steps: int, targets: TaskSet, episode_length: float) -> dict[str, TaskSet]:
        """The sets to score now. ``episode_length`` foretells their cost until it is known."""
        sets, levels = {}, levels_of(targets.tasks)
        if axes := self._state["axes"]:
            sets[MAP] = TaskSet(grid(axes, self._parameters), EPISODES, levels=levels)
        self._state["earlier"] = earlier = self._earlier_with_now(steps)
        if earlier:
            episodes = FINE_EARLIER_EPISODES if self._is_fine else EPISODES
            sets[EARLIER] = TaskSet(earlier, episodes, levels=levels)
        return {
            name: chosen
            for name, chosen in sets.items()
            if self._affords(name, chosen, steps, episode_length)
        }

    def charge(self, name: str, lengths: Sequence[int]) -> None:
        """Count a set's cost. All envs go on until the longest episode beside them has ended."""
        longest = [
            max(lengths[at : at + self._width]) for at in range(0, len(lengths), self._width)
        ]
        spent = self._state["spent"]
        spent[name] = spent.get(name, 0.0) + sum(longest) * self._step_cost
        self._lengths[name] = sum(longest) / len(longest)

    def _earlier_with_now(self, steps: int) -> list[Task]:
        """The earlier tasks, with today's if it is new and its turn in the run has come."""
        earlier, now = self._state["earlier"], taught_now(self._teachers, self._parameters)
        is_turn = len(earlier) < min(1 + MOST_EARLIER * steps // self._total, MOST_EARLIER)
        is_known = any(
            all(math.isclose(task[name], now[name], rel_tol=0.02) for name in now)
            for task in earlier
        )
        return [*earlier, now] if now and is_turn and not is_known else earlier

    def _affords(self, name: str, chosen: TaskSet, steps: int, episode_length: float) -> bool:
        rounds = math.ceil(len(chosen.tasks) * chosen.episodes / self._width)
        cost = rounds * self._lengths.get(name, episode_length) * self._step_cost
        spent, allowed = self._state["spent"].get(name, 0.0), ALLOWANCE * self._total
        if steps >= self._total:
            # Or else an earlier agent's scores would be the last word.
            return spent > 0 or cost <= (2 if name == MAP else 1) * allowed
        # Spread over the run, with enough kept back for the last evaluation.
        return spent + cost / 2 <= ALLOWANCE * steps and spent + 2 * cost <= allowed
