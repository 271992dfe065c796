"""Place tasks on a path: which ones a sampler may choose, and where an episode's task lies."""

import bisect
import dataclasses
import warnings
from collections import OrderedDict
from collections.abc import Mapping, Sequence

from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import MAX_MIX, Episode
from curriculum_gym.core.paths import MAX_STOPS, TaskList, Waypoints, evenly
from curriculum_gym.core.samplers import USUAL_BINS, Sampler
from curriculum_gym.errors import CurriculumWarning

# Enough that an episode's first task is still known when it ends, even if every step moves λ.
_REMEMBERED_FRONTIERS = 10_000

Key = tuple[float | None, ...]


def choose_stops(path: Waypoints, sampler: Sampler | None) -> list[float]:
    """Where a smoothly paced path has its spots: at each of its tasks, or else in bins."""
    bins, count = sampler.bins if sampler else 2, path.whole_tasks() or 0
    # With no sampler, spots only tell rehearsal from the frontier, which a long range never needs.
    wants_bins = count > MAX_MIX and bins != USUAL_BINS and not isinstance(path, TaskList)
    stops = None if wants_bins else path.stops()
    if count and not stops and not wants_bins:
        warnings.warn(
            f"The path has {count:,} whole tasks, and a sampler takes at most {MAX_STOPS:,}, so it "
            f"draws only {bins} of them. Give it more bins, or use Randomize or LevelReplay.",
            CurriculumWarning,
            stacklevel=3,
        )
    return stops or evenly(bins)


class Spots:
    """The distinct tasks at ``stops`` along a path, and the frontier tasks lately handed out."""

    def __init__(self, path: Waypoints, stops: Sequence[float]) -> None:
        self._path = path
        self._index: dict[Key, int] = {}
        self._places: list[float] = []
        self._frontiers: OrderedDict[Key, float] = OrderedDict()
        self.tasks: list[Task] = []
        for stop in stops:
            task = path.task(stop)
            if self._index.setdefault(self._key(task), len(self.tasks)) == len(self.tasks):
                self.tasks.append(task)
                self._places.append(stop)

    def move_frontier(self, progress: float, task: Task) -> None:
        """Note that ``task``, at ``progress``, is the frontier from now on."""
        key = self._key(task)
        self._frontiers[key] = progress
        self._frontiers.move_to_end(key)
        if len(self._frontiers) > _REMEMBERED_FRONTIERS:
            self._frontiers.popitem(last=False)

    def spot(self, progress: float, task: Mapping[str, float]) -> int:
        """The spot that stands for a frontier: its own, or else the next one ahead."""
        ahead = min(bisect.bisect_left(self._places, progress), len(self.tasks) - 1)
        return self._index.get(self._key(task), ahead)

    def locate(self, episode: Episode) -> Episode | None:
        """The episode with its place filled in, or None if its task never came from this path."""
        key = self._key(episode.task)
        # A spot behind the frontier is rehearsal, even if it once was the frontier.
        if key in self._index and key != next(reversed(self._frontiers)):
            spot = self._index[key]
            return dataclasses.replace(
                episode, progress=self._places[spot], spot=spot, at_frontier=False
            )
        if key not in self._frontiers:
            return None
        progress = self._frontiers[key]
        spot = self.spot(progress, episode.task)
        return dataclasses.replace(episode, progress=progress, spot=spot, at_frontier=True)

    def _key(self, task: Mapping[str, float]) -> Key:
        return tuple(task.get(name) for name in self._path.names)
