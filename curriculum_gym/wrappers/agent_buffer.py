"""See that an SB3 agent's replay buffer suits reward weights which no callback tells it of.

An env is never given its agent. But SB3 resets the env as ``learn`` begins, so the agent is then
among its callers.
"""

import inspect
import math
import traceback
from collections.abc import Set as AbstractSet
from typing import Any

from curriculum_gym.core.parameters import Task
from curriculum_gym.errors import CurriculumError

_LEARNER = ("stable_baselines3.common.base_class", "_setup_learn")
_WORKER = ("stable_baselines3.common.vec_env.subproc_vec_env", "_worker")


def meet_buffer(task: Task, moved: AbstractSet[str], observed: AbstractSet[str]) -> Task:
    """Return the task for a reset's info, once the buffer of any agent that called is in order.

    Args:
        task: The task in force.
        moved: The reward weights that the env's own teachers move.
        observed: Those that the agent observes, so that each stored step must keep its own.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if caller == _WORKER:
            return _ForTheLearner(task, moved, observed)
        if caller == _LEARNER:
            _check(getattr(frame.f_locals["self"], "replay_buffer", None), moved, observed)
            break
    return task


def _check(buffer: Any, moved: AbstractSet[str], observed: AbstractSet[str]) -> None:
    if hasattr(buffer, "reward_table"):
        buffer.reward_table.follow(dict.fromkeys(observed, (-math.inf, math.inf)))
    elif buffer is not None and moved - observed:
        raise CurriculumError(
            f"The env's own curriculum moves the reward weight {min(moved - observed)}, and the "
            f"agent's {type(buffer).__name__} would go on replaying the old rewards. Give the "
            "curriculum to CurriculumCallback instead, or use replay_buffer_class=RelabelBuffer."
        )


class _ForTheLearner(dict[str, float]):
    """A task that calls `meet_buffer` as it is unpickled, in the process that has the agent."""

    def __init__(self, task: Task, *weights: AbstractSet[str]) -> None:
        super().__init__(task)
        self._weights = weights

    def __reduce__(self) -> tuple[Any, ...]:
        return meet_buffer, (dict(self), *self._weights)
