"""Measure forgetting: how far the score on a task falls after the teacher has given it."""

from typing import NamedTuple

import numpy as np

from curriculum_gym.zoo.reporting.history import History, scores_in
from curriculum_gym.zoo.reporting.traces import Trace


class Drop(NamedTuple):
    """A fall from a score to a later one."""

    size: float
    start: float
    end: float


class EarlierTask(NamedTuple):
    """A task that was taught on the way, and the agent's scores on it from then on."""

    task: str
    scores: Trace
    drop: Drop


class Forgetting(NamedTuple):
    """A run's earlier tasks in the order in which they were taught, scored by ``metric``."""

    metric: str
    tasks: list[EarlierTask]

    @property
    def worst(self) -> EarlierTask:
        """The task with the largest drop."""
        return max(self.tasks, key=lambda earlier: earlier.drop.size)


def largest_drop(scores: Trace) -> Drop:
    """max over s ≤ t of score(s) − score(t), with the timesteps s and t.

    >>> largest_drop(Trace(np.arange(6.0), np.array([0.0, 5, 4, 1, 9, 7])))
    Drop(size=4.0, start=1.0, end=3.0)
    """
    falls = np.maximum.accumulate(scores.values) - scores.values
    end = int(np.argmax(falls))
    # Of equal peaks, the fall starts at the last.
    start = end - int(np.argmax(scores.values[end::-1]))
    return Drop(float(falls[end]), float(scores.steps[start]), float(scores.steps[end]))


def forgetting(history: History, metric: str) -> Forgetting | None:
    """The scores on the run's earlier tasks, if they can show a drop."""
    table = history.sets.get("earlier")
    if table is None or not table.tasks or not history.has_curriculum:
        return None
    metric, scores = scores_in(table.returns, table.successes, metric)
    names = [name for name in history.moved if name in table.tasks] or list(table.tasks)
    # The target's own score has its own curve.
    targets = {tuple(map(target.get, names)) for target in history.targets}
    rows: dict[tuple[float, ...], list[int]] = {}
    for row, values in enumerate(np.column_stack([table.tasks[name] for name in names]).tolist()):
        rows.setdefault(tuple(values), []).append(row)
    traces = {task: Trace.of_means(table.steps[own], scores[own]) for task, own in rows.items()}
    tasks = [
        EarlierTask(
            history.describe(dict(zip(names, task, strict=True))), trace, largest_drop(trace)
        )
        for task, trace in traces.items()
        if trace.steps.size > 1 and task not in targets
    ]
    # An untrained agent has nothing to forget, so its score and one more say nothing.
    can_tell = any(np.count_nonzero(earlier.scores.steps) > 1 for earlier in tasks)
    return Forgetting(metric, tasks) if can_tell else None
