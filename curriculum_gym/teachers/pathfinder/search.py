"""The search for a way to a target, on points of the unit cube and in the fitted metric."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.geometry.fitted import Array, distances
from curriculum_gym.teachers.pathfinder.cube import Cube

# The predicted outcome, from 0 to 1, from which a task may join the frontier.
LEVEL = 0.25
# With no prediction this high, the frontier has lost its footing, and gives way to extreme tasks.
_FOOTHOLD = 0.1
# The share of one part's frontier that does so, when only that part has lost it.
_LOST_PART = 0.4
# In length scales: the longest step toward a goal, the noise on it, and the gain that is progress.
_STRIDE, _NOISE, _PROGRESS = 1.5, 0.7, 0.5
_WIDEST_NOISE = 0.25
_STEPPING_SHARE = 0.7
# The shares of candidates that take a goal's unordered choice, and a random one.
_GOALS_CHOICE, _ANY_CHOICE = 0.4, 0.1
# The weight of a part of a range that the agent has mastered, where one that it fails has 1 more.
_MASTERED = 0.25
_LONGEST_TRAIL = 24


def extremes(rng: np.random.Generator, cube: Cube, goals: Array, count: int) -> Array:
    """Points ``[count, d]`` at which to look for a first reward, when the goals give none.

    The easiest task usually has its parameters at their bounds, and lies far from a hard one. So
    half of all values are at a bound, and a point's chance grows with its distance from the goals.
    """
    # Clipping comes last, as ties would favour the first of several unordered choices.
    points = cube.snap(rng.uniform(-0.5, 1.5, (4 * count, cube.size))).clip(0.0, 1.0)
    gaps = distances(points, goals, np.ones(cube.size)).min(axis=1)
    return points[draw(rng, gaps + 1e-9, count)]


def weakness(predicted: Array) -> Array:
    """The weight of each part of a range, from its predicted outcome."""
    return 1 + _MASTERED - predicted


def propose(
    rng: np.random.Generator,
    cube: Cube,
    points: Array,
    outcomes: Array,
    goals: Array,
    scales: Array,
    count: int,
) -> Array:
    """Candidates ``[count, d]``: tasks that went well, most of them moved toward a goal.

    Each parameter moves by up to 1.5 of its own scales, so one that does nothing arrives at once.

    Args:
        rng: The source of every choice.
        cube: The space of tasks.
        points: The tasks that were tried, ``[n, d]``.
        outcomes: How they went, from 0 to 1, ``[n]``.
        goals: ``[g, d]``.
        scales: ``[d]``.
        count: The number of candidates.
    """
    parents, aims = points[draw(rng, outcomes**2 + 1e-3, count)], rng.choice(goals, count)
    strides = _STRIDE * scales * rng.random(parents.shape)
    steps = (aims - parents).clip(-strides, strides) * (rng.random((count, 1)) < _STEPPING_SHARE)
    noise = rng.normal(size=parents.shape) * np.minimum(_NOISE * scales, _WIDEST_NOISE)
    moved = (parents + steps + noise).clip(0.0, 1.0)
    for axes in cube.choices:
        luck = rng.random((count, 1))
        moved[:, axes] = np.select(
            [luck < _GOALS_CHOICE, luck > 1 - _ANY_CHOICE],
            [aims[:, axes], rng.random((count, len(axes)))],
            parents[:, axes],
        )
    return cube.snap(moved)


def draw(rng: np.random.Generator, weights: Array, count: int) -> NDArray[np.int64]:
    """``count`` indices, each drawn in proportion to its weight."""
    return rng.choice(len(weights), count, p=weights / weights.sum())


def promise(predicted: Array, masses: Array) -> Array:
    """p (1 − p) / (m + 1): high where the agent succeeds in part and has seldom been."""
    return predicted * (1 - predicted) / (masses + 1) + 1e-9


class Frontier(NamedTuple):
    """For each of g goals, the k nearest candidates that the agent can learn from.

    Attributes:
        rows: Their indices, ``[g, k]``.
        gaps: Their mean distance from the goal, ``[g]``.
        weights: Each goal's part of the frontier's episodes, ``[g]``. They add up to 1.
        footing: From 0 to 1, how sure it is that the agent can do anything on the way, ``[g]``.
    """

    rows: NDArray[np.intp]
    gaps: Array
    weights: Array
    footing: Array


def frontier(
    candidates: Array,
    predicted: Array,
    goals: NDArray[np.intp],
    scales: Array,
    own: list[int],
    size: int,
) -> Frontier:
    """The ``size`` best candidates for each of those whose indices are ``goals``.

    Nearness on the ``own`` axes, those of ranges and unordered choices, comes first. Otherwise a
    part of a range that lags would be served by its neighbours' tasks, and never catch up.
    """
    gaps = distances(candidates[goals], candidates, scales)
    # With scales of at most 1, two choices are always apart, even if they have gone alike so far.
    places = candidates[:, own]
    apart = np.floor(distances(places[goals], places, np.minimum(scales[own], 1.0)))
    # If the agent can do almost nothing, the best tenth of the candidates will have to do.
    is_short = predicted < min(LEVEL, np.quantile(predicted, 0.9))
    rows = np.argpartition(gaps + 1e3 * apart + 1e9 * is_short, size)[:, :size]
    best = np.where(apart, 0.0, predicted).max(axis=1)
    has_other_axes = len(own) < len(scales)
    footing = min(predicted.max() / _FOOTHOLD, 1.0) * (
        1 - _LOST_PART * has_other_axes * np.maximum(1 - best / _FOOTHOLD, 0.0)
    )
    weights = weakness(predicted[goals])
    mean_gaps = np.take_along_axis(gaps, rows, axis=1).mean(axis=1)
    return Frontier(rows, mean_gaps, weights / weights.sum(), footing)


class Route(NamedTuple):
    """The way to one target, so far.

    Attributes:
        trail: Where the frontier stood each time it got nearer, ``[k, d]``.
        front: The last place where it stood on tasks that the agent could do, ``[d]``.
        goal: The target, or the part of a range that lay furthest from the frontier then, ``[d]``.
        moved_at: The timestep of the last progress.
        has_arrived: Whether the agent can learn from the whole target now.
    """

    trail: Array
    front: Array
    goal: Array
    moved_at: int = 0
    has_arrived: bool = False

    def advanced(self, front: Array, goal: Array, scales: Array, now: int) -> "Route":
        """The route once the frontier is at ``front``, which joins the trail if it is progress."""
        gap, *earlier = distances(goal[None], np.vstack([front, self.trail]), scales)[0]
        if earlier and gap > min(earlier) - _PROGRESS:
            return self._replace(front=front, goal=goal)
        trail = self.trail[::2] if len(self.trail) >= _LONGEST_TRAIL else self.trail
        return self._replace(trail=np.vstack([trail, front]), front=front, goal=goal, moved_at=now)

    def cut_back(self, scales: Array, now: int) -> "Route":
        """The route without the trail beyond its front, which was walked to a lower standard."""
        gaps = distances(self.goal[None], np.vstack([self.front, self.trail]), scales)[0]
        return self._replace(trail=self.trail[gaps[1:] >= gaps[0]], moved_at=now)

    def gaps(self, scales: Array) -> Array:
        """The length scales that are left to go on each axis."""
        return np.abs(self.front - self.goal) / scales * (not self.has_arrived)
