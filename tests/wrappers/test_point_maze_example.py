"""The example's computed starts and goals reach Gymnasium-Robotics' PointMaze."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "point_maze_her.py"
# The centres of the U's cells, from one end to the other.
CORRIDOR = [(-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
def test_the_goal_is_as_far_along_the_corridor_as_the_task_says():
    envs = runpy.run_path(str(EXAMPLE))["main"](steps=8).get_env()
    assert envs.env_method("get_task") == [{"distance": 1}] * 4
    for distance in range(1, 7):
        envs.env_method("set_task", {"distance": distance})
        seen = envs.reset()
        start, goal = (
            np.array([CORRIDOR.index(tuple(np.round(point))) for point in seen[key]])
            for key in ("achieved_goal", "desired_goal")
        )
        assert abs(goal - start).tolist() == [distance] * 4
