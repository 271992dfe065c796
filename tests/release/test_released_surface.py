"""What a release documented keeps working: its names, signatures, flags and env ids.

Each ``fixtures/release-N/surface.json`` is `surface` of that release. Never edit one.
"""

import importlib
import inspect
import json
import re
from pathlib import Path

import gymnasium as gym
import pytest
import typer

from curriculum_gym.zoo.cli import app

RELEASES = [
    json.loads(file.read_text(encoding="utf-8"))
    for file in sorted((Path(__file__).parents[1] / "fixtures").glob("release-*/surface.json"))
]
# The changelog's upgrade steps: a name or module in a record, and the module to import instead.
UPGRADES = {
    "curriculum_gym.zoo.batched": "curriculum_gym.zoo.building.batched",
    "curriculum_gym.zoo.geodesics": "curriculum_gym.studies.geodesics",
    "curriculum_gym.zoo.geodesics:PresetPilot": "curriculum_gym.zoo",
    "curriculum_gym.zoo.transfer": "curriculum_gym.studies.task_order",
}


def arguments(item):
    """Each argument's name, kind and default."""
    try:
        parameters = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [
            one.name,
            one.kind.name,
            None
            if one.default is one.empty
            else re.sub(r"<(?:class|function) '?(?:\w+\.)*(\w+)[^>]*>", r"\1", repr(one.default)),
        ]
        for one in parameters
    ]


def flags(command):
    return sorted(
        name if one.param_type_name == "option" else one.name
        for one in command.params
        for name in [*one.opts, *one.secondary_opts]
    )


def surface(names):
    """The record of a release, given the names that its manual takes from each module."""
    found = {}
    for module, listed in names.items():
        for name in listed:
            item = getattr(importlib.import_module(module), name)
            found[f"{module}:{name}"] = arguments(item)
            for member in vars(item) if inspect.isclass(item) else ():
                if not member.startswith("_") and hasattr(item, member):
                    found[f"{module}:{name}.{member}"] = arguments(getattr(item, member))
    commands = typer.main.get_command(app).commands
    envs = {name: spec for name, spec in gym.registry.items() if name.startswith("Curriculum")}
    return {
        "names": found,
        "commands": {name: flags(command) for name, command in commands.items()},
        "envs": {
            name: [spec.max_episode_steps, env_arguments(name)] for name, spec in envs.items()
        },
    }


def env_arguments(name):
    return arguments(gym.envs.registration.load_env_creator(gym.spec(name).entry_point))


def broken_calls(old, new):
    """The arguments for which a call that suited ``old`` fails, or means something else."""
    place = {name: (index, kind, default) for index, (name, kind, default) in enumerate(new)}
    kinds = {kind for _, kind, _ in new}
    broken = []
    for index, (name, kind, default) in enumerate(old):
        new_index, new_kind, new_default = place.get(name, (None, None, None))
        if kind.startswith("VAR"):
            is_kept = kind in kinds
        elif kind == "KEYWORD_ONLY":
            is_kept = new_kind in (kind, "POSITIONAL_OR_KEYWORD")
        else:
            is_kept = (new_index, new_kind) == (index, kind)
        if not is_kept or default not in (None, new_default):
            broken.append(name)
    known = {name for name, *_ in old}
    required = [name for name, kind, default in new if not default and not kind.startswith("VAR")]
    return broken + [name for name in required if name not in known]


def released(part):
    return [pair for release in RELEASES for pair in release[part].items()]


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4: None, []),
        (lambda a, c=2, b=1, *, d=3: None, ["b"]),
        (lambda a, b=5, *, d=3: None, ["b"]),
        (lambda a, b=1: None, ["d"]),
        (lambda a, b=1, *, d=3, e: None, ["e"]),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(changed, broken):
    assert broken_calls(arguments(lambda a, b=1, *, d=3: None), arguments(changed)) == broken


def test_names_and_signatures():
    broken = {}
    for dotted, old in released("names"):
        module, _, path = dotted.partition(":")
        module = UPGRADES.get(f"{module}:{path.partition('.')[0]}", UPGRADES.get(module, module))
        item = importlib.import_module(module)
        for name in path.split("."):
            item = getattr(item, name)
        if old is not None and (names := broken_calls(old, arguments(item))):
            broken[dotted] = names
    assert len(released("names")) > 200
    assert broken == {}


@pytest.mark.parametrize(("command", "old"), released("commands"))
def test_flags(command, old):
    assert set(old) <= set(flags(typer.main.get_command(app).commands[command]))


@pytest.mark.parametrize(("name", "old"), released("envs"))
def test_env_ids(name, old):
    time_limit, old_arguments = old
    assert gym.spec(name).max_episode_steps == time_limit
    assert broken_calls(old_arguments, env_arguments(name)) == []
