"""Draw a report's pictures and animations."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from curriculum_gym.drawing import add_legend, as_png, new_panel
from curriculum_gym.zoo.reporting.analysis import Analysis
from curriculum_gym.zoo.reporting.figures.animation import Animation, animations
from curriculum_gym.zoo.reporting.figures.over_time import Arms, shade_holds
from curriculum_gym.zoo.reporting.figures.panels import MAX_ARMS_DRAWN, Panel, panels
from curriculum_gym.zoo.reporting.figures.results import draw_final_scores, draw_learning_curves
from curriculum_gym.zoo.reporting.figures.task_map import draw_map
from curriculum_gym.zoo.reporting.results import ArmResult
from curriculum_gym.zoo.reporting.score_maps import final_maps, training_map


class Picture(NamedTuple):
    """A panel, drawn."""

    panel: Panel
    png: bytes


def panel_figure(panel: Panel, arms: Arms) -> Figure:
    """A figure of the panel alone, over its legend. It shows when gates held ``arms``."""
    figure, axes = new_panel()
    legend = panel.draw(axes)
    if panel.over_time:
        axes.set_xlim(left=0)
        legend |= shade_holds(axes, arms)
    if legend:
        add_legend(figure, list(legend), list(legend.values()))
    figure.set_figheight(panel.height + 0.2 * len(legend))
    return figure


def pictures(analysis: Analysis) -> Iterator[Picture]:
    """Every still figure that the runs have data for."""
    arms = {
        arm.label: [run.history for run in sorted(arm.runs, key=lambda r: r is not arm.middle_run)]
        for arm in analysis.arms
    }
    for panel in [*_results(analysis), *panels(arms, analysis.metric)]:
        shown = {} if panel.arm or panel.section == "results" else arms
        yield Picture(panel, as_png(panel_figure(panel, shown)))


def animated_maps(arms: Sequence[ArmResult]) -> dict[int, Animation]:
    """The map of each arm's middle run through training, by the arm's number from 1."""
    maps = {
        number: (f"{arm.label}, seed {run.summary.seed}", scores, run.history)
        for number, arm in enumerate(arms[:MAX_ARMS_DRAWN], start=1)
        if (scores := training_map((run := arm.middle_run).history, arm.metric))
    }
    return dict(zip(maps, animations(list(maps.values())), strict=True))


def _results(analysis: Analysis) -> Iterator[Panel]:
    if any(arm.curve for arm in analysis.arms):
        yield Panel("results", "Curves", partial(draw_learning_curves, analysis=analysis))
    if analysis.arms:
        draw, height = partial(draw_final_scores, analysis=analysis), 1 + len(analysis.arms) / 2.2
        yield Panel("results", "Scores", draw, over_time=False, height=height)
    for arm in analysis.arms[:MAX_ARMS_DRAWN]:
        for run in [arm.middle_run, *arm.runs]:
            if maps := final_maps(run.grid, arm.metric):
                draw = partial(draw_map, scores=maps[0], history=run.history)
                caption = f"{arm.label}, seed {run.summary.seed}, from eval --grid"
                note = maps[0].describe(run.history)
                yield Panel("maps", "Grid", draw, caption, note, over_time=False, height=4.6)
                break
