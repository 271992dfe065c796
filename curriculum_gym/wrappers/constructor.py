"""How an env was made, so that it can be made again with other values."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.attribute_uses import uses
from curriculum_gym.wrappers.members import Path, Pin, copied, holding, is_same, write
from curriculum_gym.wrappers.sharing import unshare

REQUIRED = inspect.Parameter.empty


class Constructor:
    """The class or entry point that made a bare env, with the arguments that it was given.

    ``gym.make`` and `EzPickle` keep a record of them. Failing that, they are read from the
    attributes in which ``__init__`` stores them.

    Args:
        env: The bare env.
        by_class: Pass over an entry point that is a function, for the env's own class.

    Attributes:
        arguments: Each one's value, or else its default, or else ``REQUIRED``.
        stored: For those that were read from attributes, the attribute.
        guessed: The arguments of which there is no trace, taken to be at their defaults.
    """

    def __init__(self, env: Any, by_class: bool = False) -> None:
        entry = env.spec and env.spec.entry_point
        maker = load_env_creator(entry) if isinstance(entry, str) else entry
        is_recorded = maker is type(env) or (maker and not by_class)
        self._maker: Callable[..., Any] = maker if is_recorded else type(env)
        self.uses = uses(env.__class__)
        self.is_class = self._maker is type(env)
        defaults = _defaults(self._maker, type(env))
        self.stored: dict[str, str] = {}
        self.guessed: list[str] = []
        given = env.spec.kwargs if is_recorded else _pickled_arguments(env)
        if given is None:
            attributes = {name: name for name in defaults if name in vars(env)}
            attributes |= {source: name for name, source in self.uses.arguments.items()}
            self.stored = {
                name: attributes[name] for name in defaults if attributes.get(name) in vars(env)
            }
            self.guessed = [name for name in defaults if name not in {*self.stored, "render_mode"}]
            found = {name: getattr(env, attribute) for name, attribute in self.stored.items()}
            given = {name: one for name, one in found.items() if not is_same(one, defaults[name])}
        self._given = copied(dict(given))
        self.arguments = defaults | self._given
        self._direct = {*inspect.signature(self._maker).parameters, *self._given}

    def argument_for(self, attribute: str, value: Any) -> str | None:
        """The argument from which an attribute got this value, if there is one."""
        name = self.uses.arguments.get(attribute, "")
        # A subclass may fill in its base's argument itself, and then will not take it.
        is_source = name in self._direct or is_same(self.arguments.get(name, REQUIRED), value)
        return name if is_source else None

    def build(
        self, arguments: Mapping[Path, Any], attributes: Mapping[Path, Any], into: Any = None
    ) -> Any:
        """A new env with these arguments, whose ``__init__`` finds these attributes held.

        It takes the place of ``into``, an env that has been closed, so wrappers keep their env.
        """
        given = copied(self._given)
        for path, value in arguments.items():
            for end in range(1, len(path)):
                _fill(given, path[:end], self.arguments[path[0]] if end == 1 else None)
            unshare(given, path)
            write(given, path, copied(value))
        maker: Any = self._maker
        if not self.is_class:
            return self._build_by_function(given, attributes, into)
        env = maker.__new__(maker) if into is None else into
        vars(env).clear()
        with holding(Pin(env, path, *place) for path, place in attributes.items()):
            maker.__init__(env, **given)
        return env

    def _build_by_function(self, given: Any, attributes: Mapping[Path, Any], into: Any) -> Any:
        env = self._maker(**given)
        if isinstance(env, gym.Wrapper):
            env.close()
            raise CurriculumError(
                "The env's entry point adds wrappers of its own, which cannot be built again. "
                "Register the bare env, and wrap it afterwards."
            )
        for path, place in attributes.items():
            Pin(env, path, *place).restore()
        if into is None:
            return env
        # One dict for the two, as the new env's helpers and closures refer to the new object.
        into.__class__, into.__dict__ = type(env), vars(env)
        into._built_by = env
        return into


def _fill(given: Any, path: Path, default: Any) -> None:
    """A key of a config that the env was not given goes into a new one."""
    holder = given
    for name in path[:-1]:
        holder = holder[name] if isinstance(holder, Mapping) else getattr(holder, name)
    if isinstance(holder, dict) and holder.get(path[-1]) is None:
        holder[path[-1]] = {} if default is None else copied(default)


def _defaults(maker: Callable[..., Any], kind: type) -> dict[str, Any]:
    """The named arguments, with those of the classes to which ``**kwargs`` may go on."""
    inits = [vars(base)["__init__"] for base in kind.__mro__[:-1] if "__init__" in vars(base)]
    found: dict[str, Any] = {}
    for function in inits if maker is kind else [maker, *inits]:
        listed = list(inspect.signature(function).parameters.values())[function is not maker :]
        named = [one for one in listed if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
        found = found | {one.name: one.default for one in named if one.name not in found}
        if not any(one.kind == one.VAR_KEYWORD for one in listed):
            break
    return found


def _pickled_arguments(env: Any) -> dict[str, Any] | None:
    with contextlib.suppress(AttributeError, TypeError):  # They may be a base class's.
        positional = inspect.signature(type(env)).bind_partial(*env._ezpickle_args).arguments
        return {**positional, **env._ezpickle_kwargs}
    return None
