"""Each arm's score on the target: through training, and at the end of each seed."""

import numpy as np
from matplotlib.axes import Axes

from curriculum_gym.drawing import GOAL_STYLE, line_style, literal, set_title, set_up_panel
from curriculum_gym.zoo.reporting.analysis import Analysis
from curriculum_gym.zoo.reporting.figures.over_time import Legend, draw_curves
from curriculum_gym.zoo.reporting.formatting import metric_words


def draw_learning_curves(axes: Axes, analysis: Analysis) -> Legend:
    """Each arm's interquartile mean with its bootstrap interval, and the threshold."""
    set_up_panel(axes, f"{metric_words(analysis.metric).capitalize()} on the target task")
    legend = draw_curves(axes, {arm.label: arm.curve for arm in analysis.arms})
    if analysis.threshold is not None:
        legend[axes.axhline(analysis.threshold, **GOAL_STYLE)] = "threshold"
    return legend


def draw_final_scores(axes: Axes, analysis: Analysis) -> Legend:
    """A row for each arm: a dot a seed, and the interquartile mean with its interval."""
    set_title(axes, f"Final {metric_words(analysis.metric)} of each seed")
    for row, arm in enumerate(analysis.arms):
        colour = line_style(row)["color"]
        value, low, high = arm.score
        axes.plot([low, high], [row, row], color=colour, alpha=0.25, lw=13, solid_capstyle="butt")
        axes.plot([value], [row], "|", color=colour, markersize=13, markeredgewidth=2.5)
        # Spread out, so that seeds with equal scores can still be counted.
        heights = row + np.linspace(-0.18, 0.18, len(arm.runs) + 2)[1:-1]
        axes.plot(arm.scores, heights, "o", color="#222222", markersize=3)
        axes.text(0, row - 0.28, literal(arm.label), transform=axes.get_yaxis_transform(), size=9)
    axes.set(ylim=(len(analysis.arms) - 0.6, -0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color="#e6e6e6", linewidth=0.7)
    return {}
