"""The one gate between a run folder's settings and the code that they name.

A user's own preset may name anything, as a script may. A run folder may be someone else's, so it
may name only classes of the known libraries, and no place to write, unless this user has trained
with it or said to trust it. That record is kept in the user's home, where no run folder can write.
"""

import hashlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.naming import (
    dotted_texts,
    find_local_modules,
    import_name,
    is_installed,
    is_local,
    top_module,
)

# Importing one of these to register its envs is harmless, as in `ale_py:ALE/Pong-v5`.
_ENV_PACKAGES = ("ale_py", "curriculum_gym", "gymnasium_robotics", "highway_env", "minigrid")
_ENV_ID = re.compile(r"([^:]+):[\w/-]+-v\d+")
# Where the known classes are defined. None of these runs text or reads a pickle when it is built.
_KNOWN_CLASSES = re.compile(
    r"""(
        curriculum_gym\.(agents|callbacks|core|envs|teachers|wrappers)
        | gymnasium\.(spaces|wrappers) | minigrid\.wrappers | torch\.(nn\.modules|optim)
        | stable_baselines3\.(a2c|ddpg|dqn|her|ppo|sac|td3) | sb3_contrib
        | stable_baselines3\.common\.
          (atari_wrappers|buffers|callbacks|noise|policies|sb2_compat|torch_layers|utils)
    )(\..+)?""",
    re.VERBOSE,
)
# How they may be reached. Any other module of torch, and any `__main__`, stays unimported.
_KNOWN_PATHS = re.compile(
    r"(curriculum_gym|gymnasium|minigrid|sb3_contrib|stable_baselines3|torch\.(nn|optim))"
    r"([.:][A-Za-z]\w*)+"
)
# Under these, a name counts even if it cannot be found, as another preset may put it on the path.
_CODE_KEYS = re.compile(
    r"type|\w+_class|policy|apply|function|reset_options|wrappers|callbacks|curriculum|gates|pace"
)
# The arguments under which known classes take a place to write, and the folders that a run fills.
_OUTPUT_KEYS = re.compile(r"video_folder|tensorboard_log|(best_model|(best_model_)?save|log)_path")
_RUN_FOLDERS = ("checkpoints", "files", "tensorboard")
_FREE_TEXT = ("name", "description", "versions")
_ONLY_IN_RUNS = ("run.json", "evaluations.csv", "study.json")
_ALWAYS = object()


def admit(file: Path, data: Any) -> None:
    """Check a YAML file that is a run's config, or let a user's preset name the modules near it."""
    if not isinstance(data, dict):
        return
    is_in_run = any((file.parent / name).exists() for name in _ONLY_IN_RUNS)
    if "versions" in data or (is_in_run and file.name in ("config.yaml", "preset.yaml")):
        check(file, data)
    else:
        folders = (str(file.resolve().parent), os.getcwd())
        sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


def check(file: Path, config: Mapping[str, Any]) -> None:
    """Refuse a run's config if it names unknown code, or a place to write, that is not trusted."""
    if names := untrusted(file, config):
        place = file.parent if file.name == "config.yaml" else file
        listed = ", ".join(f"{name!r:.300}" for name in names[:8])
        raise CurriculumError(
            f"{file} names code to run, or a place to write, that you have not trained with or "
            f"trusted: {listed}. If the run is yours, or "
            f"you have read them, say so once: curriculum-gym trust {quote(str(place))}"
        )
    find_local_modules([text for texts in _texts(file, config).values() for _, text in texts])


def untrusted(file: Path, config: Mapping[str, Any]) -> list[str]:
    """The names in a run's config that `check` refuses."""
    names = [
        text
        for section, texts in _texts(file, config).items()
        if not _is_recorded(section)
        for key, text in texts
        if _needs_trust(key, text)
    ]
    return list(dict.fromkeys(names))


def grant(file: Path, config: Mapping[str, Any]) -> None:
    """Record that this user trusts each top-level setting of a config, exactly as it stands."""
    try:
        for record in map(_record, _texts(file, config)):
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()
    except (OSError, RuntimeError) as error:
        raise CurriculumError(
            f"Cannot record trust ({error}). Set CURRICULUM_GYM_HOME to a folder of yours."
        ) from None


def own_packages(settings: Mapping[str, Any]) -> set[str]:
    """The top-level modules, beyond the known libraries, that settings name."""
    texts = dotted_texts([settings[key] for key in settings if key not in _FREE_TEXT])
    return {top_module(text) for key, text in texts if _needs_trust(key, text)}


def _texts(file: Path, config: Mapping[str, Any]) -> dict[str, list[tuple[Any, str]]]:
    """What could name code or a place to write, and the key above it, by top-level setting."""
    found = {}
    for key in [key for key in config if key not in _FREE_TEXT]:
        section = config[key]
        if key == "overrides" and isinstance(section, dict):
            section = [nested(str(path).split("."), value) for path, value in section.items()]
        # A run extends nothing, and the file that it named would pass for the user's own.
        texts = [(_ALWAYS, str(section))] if key == "extends" else list(dotted_texts(section, key))
        if texts := texts + [(_ALWAYS, place) for place in _outputs(section)]:
            found[ascii((key, section))] = texts
    for link in filter(os.path.islink, (file.parent / name for name in _RUN_FOLDERS)):
        found[ascii((link.name, os.readlink(link)))] = [(_ALWAYS, os.readlink(link))]
    # From inside the folder, its files would stand in for trusted modules. So they would for
    # Python's own in a worker process, which starts with the current folder on its path.
    if (here := Path.cwd()).is_relative_to(file.parent.resolve()):
        wanted = {top_module(text) for texts in found.values() for _, text in texts}
        for module in pkgutil.iter_modules([str(here)]):
            if module.name in wanted or module.name in sys.stdlib_module_names:
                found[ascii(here / module.name)] = [(_ALWAYS, str(here / module.name))]
    return found


def _outputs(data: Any) -> Iterator[str]:
    """The places to write that settings name."""
    if isinstance(data, Mapping):
        for key, value in data.items():
            is_output = value is not None and _OUTPUT_KEYS.fullmatch(str(key))
            yield from [str(value)] if is_output else _outputs(value)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _outputs(item)


def nested(keys: list[str], value: Any) -> Any:
    """The setting that an override's dotted keys stand for."""
    return {keys[0]: nested(keys[1:], value)} if keys else value


def _needs_trust(key: Any, text: str) -> bool:
    """Any text is taken for a name if it could be imported, as an env may import its arguments."""
    if key is _ALWAYS or is_local(text) or re.search(r"(^|\.)__\w+__", text):
        return True
    if env_id := _ENV_ID.fullmatch(text):
        return env_id[1] not in _ENV_PACKAGES
    return bool(is_installed(text) or _CODE_KEYS.fullmatch(str(key))) and not _is_known_class(text)


def _is_known_class(text: str) -> bool:
    if _KNOWN_PATHS.fullmatch(text):
        with suppress(CurriculumError):
            found = import_name(text)
            return inspect.isclass(found) and bool(_KNOWN_CLASSES.fullmatch(found.__module__))
    return False


def _record(text: str) -> Path:
    home = os.environ.get("CURRICULUM_GYM_HOME") or Path.home() / ".curriculum-gym"
    return Path(home, "trusted", hashlib.sha256(text.encode()).hexdigest())


def _is_recorded(text: str) -> bool:
    with suppress(OSError, RuntimeError):
        return _record(text).exists()
    return False
