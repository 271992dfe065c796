"""The benchmark's problems: an env, its knobs, and how long and with what settings PPO trains."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import curriculum_gym as cg
from benchmarks.pathfinder._quick_ppo import Settings
from curriculum_gym.envs import maze, point_mass


def set_attributes(env, task):
    vars(env).update(task)
    return env.reset()[0]


class Problem(NamedTuple):
    """``knobs`` gives each one's (low, high, target). Only rivals are told ``good_return``."""

    title: str
    make: Callable
    knobs: dict
    limit: int
    rollouts: int
    good_return: float
    settings: Settings = Settings()
    reset: Callable = set_attributes
    episodes: int = 12
    integer: bool = False
    discount: float = 1.0

    @property
    def target(self):
        return {name: target for name, (*_, target) in self.knobs.items()}

    @property
    def is_range(self):
        return any(isinstance(value, tuple) for value in self.target.values())

    @property
    def parameters(self):
        return [
            cg.Parameter(name, low, high, low, integer=self.integer)
            for name, (low, high, _) in self.knobs.items()
        ]

    def batch(self, count, seed):
        is_ours = self.make in (point_mass, maze)
        return (OurBatch if is_ours else GymBatch)(self, count, seed)


class GymBatch:
    """Copies of a Gymnasium env, any of which can be reset on a task or stepped."""

    def __init__(self, problem, count, seed):
        self.problem, self.envs = problem, [problem.make() for _ in range(count)]
        self.space = self.envs[0].action_space
        firsts = [env.reset(seed=1000 * seed + index)[0] for index, env in enumerate(self.envs)]
        is_index = np.ndim(firsts[0]) == 0
        self.one_hot = np.eye(self.envs[0].observation_space.n, dtype="f") if is_index else None
        self.inputs = self._seen(firsts).shape[1]

    def reset(self, ids, tasks):
        rows = zip(ids.tolist(), *(column.tolist() for column in tasks.values()), strict=True)
        tasked = [(self.envs[index], dict(zip(tasks, row, strict=True))) for index, *row in rows]
        return self._seen([self.problem.reset(env, task) for env, task in tasked])

    def step(self, ids, actions):
        is_discrete = actions.ndim == 1
        moves = actions.tolist() if is_discrete else actions.clip(self.space.low, self.space.high)
        steps = [
            self.envs[index].step(move) for index, move in zip(ids.tolist(), moves, strict=True)
        ]
        observations, rewards, terminated, *_ = zip(*steps, strict=True)
        # None of these envs reports is_success.
        return self._seen(observations), np.array(rewards, float), np.array(terminated), None

    def _seen(self, observations):
        if self.one_hot is None:
            return np.array(observations, "f")
        return self.one_hot[list(observations)]


class OurBatch:
    """The gate or the maze, stepped as arrays by the functions that their envs use."""

    def __init__(self, problem, count, seed):
        self.module, self.names = problem.make, list(problem.knobs)[:3]
        self.states, self.tasks = np.tile(self.module.START, (count, 1)), np.zeros((count, 3))
        self.noise = [np.random.default_rng(seed)] if self.module is point_mass else []
        observations, self.space = self.module.make_spaces()
        self.inputs = observations.shape[0]

    def reset(self, ids, tasks):
        self.states[ids] = self.module.START
        self.tasks[ids] = np.transpose([tasks[name] for name in self.names])
        return self.module.observe(self.states[ids], self.tasks[ids])

    def step(self, ids, actions):
        tasks = self.tasks[ids]
        states, *outcome = self.module.move(self.states[ids], actions, tasks, *self.noise)
        self.states[ids] = states
        return self.module.observe(states, tasks), *outcome


def bare(name, **kwargs):
    return lambda: gym.make(name, **kwargs).unwrapped


def minigrid(name):
    """A MiniGrid env with one-hot views. An episode's views are remembered, as they cost most."""

    def make():
        importlib.import_module("minigrid")
        env = gym.make(name, agent_view_size=5, max_steps=200).unwrapped
        look, views, movable = env.gen_obs, {}, []

        def view():
            if env.step_count == 0:
                views.clear()
                movable[:] = [one for one in env.grid.grid if one and one.type in ("key", "door")]
            key = (
                *env.agent_pos,
                env.agent_dir,
                *(tuple(one.cur_pos) if one.type == "key" else one.encode() for one in movable),
            )
            if key not in views:
                kinds, _, states = look()["image"].reshape(-1, 3).T
                is_kind = kinds[:, None] == [1, 2, 4, 5, 8]  # Floor, wall, door, key and goal.
                views[key] = np.concatenate([is_kind.ravel(), states > 0], dtype="f")
            return views[key]

        env.gen_obs = view
        return env

    return make


def reset_pole(env, task):
    return set_attributes(env, task | {"polemass_length": env.masspole * task["length"]})


def reset_lake(env, task):
    """The start square is the task. A hole or the goal stands for the usual start."""
    env.reset()
    row, column = task["row"], task["column"]
    env.s = 8 * row + column if env.desc[row, column] == b"F" else 0
    return env.s


def reset_size(env, task):
    return set_attributes(env, {"width": task["size"], "height": task["size"]})


def reset_rooms(env, task):
    rooms = dict.fromkeys(["minNumRooms", "maxNumRooms"], task["rooms"])
    return set_attributes(env, rooms | {"maxRoomSize": task["size"]})


def reset_cliff(env, task):
    """The start square is the task. The cliff or the goal stands for the usual start."""
    env.reset()
    env.s = min(12 * task["row"] + task["column"], env.start_state_index)
    return env.s


def mujoco(name, **physics):
    return lambda: cg.CurriculumWrapper(gym.make(name).unwrapped, physics=physics)


def reset_wrapper(env, task):
    env.set_task(task)
    return env.reset()[0]


DISCRETE = Settings(ent_coef=0.01)
ONE_HOT = DISCRETE._replace(normalize=False)
# Those of the preset gate-base.
GATE = Settings(64, 64, 512, 5, 4e-3, True, 0.95, 1.0, 0.015, 1.3, False)
GATE_KNOBS = {"gate_position": (-4, 4, 2.5), "gate_width": (0.5, 8, 0.5), "drag": (0, 4, 0)}
IDLE_KNOBS = {f"idle_{number}": (0, 1, 0.9) for number in range(1, 10)}

PROBLEMS = {
    "pole": Problem(
        "CartPole",
        bare("CartPole-v1"),
        {"gravity": (1, 40, 40), "length": (0.1, 2, 0.1)},
        *(500, 60, 100),
        reset=reset_pole,
    ),
    "pendulum": Problem(
        "Pendulum",
        bare("Pendulum-v1"),
        {"g": (2, 10, 10), "m": (0.4, 2, 2), "l": (0.5, 1, 1)},
        *(200, 200, -700, Settings(gamma=0.98)),
    ),
    "car": Problem(
        "MountainCar",
        bare("MountainCar-v0"),
        {
            "force": (0.0008, 0.004, 0.0008),
            "goal_position": (-0.4, 0.5, 0.5),
            "gravity": (0.001, 0.0025, 0.0025),
        },
        *(200, 150, -180, DISCRETE),
    ),
    "lander": Problem(
        "LunarLander",
        bare("LunarLander-v3", enable_wind=True),
        {"gravity": (-11.9, -3, -11.9), "wind_power": (0, 20, 20), "turbulence_power": (0, 2, 2)},
        *(600, 300, -100, DISCRETE._replace(gamma=0.995)),
        episodes=8,
    ),
    "lake": Problem(
        "FrozenLake",
        bare("FrozenLake8x8-v1"),
        {"row": (0, 7, 0), "column": (0, 7, 0)},
        *(200, 150, 0.3, ONE_HOT, reset_lake),
        episodes=40,
        integer=True,
    ),
    "throttle": Problem(
        "MountainCarContinuous",
        bare("MountainCarContinuous-v0"),
        {
            "power": (0.0007, 0.006, 0.0007),
            "goal_position": (-0.3, 0.45, 0.45),
            "max_speed": (0.07, 0.1, 0.07),
        },
        *(999, 100, 40),
    ),
    "doorkey": Problem(
        "DoorKey",
        minigrid("MiniGrid-DoorKey-8x8-v0"),
        {"size": (5, 12, 12)},
        *(200, 200, 0.3, ONE_HOT, reset_size),
        integer=True,
    ),
    "gate": Problem(
        "Our gate", point_mass, GATE_KNOBS, 100, 97, 25, GATE, episodes=50, discount=0.95
    ),
    "widegate": Problem(
        "Our wide gate",
        point_mass,
        GATE_KNOBS | {"gate_width": (0.5, 40, 0.5)} | IDLE_KNOBS,
        *(100, 97, 25, GATE),
        episodes=50,
        discount=0.95,
    ),
    "maze": Problem(
        "Our maze",
        maze,
        {"goal_x": (0, 4, 0.5), "goal_y": (0, 4, 3.5), "tolerance": (0.2, 0.8, 0.2)},
        *(80, 48, 0.3, GATE._replace(gamma=0.97, log_std=0.0)),
        episodes=50,
    ),
    "pole range": Problem(
        "CartPole, a range",
        bare("CartPole-v1"),
        {"gravity": (1, 40, (1, 40)), "length": (0.1, 2, (0.1, 2))},
        *(500, 60, 100),
        reset=reset_pole,
        episodes=30,
    ),
    "throttle range": Problem(
        "MountainCarContinuous, a range",
        bare("MountainCarContinuous-v0"),
        {"power": (0.0004, 0.006, (0.0004, 0.001)), "goal_position": (-0.3, 0.45, 0.45)},
        *(999, 100, 40),
        episodes=30,
    ),
    "acrobot": Problem(
        "Acrobot",
        bare("Acrobot-v1"),
        {"LINK_MASS_1": (0.3, 2, 2), "LINK_MASS_2": (0.3, 2, 2), "LINK_MOI": (0.3, 2, 2)},
        *(500, 80, -300, DISCRETE),
        episodes=8,
    ),
    "double pendulum": Problem(
        "InvertedDoublePendulum",
        mujoco("InvertedDoublePendulum-v5", gravity=(0.2, 1.5), damping=(1, 10)),
        {"gravity": (0.2, 1.5, 1.5), "damping": (1, 10, 1)},
        *(500, 100, 200),
        reset=reset_wrapper,
        episodes=8,
    ),
    "crossing": Problem(
        "SimpleCrossing",
        minigrid("MiniGrid-SimpleCrossingS11N5-v0"),
        {"num_crossings": (1, 5, 5)},
        *(200, 150, 0.2, ONE_HOT),
        integer=True,
    ),
    # These three had no part in tuning, and stand as they were first written.
    "hopper": Problem(
        "Hopper (held out)",
        mujoco("Hopper-v5", gravity=(0.4, 1.3), actuator_strength=(0.6, 1.4)),
        {"gravity": (0.4, 1.3, 1.3), "actuator_strength": (0.6, 1.4, 0.6)},
        *(500, 72, 250),
        reset=reset_wrapper,
        episodes=8,
    ),
    "rooms": Problem(
        "MultiRoom (held out)",
        minigrid("MiniGrid-MultiRoom-N6-v0"),
        {"rooms": (2, 6, 6), "size": (4, 6, 6)},
        *(200, 120, 0.3, ONE_HOT, reset_rooms),
        integer=True,
    ),
    "cliff": Problem(
        "CliffWalking (held out)",
        bare("CliffWalkingSlippery-v1"),
        {"row": (0, 3, 3), "column": (0, 11, 0)},
        *(200, 150, -120, ONE_HOT, reset_cliff),
        episodes=20,
        integer=True,
    ),
}
# Where widening starts: the task that looks easiest, in the order of the knobs.
EASY = {
    "pole": (1, 2),
    "pendulum": (2, 0.4, 0.5),
    "car": (0.004, -0.4, 0.001),
    "lander": (-3, 0, 0),
    "lake": (6, 7),
    "throttle": (0.006, -0.3, 0.1),
    "doorkey": (5,),
    "gate": (0, 8, 2),
    "widegate": (0, 40, 2),
    "maze": (1, 0.5, 0.8),
    "pole range": (1, 2),
    "throttle range": (0.006, -0.3),
    "acrobot": (0.3, 0.3, 0.3),
    "double pendulum": (0.2, 10),
    "crossing": (1,),
    "hopper": (0.4, 1),
    "rooms": (2, 4),
    "cliff": (2, 11),
}
