"""The tables that have a row for each arm, for the page and the terminal."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from curriculum_gym.zoo.reporting.analysis import Analysis
from curriculum_gym.zoo.reporting.comparisons import Outcome, Verdict
from curriculum_gym.zoo.reporting.formatting import (
    Cell,
    Table,
    as_table,
    format_score,
    metric_words,
)
from curriculum_gym.zoo.reporting.stalls import finishes
from curriculum_gym.zoo.reporting.statistics import Estimate

_MEANS = ("return", "success")
_SPEEDS = {Outcome.BETTER: "faster", Outcome.WORSE: "slower"}


def final_table(analysis: Analysis) -> Table:
    """Where each arm ended."""
    arms, metric = analysis.arms, analysis.metric
    score = partial(format_score, metric)
    rates = [_cell(arm.success, "{:.0%}".format) for arm in arms]
    columns: dict[str, Sequence[Cell | None]] = {
        f"Final {metric_words(metric)}": [_cell(arm.score, score) for arm in arms],
        "Worst tenth": [_cell(arm.worst, score) for arm in arms] if metric in _MEANS else [],
        "Success rate": rates if metric != "success" else [],
        "Against the first": [None, *(_verdict(one.final, {}) for one in analysis.comparisons)],
        "Seeds": [Cell(str(len(arm.runs))) for arm in arms],
        "Curriculum finished": [_share(finishes(arm)) for arm in arms],
    }
    return _table(analysis, columns)


def speed_table(analysis: Analysis) -> Table:
    """How fast each arm learnt."""
    arms, threshold = analysis.arms, analysis.threshold
    score = partial(format_score, analysis.metric)
    columns: dict[str, Sequence[Cell | None]] = {
        "Area under the curve": [_cell(arm.area, score) for arm in arms],
        "Against the first": [None, *(_verdict(c.speed, _SPEEDS) for c in analysis.comparisons)],
    }
    if threshold is not None:
        timings = [arm.timing(threshold) for arm in arms]
        columns[f"Steps to {score(threshold)}"] = [_cell(steps, _steps) for steps, _ in timings]
        columns["Seeds that got there"] = [_share(arrivals) for _, arrivals in timings]
    return _table(analysis, columns)


def forgetting_table(analysis: Analysis) -> Table:
    """How much each arm that has a curriculum forgot."""
    arms = [arm for arm in analysis.arms if arm.runs[0].history.has_curriculum]
    drops = [_cell(arm.drop, partial(format_score, analysis.metric)) for arm in arms]
    return as_table({"Arm": [Cell(arm.label) for arm in arms], "Largest drop": drops})


def _table(analysis: Analysis, columns: Mapping[str, Sequence[Cell | None]]) -> Table:
    return as_table({"Arm": [Cell(arm.label) for arm in analysis.arms], **columns})


def _cell(estimate: Estimate, show: Callable[[float], str]) -> Cell | None:
    if math.isnan(estimate.value):
        return None
    value, low, high = map(show, estimate)
    return Cell(value, f"[{low}, {high}]" if low != high else "")


def _verdict(verdict: Verdict | None, words: Mapping[Outcome, str]) -> Cell | None:
    if verdict is None:
        return None
    detail = f"p = {verdict.p_value:.2g}" if verdict.is_clear else ""
    return Cell(words.get(verdict.outcome, verdict.outcome), detail)


def _steps(steps: float) -> str:
    return f"{steps:,.0f}" if math.isfinite(steps) else "not reached"


def _share(flags: Sequence[bool]) -> Cell | None:
    return Cell(f"{sum(flags)} of {len(flags)}") if flags else None
