"""What ``train`` and ``compare`` share, so that each takes an env id in place of a preset."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import read_yaml
from curriculum_gym.zoo.commands.options import option, say
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.config.pairs import parse_values
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.knobs.presets import is_env_id, preset_for_env
from curriculum_gym.zoo.storage.settings import to_yaml
from curriculum_gym.zoo.storage.writing import writing

PRESET = "preset.yaml"
_PANEL = "With an env id"
_RANGE = "What may move: a range, or choices like a,b,c. May be repeated."
_TARGET = "What you want solved: a value, a choice, or a range like 0.5:2. May be repeated."
Knobs = Annotated[
    list[str] | None, option("NAME=LOW:HIGH", _RANGE, "around the target", panel=_PANEL)
]
Targets = Annotated[list[str] | None, option("NAME=VALUE", _TARGET, "the env's own", panel=_PANEL)]


def env_preset(
    source: str, knobs: list[str] | None, targets: list[str] | None, overrides: Mapping[str, Any]
) -> Preset | None:
    """The preset for an env id, under the overrides; None if ``source`` names a preset."""
    if not is_env_id(source):
        if knobs or targets:
            raise CurriculumError(
                f"--knob and --target go with an env id, like Pendulum-v1 or module:Env-v0, and "
                f"{source} is none. Change a preset with --set, like --set curriculum.target.g=12."
            )
        return None
    ranges, goals = parse_values("--knob", knobs or []), parse_values("--target", targets or [])
    preset = preset_for_env(source, ranges, goals, overrides, notify=say)
    teacher = " and Pathfinder" if ranges or goals else ", with no curriculum"
    say(f"Training {preset.algorithm['type']}{teacher}, for {preset.steps:,} steps.")
    return preset


def leave_preset(preset: Preset, folder: Path) -> None:
    """Write the preset for the user to edit, unless they may have edited it already."""
    file = folder / PRESET
    if not file.exists():
        data = {"format": preset.format} | preset.model_dump(exclude_defaults=True)
        with writing(folder):
            file.write_text(to_yaml(data), encoding="utf-8")
        with suppress(CurriculumError):  # With no home folder, the user is asked for trust later.
            trust.grant(file, read_yaml(file))
    say(f"Preset, to copy and edit: {shlex.quote(str(file))}")
