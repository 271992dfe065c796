import errno
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from gymnasium.spaces import Discrete
from stable_baselines3 import SAC
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.running import checkpointer, training
from curriculum_gym.zoo.running.interruption import Interrupted
from curriculum_gym.zoo.storage import checkpoints

PRESET = """
env:
  id: Pendulum-v1
  kwargs: {max_episode_steps: 15}
  wrapper: {attributes: {g: [1.0, 12.0]}}
  normalize: true
algorithm:
  {type: SAC, n_steps: 3, train_freq: 10, batch_size: 8, buffer_size: 2000, learning_starts: 50,
   policy_kwargs: {net_arch: [8]}}
curriculum:
  - {path: {type: Line, g: [2, 10]}, pace: Constant}
  - {path: {type: Line, temperature: [0.2, 0.05]}, pace: {type: MEW, window: 200}}
steps: 1000
eval: {every: 150, episodes: 1}
checkpoint_every: 200
"""


@pytest.fixture
def preset(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "plot_run", lambda *_: None)
    (tmp_path / "preset.yaml").write_text(PRESET)
    return tmp_path / "preset.yaml"


@pytest.fixture
def run(tmp_path):
    return RunFolder(tmp_path / "run")


def saved_steps(run):
    return [int(path.name[5:]) for path in sorted(run.path.glob("checkpoints/step-*"))]


def at_step(monkeypatch, step, action):
    original = checkpointer.Checkpointer._on_step

    def on_step(callback):
        if callback.num_timesteps == step:
            action(callback)
        return original(callback)

    monkeypatch.setattr(checkpointer.Checkpointer, "_on_step", on_step)


def stop_at(step, preset, run, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        at_step(patch, step, lambda _: signal.raise_signal(signal.SIGTERM))
        train(preset, out=run.path, **options)


def assert_whole(run, steps=1000):
    """The run ended on its budget, with no row lost or doubled and no jump in λ or α."""
    assert run.summary()["steps"] == steps
    assert run.evaluations()["steps"].tolist() == [*range(0, steps, 150), steps]
    progress = run.progress()
    episodes = progress["time/episodes"][~np.isnan(progress["time/episodes"])]
    assert episodes.tolist() == list(range(4, 4 * len(episodes) + 1, 4))
    times = progress["time/total_timesteps"]
    assert np.all(np.diff(times) >= 0) and np.diff(times).max() <= 90
    lag = 2 + 8 * times / steps - progress["curriculum/g"]
    assert np.all((lag > -1e-9) & (lag < 8 * 100 / steps))
    beta = 1 / progress["curriculum/temperature"]
    assert np.all((np.diff(beta) >= 0) & (np.diff(beta) < 15 * 3 * 100 / (0.9 * steps)))
    assert beta[-1] == pytest.approx(20)
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Tensors("eval/return")
    assert [event.step for event in events] == run.evaluations()["steps"].tolist()
    assert not (run.path / "checkpoints").exists()


def snapshot(model):
    buffer = model.replay_buffer
    optimizers = [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]
    moments = [state["exp_avg"] for one in filter(None, optimizers) for state in one.state.values()]
    return {
        "tensors": [tensor.tolist() for tensor in (*model.policy.parameters(), *moments)],
        "temperature": model.ent_coef if model.log_ent_coef is None else model.log_ent_coef.item(),
        "buffer": buffer.observations[: buffer.size()].tolist(),
        "rewards": model.get_vec_normalize_env().ret_rms.var,
        "curricula": json.dumps(model.curriculum_state),
        "evaluations": json.dumps(model.evaluation_state),
        "generators": (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            th.get_rng_state().tolist(),
        ),
        "actions": model.action_space.np_random.bit_generator.state,
    }


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["algorithm.type=FastSAC"],
        ["algorithm.type=ASAC", "algorithm.n_steps=1", "curriculum.1=null"],
    ],
    ids=["SAC", "FastSAC", "ASAC tuning its temperature"],
)
def test_resuming_restores_everything(preset, run, monkeypatch, overrides):
    states = []

    def save(folder, model, state):
        checkpoints.save_checkpoint(folder, model, state)
        states.append(snapshot(model))

    monkeypatch.setattr(checkpointer, "save_checkpoint", save)
    stop_at(335, preset, run, overrides=overrides, steps=400)
    assert saved_steps(run) == [200, 340]
    assert len(states[-1]["buffer"]) == 340

    start = checkpointer.Checkpointer._on_training_start

    def check_start(callback):
        start(callback)
        assert snapshot(callback.model) == states[1]
        first = callback.model._last_original_obs[0]
        assert first.tolist() not in [row[0] for row in states[1]["buffer"]]

    def check_boundary(callback):
        # The return from the last step before the stop must not run on into the next episode.
        sample = callback.model.replay_buffer._get_samples(np.array([339]))
        assert sample.discounts is None or sample.discounts.item() == pytest.approx(0.99)
        assert sample.dones.item() == 0
        states.append("checked")

    monkeypatch.setattr(checkpointer.Checkpointer, "_on_training_start", check_start)
    at_step(monkeypatch, 350, check_boundary)
    # The flags that the run began with need not be repeated.
    assert train(preset, out=run.path, resume=True)["steps"] == 400
    assert "checked" in states


def test_an_accelerators_own_generator_is_saved_and_restored(monkeypatch):
    generator = th.Generator().manual_seed(3)  # It stands in for the device's.
    monkeypatch.setattr(th.mps, "get_rng_state", lambda device: generator.get_state())
    monkeypatch.setattr(th.mps, "set_rng_state", lambda state, device: generator.set_state(state))
    model = SimpleNamespace(device=th.device("mps"), action_space=Discrete(2))
    saved = json.dumps(checkpoints._generator_states(model))
    first = th.rand(3, generator=generator)
    checkpoints._restore_generators(model, json.loads(saved))
    assert th.equal(th.rand(3, generator=generator), first)


def test_a_buffer_with_no_terms_for_moving_weights_starts_empty(preset, run, monkeypatch):
    weights = [
        "env.wrapper.reward_weights={cost: rest}",
        "curriculum={path: {type: Line, cost: [0.5, 1]}, pace: Constant}",
    ]
    with monkeypatch.context() as patch:  # as release 0.1 saved it
        patch.setattr("curriculum_gym.callbacks.replay.ReplayWeights.__init__", lambda *_: None)
        patch.setattr("curriculum_gym.callbacks.replay.ReplayWeights.follow", lambda *_: None)
        stop_at(20, preset, run, overrides=weights, steps=40)
    with pytest.warns(CurriculumWarning, match="buffer starts empty"):
        assert train(run.path, resume=True)["steps"] == 40


def test_a_damaged_checkpoint_gives_way_to_the_one_before(preset, run):
    stop_at(500, preset, run)
    file = run.path / "checkpoints" / "step-000000000500" / "buffer.pkl"
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with (run.path / "progress.csv").open("a") as progress:
        progress.write("0.1,0.")
    with pytest.warns(CurriculumWarning, match=r"buffer\.pkl is missing or has changed.*0400"):
        train(preset, out=run.path, resume=True)
    assert_whole(run)
    with pytest.warns(UserWarning, match="NStepReplayBuffer"):
        best = SAC.load(run.path / "best_model.zip")
    assert best.num_timesteps == run.summary()["best_steps"]


def test_the_best_model_is_wound_back_with_the_scores(preset, run):
    stop_at(200, preset, run)
    best = run.path / "best_model.zip"
    saved = best.read_bytes()
    best.write_bytes(b"a model that a killed process saved after the checkpoint")
    stop_at(210, preset, run, resume=True)
    assert best.read_bytes() == saved


def test_with_no_whole_checkpoint_nothing_is_touched(preset, run):
    stop_at(100, preset, run)
    (run.path / "checkpoints" / "step-000000000100" / "model.zip").unlink()
    rows = (run.path / "progress.csv").read_text()
    with pytest.raises(CurriculumError, match=r"damaged: model\.zip.*no earlier one"):
        train(preset, out=run.path, resume=True)
    assert (run.path / "progress.csv").read_text() == rows


def test_a_full_disk_spares_the_previous_checkpoint(preset, run):
    def fill(model, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, 300, lambda _: patch.setattr(SAC, "save_replay_buffer", fill))
        with pytest.raises(CurriculumError, match=r"No space left.*--resume"):
            train(preset, out=run.path)
    assert [path.name for path in (run.path / "checkpoints").iterdir()] == ["step-000000000200"]
    train(preset, out=run.path, resume=True)
    assert_whole(run)


def wait_for(condition, is_alive):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline and is_alive()
        time.sleep(0.001)


def test_kill_9_at_any_moment_loses_nothing(preset, run):
    partial = run.path / "checkpoints" / "partial"
    moments = [
        lambda: (run.path / "config.yaml").exists(),
        lambda: saved_steps(run) and (partial / "model.zip").exists(),
        lambda: 750 in run.evaluations().get("steps", []),
        lambda: max(saved_steps(run)) >= 1200 and (partial / "buffer.pkl").exists(),
    ]
    options = {"out": run.path, "resume": True, "steps": 3000}
    for moment in moments:
        process = multiprocessing.get_context("forkserver").Process(
            target=train, args=[preset], kwargs=options
        )
        process.start()
        try:
            wait_for(moment, process.is_alive)
        finally:
            process.kill()
            process.join()
        assert not run.is_finished
    train(preset, **options)
    assert_whole(run, steps=3000)


def test_sigterm_to_the_command_writes_a_checkpoint(preset, run, cli, monkeypatch):
    at_step(monkeypatch, 15, lambda _: signal.raise_signal(signal.SIGTERM))
    error = cli("train", preset, "--out", run.path, status=128 + signal.SIGTERM)
    assert error.startswith("Stopped and saved at step 20. Go on with: curriculum-gym")
    assert saved_steps(run) == [20]


def test_ctrl_c_at_a_terminal_writes_a_checkpoint(preset, run):
    flags = ["--steps", "1e6", "--set", "checkpoint_every=1e6", "env.vec=subprocess"]
    command = [sys.executable, "-m", "curriculum_gym", "train", preset, "--out", run.path, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            wait_for(lambda: (run.path / "best_model.zip").exists(), lambda: process.poll() is None)
            with pytest.raises(CurriculumError, match="Another process is training"):
                train(preset, out=run.path, resume=True)
            # A terminal signals the whole group, the envs' workers included.
            os.killpg(process.pid, signal.SIGINT)
            error = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    (steps,) = saved_steps(run)
    assert process.returncode == 128 + signal.SIGINT
    assert error.startswith(f"Stopped and saved at step {steps:,}. Go on with: curriculum-gym")
    stop_at(steps + 10, preset, run, resume=True)
    assert saved_steps(run) == [steps, steps + 10]
