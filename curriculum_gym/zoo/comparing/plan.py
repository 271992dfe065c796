"""Expand presets, sweeps and baselines into arms, and arms into one job a seed."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import parse_yaml
from curriculum_gym.zoo.comparing.baselines import NOTES, baseline_curricula
from curriculum_gym.zoo.config.pairs import split_pairs
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.config.preset_files import FREE_TEXT, load_preset, preset_from_data
from curriculum_gym.zoo.reporting.runs import flat_settings

# The arm that is made for an env id. Its baselines go by their own names.
ENV_ARM = "Pathfinder"
MAX_ARMS = 200
MAX_RUNS = 10_000
_MAX_FOLDER_NAME = 60


class Job(NamedTuple):
    """One run: a preset's plain data, with its name and seed, and the folder to train into."""

    preset: dict[str, Any]
    folder: Path

    @property
    def title(self) -> str:
        """How messages name the run."""
        return f"{self.preset['name']}, seed {self.preset['seed']}"


def plan_arms(
    sources: Sequence[str | Preset],
    overrides: Sequence[str] = (),
    sweeps: Sequence[str] = (),
    baselines: bool = False,
) -> list[Preset]:
    """A checked and uniquely named preset for each arm.

    Args:
        sources: Names or files of presets, or a preset that was made for an env id.
        overrides: ``key=value`` for every preset that is named.
        sweeps: ``key=value,value,...``. Each preset gets an arm for each combination.
        baselines: Add the baselines of every arm with a curriculum, unless they repeat an arm.
    """
    variants = _variants(sweeps, len(sources))
    arms: list[Preset] = []
    derived: list[Preset] = []
    for source in sources:
        loaded = [
            preset_from_data(source.to_data() | {"name": ENV_ARM}, source.name, settings)
            if isinstance(source, Preset)
            else load_preset(source, [*overrides, *settings])
            for settings in variants.values()
        ]
        name = _unused(loaded[0].name, [arm.name for arm in arms], list(variants))
        swept = dict(zip(variants, loaded, strict=True))
        arms += [_changed(preset, name=name + suffix) for suffix, preset in swept.items()]
        if baselines:
            derived += _baselines("" if isinstance(source, Preset) else name, swept)
    if baselines and not derived:
        raise CurriculumError(
            "--baselines needs a preset with a 'curriculum', and none of these has one. Add one, "
            "or leave --baselines out."
        )
    for baseline in derived:
        if not any(_same_training(baseline, arm) for arm in arms):
            arms.append(baseline)
    return arms


def plan_jobs(arms: Sequence[Preset], seeds: int, out: Path) -> list[Job]:
    """``seeds`` jobs for each arm, counting up from its own seed, in ``out/<arm>/seed-<n>``.

    Every arm's first seed comes first, so that a comparison cut short is still balanced.
    """
    if len(arms) * seeds > MAX_RUNS:
        raise CurriculumError(
            f"That is {len(arms) * seeds:,} runs, over the limit of {MAX_RUNS:,}. Use fewer seeds."
        )
    folders: dict[str, dict[str, Any]] = {}
    for arm in arms:
        name = folder_name(arm.name)
        folders[f"{name}-{_digest(arm.name)}" if name in folders else name] = arm.to_data()
    return [
        Job(data | {"seed": seed}, out / name / f"seed-{seed}")
        for offset in range(seeds)
        for name, data in folders.items()
        for seed in [data["seed"] + offset]
    ]


def folder_name(name: str) -> str:
    """A name that is safe as one folder on any file system.

    >>> folder_name("MEW window=500 (target only)"), folder_name("../up")
    ('mew-window=500-target-only', 'up')
    """
    safe = re.sub(r"[^\w.=-]+", "-", name.lower()).strip(".-")
    if 0 < len(safe) <= _MAX_FOLDER_NAME:
        return safe
    return f"{safe[: _MAX_FOLDER_NAME - 10]}{'-' if safe else ''}{_digest(name)}"


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]


def _variants(sweeps: Sequence[str], presets: int) -> dict[str, list[str]]:
    """The overrides of each combination, under the suffix that its arm's name gets."""
    axes: dict[str, list[Any]] = {}
    example = "curriculum.pace.window=1000,5000"
    pairs = [pair for one in sweeps for pair in split_pairs("--sweep", one, example, FREE_TEXT)]
    for key, text in pairs:
        values = parse_yaml(f"[{text}]", f"--sweep {key}")
        if not isinstance(values, list) or not values:
            raise CurriculumError(f"--sweep {key} needs values, like {example}.")
        if key == "seed":
            raise CurriculumError("--sweep cannot vary the seed. Use --seeds.")
        if key in axes or any(values.count(value) > 1 for value in values):
            raise CurriculumError(
                f"--sweep repeats {key} or one of its values. Give each once, with a point for "
                "decimals: 0.1,0.5."
            )
        axes[key] = values
    count = presets * math.prod(map(len, axes.values()))
    if count > MAX_ARMS:
        raise CurriculumError(
            f"That is {count:,} arms, over the limit of {MAX_ARMS}. Sweep fewer values."
        )
    endings = [key.rpartition(".")[2] for key in axes]
    labels = endings if len(set(endings)) == len(endings) else list(axes)
    variants = {}
    for values in itertools.product(*axes.values()):
        suffix = "".join(f" {label}={value}" for label, value in zip(labels, values, strict=True))
        variants[suffix] = [
            f"{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in zip(axes, values, strict=True)
        ]
    return variants


def _unused(name: str, taken: Sequence[str], suffixes: Sequence[str]) -> str:
    candidates = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
    return next(new for new in candidates if not any(new + end in taken for end in suffixes))


def _baselines(name: str, swept: dict[str, Preset]) -> list[Preset]:
    by_kind: dict[str, dict[str, Preset]] = {kind: {} for kind in NOTES}
    for suffix, preset in swept.items():
        given = preset.curriculum
        for kind, curricula in baseline_curricula(given).items() if given else ():
            changes = {"curriculum": curricula, "description": NOTES[kind]}
            by_kind[kind][suffix] = _changed(preset, eval=_judged_alike(preset), **changes)
    baselines = []
    for kind, presets in by_kind.items():
        first = next(iter(presets.values()), None)
        # A sweep of the curriculum's own settings leaves its baselines all alike.
        if first and all(_same_training(first, preset) for preset in presets.values()):
            presets = {"": first}
        for suffix, preset in presets.items():
            label = f"{name}{suffix} ({kind})" if name else kind + suffix
            baselines.append(_changed(preset, name=label))
    return baselines


def _judged_alike(preset: Preset) -> dict[str, Any]:
    """The ``eval`` section for a baseline, which lacks the gate that said what success is."""
    settings = preset.to_data()["eval"]
    success = next(filter(None, (teacher.success for teacher in preset.curricula())), None)
    if success is None or settings.keys() & {"success", "min_return"}:
        return settings
    if isinstance(success, str):
        return settings | {"success": success}
    name = getattr(success, "__qualname__", "<unnamed>")
    if "<" in name:
        raise CurriculumError(
            f"{preset.name}: Baselines cannot share a success function that has no name in a "
            "module. Give one as eval.success, like my_module:succeeded."
        )
    return settings | {"success": f"{success.__module__}:{name}"}


def _changed(preset: Preset, **changes: Any) -> Preset:
    return preset_from_data(preset.to_data() | changes, preset.name)


def _same_training(first: Preset, second: Preset) -> bool:
    def settings(preset: Preset) -> dict[str, Any]:
        data = preset.to_data()
        given = data.get("curriculum") or []
        return flat_settings(data | {"curriculum": given if isinstance(given, list) else [given]})

    return settings(first) == settings(second)
