"""The names that ``compare`` still imports."""

from pathlib import Path

from rich.console import Console

from curriculum_gym.zoo.reporting.analysis import Analysis
from curriculum_gym.zoo.reporting.formatting import plain as plain
from curriculum_gym.zoo.reporting.report import check_scoring as check_scoring
from curriculum_gym.zoo.reporting.report import report_runs

PAGE = "report.html"


def write_report(analysis: Analysis, page: Path) -> None:
    """`print_report` writes it."""


def print_report(console: Console, analysis: Analysis, page: Path) -> None:
    """Write the page, and print its conclusions."""
    runs = [run.path for arm in analysis.arms for run in arm.runs]
    runs += [one.path for one in analysis.left_out]
    report_runs(console, runs, page, analysis.metric, analysis.threshold, study=page.parent)
