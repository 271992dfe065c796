"""Read the values that commands are given, and print what they find."""

import re
from collections.abc import Mapping
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curriculum_gym.errors import check_count, located
from curriculum_gym.files import parse_number


def option(
    metavar: str | None,
    help: str,
    default: str | bool = False,
    *names: str,
    panel: str | None = None,
) -> Any:
    """An option whose help shows ``default``: a text, or with True the argument's own."""
    return typer.Option(
        *names, metavar=metavar, help=help, show_default=default, rich_help_panel=panel
    )


def count(flag: str, text: str | None, low: int = 1) -> int | None:
    """A whole number as people type it, such as ``1e6``; None if the flag was left out."""
    if text is None:
        return None
    with located(flag):
        return check_count("The value", parse_number(text.lstrip("\ufeff")), low)


def number(flag: str, text: str) -> Any:
    with located(flag):
        return parse_number(text)


def printable(text: str) -> str:
    r"""Text with its control codes spelt out, so that no terminal obeys them.

    >>> print(printable("a\x1b]0;b"))
    a\x1b]0;b
    """
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda code: f"\\x{ord(code[0]):02x}", text)


def say(text: str) -> None:
    """Print text as it is, with no markup and no wrapping of paths."""
    Console().print(printable(text), markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_values(values: Mapping[str, Any]) -> None:
    """Print names and their values as a table."""
    table = Table(show_header=False, box=None, padding=(0, 2))
    for name, value in values.items():
        table.add_row(Text(printable(name)), Text(printable(_spell(value))))
    Console().print(table)


def _spell(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_spell(item)}" for name, item in value.items()) or "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
