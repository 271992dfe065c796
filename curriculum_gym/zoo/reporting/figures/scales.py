"""Which parameters matter, by the length scales that a teacher such as Pathfinder has measured."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from curriculum_gym.drawing import line_style, literal, set_title
from curriculum_gym.zoo.reporting.figures.over_time import Legend
from curriculum_gym.zoo.reporting.history import History

_MAX_BARS = 12


def sensitivities(histories: Sequence[History]) -> dict[str, list[float]]:
    """For each parameter, the median through training of 1/scale in each run. Largest first."""
    found: dict[str, list[float]] = {}
    for key, trace in (
        pair for run in histories for log in run.logs for pair in log.traces.items()
    ):
        if key.startswith("scale_") and np.all(trace.values > 0):
            found.setdefault(key.removeprefix("scale_"), []).append(
                float(np.median(1 / trace.values))
            )
    return dict(sorted(found.items(), key=lambda item: -np.median(item[1])))


def draw_scales(axes: Axes, found: Mapping[str, Sequence[float]], index: int) -> Legend:
    """A bar for each parameter, at the median over the runs, and a dot for each of several runs."""
    shown = dict(list(found.items())[:_MAX_BARS])
    most = f" (the first {_MAX_BARS} of {len(found)})" if len(found) > _MAX_BARS else ""
    set_title(axes, f"Which parameters matter{most}")
    for row, values in enumerate(shown.values()):
        axes.barh(row, np.median(values), height=0.6, color=line_style(index)["color"], alpha=0.6)
        if len(values) > 1:
            axes.plot(values, [row] * len(values), "o", color="#222222", markersize=3)
    axes.set_yticks(range(len(shown)), [literal(name, 20) for name in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel("length scales across the parameter's range")
    axes.grid(axis="x", color="#e6e6e6", linewidth=0.7)
    axes.set_axisbelow(True)
    return {}
