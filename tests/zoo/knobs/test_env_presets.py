import json
import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from curriculum_gym import Setting
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo.building.env_building import check, make_env
from curriculum_gym.zoo.commands.env_presets import env_preset
from curriculum_gym.zoo.comparing.plan import plan_arms
from curriculum_gym.zoo.comparing.study import compare_command
from curriculum_gym.zoo.config.preset_files import load_preset, parse_overrides
from curriculum_gym.zoo.knobs.agents import stock_agent

# What each of Hill's steps pays when nothing is moved.
PLAIN = 10 + 2 + 0.5 + 5 + 400
QUICK = "--steps 16 --set algorithm.n_steps=8 algorithm.batch_size=8 env.n_envs=2 eval.probes=false"


def made(knob="", target="", overrides=(), env="Hill-v0"):
    return env_preset(env, knob.split(), target.split(), parse_overrides(overrides))


def pay_at_target(preset):
    env = make_env(preset.env)
    env.get_wrapper_attr("set_task")(preset.curriculum["target"])
    env.reset()
    return env.step(0)[1]


@pytest.mark.parametrize(
    ("knob", "target", "gain"),
    [
        ("SLOPE=1:9", "SLOPE=7", 5),
        ("SLOPE=1:9", "", 0),
        ("", "config.ice=0.75,mass=1.5", 5.25),
        ("", "wind=8", 8),
        ("", "windy=true", 3),
        ("ground=flat,gaps,stairs", "ground=stairs", 200),
        ("", "ground=mud", -100),
        ("rooms=9,5,3", "rooms=3", -2),
        ("rooms=3,5,9", "rooms=9", 4),
    ],
)
def test_the_preset_puts_the_target_in_force(knob, target, gain):
    preset = made(knob, target)
    check(preset)
    assert pay_at_target(preset) == PLAIN + gain


@pytest.mark.parametrize(
    ("target", "low", "high"),
    [
        ("SLOPE=8", 1.0, 8.0),
        ("SLOPE=-1", -1.0, 4.0),
        ("SLOPE=2", 1.0, 4.0),
        ("SLOPE=1.5:3", 0.75, 6.0),
        ("config.ice=0.25:0.75", 0.125, 1.0),
        ("mass=0.5", 0.5, 1.5),
        ("action_delay=3", 0, 3),
    ],
)
def test_a_target_alone_gets_a_range_that_is_printed(target, low, high, capsys):
    preset = made(target=target, env="Pendulum-v1" if "delay" in target else "Hill-v0")
    [parameter] = make_env(preset.env).get_wrapper_attr("get_parameters")()
    assert (parameter.low, parameter.high) == (low, high)
    assert f"runs from {low} to {high}" in capsys.readouterr().out


def test_every_baseline_is_scored_on_the_whole_range_of_a_target():
    arms = plan_arms([made("SLOPE=1:9", "SLOPE=4:8")], baselines=True)
    assert [arm.name for arm in arms] == ["Pathfinder", "target only", "linear", "box"]
    parameters = make_env(arms[0].env).get_wrapper_attr("get_parameters")()
    for arm in arms:
        [teacher] = arm.curricula()
        teacher.prepare(Setting(parameters, 1000))
        slopes = [target["SLOPE"] for target in teacher.targets]
        assert (min(slopes), max(slopes)) == pytest.approx((4, 8), abs=0.5)


def test_a_knob_with_no_effect_is_named_and_a_flag_that_was_set_off_stays_off():
    with pytest.warns(CurriculumWarning, match="No effect seen from config.colour"):
        made(target="config.colour=1")
    with pytest.warns(CurriculumWarning, match="wind in a .* with windy=True"):
        preset = made(target="wind=8", overrides=["env.kwargs.windy=false"])
    assert pay_at_target(preset) == PLAIN


def test_only_an_env_whose_episodes_need_not_end_gets_a_time_limit():
    assert made(env="CliffWalking-v1").env.kwargs == {"max_episode_steps": 1000}
    assert made().env.kwargs == {}


def test_an_envs_own_parameters_need_no_wrapper():
    preset = made("gate_width=0.5:4", "gate_width=0.5", env="CurriculumPointMassGate-v0")
    assert (preset.env.wrapper, preset.curriculum["bounds"]) == ({}, {"gate_width": [0.5, 4]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train Hill-v0 --target slop=3", "Did you mean 'SLOPE'"),
        ("train Hill-v0 --knob SLOPE=1:3 --target SLOPE=5", "5.0, is outside --knob SLOPE=1.0:3.0"),
        ("train Hill-v0 --knob SLOPE=3:5", "own value, 2.0, is outside"),
        ("train Hill-v0 --knob SLOPE=3", "takes a range or choices"),
        ("train Hill-v0 --knob SLOPE=3:1", "lower end first"),
        ("train Hill-v0 --knob SLOPE=0,5:3", "decimal points"),
        ("train Hill-v0 --target SLOPE=0,5", "decimal points"),
        ("train Hill-v0 --target SLOPE=nan", "holds a number"),
        ("train Hill-v0 --target SLOPE=1 SLOPE=2", "gives SLOPE twice"),
        ("train Hill-v0 --knob ground=1:2", "List its choices"),
        ("train Hill-v0 --knob ground=flat,flat", "each once"),
        ("train Hill-v0 --knob mass=1:3", "Too heavy"),
        ("train Hill-v0 --knob rooms=3:9", "list them, like --knob rooms="),
        ("train Hill-v0 --target config=1", "config holds a dict"),
        ("train Hil-v0 --target mass=1", "Did you mean: `Hill`"),
        ("train gate-gated --target drag=1", "go with an env id"),
        ("compare Hill-v0", "curriculum-gym knobs Hill-v0"),
        ("compare Hill-v0 CartPole-v1 --target mass=1", "one env"),
        ("knobs nowhere:Hill-v0", "No module named 'nowhere'"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(cli, arguments, message):
    assert message in cli(arguments, status=2).err
    assert not Path("runs").exists()


IMAGE = spaces.Box(0, 255, (48, 48, 3), np.uint8)
GRID = spaces.Box(0, 255, (7, 7, 3), np.uint8)


@pytest.mark.parametrize(
    ("space", "wrappers", "normalize"),
    [
        (spaces.Box(0, 1, (3,)), [], True),
        (spaces.Discrete(5), ["FlattenObservation"], {"norm_obs": False}),
        (IMAGE, [], {"norm_obs": False}),
        (
            spaces.Dict(view=GRID, mission=spaces.Text(9)),
            [{"type": "FilterObservation", "filter_keys": ["view"]}, "FlattenObservation"],
            True,
        ),
    ],
)
def test_observations_are_prepared_for_the_agent(space, wrappers, normalize):
    env = gym.make("Hill-v0")
    env.observation_space = space
    _, settings = stock_agent(env)
    assert (settings.get("wrappers", []), settings["normalize"]) == (wrappers, normalize)
    env.action_space = spaces.Box(-np.inf, np.inf)
    with pytest.raises(CurriculumError, match="No stock agent acts"):
        stock_agent(env)


def test_train_scores_the_target_and_leaves_a_preset_that_it_never_overwrites(cli, monkeypatch):
    monkeypatch.setattr("curriculum_gym.zoo.running.training.plot_run", lambda *_: None)
    command = f"train Hill-v0 --target ground=mud SLOPE=3:5 --out run {QUICK}"
    assert "run/preset.yaml" in cli(command).out
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["eval_return"] == pytest.approx(4 * (PLAIN - 100 + 2), abs=0.5)
    assert load_preset("run/preset.yaml") == load_preset("run")
    Path("run/preset.yaml").write_text("mine")
    assert "finished run" in cli(command, "--resume").out
    assert Path("run/preset.yaml").read_text() == "mine"


def test_the_stored_command_plans_the_same_runs_and_has_no_absolute_path(cli, monkeypatch):
    planned = []

    def stop(jobs, out, *_):
        planned.append([job.preset for job in jobs])
        out.mkdir(parents=True)
        raise KeyboardInterrupt

    monkeypatch.setattr("curriculum_gym.zoo.comparing.running.run_jobs", stop)
    Path("other.yaml").write_text("extends: pendulum-mew")
    here = Path.cwd()
    cli(f"compare Hill-v0 {here}/other.yaml --target wind=8 --out {here}/s {QUICK}", status=130)
    study = json.loads(Path("s/study.json").read_text())
    assert str(here) not in shlex.join(study["command"])
    assert study["runs"][:2] == ["pathfinder/seed-0", "other/seed-0"]
    cli(*study["command"][1:], status=130)
    assert planned[0] == planned[1]


def test_paths_among_settings_are_made_relative():
    Path("my users.yaml").touch()
    Path("a.csv").touch()
    here = Path.cwd()
    settings = [f"env.kwargs.user={here}/my users.yaml", f"eval.sets={{a: {{file: {here}/a.csv}}}}"]
    assert compare_command([], {"--set": settings})[3::2] == [
        "env.kwargs.user=my users.yaml",
        "eval.sets={a: {file: a.csv}}",
    ]
