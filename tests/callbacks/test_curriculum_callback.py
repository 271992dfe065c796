import csv
import functools
import json
import math
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import ARS
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

import curriculum_gym as cg
from curriculum_gym.agents import RelabelBuffer
from curriculum_gym.callbacks import (
    CurriculumCallback,
    DifficultyGateCallback,
    FrictionCallback,
    MEWCallback,
)

GRID = "CurriculumGridWorld-v0"


def pendulum(**arguments):
    env = gym.make("Pendulum-v1", max_episode_steps=10)
    return cg.CurriculumWrapper(env, attributes={"g": (1.0, 12.0)}, **arguments)


def rising(pace, *gates, name="g", ends=(2, 10)):
    return cg.Curriculum(cg.Line(**{name: ends}), pace, gates)


class Spy(cg.Gate):
    def __init__(self):
        self.feedback = []

    def observe(self, feedback):
        self.feedback.append(feedback)

    def verdict(self, progress):
        return cg.Verdict.ADVANCE


@pytest.mark.parametrize("algorithm", [PPO, SAC])
@pytest.mark.parametrize("normalize", [False, True])
def test_the_first_episode_runs_on_the_first_task(tiny, probe, algorithm, normalize):
    env = make_vec_env(functools.partial(pendulum, observe_task=True))
    model = tiny(algorithm, VecNormalize(env) if normalize else env)

    def read(callback):
        seen = callback.model._last_original_obs if normalize else callback.model._last_obs
        return callback.locals["infos"][0]["task"]["g"], seen[0, -1]

    first = probe(read)
    model.learn(1, [CurriculumCallback(rising(cg.Constant(1000), ends=(1, 10))), first])
    assert first.seen[0] == (1, -1)


def test_gates_judge_an_episode_by_the_task_that_it_ran_under(tiny, probe):
    callback = DifficultyGateCallback(
        {"g": (2, 6)}, stages=5, min_return=-1e9, window=1, update_every=1
    )
    gravity = probe(lambda callback: callback.locals["infos"][0]["task"]["g"])
    tiny(PPO, pendulum()).learn(100, [callback, gravity])
    # The env has restarted before an episode is judged. That straggler earns no second stage.
    assert gravity.seen[::10] == [2, 2, 3, 3, 4, 4, 5, 5, 6, 6]


def test_subprocess_envs_survive_bad_input_and_then_train(tiny):
    env_id = f"curriculum_gym:{GRID}"
    env = SubprocVecEnv([functools.partial(gym.make, env_id)] * 2)
    try:
        model = tiny(PPO, VecNormalize(env, norm_obs=False))
        for name, ends, message in [
            ("topright", (0, 1), "Did you mean"),
            ("top_right", (0, 2), "bounds"),
        ]:
            with pytest.raises(cg.CurriculumError, match=message):
                model.learn(100, CurriculumCallback(rising(cg.Constant(), name=name, ends=ends)))
        model.learn(
            200, CurriculumCallback(rising(cg.Constant(400), name="top_right", ends=(0, 1)))
        )
        assert [task["top_right"] for task in env.env_method("get_task")] == [0.5, 0.5]
    finally:
        env.close()


def test_workers_with_no_wrapper_survive(tiny):
    env = SubprocVecEnv([functools.partial(gym.make, "Pendulum-v1")], start_method="fork")
    try:
        with pytest.raises(cg.CurriculumError, match="no CurriculumWrapper"):
            tiny(PPO, env).learn(50, CurriculumCallback(rising(cg.Constant())))
        assert env.reset().shape == (1, 3)
    finally:
        env.close()


def test_ars_follows_a_timed_schedule_between_its_populations():
    model, course = ARS("LinearPolicy", pendulum(), n_delta=2), rising(cg.Constant(160))
    assert model.learn(80, CurriculumCallback(course)).get_env().get_attr("g") == [4]
    assert course.task == {"g": 6}
    with pytest.raises(cg.CurriculumError, match="hides its steps"):
        model.learn(80, DifficultyGateCallback({"g": (2, 10)}))


def test_two_curricula_on_one_parameter_are_refused(tiny):
    gate = DifficultyGateCallback({"g": (2, 10)})
    with pytest.raises(cg.CurriculumError, match="Two curricula move 'g'"):
        tiny(PPO, pendulum()).learn(50, [gate, CurriculumCallback(rising(cg.Constant()))])
    with pytest.raises(cg.CurriculumError, match="Two curricula move 'g'"):
        tiny(PPO, pendulum(curriculum=rising(cg.Constant(9)))).learn(50, gate)


def test_feedback_is_raw_under_normalisation_and_bootstrapping(tiny):
    for normalize in (True, False):
        env = make_vec_env(GRID, 2, env_kwargs={"size": 2, "max_episode_steps": 5})
        course = rising(cg.Constant(10**9), Spy(), name="bottom_left", ends=(0, 0))
        env = VecNormalize(env, norm_obs=False) if normalize else env
        model = tiny(PPO, env).learn(100, CurriculumCallback(course))
        (feedback,) = course.gates[0].feedback
        assert set(feedback.rewards.flat) == {0, 1}
        assert np.array_equal(feedback.rewards, feedback.forces[..., 0])
        returns = [episode.total_reward for episode in feedback.episodes]
        assert returns == [episode["r"] for episode in model.ep_info_buffer]


def test_progress_counts_timesteps_even_when_ppo_overshoots(tiny, probe):
    course = rising(cg.Constant())
    progress = probe(lambda _: course.progress)
    tiny(PPO, pendulum()).learn(80, [CurriculumCallback(course, update_every=1), progress])
    assert progress.seen == [min(step / 80, 1) for step in range(1, 101)]


def test_a_second_learn_goes_on_or_starts_afresh(tiny):
    course = rising(cg.Constant(400), Spy())
    callback, model = (
        CurriculumCallback(course),
        tiny(SAC, pendulum(), train_freq=1, learning_starts=999),
    )
    model.learn(95, callback).learn(105, callback, reset_num_timesteps=False)
    assert course.progress == 0.5
    episodes = [one for feedback in course.gates[0].feedback for one in feedback.episodes]
    expected = [episode["r"] for episode in model.ep_info_buffer]
    assert [episode.total_reward for episode in episodes] == pytest.approx(expected, rel=1e-5)
    model.learn(100, callback)
    assert course.progress == 0.25


def test_stock_checkpoints_carry_the_curriculum_as_plain_json(tiny, probe, tmp_path):
    def callbacks():
        return [CurriculumCallback(rising(cg.Constant())), MEWCallback(0.1, 0.01, window=100)]

    saver = CheckpointCallback(230, str(tmp_path), "run")
    tiny(PPO, pendulum()).learn(400, [*callbacks(), saver])
    file = tmp_path / "run_230_steps.zip"
    saved = json.loads(zipfile.ZipFile(file).read("data"))
    assert ":serialized:" not in json.dumps(saved["curriculum_state"])

    model, (gravity, mew) = PPO.load(file, pendulum()), callbacks()
    seen = probe(lambda one: (one.locals["infos"][0]["task"]["g"], one.model.ent_coef))
    model.learn(50, [gravity, mew, seen], reset_num_timesteps=False)
    assert seen.seen[0] == (6, saved["ent_coef"])
    assert gravity.curriculum.progress == 280 / 400
    assert 0.01 < model.ent_coef < saved["ent_coef"] < 0.1


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_non_finite_reward_is_an_error_before_anything_moves(tiny, value):
    env = gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda reward: value)
    model = tiny(SAC, env)
    with pytest.raises(cg.CurriculumError, match=f"reward of {value}"):
        model.learn(300, MEWCallback(0.2, 0.1))
    assert model.ent_coef == 0.2


def test_every_logged_row_has_the_curriculums_keys(tiny, tmp_path):
    gate = cg.SuccessGate(min_return=1e9, window=2, patience=10**6)
    env = gym.make(GRID, size=2, max_episode_steps=5)
    model = tiny(DQN, env, replay_buffer_class=RelabelBuffer)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(200, CurriculumCallback(rising(cg.MEW(), gate, name="top_right", ends=(0.5, 1))))
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    assert [row["curriculum/top_right"] for row in rows] == ["0.5"] * 10
    assert (rows[-1]["curriculum/held_by"], rows[-1]["curriculum/excess_work"]) == ("1", "0.0")
    assert float(rows[-1]["curriculum/friction"]) > 0


def test_long_and_clashing_parameter_names_are_logged(tiny, tmp_path, capsys):
    names = [
        "progress",
        *(f"the_stiffness_of_the_spring_in_the_{side}_leg" for side in ("left", "right")),
    ]
    env = pendulum(parameters=dict.fromkeys(names, (0, 9)), apply=lambda env, task: None)
    model = tiny(PPO, env)
    model.set_logger(configure(str(tmp_path), ["stdout", "csv"]))
    course = cg.Curriculum(cg.Line(**dict.fromkeys(names, (0, 8))), cg.Constant(100))
    model.learn(50, CurriculumCallback(course))
    (row,) = csv.DictReader((tmp_path / "progress.csv").read_text().splitlines())
    assert [row[f"curriculum/{name}"] for name in names] == ["4.0"] * 3
    assert row["curriculum_1/progress"] == "0.5"


def test_friction_callback_logs_the_tensor_of_what_the_envs_reported(tiny, probe):
    from curriculum_gym.geometry import estimate_friction

    friction = FrictionCallback(window=400)
    forces = probe(lambda callback: [info["forces"] for info in callback.locals["infos"]])
    model = tiny(PPO, make_vec_env(GRID, 2, env_kwargs={"size": 2}), ent_coef=0.25)
    model.learn(600, [friction, forces])
    expected = estimate_friction(np.array(forces.seen)[-200:], beta=4).tensor
    assert friction.estimate.tensor == pytest.approx(expected)
    logged = model.logger.name_to_value["friction/top_right:bottom_left"]
    assert logged == pytest.approx(expected[0, 1])
