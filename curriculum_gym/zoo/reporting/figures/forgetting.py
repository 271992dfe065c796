"""One run's scores on the tasks that it was taught earlier, and their largest drop."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from curriculum_gym.drawing import TIME_COLOURS, set_up_panel
from curriculum_gym.zoo.reporting.figures.over_time import Legend
from curriculum_gym.zoo.reporting.forgetting import Forgetting
from curriculum_gym.zoo.reporting.formatting import format_score, metric_words


def draw_forgetting(axes: Axes, found: Forgetting) -> Legend:
    """A line for each task, from the time when it was taught, in that time's colour."""
    set_up_panel(axes, f"{metric_words(found.metric).capitalize()} on earlier tasks")
    last = max(1, *(earlier.scores.steps[-1] for earlier in found.tasks))
    for earlier in found.tasks:
        colour = TIME_COLOURS(earlier.scores.steps[0] / last)
        axes.plot(*earlier.scores, color=colour, marker=".", clip_on=False)
    task, scores, drop = found.worst
    if drop.size == 0:
        return {Line2D([], [], linestyle=""): "no score dropped"}
    ends = np.array([drop.start, drop.end])
    (fall,) = axes.plot(ends, scores.at(ends), "kv:", markersize=6, markevery=[1], lw=1.5)
    size = format_score(found.metric, drop.size)
    return {fall: f"largest drop: {size}", Line2D([], [], linestyle=""): f"at {task}"}
