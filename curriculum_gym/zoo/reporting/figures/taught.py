"""λ over time: the values of one parameter that training episodes really ran under."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from curriculum_gym.drawing import GOAL_STYLE, line_style, name_ticks, set_up_panel
from curriculum_gym.zoo.reporting.figures.over_time import Arms, Legend, draw_curves
from curriculum_gym.zoo.reporting.history import History
from curriculum_gym.zoo.reporting.traces import Curve, median_and_range

_MAX_BINS = 40
_EPISODES_A_BIN = 40
_MAX_TARGET_LINES = 8
_DOTS: dict[str, Any] = {"marker": ".", "linestyle": "", "mew": 0, "color": "#D55E00"}


def draw_taught(axes: Axes, arms: Arms, name: str) -> Legend:
    """The episodes of a single run, or else each arm's median task in a band of 80% of them."""
    runs = [run for own in arms.values() for run in own]
    set_up_panel(axes, f"λ: {name}", all(run.is_logarithmic(name) for run in runs))
    if len(runs) == 1:
        legend = _draw_episodes(axes, runs[0], name)
    else:
        legend = draw_curves(axes, dict(_taught_curve(*arm, name) for arm in arms.items()))
    name_ticks(axes.yaxis, runs[0].choices(name))
    targets = np.unique(np.concatenate([run.target_values(name) for run in runs]))
    targets = targets[np.isfinite(targets)]
    # Many targets stand for a range, which its ends show.
    shown = targets if targets.size <= _MAX_TARGET_LINES else targets[[0, -1]]
    lines = [axes.axhline(value, **GOAL_STYLE) for value in shown]
    return legend | dict.fromkeys(lines[:1], "target" if shown is targets else "range of targets")


def _draw_episodes(axes: Axes, history: History, name: str) -> Legend:
    legend: Legend = {}
    steps, values = history.episodes([name])
    if steps.size:
        opacity = np.clip(500 / steps.size, 0.45, 0.9)
        axes.plot(steps, values, markersize=3.5, alpha=opacity, **_DOTS)
        legend[Line2D([], [], markersize=7, **_DOTS)] = "episodes"
    if name in history.frontiers:
        legend[axes.plot(*history.frontiers[name], **line_style(0))[0]] = "where the teacher stands"
    return legend


def _taught_curve(label: str, runs: Sequence[History], name: str) -> tuple[str, Curve | None]:
    steps, values = np.concatenate([run.episodes([name]) for run in runs], axis=1)
    if not steps.size:
        # An older run recorded no episodes, so its frontier stands in.
        frontiers = [run.frontiers[name] for run in runs if name in run.frontiers]
        return f"{label} (frontier)", median_and_range(frontiers)
    count = int(np.clip(steps.size // _EPISODES_A_BIN, 10, _MAX_BINS))
    bins = np.digitize(steps, np.histogram_bin_edges(steps, count)[1:-1])
    points = [
        (steps[bins == one].mean(), *np.quantile(values[bins == one], [0.5, 0.1, 0.9]))
        for one in np.unique(bins)
    ]
    return label, Curve(*np.transpose(points))
