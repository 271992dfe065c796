"""A kill between any two file operations loses nothing.

Before each operation the folder is copied, which is what a kill there would leave. Every distinct
copy is then resumed.
"""

import builtins
import io
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch as th

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.running import checkpointer
from curriculum_gym.zoo.storage.model_files import read_weights

PRESET = """
env: {id: CartPole-v1, kwargs: {max_episode_steps: 2}, normalize: true}
algorithm:
  {type: PPO, n_steps: 4, batch_size: 4, n_epochs: 1, learning_rate: 1e-30,
   policy_kwargs: {net_arch: [], ortho_init: false}}
steps: 4
eval: {episodes: 1, every: 4}
"""
OPERATIONS = [(os, name) for name in ("replace", "rename", "unlink", "mkdir", "rmdir")]


@pytest.fixture(autouse=True)
def first(tmp_path, monkeypatch, no_plot):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(checkpointer, "TensorBoardFiles", lambda *_: NoEvents())
    Path("preset.yaml").write_text(PRESET)
    train("preset.yaml", out="first", seed=7)


class NoEvents:
    def close(self):
        pass


@contextmanager
def remains_of_kills(run):
    """Give a list that fills with copies of ``run``: one for each set of whole files in it."""
    copies, seen, is_copying = [], [], False

    def copy():
        files = sorted(path for path in run.rglob("*") if "partial" not in str(path))
        state = [(path, path.is_file() and path.read_bytes()) for path in files]
        if files and state not in seen:
            seen.append(state)
            copies.append(shutil.copytree(run, Path(f"kill-{len(copies)}")))

    def watched(operation):
        def watch(*arguments, **options):
            nonlocal is_copying
            if not is_copying:
                is_copying = True
                copy()
                is_copying = False
            return operation(*arguments, **options)

        return watch

    with pytest.MonkeyPatch.context() as patch:
        for module, name in [*OPERATIONS, (io, "open"), (builtins, "open")]:
            patch.setattr(module, name, watched(getattr(module, name)))
        yield copies


def assert_same_weights(file, other):
    th.testing.assert_close(read_weights(file), read_weights(Path(other)))


def test_a_run_from_anothers_weights_never_starts_without_them():
    with remains_of_kills(Path("run")) as copies:
        train("preset.yaml", out="run", start_from="first")
    assert len(copies) > 8
    for copy in copies:
        if not RunFolder(copy).holds_run:
            if (copy / "start_model.zip").exists():
                with pytest.raises(CurriculumError, match="Give --from again"):
                    train("preset.yaml", out=copy, resume=True)
            train("preset.yaml", out=copy, resume=True, start_from="first")
        else:
            if not (copy / "run.json").exists():
                again = shutil.copytree(copy, f"{copy}-again")
                train("preset.yaml", out=again, resume=True, start_from="first")
            train(copy, resume=True)
        assert_same_weights(copy / "model.zip", "first/model.zip")
        assert (copy / "start_normalizer.npz").exists()
        assert RunFolder(copy).record().starts[0].source


def test_training_further_keeps_the_last_model_the_scores_and_the_map():
    run = shutil.copytree("first", Path("run"))
    (run / "map.csv").write_text("return,success\n1,1\n")
    with remains_of_kills(run) as copies:
        train(run, resume=True, steps=8)
    assert len(copies) > 12
    first = RunFolder("first").evaluations()["return"].tolist()
    for copy in copies:
        folder = RunFolder(copy)
        if not folder.is_finished and folder.preset().steps == 4:
            # The new total was not recorded, so a bare --resume ends the run where it was.
            again = RunFolder(shutil.copytree(copy, f"{copy}-again"))
            assert train(again.path, resume=True)["steps"] == 4
            assert again.evaluations()["return"].tolist() == first
        assert train(copy, resume=True, steps=8)["steps"] == 8
        for kept, name in (("model_at_4", "model.zip"), ("normalizer_at_4", "normalizer.npz")):
            kept = copy / (kept + Path(name).suffix)
            assert kept.read_bytes() == Path("first", name).read_bytes()
        assert folder.evaluations()["steps"].tolist() == [0, 4, 8]
        assert folder.record().starts[-1].step == 4
        assert (copy / "map_at_4.csv").exists() and not folder.map()
