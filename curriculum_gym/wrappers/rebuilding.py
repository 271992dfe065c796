"""Run an env's constructor again: for its arguments, and for what it derives from attributes."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from curriculum_gym.core.parameters import Task
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.wrappers.adapters import Reset, Stack, Valued, check_mapping
from curriculum_gym.wrappers.attribute_uses import uses
from curriculum_gym.wrappers.attributes import Attributes
from curriculum_gym.wrappers.constructor import REQUIRED, Constructor
from curriculum_gym.wrappers.members import (
    BOOKKEEPING,
    SCALARS,
    Path,
    changes,
    is_plain,
    is_same,
    pin_values,
    read,
    snapshot,
)
from curriculum_gym.wrappers.sharing import unshare

_SPACES = ("observation_space", "action_space")
_BY_HAND = "or give apply=fn(env, task), which then answers for all that depends on it"


def rebuilding_for(
    stack: Stack,
    specs: Mapping[str, Any],
    attributes: Attributes | None,
    has_apply: bool,
    widens: bool,
) -> "Rebuilding | None":
    """The adapter for these constructor's arguments and attributes, if they need one."""
    env = stack[-1]
    own = attributes.paths_in(env) if attributes else {}
    built_on, arguments, *_ = uses(env.__class__)
    paths = {name: path for name, path in own.items() if path[0] in built_on}
    if paths:  # The constructor may check its arguments against each other.
        paths |= {name: path for name, path in own.items() if path[0] in arguments}
    if paths and has_apply:  # It may do this work itself, so it gets only help that costs nothing.
        with contextlib.suppress(CurriculumError):
            if _holds_only_data(env):
                return Rebuilding(stack, specs, attributes, paths, widens and bool(specs))
        paths = {}
    return Rebuilding(stack, specs, attributes, paths, widens) if specs or paths else None


class Rebuilding(Valued):
    """Makes the env what its constructor would have made for the task.

    For attributes of an env that holds only data, a twin is built, and the values that differ are
    copied from it. Otherwise the env is closed and built again in place. Each bound is tried first.

    Args:
        stack: The env, beneath its wrappers.
        specs: The bounds or choices of the constructor's arguments.
        attributes: The adapter that sets the env's attributes, if there is one.
        paths: Those of its attributes that the constructor may build on.
        widens: Whether the spaces must hold those that the attributes call for.
    """

    def __init__(
        self,
        stack: Stack,
        specs: Mapping[str, Any],
        attributes: Attributes | None,
        paths: Mapping[str, Path],
        widens: bool,
    ) -> None:
        self._env = env = stack[-1]
        self._kind = type(env).__name__
        self._constructor = Constructor(env, by_class=not specs)
        own = {name: self._own_argument(name) for name in check_mapping("kwargs", specs)}
        super().__init__(specs, own)
        self._attributes, self._paths = attributes, paths
        self._nominals = own | {
            name: attributes.nominals[name] for name in self._paths if attributes
        }
        self._sources = {
            name: self._constructor.argument_for(path[0], read(env, path[:1]))
            for name, path in paths.items()
        }
        self._spaces = {name: getattr(env, name) for name in _SPACES}
        self._widens = widens
        self._edits: dict[Path, Any] = {}
        self._derived: set[str] = set()
        self._is_new = False
        with self._twin({}) as twin, self._twin({}) as other:
            self._in_place = bool(specs) or not _holds_only_data(twin)
            self._pristine = {} if self._in_place else dict(vars(twin))
            self._check_faithful(twin, other)
            start = snapshot(twin)
            edited = self._edited_by_hand(stack, twin).keys() - changes(start, snapshot(other))
        for name, value, corner in self._bounds():
            try:
                twin = self._build({name: value})
            except CurriculumError:  # Bounds may hold only together, as a least and a most do.
                twin = self._build(corner)
            with contextlib.closing(twin):
                if name in paths and widens:
                    self._widen_spaces(stack, twin)
                self._check_spaces(twin, {name: value})
                edited -= changes(start, snapshot(twin)).keys()
                if not self._in_place:
                    self._check_acts(twin, name, value)
        places = changes(start, snapshot(env))
        pins = pin_values(env, {path: places[path] for path in edited})
        self._edits = {path: (pin.value, pin.entries) for path, pin in pins.items()}
        # The constructor's other numbers, which the user or another wrapper may yet move.
        built_on, _, _, state = self._constructor.uses
        numbers = {name for name, one in self._pristine.items() if isinstance(one, SCALARS)}
        self._inputs = (numbers & built_on & vars(env).keys()) - self._derived - state

    def update(self, task: Task) -> None:
        values = self.values(task)
        if self._attributes:
            values |= {name: self._attributes.value(name, task[name]) for name in self._paths}
        env: Any = self._env
        # The mark is kept on the env, since a copy of it may or may not be built anew.
        if is_same(values, vars(env).get("_built_for", self._nominals)):
            return
        if self._in_place:
            names = BOOKKEEPING | ({"task"} if hasattr(env, "task_parameters") else set())
            kept = {name: one for name, one in vars(env).items() if name in names}
            env.close()
            self._check_spaces(self._build(values, into=env), values)
            env.__dict__.update(kept)
            # The agent was built for these, and they may have been seeded.
            env.__dict__.update(
                {name: one for name, one in self._spaces.items() if name in vars(env)}
            )
            self._is_new = True
        else:
            self._edits |= {(name,): (vars(env)[name], None) for name in self._inputs}
            twin = self._build(values)
            self._derived |= self._differences(twin)
            env.__dict__.update({name: getattr(twin, name, None) for name in self._derived})
        env._built_for = values

    def before_reset(self, reset: Reset) -> None:
        if self._is_new and reset.seed is None:  # A new env's own generators are unseeded.
            reset.seed = int(reset.generator.integers(2**31))

    def after_reset(self, reset: Reset) -> bool:
        self._is_new = False
        return False

    def _own_argument(self, name: str) -> Any:
        arguments, path = self._constructor.arguments, tuple(name.split("."))
        if path[0] not in arguments:
            raise unknown(f"argument of {self._kind}:", path[0], arguments)
        # The keys of a config that was not given are known only to the env.
        for holder in (arguments, self._env)[: len(path)]:
            with contextlib.suppress(AttributeError, LookupError, TypeError):
                value = read(holder, path)
                return None if value is REQUIRED else value
        raise CurriculumError(
            f"{self._kind}'s {path[0]} has no key {'.'.join(path[1:])!r}. Check its spelling, or "
            "give it a value when you make the env."
        )

    def _bounds(self) -> Iterator[tuple[str, Any, dict[str, Any]]]:
        """Each name at each of its bounds or choices, and all names at the same one of theirs."""
        ends = {
            one.name: [
                adapter.value(one.name, one.check(end))
                for end in (range(len(one.choices)) if one.choices else (one.low, one.high))
            ]
            for adapter in filter(None, (self, self._attributes))
            for one in adapter.parameters
            if one.name in self._nominals
        }
        for name, values in ends.items():
            for index, value in enumerate(values):
                yield name, value, {other: one[: index + 1][-1] for other, one in ends.items()}

    def _build(self, values: Mapping[str, Any], into: Any = None) -> Any:
        arguments, attributes = {}, dict(self._edits)
        for name, value in values.items():
            path = self._paths.get(name) or tuple(name.split("."))
            if name in self._paths:
                attributes[path] = (value, None)
                path = (self._sources[name], *path[1:])
            if path[0] in self._constructor.arguments:
                arguments[path] = value
            elif not self._constructor.is_class:
                raise self._refusal(f"Its entry point takes no {name}.", "Register its class")
        try:
            env = self._constructor.build(arguments, attributes, into)
        except Exception as error:
            cure = "Mend its bounds" if values else "Make the env with gym.make"
            raise self._refusal(
                f"{self._kind}({_format(values)}) fails: {error!r}.", cure
            ) from error
        for name in values.keys() & self._paths.keys():
            unshare(env, self._paths[name], self._nominals[name])
        return env

    def _twin(self, values: Mapping[str, Any]) -> contextlib.closing[Any]:
        return contextlib.closing(self._build(values))

    def _differences(self, twin: Any) -> set[str]:
        """The members that a twin does not share with one built at the env's own values."""
        names = vars(twin).keys() - BOOKKEEPING - set(_SPACES)
        return {name for name in names if not is_same(vars(twin)[name], self._pristine.get(name))}

    def _edited_by_hand(self, stack: Stack, twin: Any) -> dict[Path, Any]:
        """What was set after the env was made, which a new one must have too."""
        env, now = self._env, snapshot(self._env)
        has_run = any(vars(one).get("_has_reset") for one in stack) or (
            env._np_random is not None and twin._np_random is None
        )
        state = self._constructor.uses.set_later
        return {
            path: entries
            for path, entries in changes(snapshot(twin), now).items()
            if not has_run or (isinstance(now[path], SCALARS) and state.isdisjoint(path))
        }

    def _check_faithful(self, twin: Any, other: Any) -> None:
        """Refuse to go on from a guess at the arguments, or from a draw that cannot be repeated."""
        env, constructor = self._env, self._constructor
        compared = vars(twin).keys() - BOOKKEEPING if constructor.guessed else ()
        state = self._constructor.uses.set_later
        for name in {*constructor.stored.values(), *compared}:
            is_state = name in state and env._np_random is not None
            if not is_state and not is_same(vars(twin).get(name), vars(env).get(name)):
                lost = ", ".join(constructor.guessed) or name
                raise self._refusal(
                    f"It keeps no record of the {lost} that it was made with.",
                    "Register it and make it with gym.make",
                )
        if not self._in_place and (drawn := self._differences(other) - state):
            raise self._refusal(
                f"Its __init__ draws {min(drawn)} at random.", "Draw that in reset, use kwargs="
            )

    def _check_acts(self, twin: Any, name: str, value: Any) -> None:
        path = self._paths[name]
        derived = self._differences(twin) - {name}
        self._derived |= derived
        is_read = path[0] in self._constructor.uses.read_later
        if not derived and not is_read and not is_same(value, self._nominals[name]):
            raise CurriculumError(
                f"Moving {name} has no effect, as {self._kind} reads it only in __init__, and "
                f"builds the same env with {name}={value}. Move another attribute, {_BY_HAND}."
            )

    def _widen_spaces(self, stack: Stack, twin: Any) -> None:
        """Make room for a twin's wider bounds, if no wrapper has made its own space of them."""
        for name, space in self._spaces.items():
            wider = _hull(space, getattr(twin, name))
            if wider is not None and wider != space:
                setattr(self._env, name, wider)
                self._spaces[name] = wider if getattr(stack[0], name) is wider else space
                setattr(self._env, name, self._spaces[name])

    def _check_spaces(self, twin: Any, values: Mapping[str, Any]) -> None:
        if not self._widens and not self.parameters:
            return
        # An attribute that the env goes on reading is taken to be what it clips actions to.
        clips = values.keys() <= self._paths.keys() & self._constructor.uses.read_later
        for name, space in self._spaces.items():
            new = getattr(twin, name)
            is_within = _hull(space, new) == space and (clips or name != "action_space")
            if not is_within and new != space:
                raise CurriculumError(
                    f"With {_format(values)}, the {name} of {self._kind} is {new} in place of "
                    f"{space}, and an agent needs one for all tasks. Make the env with its widest "
                    "spaces, or narrow the bounds."
                )

    def _refusal(self, reason: str, cure: str) -> CurriculumError:
        names = ", ".join(self._nominals)
        other = "" if self.parameters else f", {_BY_HAND}"
        return CurriculumError(
            f"{self._kind} must be built again to move {names}, and cannot be. {reason} "
            f"{cure}{other}."
        )


def _holds_only_data(env: Any) -> bool:
    return all(is_plain(value) for name, value in vars(env).items() if name not in BOOKKEEPING)


def _hull(one: Any, other: Any) -> Any:
    """The least space that holds two that differ only in their boxes' bounds, or else None."""
    if isinstance(one, Dict) and isinstance(other, Dict) and one.keys() == other.keys():
        parts = [(key, _hull(one[key], other[key])) for key in one]
        return None if any(part is None for _, part in parts) else Dict(parts)
    if isinstance(one, Box) and isinstance(other, Box) and one.shape == other.shape:
        low, high = np.minimum(one.low, other.low), np.maximum(one.high, other.high)
        return Box(low, high, dtype=one.low.dtype.type)
    return one if one == other else None


def _format(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
