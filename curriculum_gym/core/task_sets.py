"""Sets of tasks to evaluate an agent on: a list, a file, a grid, or held-out seeds."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, TypeVar

import numpy as np

from curriculum_gym.core.parameters import SEED, Parameter, Task, check_task, held_out
from curriculum_gym.core.waypoint_files import check_rows, read_tasks
from curriculum_gym.errors import CurriculumError, check_count, check_number, located, unknown
from curriculum_gym.files.numerals import check_commas, parse_number, with_numbers

MAX_TASKS = 10_000
MAX_EPISODES = 1_000_000
# Of more targets than this, an evaluation runs a sample.
MAX_TARGETS = 256
# The names under which a run stores the scores of its own sets.
TARGET, MAP, EARLIER = "target", "map", "earlier"
# The scores on the targets that may choose the best model.
CRITERIA = ("return", "discounted_return", "success", "worst_return", "worst_success")

_KINDS = ("tasks", "file", "grid", "held_out")
_Item = TypeVar("_Item")


class TaskSet(NamedTuple):
    """Tasks to evaluate on.

    Attributes:
        tasks: Each names only the values in which it differs from the first target.
        episodes: The episodes on each task.
        is_held_out: Whether its episodes take seeds that no other evaluation uses.
        levels: The levels that each task's episodes take in turn, unless it names its own.
    """

    tasks: list[Task]
    episodes: int
    is_held_out: bool = False
    levels: Sequence[float] = ()

    def episode_tasks(self) -> list[Task]:
        """The task of each episode, in order."""
        if (count := len(self.tasks) * self.episodes) > MAX_EPISODES:
            raise CurriculumError(
                f"That makes {count:,} episodes in one evaluation, and the limit is "
                f"{MAX_EPISODES:,}. Take fewer episodes or tasks."
            )
        turns = [{SEED: level} for level in sample(self.levels, self.episodes)] or [{}]
        return [turns[n % len(turns)] | task for task in self.tasks for n in range(self.episodes)]


def share_out(tasks: Sequence[Task], episodes: int) -> TaskSet:
    """Every task equally often, and at least ``episodes`` episodes in all.

    >>> share_out([{"g": 1}, {"g": 2}, {"g": 3}], episodes=10).episodes
    4
    """
    return TaskSet(list(tasks), math.ceil(episodes / len(tasks)))


def distinct(tasks: Sequence[Task]) -> list[Task]:
    """The tasks in order, each once."""
    return list({frozenset(task.items()): task for task in tasks}.values())


def sample(items: Sequence[_Item], most: int) -> list[_Item]:
    """All the items or, if they are more than ``most``, always the same fair sample, in order."""
    if len(items) <= most:
        return list(items)
    chosen = np.random.default_rng(0).choice(len(items), most, replace=False)
    return [items[index] for index in sorted(chosen)]


def target_set(targets: Sequence[Task], episodes: int) -> TaskSet:
    """The targets or, if they outnumber both `MAX_TARGETS` and ``episodes``, a sample."""
    return share_out(sample(targets, max(MAX_TARGETS, episodes)), episodes)


def levels_of(targets: Sequence[Task]) -> list[float]:
    """The levels that the targets name."""
    return [target[SEED] for target in targets if SEED in target]


def axis_values(axis: Any) -> list[float | str]:
    """The values along one axis of a grid: ``"low:high:count"``, ``"a,b,c"``, or a list.

    >>> axis_values("0.5:2:4"), axis_values("flat, stairs"), axis_values(7)
    ([0.5, 1.0, 1.5, 2.0], ['flat', 'stairs'], [7.0])
    """
    if isinstance(axis, str) and ":" in axis:
        if axis.count(":") != 2 or "," in axis:
            raise CurriculumError(f"Give low:high:count with decimal points, not {axis!r:.60}.")
        low, high, count = map(parse_number, axis.split(":"))
        _check_size(count := check_count("The count", count, low=2))
        # Rounded, so that a step of 0.1 gives 0.3 and not 0.30000000000000004.
        inner = [float(f"{value:.12g}") for value in np.linspace(low, high, count)[1:-1]]
        axis = [low, *inner, high]
    elif isinstance(axis, str):
        check_commas(axis := axis.strip(",; "))
        axis = with_numbers([value.strip() for value in re.split(r"[,;]", axis)])
    listed = list(axis) if isinstance(axis, Sequence | np.ndarray) else [axis]
    if not listed:
        raise CurriculumError("It has no values. Give low:high:count, or a list.")
    checked = (one if isinstance(one, str) else check_number("A value", one) for one in listed)
    return list(dict.fromkeys(checked))


def grid_axes(axes: Any) -> dict[str, list[Any]]:
    """The values of each axis, if the grid is within `MAX_TASKS`."""
    if not isinstance(axes, Mapping) or not axes:
        raise CurriculumError(f"A grid is like {{mass: '0.5:2:8', g: [1, 2]}}, not {axes!r:.60}.")
    values, count = {}, 1
    for name, axis in axes.items():
        with located(name):
            values[name] = axis_values(axis)
        _check_size(count := count * len(values[name]))
    return values


def grid(axes: Mapping[str, Any], parameters: Sequence[Parameter]) -> list[Task]:
    """Every combination of the axes' values. A range of an integer parameter is rounded.

    >>> parameters = [Parameter("n", 1, 9, 1, integer=True), Parameter("g", 0, 9, 0)]
    >>> grid({"n": "1:2:5", "g": [3]}, parameters)
    [{'n': 1, 'g': 3.0}, {'n': 2, 'g': 3.0}]
    """
    by_name = {parameter.name: parameter for parameter in parameters}
    columns = {}
    for name, values in grid_axes(axes).items():
        if name not in by_name:
            raise unknown("parameter", name, by_name)
        if by_name[name].integer and isinstance(axes[name], str) and ":" in axes[name]:
            values = list(dict.fromkeys(map(round, values)))
        columns[name] = list(dict.fromkeys(map(by_name[name].check, values)))
    return [dict(zip(columns, row, strict=True)) for row in itertools.product(*columns.values())]


def unseen(count: int, parameters: Sequence[Parameter], targets: Sequence[Task]) -> list[Task]:
    """``count`` tasks like the targets, on levels past those that training can be given."""
    tasks = list(itertools.islice(itertools.cycle(sample(targets, count)), count))
    for parameter in parameters:
        if parameter.name == SEED and parameter.integer:
            levels = itertools.count(int(parameter.high) + 1)
            return [task | {SEED: level} for task, level in zip(tasks, levels, strict=False)]
    return tasks


def checked_spec(spec: Any) -> dict[str, Any]:
    """A set's description as plain data that names no file.

    Args:
        spec: A list of tasks, a CSV file, or a mapping with one of ``tasks``, ``file``, ``grid``
            and ``held_out``, and perhaps the ``episodes`` on each task.
    """
    if isinstance(spec, str | PathLike):
        spec = {"file": spec}
    spec = dict(spec) if isinstance(spec, Mapping) else {"tasks": spec}
    for key in spec.keys() - {*_KINDS, "episodes"}:
        raise unknown("key", key, [*_KINDS, "episodes"])
    if len(spec.keys() & _KINDS) != 1:
        raise CurriculumError(f"A set takes exactly one of: {', '.join(_KINDS)}.")
    if "episodes" in spec:
        spec["episodes"] = check_count("episodes", spec["episodes"])
    if "file" in spec:
        spec["tasks"] = read_tasks(str(spec.pop("file")))
    if "grid" in spec:
        grid_axes(spec["grid"])
    elif "held_out" in spec:
        spec["held_out"] = check_count("held_out", spec["held_out"])
        _check_size(spec["held_out"])
    else:
        tasks = spec["tasks"]
        is_list = isinstance(tasks, Sequence) and len(tasks) > 0
        if not (is_list and all(isinstance(task, Mapping) for task in tasks)):
            raise CurriculumError(f"Give a list of tasks, like [{{g: 9.8}}], not {tasks!r:.60}.")
        _check_size(len(tasks))
    return spec


def checked_specs(specs: Any) -> dict[str, dict[str, Any]]:
    """`checked_spec` for each named set."""
    if not isinstance(specs, Mapping):
        raise CurriculumError(f"Give each set a name, like {{wide: ...}}, not {specs!r:.60}.")
    checked = {}
    for name, spec in specs.items():
        if not re.fullmatch(r"[^\W\d_][\w-]{0,29}", str(name)) or name in (TARGET, EARLIER):
            raise CurriculumError(
                f"A set cannot be named {name!r}. Use up to 30 letters, digits, _ and -, starting "
                f"with a letter; {TARGET!r} and {EARLIER!r} are taken."
            )
        with located(name):
            checked[name] = checked_spec(spec)
            if name == MAP and "grid" not in checked[name]:
                raise CurriculumError("The set of this name is drawn as a map. Make it a grid.")
    return checked


def build_set(
    spec: Mapping[str, Any], parameters: Sequence[Parameter], targets: Sequence[Task], episodes: int
) -> TaskSet:
    """The set that a `checked_spec` describes. Unless it says otherwise, it shares ``episodes``."""
    if "held_out" in spec:
        tasks = unseen(spec["held_out"], parameters, targets)
    elif "grid" in spec:
        tasks = grid(spec["grid"], held_out(parameters))
    else:
        tasks = check_rows(held_out(parameters), spec["tasks"])
    each = spec.get("episodes") or share_out(tasks, episodes).episodes
    return TaskSet(tasks, each, "held_out" in spec, levels_of(targets))


def build_sets(
    specs: Mapping[str, Mapping[str, Any]],
    parameters: Sequence[Parameter],
    targets: Sequence[Task],
    episodes: int,
) -> dict[str, TaskSet]:
    """The set of the targets, and the described sets, for envs that are on the first target."""
    allowed = held_out(parameters)
    with located("A target"):
        targets = distinct([check_task(allowed, target) for target in targets])
    sets = {TARGET: target_set(targets if len(targets) > 1 else [{}], episodes)}
    for name, spec in specs.items():
        with located(f"The set {name!r}"):
            if not parameters and "held_out" not in spec:
                raise CurriculumError("The env has no task parameters. Add a CurriculumWrapper.")
            sets[name] = build_set(spec, parameters, sets[TARGET].tasks, episodes)
    return sets


def _check_size(count: int) -> None:
    if count > MAX_TASKS:
        raise CurriculumError(
            f"That makes {count:,} tasks, and the limit is {MAX_TASKS:,}. Take fewer values."
        )
