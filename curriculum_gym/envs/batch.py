"""Envs whose rules are functions of NumPy arrays, stepped one at a time or many at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from curriculum_gym.core.assignment import Assignment
from curriculum_gym.core.parameters import Parameter, Task, check_task
from curriculum_gym.envs.base import TaskEnv
from curriculum_gym.errors import CurriculumError, check_count, unknown

Array = NDArray[np.float64]
RENDERING = {"render_modes": ["rgb_array"], "render_fps": 10}


class Outcome(NamedTuple):
    """The result of one step of N envs."""

    states: Array
    rewards: Array
    terminated: NDArray[np.bool_]
    at_goal: NDArray[np.bool_]


class Dynamics(NamedTuple):
    """An env's rules, over rows of states, actions, and tasks in their parameters' order."""

    start: Sequence[float]
    move: Callable[[Array, Array, Array, np.random.Generator], Outcome]
    observe: Callable[[Array, Array], NDArray[np.float32]]
    picture: Callable[[Array, Array], NDArray[np.uint8]]


def check_actions(actions: Any, shape: tuple[int, ...]) -> Array:
    """Return ``actions`` as floats, if they have this shape and hold no NaN."""
    pushes = np.asarray(actions, dtype=np.float64)
    if pushes.shape != shape or np.isnan(pushes).any():
        raise CurriculumError(
            f"An action is a pair (x, y), so give numbers of shape {shape}, not {actions!r:.80}."
        )
    return pushes


def check_render_mode(render_mode: str | None) -> str | None:
    """Return ``render_mode``, if it is one of `RENDERING`'s."""
    if render_mode not in (None, "rgb_array"):
        raise unknown("render_mode", render_mode, ["rgb_array"])
    return render_mode


class SingleEnv(TaskEnv):
    """One env that follows its class's ``dynamics``."""

    metadata = dict(RENDERING)  # noqa: RUF012
    dynamics: ClassVar[Dynamics]
    _states: Array

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._begin()
        return self.dynamics.observe(self._states, self._tasks)[0], {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        actions = check_actions(action, (2,))[None]
        outcome = self.dynamics.move(self._states, actions, self._tasks, self.np_random)
        self._states = outcome.states
        observation = self.dynamics.observe(self._states, self._tasks)[0]
        info = {"is_success": outcome.at_goal.item()}
        return observation, outcome.rewards.item(), outcome.terminated.item(), False, info

    def render(self) -> Any:
        return self.dynamics.picture(self._states[0], self._tasks[0]) if self.render_mode else None

    def _begin(self) -> None:
        self._states = np.array([self.dynamics.start])
        self._tasks = np.array([[self.task[one.name] for one in self.task_parameters]])


class TaskBatch(gym.vector.VectorEnv[Any, Any, Any]):
    """``num_envs`` copies of a `TaskEnv`, time limit and wrapper included.

    An env whose episode ends starts the next in the same step, and ``info["final_obs"]`` holds its
    last observation. ``info["task"]`` and ``info["is_success"]`` describe the step just taken.
    All envs share one random generator and one task or mix, which is dealt out at resets.

    A subclass gives its ``dynamics``, or else writes `_move` and `_observe`. They work on
    ``_states`` and ``_tasks``, which have a row for each env.
    """

    metadata = {**RENDERING, "autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}  # noqa: RUF012
    dynamics: ClassVar[Dynamics]

    def __init__(
        self,
        num_envs: int,
        assignment: Assignment,
        spaces: tuple[gym.spaces.Box, gym.spaces.Box],
        start: Sequence[float],
        max_episode_steps: int,
        render_mode: str | None,
    ) -> None:
        self.num_envs = check_count("num_envs", num_envs)
        self.max_episode_steps = check_count("max_episode_steps", max_episode_steps)
        self.render_mode = check_render_mode(render_mode)
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._assignment, self._start = assignment, start
        self._names = [parameter.name for parameter in assignment.parameters]
        self._states = np.tile(start, (self.num_envs, 1))
        self._tasks = np.tile(self._row(assignment.task), (self.num_envs, 1))
        self._ages = np.zeros(self.num_envs, dtype=int)
        self._pinned: Array | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._assignment.decks.clear()
        self._begin(np.arange(self.num_envs))
        return self._observe(), self._task_info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        outcome = self._move(check_actions(actions, (self.num_envs, 2)))
        self._states = outcome.states
        self._ages += 1
        truncated = self._ages >= self.max_episode_steps
        info = self._task_info() | {"is_success": outcome.at_goal}
        ended = outcome.terminated | truncated
        if ended.any():
            info |= {
                "final_obs": self._observe(),
                "_final_obs": ended,
                "final_info": dict(info),
                "_final_info": ended,
            }
            self._begin(np.flatnonzero(ended))
        return self._observe(), outcome.rewards, outcome.terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(map(self.dynamics.picture, self._states, self._tasks))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method or read an attribute, as `SyncVectorEnv.call` does: one answer an env."""
        found = getattr(self, name)
        answer = found(*args, **kwargs) if callable(found) else found
        if name in ("get_task", "render") and answer is not None:
            return answer
        return (answer,) * self.num_envs

    def get_parameters(self) -> tuple[Parameter, ...]:
        """What a curriculum may move."""
        return self._assignment.parameters

    def get_task(self) -> tuple[Task, ...]:
        """The task in force in each env."""
        return tuple(dict(zip(self._names, row, strict=True)) for row in self._tasks.tolist())

    def get_target(self) -> Task:
        """Nothing, as the batch drives no curriculum of its own."""
        return {}

    def set_task(self, task: Mapping[str, float]) -> None:
        """Give each env this task from its next reset. Names left out keep their value."""
        self._assignment.set_task(task)
        self._pinned = None

    def set_mix(self, tasks: Sequence[Mapping[str, float]], probabilities: Sequence[float]) -> None:
        """Have each env draw one of ``tasks`` at each reset."""
        self._assignment.set_mix(tasks, probabilities)
        self._pinned = None

    def pin_task(self, task: Mapping[str, float]) -> None:
        """Drop every mix, and set the task."""
        self.set_task(self._assignment.task | check_task(self.get_parameters(), task))

    def pin_tasks(self, tasks: Sequence[Mapping[str, float]]) -> None:
        """Give each env a task of its own from its next reset, until a task or mix is set."""
        if len(tasks) != self.num_envs:
            raise CurriculumError(
                f"Give one task for each of {self.num_envs} envs, not {len(tasks)}."
            )
        checked = [check_task(self.get_parameters(), task) for task in tasks]
        self._pinned = np.array([self._row(self._assignment.task | task) for task in checked])

    def _move(self, actions: Array) -> Outcome:
        return self.dynamics.move(self._states, actions, self._tasks, self.np_random)

    def _observe(self) -> NDArray[np.float32]:
        return self.dynamics.observe(self._states, self._tasks)

    def _row(self, task: Task) -> list[float]:
        return [task[name] for name in self._names]

    def _begin(self, indices: NDArray[np.intp]) -> None:
        self._states[indices] = self._start
        self._ages[indices] = 0
        if self._pinned is None:
            rows = self._assignment.deal(self.np_random, len(indices), self.num_envs)
            self._tasks[indices] = rows
        else:
            self._tasks[indices] = self._pinned[indices]

    def _task_info(self) -> dict[str, Any]:
        return {"task": dict(zip(self._names, self._tasks.T.copy(), strict=True))}
