"""Curves against timesteps: a line for each arm, always in the arm's own colour."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from curriculum_gym.drawing import GOAL_STYLE, draw_line, line_style, set_up_panel
from curriculum_gym.zoo.reporting.history import History
from curriculum_gym.zoo.reporting.quantities import Quantity
from curriculum_gym.zoo.reporting.traces import Curve, median_and_range

# The runs of each arm, by its label. A run that is drawn alone has the label "".
Arms = Mapping[str, Sequence[History]]
Legend = dict[Artist, str]

_SHADE = "#f3c77c"


def draw_curves(axes: Axes, curves: Mapping[str, Curve | None]) -> Legend:
    """Draw the curve of each arm that has one."""
    lines = {
        draw_line(axes, curve.steps, curve.values, (curve.low, curve.high), index): label
        for index, (label, curve) in enumerate(curves.items())
        if curve
    }
    return {line: label for line, label in lines.items() if label}


def draw_target_return(axes: Axes, history: History) -> Legend:
    """One run's return on the target, in a band of one standard deviation over episodes."""
    set_up_panel(axes, "Return on the target task (± s.d.)")
    (steps, returns), spread = history.curve("return"), history.curve("return_std")
    band = (returns - spread.at(steps), returns + spread.at(steps)) if spread.steps.size else None
    draw_line(axes, steps, returns, band)
    return {}


def draw_quantity(axes: Axes, arms: Arms, quantity: Quantity) -> Legend:
    """Each arm's median and range over seeds, against a gate's threshold if there is one."""
    set_up_panel(axes, quantity.title, quantity.scale == "log")
    if quantity.scale == "share":
        axes.set_ylim(-0.04, 1.04)
    logged = {
        label: [run.series[quantity] for run in runs if quantity in run.series]
        for label, runs in arms.items()
    }
    curves = {label: median_and_range([one.trace for one in own]) for label, own in logged.items()}
    legend, goal = draw_curves(axes, curves), Line2D([], [], **GOAL_STYLE)
    for index, own in enumerate(logged.values()):
        if bar := median_and_range([series.threshold for series in own if series.threshold]):
            axes.plot(bar.steps, bar.values, **GOAL_STYLE | {"color": line_style(index)["color"]})
            legend[goal] = "the gate's threshold"
    return legend


def shade_holds(axes: Axes, arms: Arms) -> Legend:
    """Mark when gates held each run: behind the panel, or for several arms in strips under it."""
    gates = [[trace for run in runs for trace in run.holds] for runs in arms.values()]
    held = {i: own for i, own in enumerate(gates) if any(trace.values.any() for trace in own)}
    if not held:
        return {}
    is_alone = len(arms) == 1
    height = 1 if is_alone else min(0.05, 0.3 / len(held))
    for row, (index, traces) in enumerate(held.items(), start=1):
        bottom = 0 if is_alone else -0.02 - row * height
        colour, opacity = (_SHADE, 0.35) if is_alone else (line_style(index)["color"], 0.9)
        for steps, closed in traces:
            # A row of the log stands for the time since the row before it.
            x, top = np.append(0, steps), bottom + height * np.append(False, closed > 0)
            shade = axes.fill_between(
                x, bottom, top, step="pre", transform=axes.get_xaxis_transform()
            )
            shade.set(facecolor=colour, alpha=opacity / len(traces), lw=0, zorder=0, clip_on=False)
    if is_alone:
        return {Patch(color=_SHADE, alpha=0.35): "a gate holds the curriculum back"}
    # The axis of timesteps moves down to make room.
    axes.spines["bottom"].set_position(("axes", -0.03 - len(held) * height))
    return {Patch(color="#999999"): "strip: a gate holds (darker in more seeds)"}
