"""Read, compare and write the values inside an env, by their paths."""

import contextlib
import enum
import functools
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

Path = tuple[Any, ...]

SCALARS = (numbers.Number, np.generic, str, bytes, enum.Enum, type(None))
# What Gymnasium and this package keep on an env, which is no part of its task.
BOOKKEEPING = frozenset({"spec", "_np_random", "_np_random_seed", "_built_for"})
_DEPTH, _LARGEST = 3, 1024
_ROWS = (list, tuple, np.ndarray)
_MISSING = (AttributeError, LookupError, TypeError)
# The rest of MuJoCo's data is worked out from these.
_MUJOCO_STATE = ("qpos", "qvel", "act", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")


def is_same(one: Any, other: Any) -> bool:
    """Whether two values are equal. A list, a tuple and an array of the same items are."""
    if one is other:
        return True
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")
    if isinstance(one, _ROWS) and isinstance(other, _ROWS):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    return not isinstance(one, _ROWS) and not isinstance(other, _ROWS) and bool(one == other)


def is_plain(value: Any) -> bool:
    """Whether ``value`` is data that `is_same` sees all of."""
    if isinstance(value, dict | list | tuple | set):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, (*SCALARS, np.ndarray, gym.Space))


def copied(value: Any) -> Any:
    """A copy of the dicts, lists and arrays in ``value``. Other objects stay themselves."""
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    if type(value) is list:
        return [copied(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value


def members(holder: Any) -> Mapping[Any, Any]:
    """The keys of a dict, or the attributes of an object, with their values."""
    if isinstance(holder, Mapping):
        return holder
    kind = type(holder).__name__
    if kind in ("MjData", "MjModel", "MjOption"):
        names = _MUJOCO_STATE if kind == "MjData" else dir(holder)
        return {name: getattr(holder, name) for name in names if not name.startswith("_")}
    return getattr(holder, "__dict__", {})


def _is_key(holder: Any, name: Any) -> bool:
    return isinstance(holder, Mapping) and (name in holder or not hasattr(holder, str(name)))


def read(holder: Any, path: Path) -> Any:
    """The value that a path of attributes and keys leads to."""
    for name in path:
        holder = holder[name] if _is_key(holder, name) else getattr(holder, name)
    return holder


def write(root: Any, path: Path, value: Any) -> None:
    """Set the attribute or key at the end of ``path``."""
    holder = read(root, path[:-1])
    if _is_key(holder, path[-1]):
        holder[path[-1]] = value
    else:
        setattr(holder, path[-1], value)


def snapshot(holder: Any, path: Path = ()) -> dict[Path, Any]:
    """A copy of every scalar and short row of them in and beneath ``holder``."""
    found = {}
    for name, value in list(members(holder).items())[:_LARGEST]:
        if name in BOOKKEEPING or isinstance(value, gym.Space) or callable(value):
            continue
        if isinstance(value, SCALARS) or _is_short_row(value):
            found[(*path, name)] = copied(value)
        elif len(path) + 1 < _DEPTH:
            found |= snapshot(value, (*path, name))
    return found


def _is_short_row(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size <= _LARGEST and value.dtype.kind in "biuf"
    return isinstance(value, list | tuple) and len(value) <= _LARGEST and is_plain(value)


def changes(before: Mapping[Path, Any], after: Mapping[Path, Any]) -> dict[Path, Any]:
    """The paths whose values differ, each with the mask of an array's entries, or else None."""
    found = {}
    for path, value in after.items():
        old = before.get(path)
        if not is_same(old, value):
            is_alike = type(old) is type(value) is np.ndarray and old.shape == value.shape
            found[path] = old != value if is_alike else None
    return found


class Pin(NamedTuple):
    """A value that is to stay at ``path`` in ``env``, or in these ``entries`` of an array there."""

    env: Any
    path: Path
    value: Any
    entries: Any = None

    def holds(self) -> bool:
        """Whether the value is there."""
        env, path, value, entries = self
        if len(path) == 1 and getattr(env, path[0], self) is value:
            return True  # Every reset asks, and this is the usual case.
        try:
            return is_same(_entries(env, path, entries), value)
        except _MISSING:
            return False

    def restore(self) -> None:
        """Put the value back, unless what held it is gone too."""
        if not self.holds():
            with contextlib.suppress(*_MISSING):
                if self.entries is None:
                    write(self.env, self.path, copied(self.value))
                else:
                    read(self.env, self.path)[self.entries] = self.value


def _entries(env: Any, path: Path, entries: Any) -> Any:
    value = read(env, path)
    return value if entries is None else value[entries]


def pin_values(env: Any, places: Mapping[Path, Any]) -> dict[Path, Pin]:
    """Pins for what now stands at these places, which `changes` describes."""
    pins = {}
    for path, entries in places.items():
        with contextlib.suppress(*_MISSING):
            pins[path] = Pin(env, path, copied(_entries(env, path, entries)), entries)
    return pins


_held: dict[int, list[Pin]] = {}


@contextlib.contextmanager
def holding(pins: Iterable[Pin]) -> Iterator[None]:
    """Restore the pins whenever their env reads an attribute, and at the end.

    The env's own ``reset`` or ``__init__`` may then overwrite a value, and whatever it goes on to
    work out, such as the first observation, still follows from the pinned one.
    """
    with contextlib.ExitStack() as undo:
        for pin in pins:
            undo.callback(pin.restore)
            if id(pin.env) not in _held:
                kind: type = type(pin.env)
                undo.callback(_held.pop, id(pin.env))
                undo.callback(setattr, pin.env, "__class__", kind)
                _held[id(pin.env)], pin.env.__class__ = [], _restoring(kind)
            _held[id(pin.env)].append(pin)
        yield


@functools.cache
def _restoring(kind: Any) -> Any:
    def __getattribute__(self: Any, name: str) -> Any:
        if pins := _held.get(id(self)):
            _held[id(self)] = []  # Restoring reads attributes too.
            try:
                for pin in pins:
                    pin.restore()
            finally:
                _held[id(self)] = pins
        return kind.__getattribute__(self, name)

    body = {"__getattribute__": __getattribute__, "__slots__": (), "__module__": kind.__module__}
    return type(kind)(kind.__name__, (kind,), body)
