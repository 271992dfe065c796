"""Hand episodes on in the order in which they began, so that those heard are a fair sample.

The first episodes to end are the successes of a goal task, and the falls of a walker.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from curriculum_gym.core.parts import Episode

IDLE = -1
# An episode that outlasts this many of each env's is heard late, so that one with no end blocks
# nothing. At most one episode in this many can be so long, which bounds the bias.
_ROUNDS = 50
# Of more envs than this, a window sees only some, and neighbours are often alike.
_WIDE = 32
_GOLDEN = (math.sqrt(5) - 1) / 2


class StartOrder:
    """Holds each finished episode back until all that began before it have ended.

    Attributes:
        tickets: Each env's place in the order, or `IDLE` if it has no episode under way.
        issued: How many episodes have begun.
        passed: How many of those are no longer waited for.
        held: The finished episodes by their places, and None for those that were given up.

    >>> order = StartOrder(2)
    >>> order.begin([0, 1])
    >>> order.end([1], [Episode({}, 1.0)])
    []
    >>> [episode.total_reward for episode in order.end([0], [Episode({}, 0.0)])]
    [0.0, 1.0]
    """

    def __init__(self, n_envs: int, rounds: int = _ROUNDS) -> None:
        self.tickets = [IDLE] * n_envs
        self.issued = self.passed = 0
        self.held: dict[int, Episode | None] = {}
        self._longest = rounds * n_envs

    def begin(self, envs: Sequence[int]) -> None:
        """Note that these envs start an episode. Any that they were in is given up."""
        self.abandon(envs)
        if len(envs) > _WIDE:
            envs = np.take(envs, (np.add(envs, self.issued) * _GOLDEN % 1).argsort()).tolist()
        for ticket, env in enumerate(envs, self.issued):
            self.tickets[env] = ticket
        self.issued += len(envs)

    def abandon(self, envs: Iterable[int]) -> None:
        """Give up these envs' episodes under way."""
        given_up = [env for env in envs if self.tickets[env] != IDLE]
        for env in given_up:
            if self.tickets[env] >= self.passed:
                self.held[self.tickets[env]] = None
            self.tickets[env] = IDLE
        # When the batch is cut short, those that ended meanwhile are just the short ones.
        if 2 * len(given_up) >= len(self.tickets) and all(
            ticket == IDLE for ticket in self.tickets
        ):
            self.held, self.passed = {}, self.issued

    def end(self, envs: Iterable[int], episodes: Iterable[Episode]) -> list[Episode]:
        """Take these envs' finished episodes, and return all that are due to be heard."""
        due, held = [], self.held
        for env, episode in zip(envs, episodes, strict=True):
            ticket, self.tickets[env] = self.tickets[env], IDLE
            if ticket < self.passed:
                due.append(episode)
            else:
                held[ticket] = episode
        place, overdue = self.passed, self.issued - self._longest
        while place in held or place < overdue:
            if (found := held.pop(place, None)) is not None:
                due.append(found)
            place += 1
        self.passed = place
        return due
