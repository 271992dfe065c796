"""Samplers: how episodes are spread over the tasks reached so far.

The curriculum numbers the tasks on its path from the start, and `Episode.spot` is that index. A
sampler is asked for the probabilities of the first ``count``, of which the last is the frontier.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curriculum_gym.core.parts import Draws, Feedback, Part, Setting
from curriculum_gym.core.paths import MAX_STOPS
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.errors import check_count, check_number

Probabilities = NDArray[np.float64]

USUAL_BINS = 21
_WINDOW, _TRIES, _REST = Draws(32), Draws(8), Draws(200)
# Under a wide batch, a task is on trial for about two rounds of episodes, so it rests for more.
_ROUNDS_OF_REST = 8


def learnability(successes: ArrayLike, tries: ArrayLike) -> Probabilities:
    """p(1 − p) for the success rates p = successes / tries, all ``[L]``, and 0 if untried.

    It is highest for a task that is solved half the time (Rutherford et al., arXiv 2408.15099).

    >>> learnability([0, 1, 2, 0], [4, 4, 4, 0])
    array([0.    , 0.1875, 0.25  , 0.    ])
    """
    rates = np.divide(successes, np.maximum(tries, 1))
    return rates * (1 - rates)


class Sampler(Part):
    """Spreads episodes over the tasks reached so far, in proportion to their `scores`.

    Args:
        frontier: A share of episodes kept for the frontier, so that gates have evidence.
        bins: The number of tasks on a continuous path. Stages and task lists bring their own.

    Attributes:
        setting: The run, from just before `prepare`.
    """

    setting = Setting(())

    def __init__(self, *, frontier: float = 0.0, bins: int = USUAL_BINS) -> None:
        self.frontier = check_number("frontier", frontier, 0, 1)
        self.bins = check_count("bins", bins, low=2, most=MAX_STOPS)

    def prepare(self, spots: int) -> None:
        """Start afresh on a path with this many tasks."""

    def scores(self, count: int) -> Probabilities:
        """A score of 0 or more for each of the first ``count`` tasks."""
        raise NotImplementedError

    def probabilities(self, count: int) -> Probabilities:
        """The chance of each of the first ``count`` tasks."""
        scores = self.scores(count)
        shares = scores / scores.sum() if scores.sum() > 0 else np.full(count, 1 / count)
        shares = (1 - self.frontier) * shares
        shares[-1] += self.frontier
        return shares


class Uniform(Sampler):
    """Every task reached so far is as likely as any other.

    Args:
        frontier: A share of episodes kept for the frontier, so that gates have evidence.
        bins: The number of tasks on a continuous path.
    """

    def scores(self, count: int) -> Probabilities:
        return np.ones(count)


class Rehearse(Sampler):
    """The frontier, except for a share of episodes spread evenly over earlier tasks.

    Args:
        share: The share of episodes that rehearse.
        bins: The number of tasks on a continuous path.

    >>> Rehearse(0.25).probabilities(3)
    array([0.125, 0.125, 0.75 ])
    """

    def __init__(self, share: float = 0.2, *, bins: int = USUAL_BINS) -> None:
        super().__init__(frontier=1 - check_number("share", share, 0, 1), bins=bins)

    def scores(self, count: int) -> Probabilities:
        return np.append(np.ones(count - 1), 0.0)


class _Adaptive(Sampler):
    """A sampler that keeps each task's latest results."""

    def __init__(self, window: int, explore: float, frontier: float, bins: int) -> None:
        super().__init__(frontier=frontier, bins=bins)
        self.window = check_count("window", window, low=2)
        self.explore = check_number("explore", explore, 0, 1)
        self.results: list[list[float]] = []

    def prepare(self, spots: int) -> None:
        self.results = [[] for _ in range(spots)]
        self._window = self.setting.episodes(self.window)

    def _remember(self, index: int, result: float) -> None:
        self.results[index].append(result)
        del self.results[index][: -self._window]

    def _with_exploration(self, scores: Probabilities, allowed: Probabilities) -> Probabilities:
        """Mix in an even share, or a task whose score fell to 0 would never be seen again."""
        scores = scores * allowed
        if scores.sum() == 0:
            return allowed
        return (1 - self.explore) * scores / scores.sum() + self.explore * allowed / allowed.sum()


class Learnability(_Adaptive):
    """Favours tasks with middling success: the score is p(1 − p), for a success rate p.

    A task with no success in its last ``tries`` episodes is held back, and tried afresh later.

    Args:
        min_return: An episode succeeds if its return is at least this. By default, the env's
            ``info["is_success"]`` decides.
        success: Another key of an episode's last ``info``, or a function of the `Episode`.
        window: The episodes that each task's rate is taken over.
        tries: The failures in a row that get a task held back.
        rest: How long it is held back, in episodes of other tasks. By default 200, or 8 for
            each env.
        explore: The share of episodes spread evenly over the tasks that are not held back.
        frontier: A share of episodes kept for the frontier, even while it is held back.
        bins: The number of tasks on a continuous path.
    """

    state = ("results", "resting_until", "episodes")

    def __init__(
        self,
        *,
        min_return: float | None = None,
        success: Success | None = None,
        window: int = _WINDOW,
        tries: int = _TRIES,
        rest: int = _REST,
        explore: float = 0.1,
        frontier: float = 0.0,
        bins: int = USUAL_BINS,
    ) -> None:
        self.tries = check_count("tries", tries)
        super().__init__(max(check_count("window", window), self.tries), explore, frontier, bins)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)
        self.rest = check_count("rest", rest)
        self.resting_until: list[int] = []
        self.episodes = 0

    def prepare(self, spots: int) -> None:
        super().prepare(spots)
        self.resting_until = [0] * spots
        self._failures = [0.0] * self.setting.episodes(self.tries)
        self._window = max(self._window, len(self._failures))
        self._rest = self.setting.episodes(self.rest)
        if isinstance(self.rest, Draws):
            self._rest = max(self._rest, _ROUNDS_OF_REST * self.setting.n_envs)

    def observe(self, feedback: Feedback) -> None:
        for episode in feedback.episodes:
            self.episodes += 1
            index, succeeded = episode.spot, episode.succeeded(self.min_return, self.success)
            if succeeded:
                self.resting_until[index] = 0
            elif self.resting_until[index] > self.episodes:
                continue  # It began before the task was held back.
            self._remember(index, float(succeeded))
            if self.results[index][-len(self._failures) :] == self._failures:
                self.results[index] = []
                self.resting_until[index] = self.episodes + self._rest

    def scores(self, count: int) -> Probabilities:
        # Half a success in one more try: an untried task scores highest, a mastered one near 0.
        results = self.results[:count]
        found = learnability([sum(r) + 0.5 for r in results], [len(r) + 1 for r in results])
        allowed = np.array(self.resting_until[:count]) <= self.episodes
        return self._with_exploration(found, allowed.astype(float))

    def logs(self) -> dict[str, float]:
        return {"held_back": sum(until > self.episodes for until in self.resting_until)}


class LearningProgress(_Adaptive):
    """Favours tasks whose return is changing, up (being learnt) or down (being forgotten).

    The score is the absolute difference in mean return between the newer and the older half of
    a task's latest episodes. A task with too few episodes gets the best score.

    Args:
        window: The episodes kept for each task.
        explore: The share of episodes spread evenly.
        frontier: A share of episodes kept for the frontier, so that gates have evidence.
        bins: The number of tasks on a continuous path.
    """

    state = ("results",)

    def __init__(
        self,
        *,
        window: int = _WINDOW,
        explore: float = 0.1,
        frontier: float = 0.0,
        bins: int = USUAL_BINS,
    ) -> None:
        super().__init__(window, explore, frontier, bins)

    def observe(self, feedback: Feedback) -> None:
        for episode in feedback.episodes:
            self._remember(episode.spot, episode.total_reward)

    def scores(self, count: int) -> Probabilities:
        changes = np.zeros(count)
        untried = np.array([len(r) < min(4, self._window) for r in self.results[:count]])
        for index in np.flatnonzero(~untried):
            returns = self.results[index]
            half = len(returns) // 2
            changes[index] = abs(sum(returns[-half:]) - sum(returns[:half])) / half
        changes[untried] = changes.max() or 1.0
        return self._with_exploration(changes, np.ones(count))
