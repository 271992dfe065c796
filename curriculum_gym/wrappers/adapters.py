"""Adapters: the ways in which a task reaches an env."""

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from curriculum_gym.core.parameters import TEMPERATURE, Parameter, Task, declare
from curriculum_gym.errors import CurriculumError
from curriculum_gym.naming import import_name
from curriculum_gym.wrappers.members import Path, Pin, copied, is_same

Env = gym.Env[Any, Any]
# An env's wrappers from the outside in, and last the env itself.
Stack = Sequence[Any]


@dataclass(slots=True)
class Reset:
    """One call of the env's ``reset``, which adapters fill in.

    Attributes:
        pins: The values that must outlast it.
        wiped: The paths that resets have been seen to overwrite, which are held against them.
    """

    seed: int | None
    options: dict[str, Any] | None
    generator: np.random.Generator
    pins: dict[Path, Pin]
    wiped: set[Path]
    observation: Any = None


class Adapter:
    """Declares some of an env's parameters, and puts their values into effect."""

    parameters: tuple[Parameter, ...] = ()
    _in_force: Task | None = None

    def update(self, task: Task) -> None:
        """`apply` the task, if this adapter's part of it has changed."""
        own = self._own(task)
        if own != self._in_force:
            self.apply(task)
            self._in_force = own

    def apply(self, task: Task) -> None:
        """Put this adapter's part of ``task`` into effect."""

    def before_reset(self, reset: Reset) -> None:
        """Mend what the last episode has undone, and say what the reset needs."""

    def after_reset(self, reset: Reset) -> bool:
        """Mend what the reset has undone. True asks for it to be run again."""
        return False

    def __getstate__(self) -> dict[str, Any]:
        # A copied MuJoCo env is built anew from its arguments, without the task's edits.
        return vars(self) | {"_in_force": None}

    def _own(self, task: Task) -> Task:
        return {parameter.name: task[parameter.name] for parameter in self.parameters}


def layers(env: Env) -> Iterator[Env]:
    """The env's wrappers from the outside in, and then the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def level_stacks(env: Env) -> list[Stack]:
    """The way down to each level of ``CurriculumLevels-v0``, or else the one way to the env."""
    levels = vars(env.unwrapped).get("level_envs")
    return [[*layers(env), *layers(level)] for level in levels] if levels else [[*layers(env)]]


def check_mapping(argument: str, value: object) -> Mapping[str, Any]:
    """Return ``value``, if it maps names to their settings."""
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise CurriculumError(
            f"{argument} maps names to bounds, like {{'g': (1, 12)}}, not {value!r}."
        )
    return value


def as_function(argument: str, function: Callable[..., Any] | str) -> Callable[..., Any]:
    """Return ``function``, importing it first if it is a dotted name."""
    found = import_name(function) if isinstance(function, str) else function
    if not callable(found):
        raise CurriculumError(f"{argument} must be a function or its dotted name, not {found!r}.")
    return found


class Declared(Adapter):
    """The parameters of a `TaskEnv`."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self.parameters = env.task_parameters

    def apply(self, task: Task) -> None:
        self._env.task = self._own(task)


class Forwarded(Adapter):
    """The parameters of another `CurriculumWrapper`, further in."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self.parameters = inner.get_parameters()

    def apply(self, task: Task) -> None:
        self._inner.set_task(self._own(task))


class Valued(Adapter):
    """Hands the env each parameter's number, or the one of its ``choices`` at that index.

    Args:
        specs: Each parameter's bounds or choices.
        nominals: The env's own values, where they are known.
    """

    def __init__(self, specs: Mapping[str, Any], nominals: Mapping[str, Any]) -> None:
        self.parameters = tuple(
            _declare(name, spec, nominals.get(name)) for name, spec in specs.items()
        )
        # A parameter keeps only the names of its choices.
        self._choices = {
            one.name: spec["choices"] if isinstance(spec, Mapping) else one.choices
            for one, spec in zip(self.parameters, specs.values(), strict=True)
            if one.choices
        }

    def value(self, name: str, number: float) -> Any:
        """What the env is given when the task holds ``number``."""
        return copied(self._choices[name][int(number)]) if name in self._choices else number

    def values(self, task: Task) -> dict[str, Any]:
        """What the env is given for ``task``."""
        return {one.name: self.value(one.name, task[one.name]) for one in self.parameters}


def _declare(name: str, spec: Any, nominal: Any) -> Parameter:
    if isinstance(spec, Mapping) and "choices" in spec:
        declare(name, spec)
        matches = (index for index, one in enumerate(spec["choices"]) if is_same(one, nominal))
        return declare(name, spec, next(matches, 0))
    if not isinstance(nominal, numbers.Real | None) and not getattr(spec, "choices", ()):
        raise CurriculumError(
            f"{name} holds a {type(nominal).__name__}, not a number. List its values as "
            "{'choices': [...]}, or set it in apply=fn(env, task)."
        )
    bounds = (spec.get("low"), spec.get("high")) if isinstance(spec, Mapping) else spec
    whole = isinstance(bounds, list | tuple) and all(
        isinstance(number, numbers.Integral) for number in (nominal, *bounds)
    )
    own = float(nominal) if isinstance(nominal, numbers.Real) else None
    return declare(name, spec, own, integer=whole)


def gather(parts: Sequence[Adapter]) -> tuple[Parameter, ...]:
    """All the adapters' parameters, reward weights first, if they can stand together."""
    parameters = [parameter for adapter in parts for parameter in adapter.parameters]
    names = [parameter.name for parameter in parameters]
    if not names:
        raise CurriculumError(
            "The wrapper has no parameters. Give it attributes=, kwargs=, physics=, disturbances=, "
            "reward_weights=, options=, seeds=, or parameters= with apply= or reset_options=."
        )
    for name in names:
        if names.count(name) > 1:
            raise CurriculumError(f"{name!r} is declared twice. Keep one of the two.")
    if any(one.name == TEMPERATURE.name or one.kind == "temperature" for one in parameters):
        raise CurriculumError(
            "'temperature' is the agent's own. Give the env's parameter another name, and set "
            "it in apply=fn(env, task)."
        )
    if sum(any(one.kind == "reward" for one in adapter.parameters) for adapter in parts) > 1:
        raise CurriculumError("The env already has reward weights. Declare them in one place.")
    return tuple(sorted(parameters, key=lambda parameter: parameter.kind != "reward"))
