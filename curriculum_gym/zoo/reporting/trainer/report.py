"""Report on a trainer's output folder: as a page with its files, and in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from curriculum_gym.drawing import as_png
from curriculum_gym.zoo.reporting.formatting import Cell, Table, as_table, format_score
from curriculum_gym.zoo.reporting.gallery import Picture, panel_figure
from curriculum_gym.zoo.reporting.headline import Headline
from curriculum_gym.zoo.reporting.page import write_page
from curriculum_gym.zoo.reporting.terminal import print_report
from curriculum_gym.zoo.reporting.trainer.figures import SPLITS, score_words, trainer_panels
from curriculum_gym.zoo.reporting.trainer.log import Count, TrainerLog, read_log


def report_trainer(console: Console, folder: Path, page: Path) -> None:
    """Write the page for the trainer that logged in ``folder``, and print its conclusions."""
    log = read_log(folder)
    headline = trainer_headline(log)
    tables = [breakdown_table(log, name) for name in log.breakdowns()]
    pictures = [Picture(one, as_png(panel_figure(one, {}))) for one in trainer_panels(log)]
    logs = [
        {"step": int(step), "key": key, "value": float(value)}
        for key, trace in log.traces.items()
        for step, value in zip(*trace, strict=True)
    ]
    rows = {"counts": [one.model_dump() for one in log.counts], "logs": logs}
    write_page(page, "trainer.html", pictures, {}, rows, headline=headline, tables=tables)
    print_report(console, headline, tables, [f"Report: {page}"])


def trainer_headline(log: TrainerLog) -> Headline:
    """How the score moved, on the evaluation prompts if any, and how often groups tied."""
    trained, tested = log.totals("train"), log.totals("eval")
    paragraphs = []
    if groups := sum(one.groups for one in trained):
        paragraphs.append(
            f"It trained on {groups:,} groups of completions in {trained[-1].step:,} steps. "
            f"{sum(one.tied for one in trained) / groups:.0%} of them tied, and so gave no signal."
        )
    if not tested:
        paragraphs.append(
            "The training prompts change as the teacher moves, so their score is no measure of "
            "progress. For that, give the trainer eval_dataset=prompts.eval_dataset(n)."
        )
    if not (counts := tested or trained):
        return Headline("No prompts were counted", paragraphs)
    first, last = counts[0].step, counts[-1].step
    before, after = (format_score(log.metric, log.score(_at(counts, s))) for s in (first, last))
    change = f"went from {before} to {after}" if first < last else f"was {after}"
    if tested:
        sizes = _at(tested, last)
        since = f"the first at step {first:,} and the last " * (first < last)
        paragraphs.insert(
            0,
            f"That is from {sum(one.groups for one in sizes):,} prompts an evaluation, {since}at "
            f"step {last:,}. It is one run, and another seed may differ.",
        )
    title = f"{score_words(log).capitalize()} {SPLITS[counts[0].split]} {change}"
    return Headline(title, paragraphs)


def breakdown_table(log: TrainerLog, name: str) -> Table:
    """A row for each family, or for each value of a parameter."""
    rows = log.breakdowns()[name]
    trained, tested = (
        [[one for one in counts if one.split == split] for counts in rows.values()]
        for split in SPLITS
    )
    groups = [sum(one.groups for one in own) for own in trained]
    steps = sorted({one.step for own in tested for one in own})

    def score(counts: Sequence[Count]) -> Cell | None:
        return Cell(format_score(log.metric, log.score(counts))) if counts else None

    columns: dict[str, list[Cell | None]] = {
        f"By {name}": list(map(Cell, rows)),
        "Taught": [Cell(f"{count / sum(groups):.0%}") if count else None for count in groups],
        "Tied": [
            Cell(f"{sum(one.tied for one in own) / count:.0%}") if count else None
            for own, count in zip(trained, groups, strict=True)
        ],
        f"{score_words(log).capitalize()} in training": list(map(score, trained)),
    }
    for step in [*steps[:1], *steps[-1:]]:
        columns[f"Evaluated at step {step:,}"] = [score(_at(own, step)) for own in tested]
    return as_table(columns)


def _at(counts: Sequence[Count], step: int) -> list[Count]:
    return [one for one in counts if one.step == step]
