"""A step's ``info``, as a dict that is quick to copy."""

from copy import deepcopy
from typing import Any

from curriculum_gym.core.raw_rewards import FORCES

_UNCHANGING = frozenset({bool, int, float, str})


class StepInfo(dict[str, Any]):
    """SB3 deep-copies every info at every step: most of the wrapper's cost on a cheap env."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        copied = StepInfo(self)  # Gymnasium's checks compare types too.
        for key, value in self.items():
            if type(value) not in _UNCHANGING:
                is_flat = key == FORCES or (key == "task" and type(value) is dict)
                copied[key] = value.copy() if is_flat else deepcopy(value, memo)
        return copied
