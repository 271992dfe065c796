"""The recent episodes, and when there are enough new ones to plan on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.pathfinder.clock import Clock
from curriculum_gym.teachers.pathfinder.cube import Cube

CAPACITY = 320
# The part of that which repeats of single targets may take, and the least for each of them.
_REPEATS, _FEWEST_REPEATS = 40, 8
# Episodes that make a first plan, and each later one, and the fewest that are worth keeping.
_FIRST, _LATER, _FEWEST = 64, 40, 16
# Shares of the run: the longest wait for those episodes, and the age at which one is stale.
_LONGEST_WAIT, _STALE = 0.02, 0.15
# However short episodes are, plans are this many timesteps apart, or this share of the run.
_SHORTEST_WAIT, _SMALLEST_WAIT = 1000, 1 / 400


class Memory(NamedTuple):
    """Episodes, oldest first.

    Attributes:
        points: Their tasks, ``[n, d]``.
        scores: Their returns, or their successes if the user said how to judge them, ``[n]``.
        times: The timesteps at which they were heard of, ``[n]``.
        successes: Whether the user's rule, or else the env, called them a success, ``[n]``.
        lengths: Their timesteps, ``[n]``.
        inside: Which targets each belongs to, ``[n, targets]``.
    """

    points: Array
    scores: Array
    times: Array
    successes: NDArray[np.bool_]
    lengths: Array
    inside: NDArray[np.bool_]

    @staticmethod
    def of(episodes: Sequence[Sequence[Any]], cube: Cube, targets: int) -> "Memory":
        """The memory of episodes that each give these attributes, with a task for a point."""
        tasks, scores, times, successes, lengths, inside = (
            [episode[column] for episode in episodes] for column in range(len(Memory._fields))
        )
        return Memory(
            cube.points(tasks),
            np.array(scores, dtype=float),
            np.array(times, dtype=float),
            np.array(successes, dtype=bool),
            np.array(lengths, dtype=float),
            np.array(inside, dtype=bool).reshape(len(tasks), targets),
        )

    def rows(self, chosen: NDArray[np.intp] | NDArray[np.bool_]) -> "Memory":
        """Only these episodes."""
        return Memory._make(column[chosen] for column in self)

    def without_repeats(self, singles: list[int], most: int) -> NDArray[np.intp]:
        """The rows, less all but the latest ``most`` on each of these single targets."""
        later = np.cumsum(self.inside[::-1, singles], axis=0)[::-1]
        return np.flatnonzero(~(self.inside[:, singles] & (later > most)).any(axis=1))

    def added(self, new: "Memory", singles: list[int], clock: Clock) -> "Memory":
        """The memory with these episodes, and without those of an agent that is long gone.

        Repeats of the targets numbered in ``singles`` would crowd out all else, so few are kept.
        """
        whole = Memory._make(map(np.concatenate, zip(self, new, strict=True)))
        kept = whole.without_repeats(
            singles, max(_REPEATS // max(len(singles), 1), _FEWEST_REPEATS)
        )
        recent = np.count_nonzero(whole.times[kept] > clock.now - _STALE * clock.span)
        return whole.rows(kept[-min(max(int(recent), _FEWEST), CAPACITY) :])


def is_due(clock: Clock, planned_at: int, heard: int, varied: int, width: int) -> bool:
    """Whether to plan, with ``heard`` new episodes of which ``varied`` were not repeats.

    In a batch ``width`` wide, a quarter of the episodes must also have been renewed.
    """
    waited, span = clock.now - planned_at, clock.span
    if waited >= _LONGEST_WAIT * span:
        return True
    if not planned_at:
        return heard >= _FIRST
    is_rested = waited >= max(_SHORTEST_WAIT, _SMALLEST_WAIT * span)
    return is_rested and heard >= max(_LATER, width / 4) and varied >= _FEWEST
