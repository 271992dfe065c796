"""Find presets, follow ``extends``, and apply overrides."""

import copy
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from curriculum_gym.core.waypoint_files import read_waypoints
from curriculum_gym.errors import CurriculumError, located, unknown
from curriculum_gym.files import as_path, parse_yaml, read_yaml, validate
from curriculum_gym.naming import find_local_modules
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.config.migration import migrated
from curriculum_gym.zoo.config.pairs import split_pairs
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.config.used_files import FILES, with_absolute_paths

SHIPPED = Path(__file__).parents[1] / "presets"
# A run's config.yaml is a preset with these keys added.
RUN_KEYS = ("versions", "overrides", FILES)
FREE_TEXT = ("name", "description")
MAX_EXTENDS = 32
# Waypoints are copied into config.yaml, which must stay within the limits on YAML files.
MAX_WAYPOINT_VALUES = 30_000

Overrides = Iterable[str] | Mapping[str, Any]
Layer = tuple[str, dict[str, Any]]  # where some settings came from, and the settings


def shipped_presets() -> dict[str, Path]:
    """The file of each preset that comes with the package, by name. Its folder is its subject."""
    return {file.stem: file for file in sorted(SHIPPED.glob("*/*.yaml"))}


def is_shipped(file: Path) -> bool:
    """Whether a preset's file comes with the package."""
    return file.parent.parent == SHIPPED


def find_preset(name_or_path: str | PathLike[str], beside: Path = Path()) -> Path:
    """The file of a shipped preset, a YAML file, or a run folder's config.yaml."""
    name, shipped = str(name_or_path), shipped_presets()
    if name.lower() in shipped:
        return shipped[name.lower()]
    path = as_path(name, beside)
    if os.path.isfile(config := path / "config.yaml"):
        # A received folder that was stripped of its run's files must not pass for a user's preset.
        data = read_yaml(config)
        if not isinstance(data, dict) or "versions" not in data:
            raise CurriculumError(
                f"{path} is not a run folder. If {config} is a preset of yours, name that file."
            )
    for candidate in (path, path / "config.yaml", Path(f"{path}.yaml"), Path(f"{path}.yml")):
        if os.path.isfile(candidate):
            return candidate
    if os.path.isdir(path):
        raise CurriculumError(f"{path} is a folder with no config.yaml. Name a preset's file.")
    if path.suffix or len(Path(name).parts) > 1:
        raise CurriculumError(f"There is no file {path}. Check the path.")
    nearest = str(unknown("preset", name, shipped)).partition(" Choose from")[0]
    raise CurriculumError(f"{nearest} To see them all: curriculum-gym list")


def load_preset(name_or_path: str | PathLike[str], overrides: Overrides = ()) -> Preset:
    """Read and check a preset. ``overrides`` are like ``["a.b=1"]`` or ``{"a.b": 1}``."""
    file = find_preset(name_or_path)
    return _resolve(_read_layers(file, []), overrides)


def preset_from_data(data: Mapping[str, Any], source: str, overrides: Overrides = ()) -> Preset:
    """Check a preset given as plain data. ``source`` names it in errors."""
    return _resolve(_layers_of(copy.deepcopy(data), source, Path(), []), overrides)


def stored_preset(data: Mapping[str, Any], folder: Path) -> Preset:
    """Read the config of the run in ``folder``. Nothing that it names is imported."""
    settings = _without_run_keys(with_absolute_paths(data, folder))
    return validate(Preset, _spelt_out(settings), folder / "config.yaml")


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    """Map each override's dotted key to its value."""
    if isinstance(overrides, Mapping):
        # Tuples, paths and NumPy numbers become the plain data that a file would hold.
        return json.loads(json.dumps(dict(overrides), default=str))
    return {
        key: parse_yaml(text, f"--set {key}")
        for override in ([overrides] if isinstance(overrides, str) else overrides)
        for key, text in split_pairs("--set", override, "algorithm.gamma=0.9", FREE_TEXT)
    }


def _read_layers(file: Path, children: list[Path]) -> list[Layer]:
    if file.resolve() in children:
        circle = " extends ".join(path.name for path in [*children, file])
        raise CurriculumError(
            f"{children[-1]}: extends: The presets form a circle ({circle}). Remove one link."
        )
    if len(children) >= MAX_EXTENDS:
        raise CurriculumError(f"{file}: extends: Over {MAX_EXTENDS} files deep. Merge some.")
    data = read_yaml(file)
    if not is_shipped(file):
        trust.admit(file, data)
    source = file.name if is_shipped(file) else str(file)
    layers = _layers_of(data, source, file.parent, [*children, file.resolve()])
    layers[-1][1].setdefault("name", file.stem)
    return layers


def _layers_of(data: Any, source: str, folder: Path, children: list[Path]) -> list[Layer]:
    if not isinstance(data, dict):
        raise CurriculumError(f"{source}: Expected 'key: value' lines, not {data!r:.60}.")
    data = _spelt_out(_without_run_keys(with_absolute_paths(data, folder)))
    for path in _paths_with_files(data):
        with located(f"{source}: curriculum: path: file"):
            path["file"] = os.path.abspath(as_path(str(path["file"]), folder))
    parent = data.pop("extends", None)
    if parent is None:
        return [(source, data)]
    with located(f"{source}: extends"):
        if not isinstance(parent, str):
            raise CurriculumError(f"Give one preset's name or file, not {parent!r:.60}.")
        file = find_preset(parent, beside=folder)
    return [*_read_layers(file, children), (source, data)]


def _without_run_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in migrated(data).items() if key not in RUN_KEYS}


def _spelt_out(data: dict[str, Any]) -> dict[str, Any]:
    """Expand ``env: Id-v0`` and ``algorithm: SAC``."""
    for key, field in (("env", "id"), ("algorithm", "type")):
        if isinstance(data.get(key), str):
            data[key] = {field: data[key]}
    return data


def _paths_with_files(data: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    curricula = data.get("curriculum")
    for curriculum in curricula if isinstance(curricula, list) else [curricula]:
        path = curriculum.get("path") if isinstance(curriculum, dict) else None
        if isinstance(path, dict) and "file" in path and "." not in str(path.get("type")):
            yield path


def _resolve(layers: list[Layer], overrides: Overrides) -> Preset:
    data: dict[str, Any] = {}
    for _, settings in layers:
        data = _merged(data, settings)
    for key, value in parse_overrides(overrides).items():
        flag = f"--{key}" if key in ("steps", "seed") else f"--set {key}"
        with located(flag):
            _override(data, key.split("."), value)
        layers.append((flag, trust.nested(key.split("."), value)))
    find_local_modules(data)
    try:
        for path in _paths_with_files(data):
            with located("curriculum: path: file"):
                path["points"] = _read_points(path.pop("file"))
        preset = validate(Preset, _spelt_out(with_absolute_paths(data, Path())), None)
        with located("curriculum"):
            preset.curricula()
        return preset
    except CurriculumError as error:
        raise CurriculumError(f"{_blame(layers, str(error))}: {error}") from None


def _read_points(file: str) -> dict[str, list[float]]:
    points = read_waypoints(file)
    if sum(map(len, points.values())) > MAX_WAYPOINT_VALUES:
        raise CurriculumError(
            f"{file} holds over {MAX_WAYPOINT_VALUES:,} values. Keep fewer rows: the path runs "
            "straight between them."
        )
    return points


def _merged(base: Any, update: Any, under: str = "") -> Any:
    """Mappings merge key by key, unless their types differ. A null removes its key."""
    if not isinstance(update, dict):
        return copy.deepcopy(update)
    if not isinstance(base, dict):
        base = {}
    kind = _type_of(update, under)
    if kind and kind != _type_of(base, under):
        base = {}
    if "points" in update or "file" in update:
        base = {key: value for key, value in base.items() if key not in ("points", "file")}
    merged = base | {key: _merged(base.get(key), value, key) for key, value in update.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _type_of(settings: Mapping[str, Any], under: str) -> str:
    implied = "Curriculum" if under == "curriculum" and "path" in settings else ""
    return str(settings.get("type", implied)).lower()


def _override(data: Any, keys: list[str], value: Any) -> None:
    key: Any = keys[0]
    if isinstance(data, list):
        if not key.isdecimal() or int(key) >= len(data):
            raise CurriculumError(f"A list takes an index below {len(data)} here, not {key!r}.")
        key = int(key)
    elif not isinstance(data, dict):
        raise CurriculumError(f"{data!r} has no key {key!r}. Set the whole value, as {{a: 1}}.")
    elif value is None and key not in data:
        return
    if len(keys) > 1:
        child = data[key] if isinstance(data, list) else data.setdefault(key, {})
        if isinstance(child, str) and key in ("curriculum", "pace", "sampler"):
            child = data[key] = {"type": child}
        _override(child, keys[1:], value)
    elif value is None:
        del data[key]
    else:
        data[key] = copy.deepcopy(value)


def _blame(layers: list[Layer], message: str) -> str:
    """The source that set the key at fault: the latest of those that match it furthest."""
    # The message opens with its keys, and names the last of them in its first sentence.
    keys = re.findall(r"[\w-]+", re.split(r"\. |\? ", message)[0])

    def depth(settings: Any) -> int:
        found = 0
        for key in keys:
            if isinstance(settings, dict) and key in settings:
                settings, found = settings[key], found + 1
        return found

    files = [source for source, _ in layers if not source.startswith("--")]
    source, settings = max(reversed(layers), key=lambda layer: depth(layer[1]))
    return source if depth(settings) else files[-1]
