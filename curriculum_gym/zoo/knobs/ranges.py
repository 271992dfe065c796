"""Choose the values that a knob may take, and make sure that the env takes them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.config.pairs import spell_values
from curriculum_gym.zoo.knobs.candidates import DECLARED, Knob
from curriculum_gym.zoo.knobs.trials import Trials

# By how much a range reaches beyond the values in it: the most that the env takes.
_MARGINS = (2, 1.5, 1.25, 1.1)
_MOST_TRIED, _STEPS = 8, 10


def completed(trials: Trials, knob: Knob, values: Any, target: Any) -> tuple[Any, Any]:
    """The knob's range or choices, and its target, with what was left out filled in."""
    name, own, is_own = knob.name, knob.value, target is None
    if isinstance(target, list) and not all(isinstance(one, str) for one in target):
        raise CurriculumError(
            "A target is one value, a range, or names of choices, with decimal points: "
            f"--target {name}=0.5, or --target {name}=0.5:2."
        )
    if values is not None and not isinstance(values, tuple | list):
        raise CurriculumError(f"--knob takes a range or choices, like {name}=0.5:2 or {name}=a,b.")
    if any(isinstance(span, tuple) and span[0] >= span[1] for span in (values, target)):
        raise CurriculumError(f"A range has its lower end first, like {name}=0.5:2.")
    target = own if is_own else target
    ends = as_list(target)
    if knob.kind == DECLARED:
        return _of_declared(trials.declared[name], values, ends), target
    if is_number(own) and not isinstance(values, list) and not all(map(is_number, ends)):
        raise CurriculumError(f"It holds a number, and the target {target!r} is none.")
    if values is None and not is_number(own):
        values = [False, True] if isinstance(own, bool) else list(dict.fromkeys([own, *ends]))
    if isinstance(values, list):
        is_inside = all(end in values for end in ends)
        if len(set(map(repr, values))) < max(2, len(values)):
            raise CurriculumError(f"Give two choices or more, each once, like --knob {name}=a,b.")
    else:
        if not is_number(own):
            raise CurriculumError(f"It is no number. List its choices, like --knob {name}=a,b.")
        kind = int if all(type(one) is int for one in [own, *ends, *(values or ())]) else float
        ends = [kind(end) for end in ends]
        values = tuple(map(kind, values or range_around(trials, knob, ends)))
        target = tuple(ends) if len(ends) > 1 else ends[0]
        is_inside = values[0] <= ends[0] and ends[-1] <= values[1]
    if not is_inside:
        whose = "The env's own value" if is_own else "The target"
        raise CurriculumError(
            f"{whose}, {spell_values(target)}, is outside --knob {name}={spell_values(values)}. "
            "Widen that, or give a --target inside it."
        )
    return values, target


def range_around(trials: Trials, knob: Knob, targets: Sequence[float]) -> tuple[float, float]:
    """A range that holds the targets, and half or twice the env's own value if the env allows.

    Easier tasks are expected on the side of the env's own value, so the range goes beyond the
    targets on their far side only if they hold that value. Two kinds of value break an env only
    once an agent is good, which no random rollout shows. So a count is not raised, and what may
    be a chance stays at most 1.
    """
    if knob.kind == DECLARED:
        return trials.declared[knob.name].low, trials.declared[knob.name].high
    is_whole = all(type(value) is int for value in [knob.value, *targets])
    own = knob.value if is_whole else float(knob.value)
    low, high = min(own, *targets), max(own, *targets)
    if low == high == 0:
        return (0, 1) if is_whole else (0.0, 1.0)
    lows = [low / margin if low > 0 else low * margin for margin in _MARGINS]
    highs = [high * margin if high > 0 else high / margin for margin in _MARGINS]
    if is_whole:
        lows = [round(value) or low for value in lows]
        highs = [] if lows[0] < high else [high + 1]
    elif 0 <= knob.value < 1 and high <= 1 and knob.kind in ("attributes", "kwargs"):
        highs = [min(value, 1.0) for value in highs]
    lows, highs = ([] if own > max(targets) else lows), ([] if own < min(targets) else highs)
    return _first_taken(trials, knob, lows, low), _first_taken(trials, knob, highs, high)


def check_values(trials: Trials, knob: Knob, values: tuple[float, float] | list[Any]) -> None:
    """Refuse a range or a list of choices, if the env fails at one of a few of its values."""
    tried = list(values)
    is_counted = isinstance(values, tuple) and all(type(end) is int for end in values)
    if is_counted:
        low, high = values
        # An env may take only odd sizes, so a neighbour of each end is among those tried.
        inner = {*np.linspace(low, high, _MOST_TRIED).round().astype(int).tolist(), low + 1}
        tried += sorted(value for value in inner if low < value < high)
    for value in tried:
        try:
            trials.acts(knob, value, _STEPS)
        except CurriculumError as error:
            cure = f", or list them, like --knob {knob.name}=5,7,9" if is_counted else ""
            raise CurriculumError(f"{error} Keep to values that it takes{cure}.") from None


def as_list(values: Any) -> list[Any]:
    """The ends of a range, the choices, or the one value."""
    return list(values) if isinstance(values, tuple | list) else [values]


def is_number(value: Any) -> bool:
    """Whether ``value`` is a number and no flag."""
    return type(value) in (int, float)


def _of_declared(parameter: Parameter, values: Any, ends: list[Any]) -> Any:
    """The env's own bounds hold, and Pathfinder checks the target against narrower ones."""
    if isinstance(values, list):
        raise CurriculumError("The env declares its values. Leave out --knob, or give a range.")
    for end in ends:
        parameter.check(end)
    return tuple(map(parameter.check, values or (parameter.low, parameter.high)))


def _first_taken(trials: Trials, knob: Knob, values: Sequence[float], fallback: float) -> float:
    for value in values:
        rounded = value if isinstance(value, int) else float(f"{value:.3g}")
        with suppress(CurriculumError):
            trials.acts(knob, rounded, _STEPS)
            return rounded
    return fallback
