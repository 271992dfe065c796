"""Run the user's ``apply`` function, and keep its work in force."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from curriculum_gym.core.parameters import Task
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.adapters import Adapter, Reset, Stack, Valued, as_function
from curriculum_gym.wrappers.members import (
    BOOKKEEPING,
    SCALARS,
    Path,
    Pin,
    changes,
    is_same,
    pin_values,
    read,
    snapshot,
)
from curriculum_gym.wrappers.sharing import claim, unshare

# Looking through an env is slow, so only the first few calls for each cause are watched.
_WATCHED_CALLS = 4
_DATA = (*SCALARS, np.ndarray, list, tuple, set, dict, np.random.Generator)


class Function(Adapter):
    """Calls ``function(env.unwrapped, task)``, and pins the values that it is seen to write.

    It runs again after a reset that replaces an object, such as a simulator, since what it wrote
    there may be out of sight. One that replaces objects itself does not, or it would wipe out the
    reset.
    """

    def __init__(self, stack: Stack, function: Callable[..., Any] | str, declared: Valued) -> None:
        self._env = stack[-1]  # An attribute set on a wrapper would never reach the env.
        self._function, self._declared = as_function("apply", function), declared
        self._task: dict[str, Any] = {}
        self._calls: Counter[str | None] = Counter()
        self._written: dict[Path, Any] = {}
        self._pins: dict[Path, Pin] = {}
        self._objects: dict[str, Any] = {}
        self._rebuilds = False

    def apply(self, task: Task) -> None:
        self._task, old = task | self._declared.values(task), self._in_force or {}
        self._call([name for name in task if task[name] != old.get(name)])

    def before_reset(self, reset: Reset) -> None:
        for pin in self._pins.values():
            pin.restore()
        reset.pins |= self._pins
        self._objects = _objects(self._env)

    def after_reset(self, reset: Reset) -> bool:
        is_replaced, self._objects = _is_replaced(self._env, self._objects), {}
        held = [pin for path, pin in self._pins.items() if path in reset.wiped]
        if self._rebuilds or not (held or is_replaced):
            return False
        known = set(self._written)
        self._call([None])
        if found := self._written.keys() - known:
            reset.wiped |= found
            return True
        for pin in held:
            if not pin.holds():
                raise CurriculumError(
                    f"The env's reset overwrites {'.'.join(map(str, pin.path))}, and apply gives "
                    "it another value each time, so the first observation cannot follow it. Have "
                    "apply set what reset reads, or compute the value in reset_options=."
                )
        return False

    def _own(self, task: Task) -> Task:
        return dict(task)

    def _call(self, causes: Iterable[str | None]) -> None:
        env, causes = self._env, list(causes)
        self._calls.update(causes)
        if all(self._calls[cause] > _WATCHED_CALLS for cause in causes):
            self._function(env, dict(self._task))
        else:
            before, objects = snapshot(env), _objects(env)
            holders = {way: read(env, way) for way in {path[:-1] for path in before}}
            self._function(env, dict(self._task))
            self._rebuilds |= _is_replaced(env, objects)
            self._note(before, holders)
        self._pins = pin_values(env, self._written)

    def _note(self, before: Mapping[Path, Any], holders: Mapping[Path, Any]) -> None:
        """Note what has changed since ``before``, when these objects held the values."""
        after = snapshot(self._env)
        for path, entries in changes(before, after).items():
            # Of a rebuilt env, all but the task's own values are a start for reset to change.
            is_copy = any(is_same(after[path], one) for one in self._task.values())
            if self._rebuilds and (not is_copy or is_same(after[path], 0)):
                continue
            is_in_place = read(self._env, path[:-1]) is holders.get(path[:-1]) and path in before
            if is_in_place and path not in self._written:
                if entries is None:
                    unshare(self._env, path, before[path])
                claim(self._env, path, is_in_place=entries is not None)
            earlier: Any = self._written.get(path)
            is_alike = np.shape(earlier) == np.shape(entries) != ()
            self._written[path] = entries | earlier if is_alike else entries


def _objects(env: gym.Env[Any, Any]) -> dict[str, Any]:
    return {
        name: one
        for name, one in vars(env).items()
        if not isinstance(one, _DATA) and name not in BOOKKEEPING
    }


def _is_replaced(env: gym.Env[Any, Any], before: Mapping[str, Any]) -> bool:
    return any(one is not before.get(name) for name, one in _objects(env).items())
