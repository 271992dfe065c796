"""What our teachers and Syllabus's are both timed on."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import gymnasium as gym
import numpy as np

STAGES, STEPS = 6, 64

# It takes the actions, [STEPS, envs], and yields after each step.
Rollout = Callable[[np.ndarray], Iterator[None]]


class Case(NamedTuple):
    """An env, an attribute for stages to move, and a return that random play sometimes reaches."""

    make: Callable[[], gym.Env]
    attribute: str
    span: tuple[float, float]
    min_return: float
