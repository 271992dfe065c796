"""The pictures of a single run: its plot, its map, and the map's frames for TensorBoard."""

import math
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from curriculum_gym.atomic import replacing
from curriculum_gym.drawing import add_key, add_legend, as_png, new_panel, set_title
from curriculum_gym.zoo.reporting.figures.animation import animations
from curriculum_gym.zoo.reporting.figures.over_time import draw_target_return, shade_holds
from curriculum_gym.zoo.reporting.figures.panels import Panel, panels
from curriculum_gym.zoo.reporting.figures.task_map import draw_map
from curriculum_gym.zoo.reporting.history import History, read_history
from curriculum_gym.zoo.reporting.score_maps import Grid, final_maps, training_map
from curriculum_gym.zoo.reporting.traces import Columns
from curriculum_gym.zoo.storage.run_folder import RunFolder


def run_figure(history: History) -> Figure:
    """All of a run's panels in one figure, with the gates' holds shaded."""
    alone = {"": [history]}
    found = list(panels(alone, "return"))
    if history.curve("return").steps.size or not found:
        found.insert(0, Panel("results", "Target", partial(draw_target_return, history=history)))
    scores = training_map(history, "return")
    # The map needs the height of two rows.
    cells = len(found) + 2 * bool(scores)
    columns = min(3, math.ceil(cells / 2) if cells > 2 else cells)
    rows = math.ceil(cells / columns)
    figure = Figure((4.4 * columns, 2.7 * rows + 0.3), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    places = [grid[row, column] for row in range(rows) for column in range(columns)]
    if scores:
        draw_map(figure.add_subplot(grid[:2, 0]), scores, history)
        del places[columns], places[0]
    timed = []
    for panel, place in zip(found, places, strict=False):
        axes = figure.add_subplot(place)
        if key := panel.draw(axes):
            add_key(axes, key)
        timed += [axes] * panel.over_time
    end, legend = max([1, *(axes.dataLim.x1 for axes in timed)]), {}
    for axes in timed:
        legend = shade_holds(axes, alone)
        axes.set_xlim(0, 1.02 * end)
    if legend:
        add_legend(figure, list(legend), list(legend.values()))
    return figure


def plot_run(folder: RunFolder, path: str | PathLike[str]) -> None:
    """Save a PNG of all of a run's panels."""
    _save(run_figure(read_history(folder)), path)


def plot_map(
    folder: RunFolder, columns: Columns, parameters: Sequence[str], path: str | PathLike[str]
) -> None:
    """Save a PNG of the scores in the columns of ``map.csv``, a row for each pair of parameters."""
    grid = Grid({name: columns[name] for name in [*parameters, "return", "success"]})
    maps = [final_maps(grid, "return"), final_maps(grid, "success")]
    maps = [own for own in maps if own][: 2 if np.isfinite(columns["success"]).any() else 1]
    if maps:
        figure = Figure((5.2 * len(maps), 4.6 * len(maps[0])), layout="constrained")
        history, places = read_history(folder), figure.add_gridspec(len(maps[0]), len(maps))
        for column, own in enumerate(maps):
            for row, scores in enumerate(own):
                draw_map(figure.add_subplot(places[row, column]), scores, history)
    else:
        figure, axes = new_panel(1)
        set_title(axes, "A map needs scores on two tasks or more.")
        axes.set_axis_off()
    _save(figure, path)


def map_frames(folder: RunFolder) -> dict[int, NDArray[np.uint8]]:
    """The map at each timestep at which it was scored, as pixels [H, W, 3] for TensorBoard."""
    history = read_history(folder)
    scores = training_map(history, "return")
    frames = animations([("", scores, history)], dpi=100)[0].frames if scores else {}
    return {steps: np.array(image.convert("RGB")) for steps, image in frames.items()}


def _save(figure: Figure, path: str | PathLike[str]) -> None:
    with replacing(Path(path)) as partial_file:
        partial_file.write_bytes(as_png(figure, dpi=100))
