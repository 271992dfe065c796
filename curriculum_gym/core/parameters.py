"""Task parameters: what a curriculum may move, within which bounds, and when it takes effect."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from curriculum_gym.errors import CurriculumError, check_number, unknown

Task = dict[str, float]
Kind = Literal["reward", "dynamics", "temperature"]
Scale = Literal["linear", "log", "inverse"]


@dataclass(frozen=True)
class Parameter:
    """One named number of a task.

    Args:
        name: The key that tasks use.
        low: The smallest value allowed.
        high: The largest value allowed.
        default: The value until a task says otherwise.
        kind: A ``"reward"`` weight takes effect at the next step, ``"dynamics"`` at the next
            reset, and the agent's ``"temperature"`` at its next update.
        scale: The coordinate in which paths run straight: the value, its log or its inverse.
        integer: Whether the env takes whole numbers only. Paths are rounded to them.
        choices: What the values 0, 1, 2 and so on stand for. A task holds the index, and may be
            given a choice that is text, true or false as it is.
        ordered: False if no choice lies between two others, so that no path runs through them.
    """

    name: str
    low: float
    high: float
    default: float
    kind: Kind = "dynamics"
    scale: Scale = "linear"
    integer: bool = False
    choices: tuple[str | bool | float, ...] = ()
    ordered: bool = True

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise unknown(f"kind for {self.name}:", self.kind, get_args(Kind))
        if self.scale not in get_args(Scale):
            raise unknown(f"scale for {self.name}:", self.scale, get_args(Scale))
        if not self.low <= self.high:
            raise CurriculumError(
                f"The bounds of {self.name} are ({self.low}, {self.high}). Give (low, high)."
            )
        if self.scale != "linear" and self.low <= 0:
            raise CurriculumError(
                f"{self.name} has a {self.scale} scale, so its lower bound must be above 0."
            )
        object.__setattr__(self, "choices", tuple(map(_choice_name, self.choices)))
        is_index = self.integer and self.low >= 0 and self.high < len(self.choices)
        if (self.choices or not self.ordered) and not is_index:
            raise CurriculumError(
                f"Give {self.name} as {{'choices': [...], 'ordered': {self.ordered}}}, which "
                "makes it an integer from 0 to the last choice's index."
            )
        object.__setattr__(self, "default", self.check(self.default))

    def check(self, value: Any) -> float:
        """Return ``value`` as a plain number, if this parameter can take it."""
        is_usual = type(value) is (int if self.integer else float)
        if is_usual and self.low <= value <= self.high and math.isfinite(value):
            return value  # Every task of every mix comes through here, so this is kept quick.
        if isinstance(value, str) and self.choices:
            if value not in self.choices:
                raise unknown(f"choice of {self.name}:", value, self.choices)
            value = self.choices.index(value)
        elif isinstance(value, bool) and any(value is choice for choice in self.choices):
            value = [value is choice for choice in self.choices].index(True)
        number = check_number(self.name, value, self.low, self.high)
        if self.integer and not number.is_integer():
            raise CurriculumError(f"{self.name} takes whole numbers only, not {number:g}.")
        return int(number) if self.integer else number

    def to_coordinate(self, value: float) -> float:
        """Map a value to the coordinate in which paths run straight."""
        if self.scale == "linear":
            return value
        return math.log(value) if self.scale == "log" else 1 / value

    def between(self, start: float, end: float, fraction: float) -> float:
        """The value a ``fraction`` of the way from ``start`` to ``end``, exact at both ends.

        >>> round(Parameter("mass", 1, 100, 1, scale="log").between(1, 100, 0.5), 9)
        10.0
        """
        if fraction in (0, 1):
            return self.check(end if fraction else start)
        first, last = self.to_coordinate(start), self.to_coordinate(end)
        value = first + fraction * (last - first)
        if self.scale != "linear":
            value = math.exp(value) if self.scale == "log" else 1 / value
        value = min(max(value, min(start, end)), max(start, end))
        return round(value) if self.integer else float(value)


def _choice_name(choice: Any) -> str | float:
    # Parameters travel between processes, which an env's own objects may not.
    if isinstance(choice, str | int | float):
        return choice
    return getattr(choice, "__name__", None) or " ".join(str(choice).split())


# Paths run straight in β = 1/α, the coordinate whose force is the reward.
TEMPERATURE = Parameter("temperature", 1e-12, 1e12, 1.0, kind="temperature", scale="inverse")


SEED = "seed"


def held_out(parameters: Iterable[Parameter]) -> list[Parameter]:
    """The parameters as evaluation may set them: a level's seed can lie beyond training's."""
    return [
        dataclasses.replace(one, high=2**32 - 1) if one.name == SEED and one.integer else one
        for one in parameters
    ]


def check_task(parameters: Iterable[Parameter], task: Mapping[str, object]) -> Task:
    """Return a copy of ``task``, if every name is a parameter and every value is allowed."""
    if not isinstance(task, Mapping):
        raise CurriculumError(f"A task maps names to numbers, like {{'g': 9.8}}, not {task!r}.")
    by_name = {parameter.name: parameter for parameter in parameters}
    for name in task:
        if name not in by_name:
            raise unknown("parameter", name, by_name)
    return {name: by_name[name].check(value) for name, value in task.items()}


def number_or_name(name: str, value: Any) -> Any:
    """A finite number, or text, which `Parameter.check` will later look up among the choices."""
    return value if isinstance(value, str) else check_number(name, value)


def default_task(parameters: Iterable[Parameter]) -> Task:
    """The task with every parameter at its default."""
    return {parameter.name: parameter.default for parameter in parameters}


def weight_names(parameters: Iterable[Parameter]) -> tuple[str, ...]:
    """The reward weights, in the order of their forces."""
    return tuple(parameter.name for parameter in parameters if parameter.kind == "reward")


def format_task(task: Mapping[str, float], parameters: Iterable[Parameter] = ()) -> str:
    """A task as messages give it, like ``g=2, terrain=stairs``."""
    choices = {one.name: one.choices for one in parameters if one.choices}

    def shown(name: str, value: float | str) -> str:
        if name in choices and not isinstance(value, str):
            value = choices[name][round(value)]
        return str(value) if isinstance(value, str | bool) else f"{value:.4g}"

    return ", ".join(f"{name}={shown(name, value)}" for name, value in task.items())


def declare(name: str, spec: Any, nominal: float | None = None, **fields: Any) -> Parameter:
    """Build a parameter from ``(low, high)``, a mapping of its fields, or a `Parameter`.

    ``{"choices": [...]}`` takes the place of bounds. Unless the spec gives a default, it is
    ``nominal`` (for choices, an index) clipped to the bounds, or else ``low``.

    >>> declare("terrain", {"choices": ["flat", "stairs"], "ordered": False}).check("stairs")
    1
    """
    if isinstance(spec, Parameter):
        return dataclasses.replace(spec, name=name)
    if isinstance(spec, Sequence) and not isinstance(spec, str) and len(spec) == 2:
        spec = {"low": spec[0], "high": spec[1]}
    allowed = ["low", "high", "default", "kind", "scale", "integer", "choices"]
    is_choice = isinstance(spec, Mapping) and "choices" in spec
    if not is_choice and not (isinstance(spec, Mapping) and {"low", "high"} <= spec.keys()):
        raise CurriculumError(
            f"Give the bounds of {name} as (low, high) or {{'low': ..., 'high': ...}}, or else "
            f"{{'choices': [...]}}, not {spec!r}."
        )
    allowed = ["choices", "ordered", "default"] if is_choice else allowed
    for key in spec.keys() - set(allowed):
        raise unknown(f"setting of {name}:", key, allowed)
    if is_choice:
        spec = {**spec, "low": 0, "high": _count_choices(name, spec) - 1, "integer": True}
    low = check_number(f"The lower bound of {name}", spec["low"])
    high = check_number(f"The upper bound of {name}", spec["high"])
    default = low if nominal is None else min(max(nominal, low), high)
    return Parameter(name, **{"default": default, **fields, **spec, "low": low, "high": high})


def _count_choices(name: str, spec: Mapping[str, Any]) -> int:
    choices = spec["choices"]
    if not isinstance(choices, list | tuple | range) or not choices:
        raise CurriculumError(f"Give {name} as {{'choices': [...]}}, with at least one choice.")
    if not isinstance(spec.get("ordered", True), bool):
        raise CurriculumError(f"{name}'s ordered must be true or false, not {spec['ordered']!r}.")
    return len(choices)
