"""The look that all of the package's figures share."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogFormatter, MaxNLocator, ScalarFormatter
from numpy.typing import NDArray

Array = NDArray[Any]

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
# Lines that coincide show through each other's gaps.
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.5)), (0, (6, 1.5, 1.5, 1.5)))
_MAX_LABEL, _MAX_NAMED_TICKS = 56, 12

# Scores are cool and times are warm, so that one can be drawn over the other.
SCORE_COLOURS = LinearSegmentedColormap.from_list("score", ["#e9edf1", "#a3d0e0", "#2b83ba"])
TIME_COLOURS = LinearSegmentedColormap.from_list("time", ["#ffd24d", "#f06a1d", "#8c0d3f"])
# For a line that an agent should reach: a threshold or a target.
GOAL_STYLE: dict[str, Any] = {"color": "#555555", "linewidth": 0.9, "linestyle": (0, (2, 2))}


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that Matplotlib would, as 0.04 in place of 4×10⁻²."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of the line with this number."""
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def literal(text: str, length: int = _MAX_LABEL) -> str:
    """A user's text as a label: on one short line, and with no ``$`` read as mathematics."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) > length:
        text = f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
    return text.replace("$", r"\$")


def new_panel(height: float = 3.2) -> tuple[Figure, Axes]:
    """A figure of one panel, narrow enough to read on a phone. ``height`` is in inches."""
    figure = Figure((5.2, height), layout="constrained")
    return figure, figure.add_subplot()


def set_title(axes: Axes, title: str) -> None:
    """Give a panel its title, and open its frame."""
    axes.set_title(literal(title), loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)


def set_up_panel(axes: Axes, title: str, log_scale: bool = False) -> None:
    """Give a panel its title, a light grid and an axis of timesteps."""
    set_title(axes, title)
    axes.grid(color="#e6e6e6", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.set_xlabel("timesteps")
    count_steps(axes.xaxis)
    if isinstance(numbers := axes.yaxis.get_major_formatter(), ScalarFormatter):
        numbers.set_useOffset(False)
    if log_scale:
        axes.set_yscale("log")
        label_plainly(axes.yaxis)


def count_steps(axis: Axis) -> None:
    """Mark an axis in round numbers of timesteps, like 50k."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axis.set_major_formatter(EngFormatter(sep=""))


def label_plainly(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers."""
    axis.set_major_formatter(_PlainLogFormatter())
    axis.set_minor_formatter(_PlainLogFormatter(minor_thresholds=(1.5, 0.4)))


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Label 0, 1, 2 and so on with these names, if there are any and they fit."""
    if 0 < len(names) <= _MAX_NAMED_TICKS:
        axis.set_ticks(range(len(names)), [literal(name, 14) for name in names])


def draw_line(
    axes: Axes, steps: Array, values: Array, band: tuple[Array, Array] | None, index: int = 0
) -> Artist:
    """Draw a line and the band around it. A line of few points shows each of them."""
    style = line_style(index)
    if band is not None:
        axes.fill_between(steps, *band, color=style["color"], alpha=0.16, linewidth=0)
    return axes.plot(steps, values, marker="." if len(steps) < 8 else "", **style)[0]


def add_legend(
    figure: Figure, handles: Sequence[Artist], labels: Sequence[str], columns: int = 1
) -> None:
    """Put a legend under the panels."""
    # Matplotlib may skip a label that starts with an underscore; the space prevents that.
    texts = [f" {literal(label)}" for label in labels]
    figure.legend(
        handles, texts, loc="outside lower left", frameon=False, fontsize=9, ncols=columns
    )


def add_key(axes: Axes, entries: Mapping[Artist, str], place: Any = "best") -> None:
    """Put a small legend inside one panel."""
    texts = [f" {literal(label)}" for label in entries.values()]
    key = axes.legend(list(entries), texts, loc=place, fontsize=8, framealpha=0.8, edgecolor="none")
    key.set_in_layout(False)


def as_png(figure: Figure, dpi: int = 150) -> bytes:
    """The figure as a PNG file's contents."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=dpi, facecolor="white")
    return file.getvalue()
