"""Numbers, names and tables as a report shows them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.text import Text


class Cell(NamedTuple):
    """A figure, and what qualifies it in smaller type, such as its interval."""

    text: str
    detail: str = ""


# Columns by heading. The first names the rows.
Table = dict[str, list[Cell]]


def as_table(columns: Mapping[str, Sequence[Cell | None]]) -> Table:
    """The columns that are not empty. There are none if that leaves only the rows' names."""
    filled = {
        heading: [cell or Cell("–") for cell in cells]
        for heading, cells in columns.items()
        if any(cells)
    }
    return filled if len(filled) > 1 else {}


def format_number(number: float) -> str:
    """A number to four significant digits, or to the unit if it is larger.

    >>> format_number(0.123456), format_number(-15432.1), format_number(math.nan)
    ('0.1235', '-15,432', '–')
    """
    if not math.isfinite(number):
        return "–"
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def format_score(metric: str, score: float) -> str:
    """A success rate as a percentage, and any other score as a number."""
    return f"{score:.0%}" if "success" in metric and math.isfinite(score) else format_number(score)


def metric_words(metric: str) -> str:
    """A metric's name, as it is written in a sentence."""
    return (
        metric.replace("success", "success rate").replace("worst", "worst-tenth").replace("_", " ")
    )


def slug(title: str) -> str:
    """A title as part of a file's name.

    >>> slug("Friction: ../x")
    'friction-x'
    """
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:40]


def plain(text: str) -> Text:
    """Text that the terminal shows as it is: no Rich markup and no control codes."""
    return Text("".join(character if character.isprintable() else " " for character in text))
