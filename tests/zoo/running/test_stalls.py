"""A run says where it stuck, and can be got moving."""

import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from stable_baselines3 import DQN, PPO

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.running import runs
from curriculum_gym.zoo.running.summary import arrival
from curriculum_gym.zoo.storage.model_files import read_weights

FINISHED = Path(__file__).parents[2] / "fixtures" / "format-1" / "finished"
EASED = "curriculum.gates.0.threshold=0"
OFF_POLICY = (
    "algorithm={type: DQN, learning_starts: 60, buffer_size: 999, batch_size: 4, train_freq: 10}"
)


def test_a_stuck_run_says_where_and_why_and_arrives_once_its_gate_is_eased(ledge, cli):
    assert "not reached. SuccessGate holds it" in cli("train", "ledge.yaml", "--out", "run")
    stuck, rows = ledge.summary(), ledge.progress()["time/total_timesteps"]
    assert (stuck["reached_target"], stuck["stopped_at"]) == (False, {"height": 3, "length": 3})
    assert "0% of the last 10 episodes" in stuck["obstacle"]
    weights = (ledge.path / "model.zip").read_bytes()

    assert "--steps 800" in cli("train", "run", "--resume", "--set", EASED, status=2)
    cli("train", "run", "--resume", "--steps", 600, "--set", EASED)
    summary = ledge.summary()
    assert (summary["steps"], summary["reached_target"]) == (600, True)
    assert "obstacle" not in summary
    assert ledge.evaluations()["steps"].tolist() == [0, 200, 400, 600]
    assert np.array_equal(ledge.progress()["time/total_timesteps"][: len(rows)], rows)
    assert len(ledge.taught().steps) == 300
    assert (ledge.path / "model_at_400.zip").read_bytes() == weights

    first, second = ledge.record().starts
    assert (first.step, first.changes, first.versions["torch"]) == (0, {}, th.__version__)
    assert second.step == 400 and second.date >= first.date
    assert second.changes == {"steps": (400, 600), "curriculum.gates.0.threshold": (0.5, 0)}
    # The first command, repeated by a job script, keeps the changes and has nothing to do.
    assert "finished" in cli("train", "ledge.yaml", "--out", "run", "--resume")
    assert ledge.summary() == summary


def test_a_teacher_that_has_arrived_adds_its_verdict():
    silent = SimpleNamespace(obstacle=lambda: None)
    judge = SimpleNamespace(obstacle=lambda: None, verdict=lambda: "It needed no curriculum.")
    assert arrival([silent]) == {"reached_target": True}
    assert arrival([silent, judge])["verdict"] == "It needed no curriculum."


def test_the_recorded_command_repeats_the_run(ledge, cli):
    train("ledge.yaml", out="run", seed=3, steps=100, overrides={"description": "it's: [a]"})
    config, command = ledge.config(), ledge.record().starts[0].command
    shutil.rmtree(ledge.path)
    cli(*shlex.split(command)[1:])
    assert ledge.config() == config


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--steps", "150"], "has trained for 200 steps"),
        (["--steps", "900", "--set", "curriculum.pace.count=9"], "--from"),
        (["--steps", "900", "--set", "curriculum.gates=[]"], "other settings"),
        (["--from", "elsewhere"], "--from is for a new run"),
    ],
)
def test_other_changes_are_refused_and_touch_nothing(ledge, cli, flags, message):
    summary = train("ledge.yaml", out="run", steps=200)
    assert message in cli("train", "run", "--resume", *flags, status=2)
    assert (ledge.summary(), len(ledge.record().starts)) == (summary, 1)


def test_a_finished_off_policy_run_refills_its_buffer_before_it_learns(ledge, monkeypatch):
    train("ledge.yaml", out="run", steps=100, overrides=[OFF_POLICY])
    sizes, learn = [], DQN.train

    def spy(model, **arguments):
        sizes.append(model.replay_buffer.size())
        learn(model, **arguments)

    monkeypatch.setattr(DQN, "train", spy)
    train("run", resume=True, steps=140)
    assert sizes == [] and DQN.load("run/model.zip").gradient_steps == 1
    train("run", resume=True, steps=220)
    assert sizes == [60, 70, 80]


def test_a_finished_run_of_the_first_release_trains_on(tmp_path, no_plot):
    run = RunFolder(shutil.copytree(FINISHED, tmp_path / "run"))
    before, steps = run.evaluations()["return"], run.summary()["steps"]
    assert train(run.path, resume=True, steps=2 * steps)["reached_target"]
    assert np.array_equal(run.evaluations()["return"][: len(before)], before)
    assert run.taught().steps.min() > steps


def test_a_new_run_starts_from_anothers_weights_and_keeps_them(ledge, cli):
    train("ledge.yaml", out="first", steps=100, overrides=["env.normalize=true"])
    frozen = ["--seed", 1, "--steps", 100, "--set", "algorithm.learning_rate=1e-30"]
    command = ["train", "ledge.yaml", "--from", "first", "--out", "run", *frozen]
    assert "normalises observations" in cli(*command, status=2)
    command.append("env.normalize=true")
    assert "does not fit" in cli(*command, "algorithm.policy_kwargs.net_arch=[5]", status=2)
    assert not ledge.path.exists()
    cli(*command)
    source = read_weights(Path("first/model.zip"))
    for name in ("model.zip", "start_model.zip"):
        th.testing.assert_close(read_weights(ledge.path / name), source)
    assert np.load("run/normalizer.npz")["observation.count"] > 200
    assert ledge.record().starts[0].source == str(Path("first/model.zip"))
    assert "finished" in cli(*command, "--resume")


def test_a_run_stopped_before_its_first_checkpoint_starts_from_its_own_copy(ledge):
    train("ledge.yaml", out="first", steps=100, seed=1)
    source = read_weights(Path("first/model.zip"))

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        frozen = {"steps": 100, "algorithm.learning_rate": 1e-30}
        train("ledge.yaml", out="run", overrides=frozen, start_from="first", on_progress=interrupt)
    shutil.rmtree("first")
    train("run", resume=True)
    th.testing.assert_close(read_weights(ledge.path / "model.zip"), source)


def test_an_envs_oserror_is_not_blamed_on_the_disk(ledge):
    with pytest.raises(FileNotFoundError, match=r"level7\.txt"):
        train("ledge.yaml", out="run", overrides=["env.kwargs={fault: file, at: 150}"])


def test_nan_weights_stop_the_run_and_spare_its_sound_checkpoints(ledge):
    overrides = [OFF_POLICY, "algorithm.batch_size=999", "env.kwargs={fault: nan, at: 151}"]
    with pytest.raises(CurriculumError, match=r"diverged.*NaN"):
        train("ledge.yaml", out="run", overrides=overrides)
    assert not ledge.is_finished and ledge.steps_saved() == 100


def test_torchs_complaint_about_nan_gives_way_to_its_cause(ledge, monkeypatch):
    def diverge(model):
        model.policy.action_net.bias.data[:] = np.nan

    monkeypatch.setattr(PPO, "train", diverge)
    with pytest.raises(CurriculumError, match=r"diverged.*action_net\.bias"):
        train("ledge.yaml", out="run", overrides=["checkpoint_every=1e6"])


def test_runs_started_together_take_different_folders(ledge):
    def take():
        return runs.taken_folder("ledge.yaml", None, {}, resume=False)

    with take() as first, take() as second:
        assert (first.path.name, second.path.name) == ("ledge-seed0", "ledge-seed0-2")
    assert not Path("runs").exists()
