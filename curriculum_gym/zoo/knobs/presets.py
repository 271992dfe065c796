"""Make a preset from an env id, its knobs and their targets."""

import json
import os
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym

from curriculum_gym.errors import CurriculumError, CurriculumWarning, located
from curriculum_gym.zoo.building.env_building import make_env
from curriculum_gym.zoo.config.pairs import Values, spell_values
from curriculum_gym.zoo.config.preset import EnvSettings, Preset
from curriculum_gym.zoo.config.preset_files import find_preset, preset_from_data
from curriculum_gym.zoo.knobs.agents import stock_agent
from curriculum_gym.zoo.knobs.candidates import DECLARED, Knob, find_knob, with_knob
from curriculum_gym.zoo.knobs.ranges import as_list, check_values, completed, is_number
from curriculum_gym.zoo.knobs.trials import Trials, is_endless

STEPS, TIME_LIMIT = 100_000, 1000
# Few knobs are named, so each gets a longer rollout than in a survey.
_EFFORT = 4
# A range whose ends differ by this factor is searched by its logarithm.
_WIDE = 20
# Packages whose envs are known to Gymnasium only once they are imported.
_PACKAGES = {
    "minigrid": r"MiniGrid-|BabyAI-",
    "highway_env": r"(highway|merge|roundabout|parking|intersection|racetrack)-",
    "gymnasium_robotics": r"PointMaze|AntMaze|Fetch",
    "ale_py": r"ALE/",
}


def is_env_id(name: str) -> bool:
    """Whether ``name`` is meant as an env. A preset, file or folder of that name comes first."""
    with suppress(CurriculumError):
        return not find_preset(name)
    is_shaped = re.fullmatch(r"([\w.]+:)?[\w./-]+-v\d+|\w[\w.]+:[\w./-]+", name)
    is_known = any(name in (spec.id, spec.name) for spec in gym.registry.values())
    return bool(is_shaped or is_known) and not os.path.exists(name)


def env_settings(env_id: str, overrides: Mapping[str, Any]) -> EnvSettings:
    """The env of this id, under those of the overrides that concern it."""
    if env_id not in gym.registry:
        packages = (name for name, start in _PACKAGES.items() if re.match(start, env_id))
        env_id = ":".join([*packages, env_id])
    data = {"env": {"id": env_id}, "algorithm": "PPO", "steps": 1}
    own = {key: value for key, value in overrides.items() if key.partition(".")[0] == "env"}
    return preset_from_data(data, env_id, own).env


def preset_for_env(
    env_id: str,
    ranges: Mapping[str, Values],
    targets: Mapping[str, Values],
    overrides: Mapping[str, Any],
    notify: Callable[[str], None],
) -> Preset:
    """A stock agent, which Pathfinder leads to the target if any knob is named.

    Args:
        env_id: For ``gym.make``.
        ranges: Each knob's range or choices. One that is left out gets a range around its target.
        targets: Each knob's target, or a range of them. By default it is the env's own value.
        overrides: Changes to the preset, by dotted key.
        notify: Is told what was chosen.
    """
    settings = env_settings(env_id, overrides)
    with closing(make_env(settings)) as env:
        algorithm, preparation = stock_agent(env)
        ways = {name: find_knob(env, name) for name in {**ranges, **targets}}
        if is_endless(env):
            notify(f"Episodes may never end, so they are cut at {TIME_LIMIT:,} steps.")
            kwargs = settings.kwargs | {"max_episode_steps": TIME_LIMIT}
            settings = settings.model_copy(update={"kwargs": kwargs})
    teacher = None
    if ways:
        settings, teacher = _taught(Trials(settings, _EFFORT), ways, ranges, targets, notify)
    section = preparation | settings.model_dump(exclude_unset=True)
    section["wrappers"] = [*settings.wrappers, *preparation.get("wrappers", [])]
    data: dict[str, Any] = {
        "name": env_id.rpartition(":")[2],
        "env": section,
        "algorithm": algorithm,
    }
    data |= {"steps": STEPS, "eval": {"episodes": 16}, "curriculum": teacher}
    rest = {key: value for key, value in overrides.items() if key.partition(".")[0] != "env"}
    # JSON turns the tuples into the lists that a file would hold.
    return preset_from_data(json.loads(json.dumps(data)), env_id, rest)


def _taught(
    trials: Trials,
    ways: Mapping[str, list[Knob]],
    ranges: Mapping[str, Values],
    targets: Mapping[str, Values],
    notify: Callable[[str], None],
) -> tuple[EnvSettings, dict[str, Any]]:
    """The env whose wrapper declares the knobs, and the teacher that moves them."""
    teacher: dict[str, Any] = {"type": "Pathfinder", "target": {}}
    declarations = []
    for name in ways:
        with located(name):
            values, target = completed(trials, ways[name][0], ranges.get(name), targets.get(name))
            trials, knob = _way_in(trials, ways[name], [*values, *as_list(target)], notify)
            check_values(trials, knob, values)
        notify(_describe(knob, values, target))
        declarations.append((knob, _declaration(values)))
        if isinstance(values, list) and not isinstance(as_list(target)[0], str):
            indices = sorted(map(values.index, as_list(target)))  # Only text goes by its name.
            target = indices if len(indices) > 1 else indices[0]
        elif knob.kind == DECLARED and name in ranges:
            teacher.setdefault("bounds", {})[name] = values
        teacher["target"][name] = target
    settings = trials.settings
    for knob, declaration in declarations:
        settings = with_knob(settings, knob, declaration)
    return settings, teacher


def _way_in(
    trials: Trials, ways: list[Knob], tried: list[Any], notify: Callable[[str], None]
) -> tuple[Trials, Knob]:
    """How to move the knob, and the env to move it in: a flag may have to be switched on."""
    knob, effect = trials.effect(ways, tried)
    if effect:
        return trials, knob
    flag = trials.switch_for(ways, tried)
    if flag and flag.name not in trials.settings.kwargs:
        notify(f"{knob.name} has an effect only with {flag.name}=True, so that is set.")
        return _way_in(trials.switched_on(flag), ways, tried, notify)
    reason = "An agent may yet reach what random actions did not."
    if flag:
        reason = f"It has one with {flag.name}=True."
    elif not trials.is_seeded:
        reason = "The env does not repeat itself from a seed, so little could be seen."
    message = f"No effect seen from {knob.name} in a seeded rollout. {reason}"
    warnings.warn(message, CurriculumWarning, stacklevel=2)
    return trials, knob


def _declaration(values: Any) -> Any:
    if isinstance(values, list):
        is_rising = all(map(is_number, values)) and values == sorted(values)
        return {"choices": values, "ordered": is_rising}
    low, high = values
    is_wide = isinstance(low, float) and 0 < _WIDE * low <= high
    return {"low": low, "high": high, "scale": "log"} if is_wide else values


def _describe(knob: Knob, values: Any, target: Any) -> str:
    span = f"is one of {', '.join(map(spell_values, values))}"
    if isinstance(values, tuple):
        is_whole = type(values[0]) is int and type(values[1]) is int
        span = f"runs from {spell_values(values[0])} to {spell_values(values[1])}"
        span += " in whole numbers (for fractions, write a decimal point)" if is_whole else ""
    return (
        f"{knob.name} {span}. The target is {spell_values(target)}, and the env's own value is "
        f"{spell_values(knob.value)}."
    )
