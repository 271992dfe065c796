"""The teacher that shares a batch out among families of prompts."""

from collections.abc import Sequence

import numpy as np

from curriculum_gym.core.parts import Feedback, Setting
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import check_number, check_positive
from curriculum_gym.language.groups import by_group, is_tied

FAMILY = "family"
# A family's score is a mean over about so many of its latest groups, at any width of batch.
_MEMORY = 64


def mean_advantage(rewards: Sequence[float]) -> float:
    """The mean of |r − mean| / std over a group: 0 if it is tied, and at most 1.

    For rewards of 0 and 1 with a pass rate of p, it is 2 √(p (1 − p)).

    >>> mean_advantage([0, 0, 1, 1]), mean_advantage([5, 5])
    (1.0, 0.0)
    """
    if is_tied(rewards):
        return 0.0
    return float(np.abs(np.subtract(rewards, np.mean(rewards))).mean() / np.std(rewards))


class FamilyShares(Teacher):
    """Gives families shares in proportion to their `mean_advantage`, as SEC (arXiv 2505.14970).

    Args:
        floor: The part of the prompts that is spread evenly, whatever the scores.
    """

    names = (FAMILY,)
    state = ("scores", "groups")

    def __init__(self, floor: float) -> None:
        self.floor = check_number("floor", check_positive("floor", floor), 0, 1)

    def prepare(self, setting: Setting) -> None:
        """Start with even shares, as if each family had given four groups of middling use."""
        count = len(setting.parameters[0].choices)
        self.targets = [{FAMILY: index} for index in range(count)]
        super().prepare(setting)
        self.scores, self.groups = [0.5] * count, [4] * count

    def update(self, feedback: Feedback) -> None:
        """Move each family's score toward those of its groups."""
        for group in by_group(feedback.episodes):
            index = int(group[0].task[FAMILY])
            self.groups[index] = min(self.groups[index] + 1, _MEMORY)
            score = mean_advantage([episode.total_reward for episode in group])
            self.scores[index] += (score - self.scores[index]) / self.groups[index]

    def mix(self) -> Mix:
        """Each family, with its share."""
        scores = np.add(self.scores, 1e-3)  # Where none teaches, the shares are even.
        shares = self.floor / len(scores) + (1 - self.floor) * scores / scores.sum()
        return Mix(list(self.targets), shares.tolist())
