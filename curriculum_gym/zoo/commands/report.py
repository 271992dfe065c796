"""``curriculum-gym report``: turn run folders into one page."""

import contextlib
import importlib
import os
from pathlib import Path
from typing import Annotated

import typer

from curriculum_gym.core.task_sets import CRITERIA
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.commands.options import option

Metric = Annotated[str, option("NAME", f"Score runs by one of {', '.join(CRITERIA)}.", True)]
Threshold = Annotated[
    str | None, option("SCORE", "Count the steps to this score.", "80% of the way to the best")
]


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER", help="Run folders, folders of them, or a trainer's output_dir."
        ),
    ],
    out: Annotated[
        Path | None,
        option("PATH", "An .html file, or a folder for one.", "the one FOLDER, or else here"),
    ] = None,
    metric: Metric = "return",
    threshold: Threshold = None,
    reference: Annotated[
        str | None, option("ARM", "Set this arm against the rest.", "the first")
    ] = None,
) -> None:
    """Turn run folders into one HTML page, with its pictures and CSV files beside it."""
    # Matplotlib obeys a matplotlibrc in the current folder, which may be someone else's.
    with contextlib.chdir(Path(__file__).parent):
        importlib.import_module("matplotlib")

    from rich.console import Console

    from curriculum_gym.zoo.reporting.report import check_scoring, report_runs
    from curriculum_gym.zoo.reporting.runs import find_run_folders
    from curriculum_gym.zoo.reporting.trainer.log import TRAINER_LOG
    from curriculum_gym.zoo.reporting.trainer.report import report_trainer

    metric, level = check_scoring(metric, threshold)
    study = folders[0] if len(folders) == 1 else None
    out = out or study or Path()
    page = out if out.suffix.lower() in (".html", ".htm") else out / "report.html"
    if not any(os.path.isfile(folder / TRAINER_LOG) for folder in folders):
        runs = find_run_folders(folders)
        report_runs(Console(), runs, page, metric, level, reference, study, allow_empty=False)
    elif study and (metric, level, reference) == ("return", None, None):
        report_trainer(Console(), study, page)
    else:
        raise CurriculumError(
            "A trainer's output folder gets a report of its own. Name that one folder, with no "
            "--metric, --threshold or --reference."
        )
