"""What a trainer was taught and how it did, by step: in all, by family and by difficulty."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from curriculum_gym.drawing import SCORE_COLOURS, draw_line, literal, set_up_panel
from curriculum_gym.zoo.reporting.figures.over_time import Legend
from curriculum_gym.zoo.reporting.figures.panels import Panel
from curriculum_gym.zoo.reporting.traces import Trace
from curriculum_gym.zoo.reporting.trainer.log import Count, TrainerLog

SPLITS = {"train": "in training", "eval": "on the evaluation prompts"}
_MAX_WINDOWS = 30
_MAX_BREAKDOWNS, _MAX_ROWS = 12, 24
# The logged keys that get a panel, by their ending.
_TITLES = {
    "tied_groups": "Tied groups",
    "entropy": "Entropy (nats a token)",
    "coverage": "Share of the rows used so far",
    "prediction_error": "Error of the predicted pass rate",
}


def score_words(log: TrainerLog) -> str:
    """What the log's score is called."""
    return "accuracy" if log.metric == "success" else "mean reward"


def by_step(counts: Sequence[Count]) -> dict[int, list[Count]]:
    """The counts of each log."""
    found = defaultdict(list)
    for one in counts:
        found[one.step].append(one)
    return found


def trainer_panels(log: TrainerLog) -> Iterator[Panel]:
    """Every panel that the log has data for."""
    words, scores = score_words(log).capitalize(), {}
    for split, label in SPLITS.items():
        if logs := by_step(log.totals(split)):
            values = [log.score(own) for own in logs.values()]
            scores[label] = Trace.of_means(np.array([*logs], float), np.array(values))
    lines = {words: scores}
    for ending, title in _TITLES.items():
        keys = [key for key in log.traces if re.fullmatch(f"(curriculum/(.+/)?)?{ending}", key)]
        lines[title] = {"/".join(key.split("/")[1:-1]): log.traces[key] for key in keys}
    for title, traces in lines.items():
        if traces:
            yield Panel("training", title, partial(_draw_lines, title=title, traces=traces))
    for name, rows in list(log.breakdowns().items())[:_MAX_BREAKDOWNS]:
        rows = dict(list(rows.items())[:_MAX_ROWS])
        views = [(f"Taught, by {name}", "train", False)]
        views += [(f"{words} {label}, by {name}", split, True) for split, label in SPLITS.items()]
        for title, split, is_score in views:
            own = {row: [c for c in counts if c.split == split] for row, counts in rows.items()}
            if any(own.values()):
                draw = partial(_draw_cells, title=title, rows=own, log=log, is_score=is_score)
                height = 1.4 + 0.17 * max(len(rows), 4)
                yield Panel("breakdown", title, draw, over_time=False, height=height)


def _draw_lines(axes: Axes, title: str, traces: Mapping[str, Trace]) -> Legend:
    set_up_panel(axes, title)
    axes.set_xlabel("trainer steps")
    lines = [draw_line(axes, *trace, None, index) for index, trace in enumerate(traces.values())]
    return {line: label or "all" for line, label in zip(lines, traces, strict=True) if any(traces)}


def _draw_cells(
    axes: Axes, title: str, rows: Mapping[str, Sequence[Count]], log: TrainerLog, is_score: bool
) -> Legend:
    """A cell for each row and window of steps: its score, or its share of the window's groups."""
    steps = np.unique([one.step for counts in rows.values() for one in counts])
    ends = np.array([part[-1] for part in np.array_split(steps, min(len(steps), _MAX_WINDOWS))])
    windows = [[list[Count]() for _ in ends] for _ in rows]
    for own, counts in zip(windows, rows.values(), strict=True):
        for one in counts:
            own[np.searchsorted(ends, one.step)].append(one)
    measure = log.score if is_score else lambda counts: sum(one.groups for one in counts)
    cells = np.array([list(map(measure, own)) for own in windows], dtype=float)
    if not is_score:
        cells = np.where(cells, cells, np.nan) / np.maximum(cells.sum(axis=0), 1)
    is_share = not is_score or log.metric == "success"
    set_up_panel(axes, title)
    # A cell ends at its last step. One at step 0 is given some width before that.
    start = 0 if ends[0] else -max(ends[-1] / len(ends) / 2, 1)
    mesh = axes.pcolormesh(
        [start, *ends], np.arange(len(rows) + 1) - 0.5, cells, cmap=SCORE_COLOURS
    )
    if is_share:
        mesh.set_clim(0, 1 if is_score else None)
    numbers = PercentFormatter(1, decimals=0) if is_share else None
    axes.figure.colorbar(mesh, ax=axes, pad=0.02, format=numbers).outline.set_visible(False)
    axes.set_yticks(range(len(rows)), [literal(row, 16) for row in rows])
    axes.set_xlabel("trainer steps")
    axes.grid(False)
    return {}
