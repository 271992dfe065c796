"""A number that changes through training, in one run or over several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Columns = Mapping[str, Array]

_MAX_POINTS = 200


def is_usable(values: ArrayLike) -> NDArray[np.bool_]:
    """Where values are numbers, and not so large that their squares or an axis would overflow."""
    return np.abs(values) < 1e100


class Trace(NamedTuple):
    """Finite values, at increasing timesteps."""

    steps: Array
    values: Array

    @classmethod
    def of(cls, columns: Columns, key: str, clock: str = "time/total_timesteps") -> "Trace":
        """One column against the clock, without its gaps. It is empty if either is missing."""
        if key not in columns or clock not in columns:
            return cls(np.empty(0), np.empty(0))
        known = is_usable(columns[clock]) & is_usable(columns[key])
        # Of rows at the same timestep the last counts, and `unique` finds the first.
        steps, rows = np.unique(columns[clock][known][::-1], return_index=True)
        return cls(steps, columns[key][known][::-1][rows])

    def at(self, steps: Array) -> Array:
        """The values at other timesteps, joined by straight lines."""
        return np.interp(steps, self.steps, self.values)

    @classmethod
    def of_means(cls, steps: Array, values: Array) -> "Trace":
        """The mean of the finite values at each timestep.

        >>> Trace.of_means(np.array([5.0, 0, 5, 9]), np.array([1, 7, 2, np.nan])).values.tolist()
        [7.0, 1.5]
        """
        known = is_usable(steps) & is_usable(values)
        times, places = np.unique(steps[known], return_inverse=True)
        return cls(times, np.bincount(places, values[known]) / np.bincount(places))


class Curve(NamedTuple):
    """A line over seeds, and the band around it."""

    steps: Array
    values: Array
    low: Array
    high: Array


def shared_span(traces: Sequence[Trace]) -> tuple[float, float] | None:
    """The first and last timestep that all traces of two points or more cover, if they overlap."""
    ends = [trace.steps[[0, -1]] for trace in traces if trace.steps.size > 1]
    if not ends:
        return None
    first, last = max(end[0] for end in ends), min(end[1] for end in ends)
    return (first, last) if first < last else None


def aligned(traces: Sequence[Trace]) -> tuple[Array, Array]:
    """Timesteps [T] that all the traces with data cover, and their values there [T, seeds]."""
    traces = [trace for trace in traces if trace.steps.size]
    if not traces:
        return np.empty(0), np.empty((0, 0))
    first, last = max(t.steps[0] for t in traces), min(t.steps[-1] for t in traces)
    steps = np.unique(np.concatenate([trace.steps for trace in traces]))
    steps = steps[(first <= steps) & (steps <= last)]
    if len(steps) > _MAX_POINTS:
        steps = np.linspace(first, last, _MAX_POINTS)
    return steps, np.stack([trace.at(steps) for trace in traces], axis=-1)


def median_and_range(traces: Sequence[Trace]) -> Curve | None:
    """The traces' median, in a band that spans them all."""
    steps, values = aligned(traces)
    if not steps.size:
        return None
    return Curve(steps, np.median(values, axis=1), values.min(axis=1), values.max(axis=1))
