"""Number the tasks on a path for a sampler, and find where an episode's task lies."""

import bisect
import operator
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from curriculum_gym.core.assignment import systematic_sample
from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import MAX_MIX, Episode
from curriculum_gym.core.paths import TaskList, Waypoints, evenly
from curriculum_gym.core.pool import PoolTeacher
from curriculum_gym.core.samplers import USUAL_BINS, Sampler

# Enough that an episode's task is still known when it is heard, even if every step moves λ.
_REMEMBERED, _REMEMBERED_FOR_EACH_ENV = 10_000, 256
_SAVED = 2500

# A task's progress, its index among a sampler's, and whether it is at the frontier.
Place = tuple[float, int, bool]


class PathIndex:
    """The distinct tasks at stops along a path, and the other tasks lately handed out.

    Args:
        path: A prepared path.
        stops: By default, each of its tasks if they can be listed, and else the sampler's bins.
        sampler: The curriculum's, if it has one.
        n_envs: How many episodes run at once.

    Attributes:
        tasks: The task at each stop.
        has_cells: Whether each stop stands for a stretch of a range that is too long to list.
    """

    def __init__(
        self, path: Waypoints, stops: Sequence[float] | None, sampler: Sampler | None, n_envs: int
    ) -> None:
        bins, count = sampler.bins if sampler else 2, path.whole_tasks() or 0
        # With no sampler, stops only tell rehearsal from the frontier, which no long range needs.
        wants_bins = count > MAX_MIX and bins != USUAL_BINS and not isinstance(path, TaskList)
        stops = stops or (None if wants_bins else path.stops())
        self.has_cells = bool(count) and not stops and not wants_bins
        self.path, self._key = path, operator.itemgetter(*path.names)
        self._index: dict[Any, Place] = {}
        self._lately: OrderedDict[Any, Place] = OrderedDict()
        self._most = max(_REMEMBERED, self.has_cells * _REMEMBERED_FOR_EACH_ENV * n_envs)
        self._frontier: Any = None
        self.tasks: list[Task] = []
        for stop in stops or evenly(bins):
            task = path.task(stop)
            if self._key(task) not in self._index:
                self._index[self._key(task)] = (stop, len(self.tasks), False)
                self.tasks.append(task)
        self._places = [progress for progress, _, _ in self._index.values()]

    def index(self, progress: float, task: Mapping[str, float]) -> int:
        """The stop that stands for a task: its own, or else the next one ahead."""
        if place := self._index.get(self._key(task)):
            return place[1]
        return min(bisect.bisect_left(self._places, progress), len(self.tasks) - 1)

    def move_frontier(self, progress: float, task: Task) -> None:
        """Note that ``task``, at ``progress``, is the frontier from now on."""
        self._frontier = self._key(task)
        self.remember(task, (progress, self.index(progress, task), True))

    def remember(self, task: Task, place: Place) -> None:
        """Note where a task that has been handed out lies."""
        key = self._key(task)
        if place[2] or key != self._frontier:
            self._lately[key] = place
            self._lately.move_to_end(key)
        if len(self._lately) > self._most:
            self._lately.popitem(last=False)

    def recent(self) -> list[list[Any]]:
        """The places of the tasks last handed out, whose episodes may be under way."""
        return [[*place] for place in list(self._lately.values())[-_SAVED:]]

    def forget(self) -> None:
        """Remember no task that has been handed out."""
        self._lately.clear()
        self._frontier = None

    def recall(self, places: Sequence[Sequence[Any]]) -> list[Task]:
        """Remember the tasks at these places, and return them."""
        tasks = [self.path.task(place[0]) for place in places]
        for task, (progress, stop, at_frontier) in zip(tasks, places, strict=True):
            self.remember(task, (progress, stop, at_frontier))
        return tasks

    def locate(self, episodes: Sequence[Episode]) -> list[Episode]:
        """The episodes with their places filled in, less those that never came from this path."""
        located = []
        for one in episodes:
            try:
                key = self._key(one.task)
            except KeyError:
                continue
            # A stop behind the frontier is rehearsal, even if it once was the frontier.
            place = (key != self._frontier and self._index.get(key)) or self._lately.get(key)
            if place:
                located.append(one.at(*place))
        return located


class PathPool(PoolTeacher):
    """A sample of the tasks behind the frontier, for a path that has too many for one mix.

    Attributes:
        reached: The frontier's progress, and the number of stops up to it.
        frontier_share: The chance that is kept for the frontier itself.
    """

    state = (*PoolTeacher.state, "reached", "frontier_share")
    every = 100

    def __init__(self, index: PathIndex, sampler: Sampler, is_gated: bool) -> None:
        self._index, self._sampler, self._is_gated = index, sampler, is_gated
        self.names = index.path.names

    def forget(self) -> None:
        self.reached = (0.0, 1)

    def follow(self, progress: float, count: int) -> None:
        """Draw again if the frontier has reached another stop."""
        is_other, self.reached = count != self.reached[1], (progress, count)
        if is_other:
            self.renew(self.every)

    def renew(self, episodes: int) -> None:
        # The fullest pool, as listed tasks cost little and a sampler's chances are uneven.
        super().renew(max(episodes, MAX_MIX))

    def draw(self, count: int) -> list[Task]:
        (progress, stops), index = self.reached, self._index
        chances = self._sampler.probabilities(stops)
        # A gate needs the frontier's episodes. Otherwise it is just one task of the last cell.
        is_one_of_many = index.has_cells and not self._is_gated
        self.frontier_share = self._sampler.frontier if is_one_of_many else float(chances[-1])
        chances[-1] = max(chances[-1] - self.frontier_share, 0)
        drawn = systematic_sample(chances, count - 1, self.rng)
        if not index.has_cells:
            return [index.tasks[stop] for stop in drawn]
        within = progress * (drawn + self.rng.random(len(drawn))) / stops
        places = [
            (at, stop, False) for at, stop in zip(within.tolist(), drawn.tolist(), strict=True)
        ]
        return index.recall(places)
