import copy
import functools
import json
import math
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env

import curriculum_gym as cg


def pendulum(**arguments):
    arguments.setdefault("attributes", {"g": (1.0, 12.0)})
    return cg.CurriculumWrapper(gym.make("Pendulum-v1", max_episode_steps=5), **arguments)


def test_dynamics_wait_for_the_next_reset_and_info_tells_the_truth():
    env = pendulum()
    env.reset(seed=0)
    env.set_task({"g": 2})
    assert (env.step([0.0])[4]["task"], env.unwrapped.g) == ({"g": 10}, 10)
    assert (env.reset()[1]["task"], env.unwrapped.g) == ({"g": 2}, 2)


def test_the_physics_really_changes():
    envs = make_vec_env(pendulum)
    envs.env_method("set_task", {"g": 3})
    stock = gym.make("Pendulum-v1", g=3)
    envs.seed(1)
    envs.reset()
    stock.reset(seed=1)
    assert np.array_equal(envs.step(np.zeros((1, 1)))[0][0], stock.step([0.0])[0])


def test_reward_weights_act_at_the_next_step_and_names_left_out_keep_their_value():
    env = gym.make("CurriculumGridWorld-v0", task={"bottom_left": 0.5})
    env.reset(options={"start": (0, 6)})
    env.get_wrapper_attr("set_task")({"top_right": -0.25})
    _, reward, _, _, info = env.step(4)
    assert reward == -0.25
    assert json.loads(json.dumps(info["task"])) == {"top_right": -0.25, "bottom_left": 0.5}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"m": 2, "gg": 2}, "Did you mean 'g'"),
        ({"m": 2, "g": math.nan}, "finite"),
        ({"m": 2, "g": 13}, "between 1 and 12"),
        ({"m": 2, "g": "3"}, "finite number"),
        (3, "maps names to numbers"),
    ],
)
def test_a_refused_task_changes_nothing(task, message):
    env = pendulum(attributes={"g": (1.0, 12.0), "m": (0.5, 3.0)})
    with pytest.raises(cg.CurriculumError, match=message):
        env.set_task(task)
    assert env.reset()[1]["task"] == {"g": 10, "m": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attributes": {"max_torqe": (1, 2)}}, "Did you mean 'max_torque'.*dt, g, l, m"),
        ({"attributes": {"g": 3}}, "low, high"),
        ({"attributes": ["g"]}, "maps names to bounds"),
        ({"attributes": {"metadata": (0, 1)}}, "holds a dict"),
        ({"attributes": None}, "no parameters"),
        ({"parameters": {"wind": (0, 1)}}, "needs apply"),
        ({"options": {"g": (1, 2)}}, "declared twice"),
        ({"physics": True}, "needs a MuJoCo env"),
        ({"reward_weights": True}, "Name the terms"),
        ({"curriculum": cg.Curriculum(cg.Line(g=(2, 3)), cg.Constant())}, "steps="),
        ({"curriculum": cg.Curriculum(cg.Line(temperature=(2, 1)), cg.MEW(9))}, "MEWCallback"),
    ],
)
def test_bad_declarations(arguments, message):
    with pytest.raises(cg.CurriculumError, match=message):
        pendulum(**arguments)


def test_apply_gets_the_bare_env_and_the_whole_task_when_it_changes():
    calls = []
    env = pendulum(
        parameters={"wind": (0, 1)}, apply=lambda env, task: calls.append((env, env.g, task))
    )
    env.reset()
    env.set_task({"g": 4})
    env.reset()
    env.reset()
    assert calls == [
        (env.unwrapped, 10, {"g": 10, "wind": 0}),
        (env.unwrapped, 4, {"g": 4, "wind": 0}),
    ]


def test_integer_attributes_choices_and_attributes_of_wrappers():
    attributes = {
        "_max_episode_steps": (2, 9),
        "kinematics_integrator": {"choices": ["a", "euler"]},
    }
    env = cg.CurriculumWrapper(gym.make("CartPole-v1"), attributes=attributes)
    assert env.get_task() == {"_max_episode_steps": 9, "kinematics_integrator": 1}
    env.reset(seed=0, options={"task": {"_max_episode_steps": 2, "kinematics_integrator": 0}})
    assert [env.step(0)[3] for _ in range(2)] == [False, True]
    assert env.unwrapped.kinematics_integrator == "a"
    assert env.reset()[1]["task"] == {"_max_episode_steps": 9, "kinematics_integrator": 1}


def test_tasks_pass_as_reset_options():
    env = pendulum(options={"x_init": (0.01, 3.0)})
    observation, _ = env.reset(seed=0, options={"y_init": 0})
    assert observation[0] > math.cos(0.01)
    assert observation[2] == 0
    with pytest.raises(cg.CurriculumError, match="is a task parameter"):
        env.reset(options={"x_init": 1})


def test_reset_options_are_computed_for_every_episode_from_the_task_and_the_seed():
    def start(env, task, rng):
        return {"x_init": task["spread"] * rng.uniform(0.5, 1), "y_init": env.max_speed * 0}

    def angles(seed):
        env = pendulum(parameters={"spread": (0, 3)}, reset_options=start, task={"spread": 0.1})
        env.reset(seed=seed)
        return [env.reset()[0][1] for _ in range(30)]

    assert angles(0) == angles(0) != angles(1)
    assert 0.05 < max(np.abs(angles(0))) < 0.1
    with pytest.raises(cg.CurriculumError, match="must return the options"):
        pendulum(reset_options=lambda *_: None).reset()


def test_a_level_has_the_same_computed_options_each_time():
    env = pendulum(seeds=9, reset_options=lambda env, task, rng: {"x_init": rng.random()})
    starts = [env.reset(options={"task": {"seed": seed}})[0].tolist() for seed in (2, 5, 2)]
    assert starts[0] == starts[2] != starts[1]


class Terrain(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, terrain="gaps"):
        self.terrain = terrain

    def reset(self, *, seed=None, options=None):
        return 0, {"terrain": (options or {}).get("terrain", self.terrain)}


@pytest.mark.parametrize(
    ("argument", "helper", "default"),
    [
        ("attributes", {}, 1),
        ("kwargs", {}, 1),
        ("options", {}, 0),
        ("parameters", {"apply": lambda env, task: vars(env).update(task)}, 0),
        ("parameters", {"reset_options": lambda env, task, rng: task}, 0),
    ],
)
def test_a_choice_is_set_by_name_and_reported_by_index(argument, helper, default):
    choices = {"terrain": {"choices": ["flat", "gaps", "stairs"], "ordered": False}}
    env = cg.CurriculumWrapper(Terrain(), **{argument: choices}, **helper)
    assert (env.get_task(), env.get_parameters()[0].ordered) == ({"terrain": default}, False)
    env.set_task({"terrain": "stairs"})
    assert env.reset()[1] == {"terrain": "stairs", "task": {"terrain": 2}}
    with pytest.raises(cg.CurriculumError, match="Did you mean 'stairs'"):
        env.set_task({"terrain": "stars"})


def test_the_wrappers_own_teacher_follows_the_envs_seed():
    def gravities(seed):
        env = pendulum(curriculum=cg.Randomize(g=(1, 12)))
        return {env.reset(seed=None if index else seed)[1]["task"]["g"] for index in range(40)}

    assert gravities(1) == gravities(1)
    assert gravities(1).isdisjoint(gravities(2))


def test_mixes_are_drawn_at_reset_from_the_seed():
    def draws(seed):
        env = pendulum()
        env.set_mix([{"g": 2}, {"g": 3}, {"g": 4}], [0.25, 0, 0.75])
        env.reset(seed=seed)
        return env, [env.reset()[1]["task"]["g"] for _ in range(800)]

    env, first = draws(0)
    assert first == draws(0)[1] != draws(1)[1]
    assert Counter(first) == {2: pytest.approx(200, abs=40), 4: pytest.approx(600, abs=40)}
    env.set_task({"g": 7})
    assert {env.reset()[1]["task"]["g"] for _ in range(9)} == {7}


def test_the_task_can_be_observed():
    attributes = {"g": (2.0, 10.0), "m": {"low": 0.1, "high": 10, "scale": "log"}}
    env = pendulum(attributes=attributes, observe_task=True, task={"g": 4})
    assert env.reset(seed=0)[0][3:] == pytest.approx([-0.5, 0], abs=1e-6)
    assert env.step([0.0])[0] in env.observation_space

    grid = cg.CurriculumWrapper(gym.make("CurriculumGridWorld-v0"), observe_task=["bottom_left"])
    grid.reset(options={"start": (6, 0)})
    grid.set_task({"bottom_left": 0.5})
    observation, reward, *_ = grid.step(4)
    assert (observation["observation"], observation["task"].tolist(), reward) == (42, [0.5], 0.5)


def test_the_wrapper_drives_a_schedule_from_its_own_steps():
    swap = cg.Curriculum(cg.Line(top_right=(0, 1), bottom_left=(1, 0)), cg.Constant(steps=4))
    env = gym.make("CurriculumGridWorld-v0", curriculum=swap)
    env.reset(options={"start": (0, 6)})
    assert [env.step(4)[1] for _ in range(6)] == [0, 0.25, 0.5, 0.75, 1, 1]


def test_envs_in_one_process_do_not_share_a_curriculum():
    course = cg.Curriculum(cg.Line(top_right=(0, 1)), cg.Constant(steps=10))
    envs = make_vec_env("CurriculumGridWorld-v0", 3, env_kwargs={"curriculum": course})
    envs.reset()
    envs.step(np.zeros(3, int))
    assert [task["top_right"] for task in envs.env_method("get_task")] == [0.1] * 3
    assert course.progress == 0


def test_gates_see_truncations_and_there_is_one_time_limit():
    gate = cg.SuccessGate(min_return=-1, window=1)
    course = cg.Curriculum(cg.Line(top_right=(0, 1)), cg.Stages(3), [gate])
    env = gym.make("CurriculumGridWorld-v0", curriculum=course, max_episode_steps=250)
    env.reset(seed=0)
    assert [env.step(4)[3] for _ in range(250)].index(True) == 249
    assert env.reset()[1]["task"]["top_right"] == 0.5


def test_a_reset_in_mid_episode_starts_the_return_afresh():
    gate = cg.SuccessGate(min_return=3, window=1)
    course = cg.Curriculum(cg.Line(bottom_left=(0, 1)), cg.Stages(2), [gate])
    env = gym.make("CurriculumGridWorld-v0", curriculum=course, max_episode_steps=3)

    def play(start, steps):
        env.reset(options={"start": start})
        for action in steps:
            env.step(action)
        return env.get_wrapper_attr("curricula")[0].progress

    assert play((0, 6), [4, 4]) == 0
    assert play((0, 5), [1, 4, 4]) == 0
    assert play((0, 6), [4, 4, 4]) == 1


def test_a_wrapper_with_every_adapter_passes_the_checker():
    env = pendulum(
        options={"x_init": (0.1, 3.0)},
        attributes={"m": (1.0, 2.0)},
        kwargs={"g": (1.0, 9.0)},
        disturbances={"action_delay": (1, 2), "observation_noise": (0.1, 1)},
        reward_weights={"own": "rest", "speed": {"term": lambda s: s.action[0], "default": 0}},
        observe_task=True,
    )
    with pytest.warns(UserWarning, match="unwrapped version|symmetric"):
        check_env(env, skip_render_check=True)
    assert gym.make(env.spec).get_parameters() == env.get_parameters()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_the_task(clone):
    humanoid = gym.make("CurriculumHumanoid-v0")
    env = cg.CurriculumWrapper(humanoid, physics=["gravity"])
    env.set_task({"gravity": 0.5, "survive": 2})
    env.reset(seed=0)
    twin = clone(env)
    assert twin.unwrapped.model.opt.gravity[2] == pytest.approx(-4.905)
    assert twin.unwrapped.task["survive"] == 2


@pytest.mark.filterwarnings("ignore:.*not within the observation space")
def test_a_non_finite_reward_stops_the_wrappers_curriculum():
    def break_gravity(env, task):
        env.g = math.nan

    course = cg.Curriculum(cg.Line(g=(2, 10)), cg.Constant(10))
    env = pendulum(apply=break_gravity, curriculum=course)
    env.reset(seed=0)
    env.step([0.0])
    with pytest.raises(cg.CurriculumError, match="reward of nan"):
        env.step([0.0])
    assert env.curricula[0].progress == 0.1


class TestLevels:
    @staticmethod
    def make(**arguments):
        levels = [
            {"id": "Pendulum-v1", "max_episode_steps": 1},
            functools.partial(gym.make, "Pendulum-v1", max_episode_steps=2),
            gym.make("Pendulum-v1", max_episode_steps=3),
        ]
        return gym.make("CurriculumLevels-v0", levels=levels, **arguments)

    def test_each_episode_runs_in_its_level(self):
        order = cg.TaskList([{"level": level} for level in (2, 0, 1)])
        gate = cg.SuccessGate(min_return=-100, window=1)
        env = self.make(curriculum=cg.Curriculum(order, cg.Stages(3), [gate]))
        lengths = []
        for _ in range(4):
            env.reset()
            lengths.append(next(n for n in range(1, 9) if env.step([0.0])[3]))
        assert lengths == [3, 1, 2, 2]

    def test_one_seed_covers_later_levels(self):
        def start():
            env = self.make()
            env.reset(seed=3)
            return env.reset(options={"task": {"level": 1}})[0].tolist()

        assert start() == start()

    def test_other_spaces_are_refused(self):
        with pytest.raises(cg.CurriculumError, match="Level 1 has the observation_space"):
            gym.make("CurriculumLevels-v0", levels=["Pendulum-v1", "CartPole-v1"])
