"""Walk round a wall to a goal, with a reward only on arrival.

The functions here take a batch, so that the single and the batched env share them.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.assignment import Assignment
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.envs.batch import (
    Array,
    Dynamics,
    Outcome,
    SingleEnv,
    TaskBatch,
    check_render_mode,
)

SIDE = 4.0
START = (0.5, 0.5)
STRIDE = 0.2
EPISODE_STEPS = 80
PARAMETERS = (
    Parameter("goal_x", 0.0, SIDE, 0.5),
    Parameter("goal_y", 0.0, SIDE, 3.5),
    Parameter("tolerance", 0.2, 0.8, 0.2),
)

_CENTRE = np.array([SIDE / 2] * 4 + [0.0])
_PICTURE_PIXELS = 400
_COLOURS = np.array([(245, 245, 240), (30, 160, 90), (70, 70, 70), (30, 60, 140)], np.uint8)


def in_wall(x: Array, y: Array) -> NDArray[np.bool_]:
    """Whether these points are in the wall, which covers x < 3 and 1.5 < y < 2.5."""
    return (x < 3) & (np.abs(y - 2) < 0.5)


def move(states: Array, actions: Array, tasks: Array, rng: object = None) -> Outcome:
    """Step along x and then along y. A part of the step that would end in the wall is dropped.

    Args:
        states: Positions, ``[N, 2]``.
        actions: Steps in units of 0.2, ``[N, 2]``. They are clipped to ±1.
        tasks: The goal's x and y, and the tolerance, ``[N, 3]``.
        rng: Not used, as a walk has no noise.
    """
    x, y = states.T
    next_x, next_y = (states + STRIDE * actions.clip(-1, 1)).clip(0, SIDE).T
    x = np.where(in_wall(next_x, y), x, next_x)
    y = np.where(in_wall(x, next_y), y, next_y)
    arrived = np.hypot(x - tasks[:, 0], y - tasks[:, 1]) < tasks[:, 2]
    return Outcome(np.stack([x, y], axis=1), arrived.astype(float), arrived, arrived.copy())


def observe(states: Array, tasks: Array) -> NDArray[np.float32]:
    """What the agents see, ``[N, 5]``: position and goal, from the centre, then the tolerance."""
    return (np.concatenate([states, tasks], axis=1) - _CENTRE).astype(np.float32)


def make_spaces() -> tuple[gym.spaces.Box, gym.spaces.Box]:
    """The observation space and the action space of one walker."""
    corners = np.array([[0.0] * 2, [SIDE] * 2])
    low, high = observe(corners, np.array([(one.low, one.high) for one in PARAMETERS]).T)
    return gym.spaces.Box(low, high), gym.spaces.Box(-1.0, 1.0, (2,))


def picture(state: Array, task: Array) -> NDArray[np.uint8]:
    """The maze from above: a grey wall, a green goal and a blue walker."""
    ticks = (np.arange(_PICTURE_PIXELS) + 0.5) * SIDE / _PICTURE_PIXELS
    x, y = np.meshgrid(ticks, ticks[::-1])
    walker = np.hypot(x - state[0], y - state[1]) < 0.08
    goal = np.hypot(x - task[0], y - task[1]) < task[2]
    return _COLOURS[np.select([walker, in_wall(x, y), goal], [3, 2, 1])]


class Maze(SingleEnv):
    """Walk from (0.5, 0.5) to a goal in a U-shaped corridor.

    The reward is 1 on coming within ``tolerance`` of (``goal_x``, ``goal_y``), which ends the
    episode, and 0 otherwise. The default task is the target: a small goal at the far end of the U,
    which lies just across the wall from the start.

    Args:
        render_mode: ``"rgb_array"``.
        task: Values to start with in place of the target's.
        curriculum: A teacher for the wrapper to drive.

    >>> env = Maze(task={"goal_x": 0.8, "goal_y": 0.5})
    >>> env.step([1, 0])[1:]
    (1.0, True, False, {'is_success': True})
    """

    dynamics = Dynamics(START, move, observe, picture)
    batched_form = "curriculum_gym.envs.maze:MazeBatch"

    def __init__(
        self,
        render_mode: str | None = None,
        task: Mapping[str, float] | None = None,
        curriculum: Any = None,
    ) -> None:
        super().__init__(PARAMETERS, task=task, curriculum=curriculum)
        self.observation_space, self.action_space = make_spaces()
        self.render_mode = check_render_mode(render_mode)
        self._begin()


class MazeBatch(TaskBatch):
    """``num_envs`` copies of ``CurriculumMaze-v0``, time limit and wrapper included.

    Args:
        num_envs: The number of walkers.
        task: Values to start with in place of the target's.
        max_episode_steps: The time limit.
        render_mode: ``"rgb_array"``.

    >>> MazeBatch(64).reset(seed=0)[0].shape
    (64, 5)
    """

    dynamics = Maze.dynamics

    def __init__(
        self,
        num_envs: int,
        task: Mapping[str, float] | None = None,
        max_episode_steps: int = EPISODE_STEPS,
        render_mode: str | None = None,
    ) -> None:
        assignment = Assignment(PARAMETERS, task)
        super().__init__(num_envs, assignment, make_spaces(), START, max_episode_steps, render_mode)
