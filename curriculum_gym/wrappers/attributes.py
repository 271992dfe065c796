"""Set an env's attributes, and keep them set."""

import contextlib
import inspect
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.wrappers.adapters import Reset, Stack, Valued, check_mapping
from curriculum_gym.wrappers.members import (
    Path,
    Pin,
    copied,
    members,
    read,
    write,
)
from curriculum_gym.wrappers.sharing import claim, is_settings, unshare

_DEPTH = 3


class Attributes(Valued):
    """Sets attributes of the env, or of the wrapper that has them.

    Dots reach into objects and dicts.
    """

    def __init__(self, stack: Stack, specs: Mapping[str, Any]) -> None:
        self._places = {name: _find(stack, name) for name in check_mapping("attributes", specs)}
        self.nominals = {name: copied(read(*place)) for name, place in self._places.items()}
        super().__init__(specs, self.nominals)
        self._pins: dict[Path, Pin] = {}
        for place in self._places.values():
            unshare(*place)
            claim(*place)
        self._settings = {
            name: read(owner, path[:1])
            for name, (owner, path) in self._places.items()
            if len(path) > 1 and is_settings(read(owner, path[:1]))
        }

    def paths_in(self, env: Any) -> dict[str, Path]:
        """The paths of those attributes that ``env`` itself keeps, outside any simulator."""
        return {
            name: path
            for name, (owner, path) in self._places.items()
            if owner is env and (len(path) == 1 or is_settings(read(env, path[:1])))
        }

    def apply(self, task: Task) -> None:
        for name, value in self.values(task).items():
            owner, path = self._places[name]
            try:
                write(owner, path, value)
            except (AttributeError, TypeError):
                raise CurriculumError(
                    f"The attribute {name} is read-only. Use kwargs=, or parameters= with "
                    "apply=fn(env, task)."
                ) from None
            self._pins[path] = Pin(owner, path, copied(read(owner, path)))

    def before_reset(self, reset: Reset) -> None:
        for pin in self._pins.values():
            pin.restore()
        reset.pins |= self._pins

    def after_reset(self, reset: Reset) -> bool:
        for name, settings in self._settings.items():
            owner, path = self._places[name]
            if read(owner, path[:1]) is not settings:  # Reset may have gone back to shared ones.
                with contextlib.suppress(AttributeError, LookupError):
                    unshare(owner, path, self.nominals[name])
                self._settings[name] = read(owner, path[:1])
        return False


def movable_attributes(holder: Any, depth: int = _DEPTH) -> dict[str, Any]:
    """The public numbers and flags of an object, its class and its settings, by dotted name."""
    own = members(holder)
    of_class = {} if own is holder else dict(inspect.getmembers_static(type(holder)))
    found = {}
    for name, value in {**own, **of_class, **own}.items():
        if not isinstance(name, str) or name.startswith("_") or "." in name:
            continue
        if isinstance(value, numbers.Real | np.bool_):
            found[name] = value.item() if isinstance(value, np.generic) else value
        elif depth > 1 and name not in ("metadata", "spec", "task") and is_settings(value):
            inside = movable_attributes(value, depth - 1)
            found |= {f"{name}.{key}": item for key, item in inside.items()}
    return found


def _has(holder: Any, part: str) -> bool:
    """Whether setting ``part`` would reach what is read. A `__getattr__` only forwards reading."""
    if isinstance(holder, Mapping) and part in holder:
        return True
    forwards_setting = type(holder).__setattr__ is not object.__setattr__
    is_own = inspect.getattr_static(holder, part, _has) is not _has
    return (is_own or forwards_setting) and hasattr(holder, part)


def _find(stack: Stack, name: str) -> tuple[Any, Path]:
    """The innermost layer that has the attribute. A copy on an outer one would do nothing."""
    path = tuple(name.split("."))
    owner = holder = next((one for one in reversed(stack) if _has(one, path[0])), stack[-1])
    for part in path:
        if not _has(holder, part):
            what = "key" if isinstance(holder, Mapping) else "attribute"
            known = sorted(movable_attributes(holder).items())
            numeric = [name for name, value in known if not isinstance(value, bool)]
            error = unknown(f"{what} of {type(holder).__name__}:", part, numeric)
            raise CurriculumError(
                f"{error} For a constructor's argument use kwargs=, and for any other name "
                "parameters= with apply=."
            )
        holder = read(holder, (part,))
    return owner, path
