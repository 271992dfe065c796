"""Steer a point mass through a gate in a wall.

The task is from Klink, D'Eramo, Peters and Pajarinen, "Self-Paced Deep Reinforcement Learning"
(NeurIPS 2020). The functions here take a batch, so that the single and the batched env share them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.envs.batch import Array, Dynamics, Outcome, SingleEnv, check_render_mode
from curriculum_gym.errors import check_count, check_number

EDGE = 4.0
START = (0.0, 3.0, 0.0, 0.0)
GOAL = (0.0, -3.0)
GOAL_RADIUS = 0.25
MAX_FORCE = 10.0
MAX_WIDTH = 2 * EDGE
EPISODE_STEPS = 100
PARAMETERS = (
    Parameter("gate_position", -EDGE, EDGE, 2.5),
    Parameter("gate_width", 0.5, MAX_WIDTH, 0.5),
    Parameter("drag", 0.0, 4.0, 0.0),
)

_NO_WALL = 4 * EDGE  # A gate this wide spans the arena, wherever it is.
_SUBSTEPS = 10
_SUBSTEP_SECONDS = 0.01
_ACCELERATION_PER_FORCE = 1.5
_NOISE = 0.05
_REWARD_DECAY = 0.6
_PICTURE_PIXELS = 400
_FLOOR, _WALL, _TARGET, _AGENT = (245, 245, 240), (70, 70, 70), (30, 160, 90), (30, 60, 140)


def move(states: Array, actions: Array, tasks: Array, rng: np.random.Generator) -> Outcome:
    """Take one step: ten Euler substeps of acceleration = 1.5·force − drag·velocity + noise.

    Args:
        states: x, y and their velocities, ``[N, 4]``.
        actions: Forces, ``[N, 2]``. They are clipped to ±10.
        tasks: Gate position, gate width, drag and any idle parameters, ``[N, 3 or more]``.
        rng: The source of the noise.
    """
    noise = rng.normal(0.0, _NOISE, (_SUBSTEPS, *actions.shape))
    pushes = _ACCELERATION_PER_FORCE * actions.clip(-MAX_FORCE, MAX_FORCE) + noise
    kept = 1 - _SUBSTEP_SECONDS * tasks[:, 2:3]
    track, velocity = [states[:, :2]], states[:, 2:]
    for kick in _SUBSTEP_SECONDS * pushes:
        track.append(np.minimum(np.maximum(track[-1] + _SUBSTEP_SECONDS * velocity, -EDGE), EDGE))
        velocity = kept * velocity + kick
    moved = np.concatenate([track[-1], velocity], axis=1)

    crashed, crash_x = _first_crashes(np.array(track), tasks)
    moved[crashed] = 0.0
    moved[crashed, 0] = crash_x
    distances = np.hypot(moved[:, 0] - GOAL[0], moved[:, 1] - GOAL[1])
    return Outcome(moved, np.exp(-_REWARD_DECAY * distances), crashed, distances < GOAL_RADIUS)


def _first_crashes(track: Array, tasks: Array) -> tuple[NDArray[np.bool_], Array]:
    """Which tracks ``[substep, N, 2]`` cross y = 0 beside the gate, and the x at which they do."""
    crashed = np.zeros(len(tasks), dtype=bool)
    below = track[..., 1] < 0
    substeps, masses = np.nonzero(below[:-1] != below[1:])
    if not len(masses):
        return crashed, np.empty(0)
    before, after = track[substeps, masses].T, track[substeps + 1, masses].T
    x = before[0] + (after[0] - before[0]) * before[1] / (before[1] - after[1])
    hit = np.abs(x - tasks[masses, 0]) > tasks[masses, 1] / 2
    masses, first = np.unique(masses[hit], return_index=True)
    crashed[masses] = True
    return crashed, x[hit][first]


def make_parameters(max_width: float, idle_parameters: int) -> tuple[Parameter, ...]:
    """The three parameters, with widths up to ``max_width``, and then the idle ones."""
    position, width, drag = PARAMETERS
    width = replace(width, high=check_number("max_width", max_width, width.low))
    numbers = range(1, check_count("idle_parameters", idle_parameters, 0) + 1)
    return position, width, drag, *(Parameter(f"idle_{n}", 0.0, 1.0, 0.9) for n in numbers)


def make_spaces(max_width: float = MAX_WIDTH) -> tuple[gym.spaces.Box, gym.spaces.Box]:
    """The observation space and the action space of one mass."""
    low = [-EDGE, -EDGE, -np.inf, -np.inf, *(parameter.low for parameter in PARAMETERS)]
    high = [EDGE, EDGE, np.inf, np.inf, EDGE, min(max_width, _NO_WALL), PARAMETERS[2].high]
    observations = gym.spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
    return observations, gym.spaces.Box(-MAX_FORCE, MAX_FORCE, (2,))


def observe(states: Array, tasks: Array) -> NDArray[np.float32]:
    """What the agents see, ``[N, 7]``: the state, then the task."""
    seen = np.concatenate([states, tasks[:, :3]], axis=1, dtype=np.float32)
    seen[:, 5] = np.minimum(seen[:, 5], _NO_WALL)
    return seen


def picture(state: Array, task: Array) -> NDArray[np.uint8]:
    """The arena from above: a grey wall, a green goal and a blue mass."""
    x = ((np.arange(_PICTURE_PIXELS) + 0.5) / _PICTURE_PIXELS * 2 - 1) * EDGE
    y = -x[:, None]
    pixels = np.full((_PICTURE_PIXELS, _PICTURE_PIXELS, 3), _FLOOR, dtype=np.uint8)
    pixels[(np.abs(y) < 0.06) & (np.abs(x - task[0]) > task[1] / 2)] = _WALL
    pixels[np.hypot(x - GOAL[0], y - GOAL[1]) < GOAL_RADIUS] = _TARGET
    pixels[np.hypot(x - state[0], y - state[1]) < 0.12] = _AGENT
    return pixels


class PointMassGate(SingleEnv):
    """Push a mass from (0, 3) to (0, −3), through a gate in the wall at y = 0.

    The observation is x, y, their velocities, ``gate_position``, ``gate_width`` and ``drag``.
    The reward is exp(−0.6 · distance to the goal), and ``info["is_success"]`` says whether that
    distance is under 0.25. Hitting the wall ends the episode. The default task is the target: a
    narrow gate far to one side, which the reward leads away from.

    Args:
        render_mode: ``"rgb_array"``.
        task: Values to start with in place of the target's.
        curriculum: A curriculum for the wrapper to drive.
        max_width: The upper bound of ``gate_width``. Widths over 16 leave no wall, and are
            observed as 16.
        idle_parameters: How many parameters to add that do nothing and are not observed:
            ``idle_1``, ``idle_2`` and so on, from 0 to 1. They test whether a teacher sees that.

    >>> PointMassGate(task={"gate_width": 8}).reset()[0].tolist()
    [0.0, 3.0, 0.0, 0.0, 2.5, 8.0, 0.0]
    """

    dynamics = Dynamics(START, move, observe, picture)
    batched_form = "curriculum_gym.envs.point_mass_batch:PointMassGateBatch"

    def __init__(
        self,
        render_mode: str | None = None,
        task: Mapping[str, float] | None = None,
        curriculum: Any = None,
        max_width: float = MAX_WIDTH,
        idle_parameters: int = 0,
    ) -> None:
        super().__init__(
            make_parameters(max_width, idle_parameters), task=task, curriculum=curriculum
        )
        self.render_mode = check_render_mode(render_mode)
        self.observation_space, self.action_space = make_spaces(max_width)
        self._begin()
