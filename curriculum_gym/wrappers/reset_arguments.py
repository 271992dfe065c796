"""Tasks that reach an env as the arguments of its ``reset``."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from curriculum_gym.core.parameters import SEED, Parameter, Task
from curriculum_gym.errors import CurriculumError, check_count, unknown
from curriculum_gym.wrappers.adapters import (
    Adapter,
    Reset,
    Stack,
    Valued,
    as_function,
    check_mapping,
)
from curriculum_gym.wrappers.members import copied, is_same

# Sets the generator of a level's options apart from the env's own, which has the same seed.
_OPTIONS_STREAM = 0x0B75


class Seeds(Adapter):
    """Hands the parameter ``seed`` to the bare env's ``reset``, whatever wrappers make of it."""

    def __init__(self, stack: Stack, count: int) -> None:
        last = check_count("seeds", count, most=2**31) - 1
        self.parameters = (Parameter(SEED, 0, last, 0, integer=True),)
        self._env = stack[-1]
        self._is_unseeded = self._is_checked = False
        self._starts: list[Any] = []

    def apply(self, task: Task) -> None:
        self._seed = int(task[SEED])

    def before_reset(self, reset: Reset) -> None:
        reset.seed = self._seed
        self._reset, self._env.reset = vars(self._env).get("reset"), self._reset_with_seed

    def after_reset(self, reset: Reset) -> bool:
        if vars(self._env).get("reset") == self._reset_with_seed:
            self._step_aside()
            raise CurriculumError(
                "A wrapper kept reset from the env, so the level's seed never reached it. Put "
                "that wrapper outside the CurriculumWrapper."
            )
        if self._is_checked:
            return False
        # An env that does not seed np_random may seed a generator of its own, so see it repeat.
        if self._is_unseeded:
            self._starts.append(copied(reset.observation))
        self._is_unseeded |= self._env._np_random_seed != self._seed
        if self._is_unseeded and len(self._starts) < 2:
            return True
        if self._starts and not is_same(*self._starts[-2:]):
            raise CurriculumError(
                f"{type(self._env).__name__} starts differently each time from one seed, so seeds= "
                "makes no levels. In its reset, call super().reset(seed=seed), and draw only from "
                "self.np_random."
            )
        self._is_checked = True
        return False

    def _reset_with_seed(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._step_aside()
        if self._is_unseeded:
            self._env.np_random = seeding.np_random(self._seed)[0]
        return self._env.reset(seed=self._seed, options=options)

    def _step_aside(self) -> None:
        del self._env.reset
        if self._reset not in (None, self._reset_with_seed):
            self._env.reset = self._reset


class Options(Valued):
    """Parameters that the env takes as ``reset(options=...)``. The first reset must read them."""

    def __init__(self, specs: Mapping[str, Any]) -> None:
        super().__init__(check_mapping("options", specs), {})
        self._is_checked = False

    def apply(self, task: Task) -> None:
        self._task = task

    def before_reset(self, reset: Reset) -> None:
        _add_options(reset, self.values(self._task))
        if not self._is_checked:
            reset.options = watched = _WatchedOptions(reset.options or {})
            self._asked, self._watched = watched.asked, weakref.ref(watched)

    def after_reset(self, reset: Reset) -> bool:
        if self._is_checked:
            return False
        asked, watched = self._asked - {"task"}, self._watched
        given, reset.options = set(dict.keys(reset.options or {})), None
        # An env that keeps its options, or reads them whole, may use any of them.
        if watched() is None and None not in asked and (not asked or asked - given):
            for name in self._own(self._task).keys() - asked:
                error = unknown("option of the env's reset:", name, sorted(asked, key=str))
                raise CurriculumError(
                    f"{error} If reset reads it only at times, pass it by reset_options=."
                )
        self._is_checked = True
        del self._watched
        return False


class ComputedOptions(Adapter):
    """Passes ``function(env.unwrapped, task, rng)`` as ``reset(options=...)``."""

    def __init__(self, stack: Stack, function: Callable[..., Any] | str, declared: Valued) -> None:
        self._env, self._declared = stack[-1], declared
        self._function = as_function("reset_options", function)

    def update(self, task: Task) -> None:
        self._task = task

    def before_reset(self, reset: Reset) -> None:
        rng = reset.generator
        if SEED in self._task and reset.seed is not None:  # A level is the same each time.
            rng = np.random.default_rng([_OPTIONS_STREAM, reset.seed])
        options = self._function(self._env, self._task | self._declared.values(self._task), rng)
        if not isinstance(options, Mapping):
            raise CurriculumError(
                f"reset_options must return the options as a dict, not {options!r}."
            )
        _add_options(reset, options)


def _add_options(reset: Reset, from_task: Mapping[str, Any]) -> None:
    given = reset.options or {}
    for name in given.keys() & from_task.keys():
        raise CurriculumError(
            f"The option {name!r} is a task parameter, or follows from one. Leave it out, and "
            "pass options={'task': {...}}."
        )
    reset.options = {**given, **from_task}


class _WatchedOptions(dict[str, Any]):
    """Notes each key that is asked for, and None when it is read whole."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self.asked: set[str | None] = set()


def _watch(method: str, takes_key: bool) -> None:
    def watched(self: _WatchedOptions, *arguments: Any) -> Any:
        self.asked.add(arguments[0] if takes_key else None)
        return getattr(dict, method)(self, *arguments)

    setattr(_WatchedOptions, method, watched)


for _method in ("__getitem__", "__contains__", "get", "pop", "setdefault"):
    _watch(_method, takes_key=True)
for _method in ("__iter__", "keys", "items", "values", "copy"):
    _watch(_method, takes_key=False)
