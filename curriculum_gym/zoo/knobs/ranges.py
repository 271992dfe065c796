"""Choose the values that a knob may take, and make sure that the env takes them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.listing import Knob
from curriculum_gym.zoo.knobs.candidates import DECLARED
from curriculum_gym.zoo.knobs.trials import Trials

# By how much a range reaches beyond the values in it: the most that the env takes.
_MARGINS = (2, 1.5, 1.25, 1.1)
_MOST_TRIED, _STEPS = 8, 10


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
        # An env may take only odd sizes, so a neighbour of each end is among those tried.
        inner = {*np.linspace(*values, _MOST_TRIED).round().astype(int).tolist(), values[0] + 1}
        tried += sorted(value for value in inner if values[0] < value < values[1])
    for value in tried:
        try:
            trials.acts(knob, value, _STEPS)
        except CurriculumError as error:
            cure = f", or list them, like --knob {knob.name}=5,7,9" if is_counted else ""
            raise CurriculumError(f"{error} Keep to values that it takes{cure}.") from None


def _first_taken(trials: Trials, knob: Knob, values: Sequence[float], fallback: float) -> float:
    for value in values:
        rounded = value if isinstance(value, int) else float(f"{value:.3g}")
        with suppress(CurriculumError):
            trials.acts(knob, rounded, _STEPS)
            return rounded
    return fallback
