import base64
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch as th
from stable_baselines3 import PPO, SAC, TD3
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.building.env_building import make_env
from curriculum_gym.zoo.config.preset_files import RUN_KEYS, load_preset, shipped_presets

FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-1"
SMALL = """
env:
  id: Pendulum-v1
  kwargs: {max_episode_steps: 20}
  wrapper: {attributes: {g: [1.0, 12.0]}}
  normalize: true
algorithm: {type: PPO, n_steps: 64, n_epochs: 1, policy_kwargs: {net_arch: [8]}}
curriculum: {path: {type: Line, g: [2, 11]}, pace: {type: Constant, steps: 512}}
callbacks: [{type: MEWCallback, start: 0.1, end: 0.01}]
steps: 256
eval: {every: 128, episodes: 2}
"""


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small run é")
    (folder / "small.yaml").write_text(SMALL)
    train(folder / "small.yaml", out=folder / "run_0.5")
    return RunFolder(folder / "run_0.5")


def test_a_run_folder_holds_what_it_promises(small_run):
    summary, progress = small_run.summary(), small_run.progress()
    assert (summary["steps"], summary["target"]) == (256, {"g": 11})
    assert small_run.evaluations()["return"][-1] == summary["eval_return"]
    scored = small_run.evaluations()
    assert summary["best_steps"] == scored["steps"][1 + scored["return"][1:].argmax()]
    assert np.array_equal(progress["curriculum/g"], 2 + 9 * progress["time/total_timesteps"] / 512)
    assert small_run.config()["versions"]["torch"] == th.__version__
    assert PPO.load(small_run.path / "model.zip").ent_coef == 0.01
    assert (small_run.path / "training.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(small_run.path / "tensorboard")).Reload()
    temperatures = [event.value for event in events.Scalars("curriculum/temperature")]
    assert temperatures == sorted(temperatures, reverse=True)
    assert temperatures[0] > 2 * temperatures[-1]


def test_a_runs_config_repeats_it_and_another_seed_differs(
    small_run, cli, tmp_path, no_plot, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for flags in ([], [], ["--seed", "1", "--set", "algorithm.n_epochs=1", "steps=2.56e2"]):
        cli("train", small_run.path / "config.yaml", *flags)
    returns = {run.name: RunFolder(run).summary()["eval_return"] for run in Path("runs").iterdir()}
    expected = small_run.summary()["eval_return"]
    assert returns["small-seed0"] == returns["small-seed0-2"] == expected != returns["small-seed1"]


def test_a_run_is_never_overwritten(small_run, cli):
    def contents():
        return {file: file.read_bytes() for file in small_run.path.rglob("*") if file.is_file()}

    before = contents()
    assert "--resume" in cli("train", "grid-linear", "--out", small_run.path, status=2)
    changed = ["--resume", "--set", "algorithm.gamma=0.5", "env.n_envs=2"]
    error = cli("train", small_run.path, *changed, status=2)
    assert "env.n_envs was 1 and is now 2; algorithm.gamma was unset and is now 0.5" in error
    assert "finished" in cli("train", small_run.path, "--resume")
    assert contents() == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithm={type: TD3}", "has no temperature"),
        ("algorithm.policy=MlpPolicee", "Did you mean 'MlpPolicy'"),
        ("algorithm.policy_kwargs.activation_fn=Relu", "Did you mean 'ReLU'"),
        ("algorithm.policy_kwargs.layers=3", "unexpected keyword argument 'layers'"),
        ("algorithm.device=gpu", "device"),
        ("algorithm={type: SAC, train_freq: [0, step]}", "train_freq = 0"),
        ("curriculum.path.g=[[1], 2]", "g must be a finite number"),
        ("algorithm.type=DQN", "Unknown setting of DQN"),
        ("env.kwargs.gravity=3", "env.kwargs: .*gravity"),
        ("env.wrappers=[no_module.Wrapper]", "Cannot import"),
        ("env.wrapper=null", "env.wrapper"),
        ("env.wrapper.reward_weights={a: missing}", "Unknown info key"),
        (
            "env.wrapper.curriculum={path: {type: Line, g: [2, 3]}, sampler: Uniform}",
            "top-level",
        ),
        ("curriculum.path.temperature=[1,2]", "Two curricula"),
    ],
)
def test_a_run_that_cannot_start_writes_nothing(small_run, tmp_path, override, message):
    with pytest.raises(CurriculumError, match=message):
        train(small_run.path, out=tmp_path / "run", overrides=[override])
    assert list(tmp_path.iterdir()) == []


def test_dqn_refuses_to_normalize_discrete_observations_and_the_fix_works(tmp_path, no_plot):
    preset, out = tmp_path / "lake.yaml", tmp_path / "run"
    preset.write_text(
        "env: {id: FrozenLake-v1, normalize: {norm_obs: false}}\nalgorithm: DQN\nsteps: 100\n"
    )
    with pytest.raises(CurriculumError, match=r"env.wrappers: \[FlattenObservation\]"):
        train(preset, out=out)
    assert not out.exists()
    train(preset, out=out, overrides=["env.wrappers=[FlattenObservation]"])
    assert RunFolder(out).summary()["steps"] == 100


def test_eval_gives_the_summarys_score_and_takes_other_tasks(small_run, cli):
    def evaluate(*flags):
        return json.loads(cli("eval", small_run.path, "--json", *flags))

    summary = small_run.summary()
    assert evaluate()["eval_return"] == summary["eval_return"]
    selecting = small_run.evaluations()["return"][1:].max()
    assert evaluate("--best", "--seed", 1_000_000)["eval_return"] == selecting
    assert evaluate("--best")["eval_return"] == summary["best_model_return"] != selecting
    assert summary["best_eval_return"] == selecting
    lighter = evaluate("--task", "g=1", "--against", small_run.path)
    assert (lighter["task"], lighter["update_sparsity"]) == ({"g": 1}, 1)
    assert lighter["eval_return"] != summary["eval_return"]
    assert "Did you mean 'g'" in cli("eval", small_run.path, "--task", "gg=1", status=2)
    assert "g twice" in cli("eval", small_run.path, "--task", "g=1", "--task", "g=2", status=2)


class Marker:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_eval_unpickles_nothing(small_run, cli, tmp_path):
    run, marker = shutil.copytree(small_run.path, tmp_path / "run"), tmp_path / "unpickled"
    payload = pickle.dumps(Marker(marker))

    def replace_in_model(name, content):
        source = zipfile.ZipFile(small_run.path / "model.zip")
        with zipfile.ZipFile(run / "model.zip", "w") as archive:
            for member in source.namelist():
                archive.writestr(member, content if member == name else source.read(member))

    replace_in_model("policy.pth", payload)
    assert "more than plain weights" in cli("eval", run, status=2)
    entry = {":serialized:": base64.b64encode(payload).decode()}
    serialized = {"policy_class": entry, "action_space": entry}
    replace_in_model("data", json.dumps(serialized))
    assert "eval_return" in cli("eval", run)
    assert not marker.exists()
    with pytest.raises(KeyError):
        PPO.load(run / "model.zip")
    assert marker.exists()


def test_a_preset_can_name_a_users_own_classes(tmp_path, no_plot, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that sys.path is put back
    (tmp_path / "my_own_parts.py").write_text(
        """
import curriculum_gym as cg
from stable_baselines3 import TD3

class Agent(TD3):
    pass

class Jump(cg.Pace):
    def __init__(self, to):
        self.to = to
    def advance(self, progress, steps, friction):
        return self.to

def blow(env, task):
    env.g = task["wind"]
"""
    )
    (tmp_path / "own.yaml").write_text(
        """
env:
  id: Pendulum-v1
  wrapper: {parameters: {wind: [0, 8]}, apply: my_own_parts.blow}
  wrappers: [{type: TimeLimit, max_episode_steps: 10}]
  n_envs: 2
  vec: subprocess
algorithm:
  type: my_own_parts.Agent
  train_freq: [10, step]
  learning_rate:
    {type: stable_baselines3.common.utils.LinearSchedule, start: 1e-3, end: 0, end_fraction: 1}
  action_noise: {type: stable_baselines3.common.noise.NormalActionNoise, mean: [0], sigma: [0.1]}
  policy_kwargs: {net_arch: [8], activation_fn: ELU}
curriculum: {path: {type: Line, wind: [0, 8]}, pace: {type: my_own_parts.Jump, to: 0.25}}
steps: 200
eval: {every: 200, episodes: 1}
"""
    )
    summary = train(tmp_path / "own.yaml", out=tmp_path / "run")
    assert (summary["eval_length"], summary["target"]) == (10, {"wind": 8})
    assert RunFolder(tmp_path / "run").progress()["curriculum/wind"][-1] == 2
    assert isinstance(TD3.load(tmp_path / "run" / "model.zip").actor.mu[1], th.nn.ELU)


@pytest.mark.parametrize("name", shipped_presets())
@pytest.mark.filterwarnings("ignore::curriculum_gym.CurriculumWarning")
def test_every_shipped_preset_trains(name, tmp_path, no_plot):
    preset = load_preset(name)
    short = {"steps": 40, "eval.episodes": 2, "eval.every": 10**6}
    if "SAC" in preset.algorithm["type"] or preset.algorithm["type"] in ("DQN", "TD3"):
        short |= {"algorithm.learning_starts": 35, "algorithm.buffer_size": 100}
    elif preset.algorithm["type"] != "GRPO":
        short |= {"algorithm.n_steps": 16, "algorithm.batch_size": 16 * preset.env.n_envs}
    summary = train(name, out=tmp_path, overrides=short)
    assert summary["steps"] >= 40
    assert np.isfinite(summary["eval_return"])
    for course in preset.curricula():
        for parameter, value in course.targets[0].items() if len(course.targets) == 1 else ():
            assert f"curriculum/{parameter}" in RunFolder(tmp_path).progress()
            assert parameter == "temperature" or summary["target"][parameter] == value


class TestFormat1:
    """Run folders written by the first release. Never regenerate them."""

    def test_a_finished_run_is_read_evaluated_and_reported(self, cli, tmp_path):
        run = RunFolder(FIXTURE / "finished")
        scores = json.loads(cli("eval", run.path, "--json"))
        assert scores["eval_return"] == pytest.approx(run.summary()["eval_return"], rel=1e-4)
        assert run.progress()["curriculum/g"][-1] == 6.5
        cli("report", run.path, "--out", tmp_path)
        assert "small" in (tmp_path / "report.html").read_text(encoding="utf-8")

    def test_an_agent_keeps_its_action_bounds_where_the_envs_have_widened(
        self, cli, tmp_path, no_plot
    ):
        run = RunFolder(
            shutil.copytree(FIXTURE.parent / "release-1/narrow-actions", tmp_path / "run")
        )
        env = make_env(run.preset().env)
        assert (env.action_space.high[0], env.observation_space.high[2]) == (4, 16)
        score = pytest.approx(run.summary()["eval_return"], rel=1e-4)
        assert json.loads(cli("eval", run.path, "--json"))["eval_return"] == score
        train(run.path, out=tmp_path / "new", start_from=run.path)
        train(run.path, resume=True, steps=30)
        for folder in (run.path, tmp_path / "new"):
            model = SAC.load(folder / "model.zip")
            assert model.action_space.high == model.actor.action_space.high == 2
        train(run.path, out=tmp_path / "own", steps=1)
        assert SAC.load(tmp_path / "own" / "model.zip").action_space.high == 4

    def test_an_agent_under_rescaling_wrappers_keeps_its_scales(self, cli, tmp_path, no_plot):
        old = shutil.copytree(FIXTURE.parent / "release-1/rescaled-spaces", tmp_path / "old")
        score = pytest.approx(RunFolder(old).summary()["eval_return"], rel=1e-4)
        assert json.loads(cli("eval", old, "--json"))["eval_return"] == score
        own = {key: one for key, one in RunFolder(old).config().items() if key not in RUN_KEYS}
        (preset := tmp_path / "own.yaml").write_text(json.dumps(own))
        RunFolder(old).check_same(load_preset(preset))
        for steps in (30, 40):  # The second time, its config is of today's release.
            train(preset, out=old, resume=True, steps=steps)
        train(preset, out=tmp_path / "from", start_from=old)
        train(preset, out=tmp_path / "new")
        for name, torque in {"old": 2, "from": 2, "new": 4}.items():
            env = make_env(RunFolder(tmp_path / name).preset().env)
            env.reset(seed=0)
            env.step(env.action_space.high)
            assert env.unwrapped.last_u == torque

    def test_a_stopped_run_resumes(self, tmp_path, no_plot):
        run = RunFolder(shutil.copytree(FIXTURE / "stopped", tmp_path / "run"))
        before = run.progress()["time/total_timesteps"]
        assert train(run.path, resume=True)["steps"] == 400
        progress = run.progress()
        assert np.array_equal(progress["time/total_timesteps"][: len(before)], before)
        assert progress["curriculum/top_right"][-1] == 1
