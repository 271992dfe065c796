"""The files that a preset's settings name, and the copies of them that a run keeps.

While a preset is in use, each such file goes by its absolute path. In a run's config.yaml it goes
by the name of its copy, ``files/<digest>/<name>``, which depends on nothing but the file.
"""

import hashlib
import os
import shutil
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from curriculum_gym.atomic import replacing
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.files import as_path

# The name of the copies' folder, and of the key in config.yaml that says where each came from.
FILES = "files"
MAX_BYTES = 100_000_000

# Callbacks are left out, as the files that they name are mostly written to.
_SECTIONS = ("env", "algorithm", "curriculum", "eval")
_NEVER_FILES = ("type", "id")


def with_absolute_paths(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """``data``, with each file found in ``folder`` or else the current one.

    A kept copy gives way to its original while the two are the same, since the original may
    refer to files beside it, as a MuJoCo model does to its meshes.
    """
    origins = data[FILES] if isinstance(data.get(FILES), dict) else {}

    def absolute(text: str) -> str:
        file = _find(text, folder) or _find(text, Path())
        origin = str(origins.get(text, ""))
        if os.path.isfile(origin) and _copy_name(Path(origin)) == text:
            return origin
        if origin and not file:
            raise CurriculumError(
                f"The run has no copy of {origin}, which has changed or gone since. Put it back."
            )
        return os.path.abspath(file) if file else text

    return _with_texts(data, absolute)


def as_stored(data: Mapping[str, Any]) -> dict[str, Any]:
    """``data`` as a run stores it: it names the copies, and lists their originals."""
    origins: dict[str, str] = {}

    def kept_name(text: str) -> str:
        file = _find(text, Path()) if os.path.isabs(text) else None
        if file is None:
            return text
        name = _copy_name(file)
        origins[name] = text
        return name

    return _with_texts(data, kept_name) | ({FILES: origins} if origins else {})


def keep_copies(stored: Mapping[str, Any], folder: Path) -> None:
    """Copy into a run's folder the files that `as_stored` has listed."""
    for name, origin in stored.get(FILES, {}).items():
        if (folder / name).exists():
            continue
        if os.path.getsize(origin) > MAX_BYTES:
            message = f"{origin} is over {MAX_BYTES:,} bytes, so the run keeps no copy. Keep it."
            warnings.warn(message, CurriculumWarning, stacklevel=2)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as partial:
                shutil.copyfile(origin, partial)


def _copy_name(file: Path) -> str:
    with file.open("rb") as stream:
        return f"{FILES}/{hashlib.file_digest(stream, 'sha256').hexdigest()[:12]}/{file.name}"


def _find(text: str, folder: Path) -> Path | None:
    """The file that ``text`` names. A bare word, like ``human``, is taken for none."""
    with suppress(CurriculumError):
        if set(text) & set("./\\") and os.path.isfile(file := as_path(text, folder)):
            return file if os.access(file, os.R_OK) else None
    return None


def _with_texts(data: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: one if key in _NEVER_FILES else visit(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(visit, value))
        return change(value) if isinstance(value, str) else value

    return {key: visit(value) if key in _SECTIONS else value for key, value in data.items()}
