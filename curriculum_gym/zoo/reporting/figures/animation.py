"""The map of scores through training, as a frame for each time that it was scored."""

import io
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from curriculum_gym.drawing import as_png, new_panel
from curriculum_gym.zoo.reporting.figures.task_map import TaskMap
from curriculum_gym.zoo.reporting.history import History
from curriculum_gym.zoo.reporting.score_maps import ScoreMap, on_one_scale

_FRAME_MS, _LAST_FRAME_MS = 350, 2500


class Animation(NamedTuple):
    """One run's map by timestep. ``bar`` is its time bar's left edge and width, out of 1."""

    caption: str
    note: str
    frames: dict[int, Image.Image]
    bar: tuple[float, float]

    def as_gif(self) -> bytes:
        """A GIF file's contents. It loops, after a pause on the last frame."""
        first, *rest = self.frames.values()
        durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
        return encode(first, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def encode(image: Image.Image, kind: str = "PNG", **options: object) -> bytes:
    """The contents of an image file."""
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def task_maps(maps: Sequence[tuple[ScoreMap, History]]) -> list[TaskMap]:
    """Each map in a figure of its own. Those over the same parameters share axes and colours."""
    drawn, views = [], dict[tuple[str, ...], list[Axes]]()
    for scores, (_, history) in zip(on_one_scale([one for one, _ in maps]), maps, strict=True):
        drawn.append(TaskMap(axes := new_panel(4.6)[1], scores, history))
        views.setdefault((scores.metric, *scores.ticks), []).append(axes)
    for alike in views.values():
        x, y = np.ravel([a.get_xlim() for a in alike]), np.ravel([a.get_ylim() for a in alike])
        for axes in alike:
            axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    return drawn


def animations(maps: Sequence[tuple[str, ScoreMap, History]], dpi: int = 120) -> list[Animation]:
    """Draw every frame of each map, which comes after its caption."""
    drawn = task_maps([(scores, history) for _, scores, history in maps])
    return [
        Animation(caption, scores.describe(history), _frames(one, dpi), one.time_bar_place())
        for one, (caption, scores, history) in zip(drawn, maps, strict=True)
    ]


def _frames(drawn: TaskMap, dpi: int) -> dict[int, Image.Image]:
    figure = cast(Figure, drawn.axes.figure)

    def pixels() -> Image.Image:
        return Image.open(io.BytesIO(as_png(figure, dpi))).convert("RGB")

    # The last frame has all the colours and the longest title, so it fixes palette and layout.
    palette = pixels().quantize(255)
    figure.set_layout_engine("none")
    frames = {}
    for frame, steps in enumerate(drawn.scores.steps):
        drawn.show(frame)
        image = frames[int(steps)] = pixels().quantize(palette=palette, dither=Image.Dither.NONE)
        # Pillow matches colours coarsely, and would leave the background off-white.
        colours = np.reshape(image.getpalette() or [], (-1, 3))
        colours[np.asarray(image)[0, 0]] = 255
        image.putpalette(colours.ravel().tolist())
    return frames
