"""Lay out scores on a grid of tasks as a map over one or two parameters."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from curriculum_gym.zoo.reporting.history import History, scores_in
from curriculum_gym.zoo.reporting.traces import Array, Columns, Trace, is_usable

# Every pair of these gets a map: six maps.
_MAX_PAIRED = 4
_MAX_FRAMES = 24


class ScoreMap(NamedTuple):
    """Scores over one or two parameters, at one or more moments of training."""

    metric: str  # "return" or "success"
    ticks: dict[str, Array]  # the increasing values of each parameter
    steps: Array  # the timesteps of the frames [F]
    scores: Array  # [F, X] or [F, X, Y], with NaN where a cell has no score
    averaged: list[str]  # the grid's other parameters, over which each cell is a mean
    limits: tuple[float, float]  # the ends of its scale, the same in all frames
    fixed: Mapping[str, float]  # the parameters that are the same in every cell
    episodes: int = 0  # the fewest that a task was scored on, if that is known
    is_final: bool = False  # from `eval --grid`, with one frame and no timestep

    def describe(self, history: History) -> str:
        """What is held fixed, and how much a cell rests on."""
        fixed = f"Held fixed: {history.describe(self.fixed)}. " if self.fixed else ""
        count = f"{self.episodes} episode{'s' * (self.episodes > 1)}"
        return fixed + (f"Each task was scored on at least {count}." if self.episodes else "")


class Grid(NamedTuple):
    """The columns of ``map.csv``, and what ``map.json`` says of them."""

    columns: Columns
    fixed: Mapping[str, float] = {}
    episodes: int = 0


def score_maps(
    metric: str, tasks: Mapping[str, Array], steps: Array, scores: Array
) -> list[ScoreMap]:
    """A map for each pair of the parameters that vary, the pair that matters most first.

    The arrays have a row for each score. There is no map unless the tasks form a grid of two or
    more, and some score is known.
    """
    if not _is_grid(tasks):
        return []
    known = np.all(is_usable([steps, scores, *tasks.values()]), axis=0)
    moments = np.unique(steps[known])
    if len(moments) > _MAX_FRAMES:
        known &= np.isin(steps, moments[np.linspace(0, len(moments) - 1, _MAX_FRAMES, dtype=int)])
    steps, scores = steps[known], scores[known]
    tasks = {name: values[known] for name, values in tasks.items()}
    varied = [name for name, values in tasks.items() if np.unique(values).size > 1]
    # A parameter matters by the variance of the mean score across its values.
    ranked = sorted(varied, key=lambda name: -Trace.of_means(tasks[name], scores).values.var())
    pairs = itertools.combinations(ranked[:_MAX_PAIRED], min(2, len(varied))) if varied else []
    fixed = {name: tasks[name][0] for name in tasks if varied and name not in varied}
    maps = []
    for pair in pairs:
        shown = [name for name in varied if name in pair]
        (times, *ticks), means = _cell_means([steps, *(tasks[name] for name in shown)], scores)
        others = [name for name in varied if name not in pair]
        axes = dict(zip(shown, ticks, strict=True))
        maps.append(ScoreMap(metric, axes, times, means, others, _limits(metric, [means]), fixed))
    return maps


def on_one_scale(maps: Sequence[ScoreMap]) -> list[ScoreMap]:
    """The maps, with one scale for all that show the same metric over the same parameters."""

    def alike(one: ScoreMap) -> list[Array]:
        return [
            np.array(m.limits) for m in maps if (m.metric, *m.ticks) == (one.metric, *one.ticks)
        ]

    return [one._replace(limits=_limits(one.metric, alike(one))) for one in maps]


def training_map(history: History, metric: str) -> ScoreMap | None:
    """The map that a run scored while it trained: its set "map", or else its first grid."""
    for name, table in sorted(history.sets.items(), key=lambda item: item[0] != "map"):
        # Levels with neighbouring seeds are not alike, so a set of seeds makes no map.
        if name not in ("target", "earlier") and np.unique(table.tasks.get("seed", 0)).size == 1:
            used, scores = scores_in(table.returns, table.successes, metric)
            if maps := score_maps(used, table.tasks, table.steps, scores):
                found, own = maps[0], history.curve(used).values
                # The target's own score is drawn on the same scale.
                limits = _limits(used, [found.scores, *([own] if own.size else [])])
                episodes = np.nan_to_num(table.episodes.min(), posinf=0)
                return found._replace(limits=limits, episodes=int(episodes))
    return None


def final_maps(grid: Grid, metric: str) -> list[ScoreMap]:
    """The maps of the success if that is asked for and known, and else of the return."""
    if not grid.columns:
        return []
    tasks = dict(grid.columns)
    used, scores = scores_in(tasks.pop("return"), tasks.pop("success"), metric)
    return [
        one._replace(fixed={**grid.fixed, **one.fixed}, episodes=grid.episodes, is_final=True)
        for one in score_maps(used, tasks, np.zeros_like(scores), scores)
    ]


def _limits(metric: str, scores: Sequence[Array]) -> tuple[float, float]:
    if metric == "success":
        return 0.0, 1.0
    low, high = min(map(np.nanmin, scores)), max(map(np.nanmax, scores))
    return (low, high) if low < high else (low, low + max(1.0, abs(low)))


def _is_grid(tasks: Mapping[str, Array]) -> bool:
    """Whether the tasks are every combination of their parameters' values."""
    if not tasks:
        return False
    distinct = np.unique(np.column_stack(list(tasks.values())), axis=0)
    return len(distinct) == math.prod(np.unique(column).size for column in distinct.T)


def _cell_means(coordinates: Sequence[Array], scores: Array) -> tuple[list[Array], Array]:
    ticks, places = zip(*(np.unique(one, return_inverse=True) for one in coordinates), strict=True)
    sums, counts = np.zeros((2, *map(len, ticks)))
    np.add.at(sums, places, scores)
    np.add.at(counts, places, 1)
    return list(ticks), sums / np.where(counts, counts, np.nan)
