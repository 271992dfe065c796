"""What an env offers to be moved, and how a preset declares it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.wrappers.constructor import Constructor
from curriculum_gym.wrappers.disturbances import DISTURBANCES
from curriculum_gym.wrappers.listing import list_knobs
from curriculum_gym.wrappers.probe import takes_tasks
from curriculum_gym.zoo.config.preset import EnvSettings

DECLARED = "parameters"

Env = gym.Env[Any, Any]


class Knob(NamedTuple):
    """A name, the wrapper's argument that takes it or else ``DECLARED``, and the env's value."""

    name: str
    kind: str
    value: Any


def declared_parameters(env: Env) -> dict[str, Parameter]:
    """The parameters that the env has already."""
    parameters = env.get_wrapper_attr("get_parameters")() if takes_tasks(env) else ()
    return {parameter.name: parameter for parameter in parameters}


def find_knobs(env: Env) -> dict[str, list[Knob]]:
    """Each name's ways in, the cheapest first. Pendulum's ``g`` is an attribute and an argument."""
    declared = declared_parameters(env)
    found = {name: [Knob(name, DECLARED, one.default)] for name, one in declared.items()}
    for name, kind, value in list_knobs(env):
        if name not in declared:
            found.setdefault(name, []).append(Knob(name, kind, _plain(value)))
    return found


def find_knob(env: Env, name: str) -> list[Knob]:
    """The ways in for a name that a user gives, which may hold text, or be a disturbance."""
    listed = find_knobs(env)
    if name in listed:
        return listed[name]
    ways = [Knob(name, "attributes", value) for value in _attribute(env.unwrapped, name)]
    arguments = Constructor(env.unwrapped).arguments
    if name in arguments:
        ways.append(Knob(name, "kwargs", arguments[name]))
    if not ways and name.partition(".")[0] in DISTURBANCES:
        ways.append(Knob(name, "disturbances", 0 if name == "action_delay" else 0.0))
    if not ways:
        raise unknown("knob", name, [*listed, *DISTURBANCES])
    if not isinstance(ways[0].value, str | int | float | None):
        raise CurriculumError(
            f"{name} holds a {type(ways[0].value).__name__}, and a flag can give only numbers and "
            "names. In a preset, list its values as {choices: [...]} under env.wrapper."
        )
    return ways


def with_knob(settings: EnvSettings, knob: Knob, spec: Any) -> EnvSettings:
    """``settings``, whose wrapper also declares ``knob`` with these bounds or choices."""
    if knob.kind == DECLARED:
        return settings
    specs = {**settings.wrapper.get(knob.kind, {}), knob.name: spec}
    return settings.model_copy(update={"wrapper": settings.wrapper | {knob.kind: specs}})


def held_at(settings: EnvSettings, knob: Knob, value: Any) -> EnvSettings:
    """``settings``, with ``knob`` at ``value`` in every episode."""
    is_number = type(value) in (int, float) and type(knob.value) in (int, float)
    settings = with_knob(settings, knob, [value, value] if is_number else {"choices": [value]})
    task = {knob.name: value if is_number or knob.kind == DECLARED else 0}
    return settings.model_copy(update={"task": settings.task | task})


def _attribute(holder: Any, name: str) -> list[Any]:
    """The value at a dotted name, if there is one."""
    try:
        for part in name.split("."):
            holder = holder[part] if isinstance(holder, Mapping) else getattr(holder, part)
    except (AttributeError, KeyError):
        return []
    return [_plain(holder)]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
