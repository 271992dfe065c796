"""Report on run folders: as a page with its files, and in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from curriculum_gym.core.task_sets import CRITERIA
from curriculum_gym.errors import CurriculumError, check_number, unknown
from curriculum_gym.files import parse_number
from curriculum_gym.zoo.reporting.analysis import analyse
from curriculum_gym.zoo.reporting.arm_tables import final_table, forgetting_table, speed_table
from curriculum_gym.zoo.reporting.csv_files import csv_files
from curriculum_gym.zoo.reporting.figures.panels import MAX_ARMS_DRAWN
from curriculum_gym.zoo.reporting.formatting import metric_words, plain
from curriculum_gym.zoo.reporting.gallery import animated_maps, pictures
from curriculum_gym.zoo.reporting.page import write_page
from curriculum_gym.zoo.reporting.runs import differing_keys, read_arms
from curriculum_gym.zoo.reporting.study import read_study, scored_as
from curriculum_gym.zoo.reporting.terminal import print_report

# The page has the rest.
_MAX_PRINTED = 3


def check_scoring(metric: str, threshold: str | None) -> tuple[str, float | None]:
    """The metric and the threshold that these options of a command give."""
    name = metric.lower().replace("-", "_")
    if name not in CRITERIA:
        raise unknown("metric", metric, CRITERIA)
    return name, None if threshold is None else check_number("--threshold", parse_number(threshold))


def report_runs(
    console: Console,
    folders: Sequence[Path],
    page: Path,
    metric: str = "return",
    threshold: float | None = None,
    reference: str | None = None,
    study: Path | None = None,
    allow_empty: bool = True,
) -> None:
    """Write the page for these runs, and print its conclusions.

    ``study`` is the folder that holds them all. Unless ``allow_empty``, one of them must count.
    """
    stored, folders = read_study(study, folders)
    arms, left_out = read_arms(folders, metric)
    if not (arms or allow_empty):
        path, reason = left_out[0]
        raise CurriculumError(plain(f"No run can be reported. {path}: {reason}").plain)
    analysis = analyse(arms, left_out, metric, threshold, reference)
    headline, tables = analysis.headline, [final_table(analysis), speed_table(analysis)]
    runs = [run for arm in analysis.arms for run in arm.runs]
    write_page(
        page,
        "runs.html",
        list(pictures(analysis)),
        animated_maps(analysis.arms),
        csv_files(analysis),
        analysis=analysis,
        headline=headline,
        metric=metric_words(metric),
        tables=[*tables, forgetting_table(analysis)],
        command=stored and scored_as(stored, metric, threshold),
        differing=differing_keys([arm.runs[0] for arm in analysis.arms]),
        max_arms_drawn=MAX_ARMS_DRAWN,
        days=sorted({start.date[:10] for run in runs for start in run.history.record.starts}),
    )
    lines = []
    for text, remedies in analysis.stalls[:_MAX_PRINTED]:
        lines += [text, *(f"  {purpose}: {command}" for purpose, command in remedies.items())]
    lines += analysis.cautions
    lines += [f"Left out {path}: {reason}" for path, reason in left_out[:_MAX_PRINTED]]
    print_report(console, headline, tables, [*lines, f"Report: {page}"])
