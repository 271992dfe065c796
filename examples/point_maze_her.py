"""A goal-distance curriculum on PointMaze, for SAC with HER. It needs gymnasium-robotics.

`python examples/point_maze_her.py 0 1 2` trains these seeds with and without the curriculum.
"""

import sys

import gymnasium as gym
import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import curriculum_gym as cg
from curriculum_gym.callbacks import CurriculumCallback

FARTHEST = 6  # From one end of the U to the other.


def start_and_goal(env, task, rng):
    """Two cells that are task["distance"] moves apart, by the shortest way round the walls."""
    cells = np.argwhere(np.array(env.maze.maze_map, dtype=object) != 1)
    moves = shortest_path(cdist(cells, cells, "cityblock") == 1, unweighted=True)
    start, goal = cells[rng.choice(np.argwhere(moves == task["distance"]))]
    return {"reset_cell": start, "goal_cell": goal}


def make_env():
    distance = {"low": 1, "high": FARTHEST, "integer": True, "default": FARTHEST}
    maze = gym.make("gymnasium_robotics:PointMaze_UMaze-v3")
    return cg.CurriculumWrapper(
        maze, parameters={"distance": distance}, reset_options=start_and_goal
    )


def main(steps=60_000, seed=0, curriculum=True):
    # The reward is 1 for each step at the goal, so a return of 1 means that it was reached.
    gate = cg.SuccessGate(0.6, min_return=1, window=8)
    teacher = cg.Curriculum(cg.Line(distance=(1, FARTHEST)), cg.Stages(FARTHEST), [gate])
    model = SAC(
        "MultiInputPolicy",
        make_vec_env(make_env, 4, seed),
        learning_rate=2e-3,
        buffer_size=100_000,
        learning_starts=1300,  # HER needs a whole episode from each env.
        tau=0.02,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
    )
    return model.learn(steps, CurriculumCallback(teacher) if curriculum else None)


def success_rate(model, episodes=20):
    """The share of episodes in which the agent reaches the farthest goal."""
    envs = make_vec_env(make_env, episodes, seed=1000)
    returns, _ = evaluate_policy(model, envs, episodes, return_episode_rewards=True)
    return np.mean(np.array(returns) >= 1)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or [0]):
        for name, curriculum in (("curriculum", True), ("no curriculum", False)):
            rate = success_rate(main(seed=seed, curriculum=curriculum))
            print(f"Seed {seed}, {name}: reaches the farthest goal in {rate:.0%} of episodes")
