"""Start or resume a run. Everything that can be checked without torch is checked here first."""

import filecmp
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from curriculum_gym.errors import CurriculumError, check_count, located
from curriculum_gym.files import as_path
from curriculum_gym.zoo.building.env_building import check
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.config.migration import with_spaces_of
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.config.preset_files import (
    Overrides,
    find_preset,
    load_preset,
    parse_overrides,
    preset_from_data,
)
from curriculum_gym.zoo.running.changes import checked_changes
from curriculum_gym.zoo.running.launch import Launch, command_line
from curriculum_gym.zoo.running.progress import progress_bar
from curriculum_gym.zoo.storage.run_folder import (
    CHECKPOINTS,
    CONFIG,
    MODEL,
    START_MODEL,
    FolderInUse,
    RunFolder,
    model_file,
)
from curriculum_gym.zoo.storage.settings import describe_changes

Source = Preset | str | PathLike[str]


def train(
    preset: Source,
    *,
    out: str | PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    overrides: Overrides = (),
    resume: bool = False,
    threads: int = 1,
    show_progress: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
    start_from: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Train a preset, as ``curriculum-gym train`` does, and return the run's summary.

    Args:
        preset: A shipped preset's name, a YAML file, or a run folder.
        out: The run folder. By default, a new one under ``runs/``.
        seed: In place of the preset's.
        steps: In place of the preset's.
        overrides: Other changes, like ``["algorithm.gamma=0.9"]`` or ``{"algorithm.gamma": 0.9}``.
        resume: Go on from the folder's newest checkpoint, with the overrides that it began with.
            The steps and a gate's settings may change, and more steps reopen a finished run.
        threads: Torch's threads. A seed gives the same run only with the same number.
        show_progress: Draw a progress bar.
        on_progress: Called now and then with the steps taken and the steps to take.
        start_from: A run folder, or a model's zip in one, whose weights a new run starts with.
    """
    given = {key: value for key, value in (("seed", seed), ("steps", steps)) if value is not None}
    changes = parse_overrides(overrides) | parse_overrides(given)
    with ExitStack() as stack:
        folder = stack.enter_context(taken_folder(preset, out, changes, resume))
        bar = (
            stack.enter_context(progress_bar(folder.path.name, "steps")) if show_progress else None
        )
        listeners = [listener for listener in (bar, on_progress) if listener]
        return train_in(folder, preset, changes, resume, start_from, threads, listeners)


@contextmanager
def taken_folder(
    preset: Source, out: str | PathLike[str] | None, overrides: Overrides, resume: bool
) -> Iterator[RunFolder]:
    """Lock ``out``, or else the next free folder under ``runs/``; the last used one if resuming."""
    if out is not None and os.path.isfile(as_path(out)):
        raise CurriculumError(f"{out} is a file. Name a folder with --out.")
    with ExitStack() as stack:
        if out is not None:
            folder = RunFolder(as_path(out))
        elif resume and not isinstance(preset, Preset) and RunFolder(preset).holds_run:
            folder = RunFolder(preset)
        elif resume:
            folders = _numbered_folders(_load(preset, overrides))
            folder = next(folders)
            while (following := next(folders)).holds_run:
                folder = following
        else:
            yield _lock_first_free(_numbered_folders(_load(preset, overrides)), stack)
            return
        stack.enter_context(folder.locked())
        yield folder


def train_in(
    folder: RunFolder,
    preset: Source,
    overrides: dict[str, Any],
    resume: bool,
    start_from: str | PathLike[str] | None,
    threads: int,
    listeners: Sequence[Callable[[int, int], None]],
    notify: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """`train`, in a folder that is locked. ``notify`` is told what a user should know first."""
    threads = check_count("threads", threads)
    flags = {"--out": folder.path, "--from": start_from, "--resume": resume}
    named = folder.path / CONFIG if isinstance(preset, Preset) else preset
    command = command_line(named, overrides, flags | {"--threads": threads > 1 and threads})
    if folder.holds_run:
        if not resume:
            raise CurriculumError(
                f"{folder.path} already holds a run. Add --resume to go on with it, or choose "
                "another folder with --out."
            )
        earlier = folder.config().get("overrides", {})
        trust.check(folder.path / CONFIG, {"overrides": earlier})
        every_override = {key: earlier[key] for key in earlier if key not in overrides} | overrides
        settings = _load(preset, overrides if _is_config_of(folder, preset) else every_override)
        changes, source = checked_changes(folder, settings), None
        _check_source(folder, start_from)
        if folder.is_finished and not changes:
            notify(f"{folder.path} holds a finished run. Add --steps N to train it further.")
            return folder.summary()
        if changes:
            notify(f"From step {folder.steps_saved():,}: {describe_changes(changes)}.")
    else:
        _check_source(folder, start_from)
        if resume:
            notify(f"{folder.path} holds no run yet, so it starts from the beginning.")
        settings, every_override, changes = _load(preset, overrides), overrides, {}
        source = model_file(as_path(start_from)) if start_from else None
    settings = _suited_to(source or folder.path / MODEL, settings)
    with located(settings.name if isinstance(preset, Preset) else preset):
        check(settings)

    from curriculum_gym.zoo.running.training import run

    launch = Launch(settings, folder, every_override, changes, source, threads, command)
    return run(launch, listeners)


def _numbered_folders(settings: Preset) -> Iterator[RunFolder]:
    stem = re.sub(r"[^\w.-]+", "-", settings.name).strip(".-")[:80] + f"-seed{settings.seed}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return (RunFolder(Path("runs", name)) for name in names)


def _lock_first_free(folders: Iterator[RunFolder], stack: ExitStack) -> RunFolder:
    while True:
        folder = next(folders)
        if folder.holds_run:
            continue
        # A run that was started a moment ago holds its lock, and has written nothing yet.
        with suppress(FolderInUse):
            stack.enter_context(folder.locked())
            if not folder.holds_run:
                return folder


def _check_source(folder: RunFolder, start_from: str | PathLike[str] | None) -> None:
    """A job script may repeat the ``--from`` that began a run, but no other can take effect."""
    kept = folder.path / START_MODEL
    if start_from is None and kept.exists() and not folder.holds_run:
        raise CurriculumError(
            f"{folder.path} has the {kept.name} of a start that was cut short. Give --from again, "
            "or delete that file to start from nothing."
        )
    if start_from is None or not folder.holds_run:
        return
    given = as_path(start_from)
    sources = [Path(start.source) for start in folder.record().starts if start.source]
    if any(given in (source, source.parent) for source in sources):
        return
    if not (kept.exists() and filecmp.cmp(kept, model_file(given), shallow=False)):
        raise CurriculumError(
            f"{folder.path} did not start from {start_from}, and --from is for a new run. Leave "
            "it out, or choose another folder with --out."
        )


def _suited_to(model: Path, settings: Preset) -> Preset:
    """The settings, with the spaces that the run of this model or checkpoint was trained on."""
    is_checkpoint = model.parent.parent.name == CHECKPOINTS
    try:
        run = RunFolder(model.parents[2] if is_checkpoint else model.parent).preset()
    except CurriculumError:  # A new run, or a model that lies outside any.
        return settings
    return with_spaces_of(run, settings)


def _load(preset: Source, overrides: Overrides) -> Preset:
    if isinstance(preset, Preset):
        return preset_from_data(preset.to_data(), preset.name, overrides)
    return load_preset(preset, overrides)


def _is_config_of(folder: RunFolder, preset: Source) -> bool:
    """Whether ``preset`` is the folder's own config.yaml, which has its overrides in it."""
    config = (folder.path / CONFIG).resolve()
    return not isinstance(preset, Preset) and find_preset(preset).resolve() == config
