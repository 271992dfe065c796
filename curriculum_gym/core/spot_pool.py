"""Keep a sampler's mix bounded, however many tasks its path has."""

import math
from collections.abc import Callable

import numpy as np

from curriculum_gym.core.parts import MAX_MIX, Feedback, Part
from curriculum_gym.core.samplers import Probabilities

_EPISODES_PER_POOL = 100
# Multiples of this spread over [0, 1) more evenly than random numbers do.
_GOLDEN = (math.sqrt(5) - 1) / 2


def systematic_sample(chances: Probabilities, size: int, offset: float) -> dict[int, float]:
    """At most ``size`` indices with new chances, which equal the old on average over ``offset``.

    >>> systematic_sample(np.array([0.5, 0.125, 0.125, 0.125, 0.125]), size=4, offset=0.1)
    {0: 0.5, 1: 0.25, 3: 0.25}
    """
    bounds = np.cumsum(chances)
    drawn = np.searchsorted(bounds, (offset + np.arange(size)) / size * bounds[-1], side="right")
    indices, counts = np.unique(drawn.clip(max=len(chances) - 1), return_counts=True)
    return dict(zip(indices.tolist(), (counts / size * bounds[-1]).tolist(), strict=True))


class SpotPool(Part):
    """A sample of the spots behind the frontier, drawn anew as episodes end.

    Attributes:
        spots: The sampled spots, without the frontier.
        chances: The chance of each, and then the frontier's.
    """

    state = ("spots", "chances", "count", "episodes", "rounds")

    def __init__(self) -> None:
        self.spots: list[int] = []
        self.chances: list[float] = []
        self.count = self.episodes = self.rounds = 0

    def observe(self, feedback: Feedback) -> None:
        self.episodes += len(feedback.episodes)

    def refresh(self, count: int, probabilities: Callable[[int], Probabilities]) -> None:
        """Draw again if the sample is stale. ``count`` spots have been reached."""
        if count <= MAX_MIX or (count == self.count and self.episodes < _EPISODES_PER_POOL):
            return
        chances = probabilities(count)
        self.count, self.episodes, self.rounds = count, 0, self.rounds + 1
        sample = systematic_sample(chances[:-1], MAX_MIX - 1, self.rounds * _GOLDEN % 1)
        self.spots, self.chances = [*sample], [*sample.values(), float(chances[-1])]
