"""Many point masses stepped together in NumPy."""

from collections.abc import Mapping

from curriculum_gym.core.assignment import Assignment
from curriculum_gym.envs import point_mass
from curriculum_gym.envs.batch import TaskBatch
from curriculum_gym.envs.point_mass import EPISODE_STEPS, MAX_WIDTH, START


class PointMassGateBatch(TaskBatch):
    """``num_envs`` copies of ``CurriculumPointMassGate-v0``, time limit and wrapper included.

    An env whose episode ends starts the next in the same step, and ``info["final_obs"]`` holds its
    last observation. All envs share one random generator and one task or mix.

    Args:
        num_envs: The number of masses.
        task: Values to start with in place of the target's.
        max_episode_steps: The time limit.
        render_mode: ``"rgb_array"``.
        max_width: The upper bound of ``gate_width``.
        idle_parameters: How many parameters to add that do nothing.

    >>> envs = PointMassGateBatch(3)
    >>> envs.set_mix([{"drag": 1}, {"drag": 2}], [0.5, 0.5])
    >>> sorted(set(envs.reset(seed=0)[1]["task"]["drag"].tolist()))
    [1.0, 2.0]
    """

    dynamics = point_mass.PointMassGate.dynamics

    def __init__(
        self,
        num_envs: int,
        task: Mapping[str, float] | None = None,
        max_episode_steps: int = EPISODE_STEPS,
        render_mode: str | None = None,
        max_width: float = MAX_WIDTH,
        idle_parameters: int = 0,
    ) -> None:
        assignment = Assignment(point_mass.make_parameters(max_width, idle_parameters), task)
        spaces = point_mass.make_spaces(max_width)
        super().__init__(num_envs, assignment, spaces, START, max_episode_steps, render_mode)
