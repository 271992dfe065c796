"""Envs in one process are given the same objects as arguments. Keep a task to its own env."""

import contextlib
import copy
import dataclasses
import inspect
import weakref
from collections.abc import Mapping
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.members import Path, read, write

_DEPTH = 4
_writers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def is_settings(holder: Any) -> bool:
    """Whether ``holder`` only keeps values, as a dict or a config class does, and no simulator."""
    if isinstance(holder, Mapping) or dataclasses.is_dataclass(holder):
        return True
    methods = inspect.getmembers(type(holder), inspect.isroutine)
    return hasattr(holder, "__dict__") and all(name.startswith("_") for name, _ in methods)


def unshare(root: Any, path: Path, *original: Any) -> None:
    """Give ``root`` its own copy of the settings that ``path`` leads through.

    If the path has already been written to, the shared settings get their ``original`` value back.
    """
    for end in range(1, len(path)):
        shared = read(root, path[:end])
        if not is_settings(shared):
            continue
        own = copy.copy(shared)
        _repoint(root, shared, own, _DEPTH)
        with contextlib.suppress(AttributeError, TypeError):  # It may be a read-only property.
            if read(root, path[:end]) is shared:
                write(root, path[:end], own)
        if original and end == len(path) - 1 and read(root, path[:end]) is own:
            write(shared, path[-1:], *original)


def claim(env: Any, path: Path, is_in_place: bool = False) -> None:
    """Refuse to write into an object that another env's task is written into."""
    for end in range(1, len(path) + is_in_place):
        holder = read(env, path[:end])
        other = _writers.setdefault(id(holder), env)
        with contextlib.suppress(AttributeError, LookupError, TypeError):
            if other is not env and read(other, path[:end]) is holder:
                raise CurriculumError(
                    f"Two envs share the {type(holder).__name__} at "
                    f"{'.'.join(map(str, path[:end]))}, so each would run the other's task. Give "
                    "each env its own, as by copying it in __init__."
                )


def _repoint(holder: Any, old: Any, new: Any, depth: int) -> None:
    """Helpers and closures that were handed the settings must see the copy too."""
    if inspect.isfunction(holder):
        for cell in holder.__closure__ or ():
            with contextlib.suppress(ValueError):  # An empty cell.
                if cell.cell_contents is old:
                    cell.cell_contents = new
        return
    if inspect.isclass(holder) or inspect.ismodule(holder):
        return
    inside: Any = holder if isinstance(holder, dict | list) else getattr(holder, "__dict__", {})
    for key, value in list(enumerate(inside) if isinstance(inside, list) else inside.items()):
        if value is old:
            inside[key] = new
        elif depth > 1 and key != "spec":
            _repoint(value, old, new, depth - 1)
