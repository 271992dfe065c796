"""Try every knob of an env, and pick one to start with."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.config.pairs import Values
from curriculum_gym.zoo.knobs.candidates import DECLARED, Knob
from curriculum_gym.zoo.knobs.ranges import check_values, range_around
from curriculum_gym.zoo.knobs.trials import Trials

_DISPLAY = re.compile(r"render|screen|camera|tile_size|highlight|show_|^config\.scaling$|^isopen$")
_MUJOCO_DISPLAY = re.compile(r"width$|height$|max_geom$|observation_structure\.")
# Names that tend to mean difficulty, the likeliest first. They only choose the example.
_LIKELY = ("power|force|density", "size|length|count", "gravity|mass|^g$")


class Finding(NamedTuple):
    """Whether a knob had an effect and, if not, the flag under which it had one."""

    knob: Knob
    effect: bool
    needs: str | None = None


def survey(trials: Trials) -> Iterator[Finding]:
    """A finding for each knob that the env lets move. Settings of the display are left out."""
    is_mujoco = any(ways[0].kind == "physics" for ways in trials.knobs.values())
    for name, ways in trials.knobs.items():
        is_display = _DISPLAY.search(name) or (is_mujoco and _MUJOCO_DISPLAY.match(name))
        values = _other_values(trials, ways[0])
        if not values or (is_display and name not in trials.declared):
            continue
        with suppress(CurriculumError):
            knob, effect = trials.effect(ways, values, most=1 if trials.is_slow else 3)
            flag = None if effect else trials.switch_for(ways[:1], values[:1])
            yield Finding(knob, effect, flag.name if flag else None)


def example(trials: Trials, findings: Sequence[Finding]) -> tuple[str, Values, Values]:
    """A knob that had an effect, values of it that the env takes, and a target among them."""

    def rank(knob: Knob) -> tuple[bool, list[bool]]:
        return knob.kind != DECLARED, [not re.search(words, knob.name, re.I) for words in _LIKELY]

    knobs = sorted((one.knob for one in findings if one.effect), key=rank)
    for knob in knobs:
        with suppress(CurriculumError):
            if not isinstance(knob.value, bool):
                low, high = range_around(trials, knob, [knob.value])
                check_values(trials, knob, (low, high))
                if high - low > (1 if isinstance(knob.value, int) else 0):
                    return knob.name, (low, high), knob.value
    for knob in knobs:
        if knob.value is False and trials.knobs[knob.name][-1].kind == "kwargs":
            return knob.name, [False, True], True
    return "action_delay", (0, 3), 3


def _other_values(trials: Trials, knob: Knob) -> list[Any]:
    """Values to try, the drastic first: a goal may have to come near to be met."""
    own = knob.value
    if isinstance(own, bool):
        return [not own]
    if knob.kind == DECLARED:
        values = [trials.declared[knob.name].low, trials.declared[knob.name].high]
    elif isinstance(own, int):
        values = [own // 10 or 1, own // 2 or 2, 2 * own, own + 2]
    else:
        values = [own / 10, own * 2, -own, own * 0.8] if own else [0.5, -0.5]
    return [value for value in dict.fromkeys(values) if value != own and math.isfinite(value)]
