"""Checkpoints that are either whole or absent."""

import io
import json
import random
import shutil
import warnings
import zipfile
import zlib
from base64 import b64decode
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm

from curriculum_gym.agents import RelabelBuffer
from curriculum_gym.atomic import copy_file, sync
from curriculum_gym.callbacks.replay import end_stored_episodes
from curriculum_gym.errors import CurriculumError, CurriculumWarning, check_format
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.csv_files import read_rows
from curriculum_gym.zoo.storage.normalizer_file import load_normalizer, save_normalizer
from curriculum_gym.zoo.storage.pickles import Restorer, reading
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.writing import writing

FORMAT = 1
_MANIFEST = "manifest.json"
_STATE = "state.json"
# These change as the run goes on, so each checkpoint has a copy.
_WOUND_BACK = (
    run_folder.BEST_MODEL,
    run_folder.BEST_NORMALIZER,
    run_folder.TAUGHT,
    run_folder.SCORES,
)
# The one before the newest is kept in case the newest is damaged later.
_KEPT = 2


class Checkpoint(NamedTuple):
    """A checkpoint's folder, and the plain state that was saved beside the model."""

    path: Path
    state: dict[str, Any]


def save_checkpoint(folder: RunFolder, model: Any, state: dict[str, Any]) -> None:
    """Save all that training needs to go on. It appears under its name only once it is whole."""
    root = folder.path / run_folder.CHECKPOINTS
    partial, final = root / "partial", _checkpoint_path(folder, model.num_timesteps)
    shutil.rmtree(partial, ignore_errors=True)
    with writing(folder.path):
        try:
            partial.mkdir(parents=True)
            _write(partial, folder, model, state)
            shutil.rmtree(final, ignore_errors=True)
            partial.rename(final)
            sync(root)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        for old in sorted(root.glob("step-*"))[:-_KEPT]:
            # Renamed first, so that a kill cannot leave half of it under a checkpoint's name.
            shutil.rmtree(old.rename(partial))


def _write(path: Path, folder: RunFolder, model: Any, state: dict[str, Any]) -> None:
    model.save(path / run_folder.MODEL)
    buffer = getattr(model, "replay_buffer", None)
    if isinstance(buffer, RelabelBuffer):
        buffer.save(path / "buffer.npz")
    elif buffer is not None:
        model.save_replay_buffer(path / "buffer.pkl")
    if normalizer := model.get_vec_normalize_env():
        save_normalizer(normalizer, path / run_folder.NORMALIZER)
    for name in _WOUND_BACK:
        if (folder.path / name).exists():
            shutil.copyfile(folder.path / name, path / name)
    (path / _STATE).write_text(json.dumps(state | {"generators": _generator_states(model)}))
    checksums = {file.name: _checksum(file) for file in sorted(path.iterdir())}
    (path / _MANIFEST).write_text(json.dumps({"format": FORMAT, "checksums": checksums}))
    for item in (*path.iterdir(), path, folder.path / run_folder.PROGRESS):
        if item.exists():
            sync(item)


def newest_checkpoint(folder: RunFolder) -> Checkpoint | None:
    """The newest whole checkpoint, or None if the run has made none.

    A finished run's own files serve as one, though they hold no replay buffer.
    """
    if folder.is_finished:
        rows = len(read_rows(folder.path / run_folder.PROGRESS)[1])
        return Checkpoint(folder.path, {"rows": rows, "seconds": folder.summary()["seconds"]})
    root = folder.path / run_folder.CHECKPOINTS
    damaged: dict[Path, str] = {}
    for path in sorted(root.glob("step-*"), reverse=True):
        if fault := _find_damage(path):
            damaged[path] = f"The checkpoint {path} is damaged: {fault}."
            continue
        for spoilt, message in damaged.items():
            warnings.warn(f"{message} Going on from {path.name}.", CurriculumWarning, stacklevel=2)
            aside = spoilt.with_name(f"damaged-{spoilt.name}")
            shutil.rmtree(aside, ignore_errors=True)
            spoilt.rename(aside)
        return Checkpoint(path, json.loads((path / _STATE).read_text()))
    if damaged:
        raise CurriculumError(
            f"{' '.join(damaged.values())} There is no earlier one. Restore it from a copy, or "
            f"delete {root} to start this run again."
        )
    return None


def _find_damage(path: Path) -> str | None:
    try:
        manifest = json.loads((path / _MANIFEST).read_text())
        version, checksums = manifest["format"], dict(manifest["checksums"])
    except (OSError, ValueError, KeyError, TypeError):
        return f"{_MANIFEST} cannot be read"
    check_format(path, version, FORMAT)
    for name, checksum in checksums.items():
        if not (path / name).is_file() or _checksum(path / name) != checksum:
            return f"{name} is missing or has changed"
    return None


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 22):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def load_model(checkpoint: Checkpoint, twin: Any, own: Collection[str]) -> BaseAlgorithm:
    """The agent as it was saved, with its buffer, normaliser and generators.

    Args:
        checkpoint: Where it is.
        twin: A new agent with the run's settings, which is used up.
        own: The user's top-level modules that those settings name.
    """
    path, restorer = checkpoint.path, Restorer(own, twin.device)
    with reading(file := path / run_folder.MODEL), warnings.catch_warnings():
        # SB3 takes the n-step buffer that it chose itself for a custom one.
        warnings.filterwarnings("ignore", ".*is ignored because.*NStepReplayBuffer")
        with zipfile.ZipFile(file) as archive:
            entries = json.loads(archive.read("data").decode())
        # SB3 unpickles no entry that it is given a value for.
        values = {
            name: restorer.read(io.BytesIO(b64decode(entry[":serialized:"])), twin, name)
            for name, entry in entries.items()
            if isinstance(entry, dict) and ":serialized:" in entry
        }
        model: Any = type(twin).load(file, twin.get_env(), twin.device, custom_objects=values)
    if (file := path / "buffer.npz").exists():
        model.replay_buffer.load(file)
    elif (file := path / "buffer.pkl").exists():
        with reading(file), file.open("rb") as stream:
            model.replay_buffer = restorer.read(stream, model, "replay_buffer")
        needs_terms = hasattr(twin.replay_buffer, "reward_table")
        if needs_terms and not hasattr(model.replay_buffer, "reward_table"):
            message = f"{file} has no reward terms to relabel, so the buffer starts empty."
            warnings.warn(message, CurriculumWarning, stacklevel=2)
            model.replay_buffer = twin.replay_buffer
    end_stored_episodes(getattr(model, "replay_buffer", None))
    if normalizer := model.get_vec_normalize_env():
        load_normalizer(normalizer, path / run_folder.NORMALIZER)
    # `load` seeds everything as at the start, which would replay the run's first episodes.
    seed = int(np.random.SeedSequence([model.seed, model.num_timesteps]).generate_state(1)[0])
    if "generators" in checkpoint.state:
        _restore_generators(model, checkpoint.state["generators"])
        model.get_env().seed(seed)
    else:
        model.set_random_seed(seed)
    return model


def reopen(folder: RunFolder, model: Any, state: dict[str, Any]) -> None:
    """Make a finished run an unfinished one. Its last model stays, as ``model_at_STEPS.zip``."""
    save_checkpoint(folder, model, state)
    folder.copy_model(folder.path / run_folder.MODEL, f"model_at_{model.num_timesteps}.zip")
    with writing(folder.path):
        (folder.path / run_folder.SUMMARY).unlink()


def wind_back(folder: RunFolder, steps: int) -> None:
    """Put an unfinished run's files as they were at the checkpoint of ``steps``, if it has one."""
    saved = _checkpoint_path(folder, steps)
    with writing(folder.path):
        for name in _WOUND_BACK:
            if (saved / name).exists():
                copy_file(saved / name, folder.path / name)
            else:
                (folder.path / name).unlink(missing_ok=True)
        # These would pass for the last model's.
        for name in (run_folder.MODEL, run_folder.NORMALIZER) if saved.exists() else ():
            (folder.path / name).unlink(missing_ok=True)
        for name in (run_folder.MAP, run_folder.MAP_PLOT, run_folder.MAP_RECORD):
            if (file := folder.path / name).exists():
                file.replace(file.with_stem(f"map_at_{steps}"))


def _checkpoint_path(folder: RunFolder, steps: int) -> Path:
    return folder.path / run_folder.CHECKPOINTS / f"step-{steps:012d}"


def _generator_states(model: BaseAlgorithm) -> dict[str, Any]:
    name, keys, *rest = np.random.get_state()
    states = {
        "python": random.getstate(),
        "numpy": [name, np.asarray(keys).tolist(), *rest],
        "torch": th.get_rng_state().tolist(),
        "actions": model.action_space.np_random.bit_generator.state,
    }
    if (kind := model.device.type) != "cpu":  # CUDA and MPS each have a generator of their own.
        states[kind] = th.get_device_module(kind).get_rng_state(model.device).tolist()
    return states


def _restore_generators(model: BaseAlgorithm, states: dict[str, Any]) -> None:
    version, words, gaussian = states["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(tuple(states["numpy"]))
    th.set_rng_state(th.tensor(states["torch"], dtype=th.uint8))
    if saved := states.get(kind := model.device.type):
        th.get_device_module(kind).set_rng_state(th.tensor(saved, dtype=th.uint8), model.device)
    model.action_space.np_random.bit_generator.state = states["actions"]
