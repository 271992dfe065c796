"""What the studies of language models share: cached pre-training, a quiet trainer, and curves."""

import math
import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from benchmarks._study import ROOT
from curriculum_gym import drawing
from curriculum_gym.language import ladder

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
WORK = ROOT.parent / "runs" / "language"


def pretrained(name: str, seed: int, **options: Any) -> str:
    """The folder of a pre-trained model. All methods start from the same one for a seed."""
    folder: Path = WORK / f"{name}-seed{seed}"
    if not (folder / "tokenizer.json").exists():
        ladder.pretrain(folder, seed, **options)
    return str(folder)


def train(trainer: Any, every: int, measure: Callable[[Any], object]) -> list[Any]:
    """Train without printing, and return what ``measure`` made of the model every so often."""
    from transformers import PrinterCallback, TrainerCallback

    measured = []

    class Measuring(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
            if state.global_step % every == 0:
                measured.append(measure(model))

    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(Measuring())
    trainer.train()
    return measured


def logged(trainer: Any, key: str) -> list[float]:
    """The values that the trainer has logged under ``key``."""
    return [row[key] for row in trainer.state.log_history if key in row]


def joined(values: list[float]) -> str:
    """A curve, as one cell of a result file."""
    return " ".join(f"{value:.3g}" for value in values)


def curves(rows: Sequence[Mapping[str, str]], column: str) -> np.ndarray:
    """The curves that `joined` wrote in this column, ``[runs, points]``."""
    return np.array([row[column].split() for row in rows], dtype=float)


def first_step(is_there: np.ndarray, every: int) -> float:
    """The step of a curve's first true point; infinite if it has none."""
    return every * (is_there.argmax() + 1) if is_there.any() else math.inf


def spread(values: Sequence[float], style: str) -> str:
    """The median, and the lowest and highest values if they differ."""
    low, median, high = (
        "never" if math.isinf(value) else format(value, style)
        for value in (min(values), statistics.median(values), max(values))
    )
    return median if low == high else f"{median} ({low} to {high})"


def draw_curves(axes: Axes, runs: np.ndarray, every: int, index: int) -> Artist:
    """Draw the median of the runs, in a band from the lowest to the highest."""
    steps = every * np.arange(1, runs.shape[1] + 1)
    band = runs.min(axis=0), runs.max(axis=0)
    return drawing.draw_line(axes, steps, np.median(runs, axis=0), band, index)


def set_up_panel(axes: Axes, title: str) -> None:
    """Give a panel its title, and an axis of the trainer's steps."""
    drawing.set_up_panel(axes, title)
    axes.set_xlabel("GRPO steps")
