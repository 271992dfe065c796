"""Which settings may change when a run is resumed."""

import re

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.run_record import Changes
from curriculum_gym.zoo.storage.settings import describe_changes, flattened

_GATE_SETTING = re.compile(r"(curriculum|callbacks)\.(.+\.)?gates\.(\d+\.)?(?!type$)[a-z]\w*")
# DifficultyGateCallback passes its other arguments on to its gate.
_SHORTCUT_SETTING = re.compile(r"(callbacks\.\d+)\.(?!(type|path|stages|update_every)$)\w+")


def checked_changes(folder: RunFolder, preset: Preset) -> Changes:
    """How ``preset`` differs from the run's settings, if the run can go on with it."""
    changes = folder.differences(preset)
    refused = {key: pair for key, pair in changes.items() if not _may_change(key, preset)}
    if refused:
        raise CurriculumError(
            f"{folder.path} was started with other settings: {describe_changes(refused)}. Only the "
            "steps and a gate's settings may change on --resume. For other changes, start a new "
            "run from its weights, with --from and another --out."
        )
    done = folder.steps_saved()
    if changes and preset.steps <= done:
        raise CurriculumError(
            f"{folder.path} has trained for {done:,} steps, so {preset.steps:,} leaves none to "
            f"take. --steps is the new total: give more, like --steps {2 * done}."
        )
    return changes


def _may_change(key: str, preset: Preset) -> bool:
    if key == "steps" or _GATE_SETTING.fullmatch(key):
        return True
    if shortcut := _SHORTCUT_SETTING.fullmatch(key):
        kind = flattened(preset.to_data()).get(f"{shortcut[1]}.type")
        return str(kind).endswith("DifficultyGateCallback")
    return False
