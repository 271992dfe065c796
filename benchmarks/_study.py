"""What studies share: result files, and the command line."""

import argparse
import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).parent
FIGURES = ROOT.parent / "docs" / "figures"


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


class Study:
    """The folder ``<subject>/results/<script>``, for the name ``<subject>/<script>``."""

    def __init__(self, name: str) -> None:
        self.folder = ROOT / name.replace("/", "/results/")
        self.folder.mkdir(parents=True, exist_ok=True)

    def rows(self, file: str = "runs.csv", **matching: object) -> list[dict[str, str]]:
        """The recorded rows that have these values."""
        path = self.folder / file
        rows = csv.DictReader(path.read_text("utf-8").splitlines()) if path.exists() else []
        return [row for row in rows if all(row[key] == _cell(matching[key]) for key in matching)]

    def record(self, row: Mapping[str, object], file: str = "runs.csv") -> None:
        """Append a row, and print it."""
        cells = list(map(_cell, row.values()))
        with open(self.folder / file, "a", newline="", encoding="utf-8") as stream:
            header = [] if stream.tell() else [list(row)]
            csv.writer(stream, lineterminator="\n").writerows([*header, cells])
        print(*cells, flush=True)

    def write_table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], file: str = "table.md"
    ) -> None:
        """Write a Markdown table, and print it."""
        lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
        lines.insert(1, "|---" * len(header) + "|")
        (self.folder / file).write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(*lines, sep="\n")


def main(
    description: str,
    run: Callable[[], None],
    draw: Callable[[], None],
    unless_exists: Path | None = None,
) -> None:
    """Run what is not yet recorded, unless ``--draw`` is given, and then draw."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--draw", action="store_true", help="only redraw from recorded results")
    if not parser.parse_args().draw and not (unless_exists and unless_exists.exists()):
        run()
    draw()
