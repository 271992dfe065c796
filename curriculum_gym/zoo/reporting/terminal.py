"""Show a report's conclusions in the terminal."""

import textwrap
from collections.abc import Sequence

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from curriculum_gym.zoo.reporting.formatting import Table, plain
from curriculum_gym.zoo.reporting.headline import Headline

_GAP = 2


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
    shown, columns, used = rich.table.Table(box=None, pad_edge=False), list[list[Text]](), -_GAP
    for heading, cells in table.items():
        halves = textwrap.wrap(heading, len(heading) * 2 // 3 + 1, break_long_words=False)
        need = min(max(map(cell_len, [*halves, *(cell.text for cell in cells)])), width // 2)
        if (used := used + _GAP + need) > width:
            break
        justify: JustifyMethod = "right" if columns else "left"
        shown.add_column(plain(heading), justify=justify, overflow="fold", width=need)
        columns.append([plain(cell.text) for cell in cells])
    for row in zip(*columns, strict=True):
        shown.add_row(*row)
    return shown
