"""ALP-GMM (Portelas et al., arXiv 1910.07224): train where the return changes fastest."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import Episode
from curriculum_gym.errors import check_count, check_number
from curriculum_gym.teachers.box import Points
from curriculum_gym.teachers.box_teacher import BoxTeacher, Targets

# The episodes among which a task's nearest earlier one is sought.
_MEMORY = 4000


def absolute_progress(points: Points, returns: NDArray[Any], count: int) -> NDArray[Any]:
    """|rᵢ − rⱼ| for each of the last ``count`` episodes i, where j is its nearest earlier task.

    ``points`` ``[n, d]`` and ``returns`` ``[n]`` are in order of time. Of equally near tasks, the
    latest counts. The first episode of all has no progress.

    >>> absolute_progress(np.array([[0.0], [1], [0.1], [0.9]]), np.array([1.0, 5, 2, 8]), 2)
    array([1., 3.])
    """
    from scipy.spatial.distance import cdist

    rows, newest_first = np.arange(len(points))[-count:], np.arange(len(points))[::-1]
    distances = cdist(points[rows], points[newest_first], "sqeuclidean")
    distances[newest_first >= rows[:, None]] = np.inf
    nearest = newest_first[distances.argmin(axis=1)]
    return np.where(rows > 0, np.abs(returns[rows] - returns[nearest]), 0.0)


def fit_mixture(data: Points, most: int, seed: int) -> tuple[Points, Points]:
    """The means ``[k, d]`` and covariances ``[k, d, d]`` of a mixture of Gaussians on ``[n, d]``.

    Of the mixtures with 2 to ``most`` components, it has the lowest Akaike information criterion.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A rough fit serves to draw from.
        mixtures = [
            GaussianMixture(count, tol=0.01, random_state=seed).fit(data)
            for count in range(2, min(most, len(data)) + 1)
        ]
    best = min(mixtures, key=lambda mixture: mixture.aic(data))
    return best.means_, best.covariances_


class ALPGMM(BoxTeacher):
    """Draws tasks from the parts of a box where returns change most, up or down.

    An episode's absolute learning progress (ALP) is how far its return is from that of the
    nearest earlier task. A Gaussian mixture (GMM) is fitted to the latest tasks and their
    progress, and each Gaussian is drawn from in proportion to its mean progress.

    Args:
        bounds: Ranges by name, for names that cannot be keywords.
        target: The task or tasks on which agents are scored, by default a spread over the box.
            It does not steer. A parameter that only the target names takes the env's bounds.
        every: The episodes between fits, and in each fit. The first ones are drawn evenly.
        explore: The share of tasks that is always drawn evenly.
        components: The most Gaussians in a mixture.
        **ranges: ``name=(low, high)``.
    """

    state = (*BoxTeacher.state, "news", "points", "returns", "means", "covariances", "progress")

    def __init__(
        self,
        bounds: Mapping[str, Sequence[float]] | None = None,
        *,
        target: Targets | None = None,
        every: int = 250,
        explore: float = 0.2,
        components: int = 10,
        **ranges: Sequence[float],
    ) -> None:
        super().__init__(target, bounds, ranges)
        self.every = check_count("every", every, low=2, most=_MEMORY // 2)
        self.explore = check_number("explore", explore, 0, 1)
        self.components = check_count("components", components, low=2)

    def logs(self) -> dict[str, float]:
        """The mean progress of the episodes in the last fit, and its number of Gaussians."""
        return {"learning_progress": self.progress, "components": len(self.means)}

    def forget(self) -> None:
        size = len(self.names)
        self.news: list[tuple[Task, float]] = []
        self.points, self.returns = np.zeros((0, size)), np.zeros(0)
        self.means, self.covariances = np.zeros((0, size + 1)), np.zeros((0, size + 1, size + 1))
        self.progress = 0.0

    def hear(self, episode: Episode) -> None:
        self.news.append((dict(episode.task), episode.total_reward))

    def learn(self) -> None:
        tasks, returns = zip(*self.news, strict=True)
        self.news = []
        self.points = np.concatenate([self.points, self.box.points(tasks)])[-_MEMORY:]
        self.returns = np.concatenate([self.returns, returns])[-_MEMORY:]
        progress = absolute_progress(self.points, self.returns, self.every)
        self.progress = float(progress.mean())
        if self.progress:
            # On the scale of the tasks, so that the fit is the same in any unit of reward.
            data = np.column_stack([self.points[-self.every :], progress / progress.max()])
            seed = int(self.rng.integers(2**31))
            self.means, self.covariances = fit_mixture(data, self.components, seed)

    def draw(self, count: int) -> list[Task]:
        if not self.progress:
            return self.box.tasks(self.rng.random((count, len(self.names))))
        weights = self.means[:, -1] / self.means[:, -1].sum()
        *counts, even = self.rng.multinomial(count, [*(1 - self.explore) * weights, self.explore])
        samples = [
            self.rng.multivariate_normal(mean[:-1], covariance[:-1, :-1], size)
            for mean, covariance, size in zip(self.means, self.covariances, counts, strict=True)
        ]
        return self.box.tasks(np.concatenate([*samples, self.rng.random((even, len(self.names)))]))
