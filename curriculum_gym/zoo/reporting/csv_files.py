"""The report's numbers as CSV files, at full precision."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.task_sets import CRITERIA
from curriculum_gym.zoo.reporting.analysis import Analysis
from curriculum_gym.zoo.reporting.stalls import ending, finishes, stall
from curriculum_gym.zoo.reporting.statistics import UNKNOWN, Estimate

Row = Mapping[str, Any]
_CURVE_COLUMNS = ("steps", "iqm", "iqm_low", "iqm_high")


def csv_files(analysis: Analysis) -> dict[str, list[Row]]:
    """The rows of three files, by slug: one an arm, one a run and one a point of a curve."""
    curves: list[Row] = [
        {"arm": arm.name, "metric": arm.metric} | dict(zip(_CURVE_COLUMNS, point, strict=True))
        for arm in analysis.arms
        for point in np.transpose(arm.curve or []).tolist()
    ]
    return {"arms": [*_arm_rows(analysis)], "runs": [*_run_rows(analysis)], "curves": curves}


def as_csv(rows: Sequence[Row]) -> str:
    """CSV text, with an empty cell for a number that is not finite."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return as_text(value)
        return value if value is not None and math.isfinite(value) else None

    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([*map(list, rows[:1]), *(map(cell, row.values()) for row in rows)])
    return file.getvalue()


def as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    >>> print(as_text("=1+1"), as_text("a-b"))
    '=1+1 a-b
    """
    start = unicodedata.normalize("NFKC", text).lstrip()
    return f"'{text}" if start.startswith(("=", "+", "-", "@")) else text


def _arm_rows(analysis: Analysis) -> Iterator[Row]:
    threshold = analysis.threshold
    for arm, comparison in zip(analysis.arms, [None, *analysis.comparisons], strict=False):
        _, final, improvement, speed = comparison or (None,) * 4
        (steps, arrivals), finished, stopped = arm.timing(threshold), finishes(arm), stall(arm)
        arrival = f"{arm.quoted} finished its curriculum in every run." if finished else None
        yield {
            **{"arm": arm.name, "seeds": len(arm.runs), "metric": arm.metric},
            **_with_interval("iqm", arm.score),
            "threshold": threshold,
            "steps_to_threshold": steps.value,
            "seeds_at_threshold": sum(arrivals) if arrivals else None,
            **_with_interval("improvement", improvement or UNKNOWN),
            **{"p_value": final and final.p_value, "verdict": final and final.text},
            **{"note": arm.runs[0].note, "steps_low": steps.low, "steps_high": steps.high},
            **_with_interval("area", arm.area),
            **{"speed_p_value": speed and speed.p_value, "speed_verdict": speed and speed.text},
            **_with_interval("largest_drop", arm.drop),
            "seeds_at_target": sum(finished) if finished else None,
            "arrival": stopped.text if stopped else arrival,
            **_with_interval("success", arm.success),
        }


def _run_rows(analysis: Analysis) -> Iterator[Row]:
    for arm in analysis.arms:
        measures = np.transpose([arm.steps_to(analysis.threshold), arm.areas, arm.drops]).tolist()
        for run, (steps, area, drop) in zip(arm.runs, measures, strict=True):
            end = ending(run)
            yield {
                **{"arm": arm.name, **run.summary.model_dump(include={"seed", "steps", "seconds"})},
                **{metric: run.score(metric) for metric in CRITERIA[:3]},
                **{"steps_to_threshold": steps, "area": area, "largest_drop": drop},
                "reached_target": end and int(end.reached),
                **{metric: run.score(metric) for metric in CRITERIA[3:]},
            }


def _with_interval(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
