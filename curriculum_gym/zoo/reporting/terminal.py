"""Show a report's conclusions in the terminal."""

from collections.abc import Sequence

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod

from curriculum_gym.zoo.reporting.formatting import Table, plain
from curriculum_gym.zoo.reporting.headline import Headline

_GAP, _MIN_WIDTH = 2, 7


def print_report(
    console: Console, headline: Headline, tables: Sequence[Table], lines: Sequence[str]
) -> None:
    """Print the tables, then the headline, then the lines, which stay whole for copying."""
    for table in filter(None, tables):
        console.print("", _fitted(table, console.width))
    console.print("", plain(headline.title), style="bold", sep="\n")
    for paragraph in headline.paragraphs:
        console.print(plain(paragraph))
    for line in ["", *lines]:
        console.print(plain(line), soft_wrap=True)


def _fitted(table: Table, width: int) -> rich.table.Table:
    """The first columns that fit with no figure wrapped. The page has the rest, and intervals."""
    shown, columns = rich.table.Table(box=None, pad_edge=False), []
    for heading, cells in table.items():
        texts = [plain(cell.text) for cell in cells]
        need = max(map(cell_len, [*heading.split(), *(text.plain for text in texts)]))
        need = max(need, _MIN_WIDTH) if columns else min(need, width // 2)
        if (width := width - need - _GAP * bool(columns)) < 0:
            break
        justify: JustifyMethod = "right" if columns else "left"
        shown.add_column(plain(heading), justify=justify, overflow="fold", width=need)
        columns.append(texts)
    for row in zip(*columns, strict=True):
        shown.add_row(*row)
    return shown
