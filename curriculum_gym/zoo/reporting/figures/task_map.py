"""Where in task space the agent works: its scores, under the targets and the tasks taught."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from curriculum_gym.drawing import (
    GOAL_STYLE,
    SCORE_COLOURS,
    TIME_COLOURS,
    count_steps,
    label_plainly,
    line_style,
    literal,
    name_ticks,
    set_title,
)
from curriculum_gym.zoo.reporting.formatting import metric_words
from curriculum_gym.zoo.reporting.history import History
from curriculum_gym.zoo.reporting.score_maps import ScoreMap
from curriculum_gym.zoo.reporting.traces import Array

_STAR: dict[str, Any] = {"marker": "*", "ls": "", "mfc": "white", "mec": "black", "zorder": 5}
_MANY_TARGETS = 12


def draw_map(axes: Axes, scores: ScoreMap, history: History) -> dict[Artist, str]:
    """Draw a map as it stood at its last frame. It needs no legend."""
    TaskMap(axes, scores, history)
    return {}


class TaskMap:
    """Draws a map in a panel, as it stood at its last frame. `show` turns to another.

    A map over one parameter is a curve, with the taught tasks in a strip below it. The view of a
    final map is the grid that was asked for. Otherwise it takes in every task that was taught.
    """

    def __init__(self, axes: Axes, scores: ScoreMap, history: History) -> None:
        self.axes, self.scores = axes, scores
        names = list(scores.ticks)
        self._times, *places = history.episodes(names)
        self._places = np.column_stack(places)
        self._end = self._times.max(initial=1) if scores.is_final else max(scores.steps[-1], 1)
        self._targets = np.column_stack([history.target_values(name) for name in names])
        # A cell's task may not be the target that lies in it, so a lone target shows its own score.
        own = history.curve(scores.metric)
        is_known = len(self._targets) == 1 and own.steps.size and not scores.is_final
        self._target_scores = own.at(scores.steps) if is_known else np.nan * scores.steps

        logarithmic = [history.is_logarithmic(n) and scores.ticks[n][0] > 0 for n in names]
        set_scales = (axes.set_xscale, axes.set_yscale)
        for name, is_log, axis, set_scale in zip(
            names, logarithmic, (axes.xaxis, axes.yaxis), set_scales, strict=False
        ):
            axis.set_label_text(literal(name))
            if is_log:
                set_scale("log")
                label_plainly(axis)
            elif np.all(scores.ticks[name] % 1 == 0):
                axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
            name_ticks(axis, history.choices(name))
        self._show = self._draw_cells(logarithmic) if len(names) == 2 else self._draw_curve()
        if scores.is_final:
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        self._draw_taught()
        self.show(len(scores.steps) - 1)

    def show(self, frame: int) -> None:
        """Show the scores of one frame, and the tasks taught until then."""
        scores = self.scores
        steps = self._end if scores.is_final else scores.steps[frame]
        self._show(scores.scores[frame], self._target_scores[frame])
        self._dots.set_offsets(self._places[self._times <= steps])
        self._dots.set_array(self._times[self._times <= steps])
        self._now.set_xdata([steps] * 2)
        title = metric_words(scores.metric).capitalize()
        if not scores.is_final:
            title += f" after {steps:,.0f} steps"
        if others := scores.averaged:
            title += f", mean over {others[0] if len(others) == 1 else 'the rest'}"
        set_title(self.axes, title)

    def time_bar_place(self) -> tuple[float, float]:
        """The left edge and the width of the time bar as last drawn, out of the figure's width."""
        box = self._bar.ax.get_position()
        return box.x0, box.width

    def _draw_cells(self, logarithmic: Sequence[bool]) -> Callable[[Array, float], None]:
        axes, norm = self.axes, Normalize(*self.scores.limits)
        edges = map(_edges, self.scores.ticks.values(), logarithmic)
        cells = axes.pcolormesh(*edges, self.scores.scores[-1].T, cmap=SCORE_COLOURS, norm=norm)
        axes.figure.colorbar(cells, ax=axes, pad=0.02, aspect=25).outline.set_visible(False)
        size = 20 if len(self._targets) <= _MANY_TARGETS else 6
        (stars,) = axes.plot(*self._targets.T, markersize=size, clip_on=False, **_STAR)

        def show(scores: Array, target: float) -> None:
            cells.set_array(scores.T)
            stars.set_markerfacecolor(SCORE_COLOURS(norm(target)))  # NaN leaves it clear.

        return show

    def _draw_curve(self) -> Callable[[Array, float], None]:
        axes, (ticks,), targets = self.axes, self.scores.ticks.values(), self._targets[:, 0]
        (curve,) = axes.plot(ticks, self.scores.scores[-1], marker=".", **line_style(0))
        low, high = self.scores.limits
        span = high - low
        # The strip lies under the lowest score, with time running upwards.
        heights = low - span * (0.3 - 0.22 * self._times / self._end)
        self._places = np.column_stack([self._places, heights])
        axes.set_ylim(low - span * (0.34 if self._times.size else 0.05), high + 0.17 * span)
        marks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        axes.set_yticks([mark for mark in marks if low - 0.04 * span <= mark <= high + 0.04 * span])
        axes.grid(color="#e6e6e6", linewidth=0.7)
        axes.set_axisbelow(True)
        is_few = len(targets) <= _MANY_TARGETS
        for target in targets[np.isfinite(targets) & is_few]:
            axes.axvline(target, **GOAL_STYLE)
        (stars,) = axes.plot(targets, 0 * targets + high, markersize=13 if is_few else 6, **_STAR)

        def show(scores: Array, target: float) -> None:
            curve.set_ydata(scores)
            stars.set_ydata(0 * targets + np.nan_to_num(target, nan=high + 0.1 * span))

        return show

    def _draw_taught(self) -> None:
        size = np.clip(8000 / max(self._times.size, 1), 5, 16)
        x, y = self._places.T
        self._dots = self.axes.scatter(x, y, size, c=self._times, lw=0, vmin=0, vmax=self._end)
        self._dots.set_cmap(TIME_COLOURS)
        bar = self._bar = self.axes.figure.colorbar(
            self._dots, ax=self.axes, location="bottom", aspect=45, pad=0.02
        )
        bar.outline.set_visible(False)
        bar.ax.tick_params(labelsize=8)
        bar.set_label("●  a task taught at this timestep      ☆  target", fontsize=9)
        count_steps(bar.ax.xaxis)
        self._now = bar.ax.axvline(0, color="black", linewidth=2, clip_on=False)
        bar.ax.set_visible(bool(self._times.size) or not self.scores.is_final)


def _edges(ticks: Array, is_logarithmic: bool) -> Array:
    """The borders of cells around ticks: halfway between them, and as far again at the ends.

    >>> _edges(np.array([1.0, 2, 4]), False).tolist()
    [0.5, 1.5, 3.0, 5.0]
    """
    if is_logarithmic:
        return np.exp(_edges(np.log(ticks), False))
    padded = np.pad(ticks, 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2
