"""Training on a target itself: whether it pays, how many steps it gets, and whether it is done."""

from typing import NamedTuple

import numpy as np

from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.pathfinder.clock import Clock
from curriculum_gym.teachers.pathfinder.memory import Memory
from curriculum_gym.teachers.pathfinder.outcomes import Standard

# The target's share of the steps: at least, and in a wide batch at first.
LEAST, EVEN = 0.05, 0.5
# The most: before other tasks have been compared with it, then until arrival, and after that.
TRUSTING, _HOPEFUL, MOST = 0.8, 0.6, 0.9
# Shares of the run: the time between changes of that share, and over which a trend is measured.
_PERIOD, _WINDOW = 0.02, 0.12
# The change in its log-odds in each period: when the target pays, does not, and may yet.
_RISE, _FALL, _DOUBT = 1.0, -2.0, -0.3
_MOST_PERIODS = 3
# Episodes kept from each period, so that a trend rests on the same evidence at any width, and the
# fewest that show anything.
_SAMPLE, _FEWEST = 16, 4
# Standard deviations of the scores: settled, as a share of all that they have gained, and narrow
# and wide, as shares of the range of all tasks' scores.
_SETTLED, _NARROW, _WIDE = 0.6, 0.02, 0.2
# The share of the latest episodes that must succeed.
_REACHED = 0.5
# Where nothing says what success is: the share of the way from the first returns to the best.
_BAR, _SPARSE_BAR = 0.5, 0.1
# A reward is sparse if this share of the first episodes have the same, lowest return.
_SPARSE = 0.75


class Trial(NamedTuple):
    """How one target has gone. For a range, that means its weakest part.

    Attributes:
        scores: A sample of its recent episodes' scores, ``[n]``.
        times: When they were heard of, ``[n]``.
        first: The level of its first scores, once there are some.
        is_sparse: Whether nearly all of those were the same.
        share: The share of its steps that go to the target itself. The rest look for a way there.
        judged_at: The timestep at which that last changed.
        rate: The share of its latest episodes that succeeded.
        mean_share: The mean of ``share`` while it was not reached, or 1 if it was at once.
    """

    scores: Array = np.empty(0)
    times: Array = np.empty(0)
    first: float | None = None
    is_sparse: bool = False
    share: float = EVEN
    judged_at: int = 0
    rate: float = 0.0
    mean_share: float = EVEN

    @staticmethod
    def opening(width: int) -> "Trial":
        """The trial of a target that has yet to be tried, in a batch this wide.

        A few envs can change course after any episode, so they try the target first. A wide batch
        commits many steps before it hears of any, so it spreads its bets.

        >>> Trial.opening(1).share, Trial.opening(8).share
        (0.8, 0.5)
        """
        return Trial(share=min(max(_FEWEST / width, EVEN), TRUSTING))

    @property
    def is_reached(self) -> bool:
        """Whether the agent succeeds on it at least half of the time."""
        return self.rate >= _REACHED

    def success_bar(self, standard: Standard | None) -> float:
        """The return that counts as a success, where neither the user nor the env says.

        It is halfway from the target's first returns to the best on any task. Where the reward is
        sparse, any clear rise means that the agent has found it.
        """
        if self.first is None or standard is None or standard.lowest == standard.highest:
            return np.inf
        way = _SPARSE_BAR if self.is_sparse else _BAR
        return self.first + way * (standard.highest - self.first)

    def opened(self, scores: Array) -> "Trial":
        """The trial with the level of its first scores, if these are they."""
        if self.first is not None or len(scores) < _FEWEST:
            return self
        is_sparse = bool(np.mean(scores == scores.min()) >= _SPARSE)
        first = float(scores.min() if is_sparse else scores.mean())
        return self._replace(first=first, is_sparse=is_sparse)

    def judged(
        self, episodes: Memory, scale: float, is_known: bool, has_arrived: bool, clock: Clock
    ) -> "Trial":
        """The trial with its share moved by what these episodes show, if a period has passed.

        ``scale`` is the range of all tasks' scores, which ``is_known`` once enough were compared.
        """
        waited = clock.now - self.judged_at
        periods = waited / (_PERIOD * clock.span)
        if periods < 1 and self.judged_at:
            return self
        new = np.flatnonzero(episodes.times > self.judged_at)
        new = new[np.linspace(0, len(new) - 1, min(len(new), _SAMPLE)).astype(int)]
        times = np.r_[self.times, episodes.times[new]]
        kept = max(int(np.sum(times > clock.now - _WINDOW * clock.span)), 2 * _SAMPLE)
        scores = np.r_[self.scores, episodes.scores[new]]
        trial = self._replace(scores=scores[-kept:], times=times[-kept:], judged_at=clock.now)

        change = _RISE if has_arrived else trial.trend(scale, is_known)
        times_over = np.clip(periods, 1, _MOST_PERIODS)
        if change == _DOUBT:  # A few episodes seldom show progress, even where there is some.
            times_over = min(times_over, len(new) / _SAMPLE)
        odds = self.share / (1 - self.share) * np.exp(change * times_over)
        most = MOST if has_arrived else _HOPEFUL if is_known else TRUSTING
        share = float(np.clip(odds / (1 + odds), LEAST, most))
        weight = 0.0 if self.is_reached else waited / max(clock.now, 1)
        mean_share = self.mean_share + weight * (self.share - self.mean_share)
        is_instant = self.is_reached and not self.judged_at and periods <= _MOST_PERIODS
        return trial._replace(share=share, mean_share=1.0 if is_instant else mean_share)

    def trend(self, scale: float, is_known: bool) -> float:
        """The change in the log-odds of its share that its scores call for.

        Learning raises the scores and keeps them spread. An agent that settles for a poor optimum,
        such as standing still to save fuel, raises them too, but its episodes come to end alike.
        """
        if self.first is None or len(self.scores) < _FEWEST:
            return 0.0
        early, late = np.array_split(self.scores, 2)
        latest = self.scores[-np.clip(len(late), 2 * _FEWEST, _SAMPLE) :]
        gain = latest.mean() - self.first if is_known else 0.0
        if latest.std() <= max(_SETTLED * gain, _NARROW * scale):
            return _FALL
        if is_known and latest.std() >= _WIDE * scale:
            return _RISE
        if self.times[0] == self.times[-1]:
            return 0.0
        error = np.sqrt(early.var() / len(early) + late.var() / len(late))
        return _RISE if late.mean() - early.mean() > error else _DOUBT
