"""Each example runs briefly, and must leave its task or temperature where it says."""

import runpy
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3.common.callbacks import EvalCallback

from curriculum_gym.language.skills import Call

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, steps, **options):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](steps, **options)


def states(model):
    (saved,) = model.curriculum_state["callbacks"].values()
    return saved["curricula"]


def test_cartpole_over_subprocesses_lengthens_the_pole_as_stages_are_passed():
    # A random policy lasts five steps, so every stage is passed.
    envs = run("cartpole_length", 2048, n_envs=2, min_return=5).get_env()
    try:
        envs.reset()
        length, other = envs.get_attr("length")
        assert length == other >= 0.75
        assert envs.get_attr("polemass_length") == pytest.approx([0.1 * length] * 2)
    finally:
        envs.close()


def test_minigrid_levels():
    (state,) = states(run("minigrid_levels", 1024))
    results = state["parts"][0]["results"]
    assert len(results) == 3
    assert sum(map(len, results)) >= 2


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
def test_hopper_physics():
    model = run("hopper_physics", 1024)
    assert [len(state["parts"][1]["outcomes"]) > 20 for state in states(model)] == [True] * 3


def test_pathfinder_scores_the_weak_car_on_its_target(capsys):
    model = run("weak_engine", 2048)
    assert " 0 steps: a return of" in capsys.readouterr().out
    model.get_env().reset()
    assert max(model.get_env().get_attr("power")) <= 0.015
    assert "power,goal_position" in model.curriculum_state["callbacks"]


def test_sac_ends_at_the_last_temperature():
    assert run("sac_temperature", 130).ent_coef_tensor.item() == pytest.approx(0.02)


def test_the_meta_learnt_supporter_logs_the_share_of_each_phase():
    (logs,) = run("meta_supporter", 1).history
    shares = [share for key, share in logs.items() if key.startswith("phase/")]
    assert (len(shares), sum(shares)) == (4, pytest.approx(1))


def test_the_skill_library_composes_skills_and_keeps_lessons():
    rooms, users = run("skill_library", 400, conversations=10)
    assert any(skill.steps and isinstance(skill.steps[0], Call) for skill in rooms)
    assert {skill.is_lesson for skill in users} == {True, False}


def test_the_critic_tells_the_untrained_policy_from_the_experts():
    trainer = run("adversarial_critic", 2, pretraining=2)
    assert trainer.state.log_history[0]["critic/accuracy"] > 0.5


def test_tqc():
    assert run("contrib_tqc", 130).ent_coef_tensor.item() == pytest.approx(0.05)


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
def test_recurrent_ppo():
    (state,) = states(run("contrib_recurrent_ppo", 256))
    assert state["progress"] > 0.5
    assert state["parts"][1]["entropy"] == pytest.approx(1.42, abs=0.2)


def test_a_hand_written_loop_weakens_the_push_until_its_controller_fails():
    logs = run("vector_loop", 20_000)
    assert logs["curriculum/force_mag"] == 0.1
    assert logs["curriculum/success_rate"] < 0.9


@pytest.mark.filterwarnings("ignore:Pathfinder is blocked")
def test_a_batched_torch_env_runs_the_tasks_that_the_driver_deals():
    env, driver = run("batched_torch", 64 * 200, n_envs=64)
    assert len(set(env.distance.tolist())) > 10
    assert env.distance.min() >= 0.5 and env.wind.max() <= 0.5
    assert driver.logs()["curriculum/distance"] < 8


def test_rl_zoo_loads_our_classes_and_evaluates_on_the_target(tmp_path, monkeypatch):
    # Importing RL Zoo replaces Gymnasium's TimeLimit, which later tests must get back.
    for module in (gym.wrappers, gym.wrappers.common):
        monkeypatch.setattr(module, "TimeLimit", module.TimeLimit)
    from rl_zoo3.train import train
    from stable_baselines3 import PPO

    gravities = []
    evaluate = EvalCallback._on_step

    def watch(callback):
        gravities.append(
            (callback.training_env.get_attr("g")[0], callback.eval_env.get_attr("g")[0])
        )
        return evaluate(callback)

    monkeypatch.setattr(EvalCallback, "_on_step", watch)
    flags = "--algo ppo --env Pendulum-v1 -n 1024 --eval-freq 512 --eval-episodes 1 --seed 0"
    paths = ["--conf-file", str(EXAMPLES / "rl_zoo.yml"), "-f", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["train", *flags.split(), *paths])
    train()
    assert gravities[0][0] == 2
    assert gravities[-1] == (pytest.approx(2.1, abs=0.05), 12)
    assert PPO.load(tmp_path / "ppo" / "Pendulum-v1_1" / "Pendulum-v1.zip").ent_coef == 0.001
