"""Someone else's run folder runs no code. The only code here that could run makes a marker file."""

import base64
import importlib
import inspect
import json
import os
import pickle
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.config.preset_files import load_preset, shipped_presets

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
MARKING = "open('marker', 'w').close()\n"
CALL = {"type": "os.makedirs", "name": "marker"}
SAVING = "stable_baselines3.common.callbacks.CheckpointCallback"


@pytest.fixture
def received(tmp_path, monkeypatch, no_plot):
    """A released run, in a folder with modules that mark their import."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CURRICULUM_GYM_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    run = shutil.copytree(FIXTURES / "finished", tmp_path / "run")
    for module in ("theirs.py", "their-envs.py", "ale_py.py", "run/inside.py"):
        Path(module).write_text(MARKING)
    yield RunFolder(run)
    assert not Path("marker").exists()


def edit(run, key, value):
    config = place = run.config()
    *parents, last = key.split("/")
    for parent in parents:
        place = place.setdefault(parent, {})
    place[last] = value
    (run.path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("algorithm/target_kl", CALL),
        ("algorithm/type", "theirs.Agent"),
        ("algorithm/policy", "run.inside.Policy"),
        ("algorithm/policy_kwargs/optimizer_class", "theirs:Optimizer"),
        ("algorithm/target_kl", CALL | {"type": "stable_baselines3.common.utils.os.makedirs"}),
        ("algorithm/target_kl", {"type": "stable_baselines3.PPO.load", "path": "run/model.zip"}),
        ("algorithm/target_kl", {"type": "stable_baselines3.common.logger.CSVOutputFormat"}),
        ("algorithm/target_kl", {"type": "not_on_the_path_yet.Thing"}),
        ("callbacks", [{"type": "EntropyCallback", "every": CALL}]),
        ("curriculum", "theirs.Teacher"),
        ("curriculum/gates", [{"type": "SuccessGate", "success": "theirs:judge"}]),
        ("env/id", "theirs:Env-v0"),
        ("env/id", "their-envs:Env"),
        ("env/id", "ale_py:ALE/Pong-v5"),
        ("env/id", "curriculum_gym.__main__:Env-v0"),
        ("env/kwargs/levels", [{"id": "theirs:Env-v0"}]),
        ("env/kwargs/levels", {"theirs:Env-v0": 1}),
        ("env/wrapper/apply", "theirs.apply"),
        ("env/wrapper/apply", "not_on_the_path_yet.apply"),
        ("env/wrapper/attributes", {"step.__func__.__globals__.x": [0, 1]}),
        ("env/wrappers", ["theirs.Wrapper"]),
        ("eval/success", "theirs:judge"),
        ("env/wrappers", [{"type": "RecordVideo", "video_folder": "marker"}]),
        ("callbacks", [{"type": SAVING, "save_freq": 1, "save_path": "marker"}]),
        ("callbacks", [{"type": "TargetEvalCallback", "best_model_path": "marker/model"}]),
        ("extends", "run/other"),
        ("overrides", {"algorithm.target_kl.type": "os.makedirs"}),
    ],
)
def test_a_name_anywhere_in_the_config_is_refused(received, cli, key, value):
    edit(received, key, value)
    assert "curriculum-gym trust run" in cli("eval", "run", status=2)
    with pytest.raises(CurriculumError, match="curriculum-gym trust"):
        train("run", resume=True, steps=10_000)


@pytest.mark.parametrize(
    ("key", "value"),
    [("env/wrapper/apply", "theirs"), ("algorithm/policy_kwargs/activation_fn", "nn.theirs.Unit")],
)
def test_no_name_is_rewritten_into_one_that_imports(received, cli, key, value):
    sys.path.append(os.getcwd())
    edit(received, "env/wrapper/parameters", {"wind": [0, 1]} if "apply" in key else None)
    edit(received, key, value)
    assert "theirs" in cli("eval", "run", status=2)


@pytest.mark.parametrize(
    "command",
    [
        "eval run/best_model.zip",
        "train run --out again",
        "train run/config.yaml --out again",
        "train child.yaml",
        "compare run",
        "geodesic --preset run --start g=2 --end g=9",
        "list run",
    ],
)
def test_every_command_goes_through_the_gate(received, cli, command):
    Path("child.yaml").write_text("extends: run")
    edit(received, "curriculum", "theirs.Teacher")
    assert "curriculum-gym trust" in cli(*command.split(), status=2)


def test_a_config_stripped_of_its_marks_does_not_pass_for_a_preset(received, cli):
    edit(received, "curriculum", "theirs.Teacher")
    config = {key: value for key, value in received.config().items() if key != "versions"}
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    assert "curriculum-gym trust" in cli("train", "run/config.yaml", status=2)
    Path("run/evaluations.csv").unlink()
    assert "not a run folder" in cli("train", "run", status=2)


def test_a_users_own_preset_takes_no_name_from_the_runs_overrides(received):
    Path("own.yaml").write_text(yaml.safe_dump(received.preset().to_data()))
    edit(received, "overrides", {"curriculum": "theirs.Teacher"})
    with pytest.raises(CurriculumError, match="curriculum-gym trust"):
        train("own.yaml", out="run", resume=True)


def test_weights_are_taken_with_no_trust(received, cli):
    Path("own.yaml").write_text(yaml.safe_dump(received.preset().to_data()))
    edit(received, "curriculum", "theirs.Teacher")
    cli("train", "own.yaml", "--from", "run", "--out", "mine", "--steps", 64)


def test_from_inside_a_run_its_files_stand_in_for_no_module(received, cli, monkeypatch):
    monkeypatch.chdir("run")
    cli("eval", ".")
    assert os.getcwd() not in sys.path
    Path("pickle.py").write_text(MARKING)
    assert "pickle" in cli("eval", ".", status=2)


def test_known_classes_need_no_trust(received):
    for name in shipped_presets():
        assert trust.untrusted(Path("run/config.yaml"), load_preset(name).to_data()) == []
    names = [
        "minigrid:MiniGrid-Empty-5x5-v0",
        "curriculum_gym.Pathfinder",
        "gymnasium.wrappers.TimeLimit",
        "sb3_contrib.TQC",
        "stable_baselines3.common.noise.NormalActionNoise",
        "torch.optim.AdamW",
        "torch.nn.ELU",
    ]
    settings = {"types": [{"type": name} for name in names], "more": ["nn.ELU", "cuda:0", "a.xml"]}
    assert trust.untrusted(Path("run/config.yaml"), settings) == []


def test_a_users_own_run_needs_no_flag_and_anothers_needs_trust_once(ledge, cli, monkeypatch):
    cli("train", "ledge.yaml", "--out", "first", "--steps", 100)
    shutil.move("first", "run")
    cli("eval", "run")
    monkeypatch.setenv("CURRICULUM_GYM_HOME", "another user")
    assert "'ledge_env:Ledge-v0'" in cli("eval", "run", status=2)
    assert "ledge_env:Ledge-v0" in cli("trust", "run")
    cli("train", "run", "--resume", "--steps", 200)
    edit(ledge, "env/kwargs/at", 1)
    assert "curriculum-gym trust" in cli("eval", "run", status=2)


def test_every_argument_of_a_known_class_that_names_a_place_needs_trust():
    for name in ("curriculum_gym.agents", "gymnasium.wrappers.vector", "sb3_contrib"):
        importlib.import_module(name)
    modules = [sys.modules[name] for name in sys.modules if trust._KNOWN_CLASSES.fullmatch(name)]
    kinds = {one for module in modules for one in vars(module).values() if inspect.isclass(one)}
    arguments = {
        name
        for kind in kinds
        if trust._KNOWN_CLASSES.fullmatch(kind.__module__) and inspect.isfunction(kind.__init__)
        for name in inspect.signature(kind.__init__).parameters
        if re.search(r"_(path|folder|dir|log)$", name)
    }
    assert {"video_folder", "log_path", "tensorboard_log"} <= arguments
    for name in arguments:
        assert trust.untrusted(Path("run/config.yaml"), {"a": [{name: "out"}]}) == ["out"], name


@pytest.mark.parametrize("name", ["checkpoints", "files", "tensorboard"])
def test_a_folder_that_links_elsewhere_needs_trust(received, name):
    shutil.rmtree(received.path / name, ignore_errors=True)
    (received.path / name).symlink_to(Path("marker").absolute())
    with pytest.raises(CurriculumError, match=r"place to write.*curriculum-gym trust"):
        train("run", resume=True, steps=10_000)


def test_no_file_is_written_through_a_link(received):
    for name in ("config.yaml", "run.json", "best_model.zip"):
        (received.path / f".partial-{name}").symlink_to(Path("marker").absolute())
    train("run", resume=True, steps=received.summary()["steps"] + 64)


class Marker:
    def __reduce__(self):
        return os.makedirs, ("marker",)


@pytest.mark.parametrize("entry", ["extra", "lr_schedule", "_last_obs", "policy_class"])
def test_resuming_calls_nothing_in_a_models_pickles(received, entry):
    with (
        zipfile.ZipFile(FIXTURES / "finished" / "model.zip") as old,
        zipfile.ZipFile("run/model.zip", "w") as new,
    ):
        data = json.loads(old.read("data"))
        data[entry] = {":serialized:": base64.b64encode(pickle.dumps(Marker())).decode()}
        for name in old.namelist():
            new.writestr(name, json.dumps(data) if name == "data" else old.read(name))
    steps = received.summary()["steps"] + 64
    if entry in ("lr_schedule", "policy_class"):  # The settings supply these.
        assert train("run", resume=True, steps=steps)["steps"] == steps
    else:
        with pytest.raises(CurriculumError, match=rf"{entry}: .*makedirs.*--from"):
            train("run", resume=True, steps=steps)
