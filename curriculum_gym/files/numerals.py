"""Read numbers as people type them."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from curriculum_gym.errors import CurriculumError

# The repeats are possessive, so that a long run of digits is passed over once.
NUMBER = re.compile(r"[-+]?(\d++(_\d++)*+\.?\d*+|\.\d++)([eE][-+]?\d++)?\Z", re.ASCII)
NUMBER_FIX = "Write numbers with a decimal point and no thousands separator, like 0.95 or 10_000."


def as_number(text: str) -> int | float | None:
    """The finite number that ``text`` spells, or None. ``1e6`` counts steps, so it is an int.

    >>> [as_number(text) for text in ("1e6", "1_000", "3e-4", "1.0", "many")]
    [1000000, 1000, 0.0003, 1.0, None]
    """
    text = text.strip().replace("\u2212", "-")
    if not NUMBER.match(text) or not math.isfinite(number := float(text)):
        return None
    if "e" in text.lower():
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return number if "." in text else int(Decimal(text))


def parse_number(text: str) -> int | float:
    """As `as_number`, but text that is no number is an error."""
    number = as_number(text)
    if number is None:
        raise CurriculumError(
            f"{text!r} is not a number. Write it like 0.5, 3e-4, 1e6 or 1_000_000."
        )
    return number


def check_commas(listed: str) -> None:
    """Refuse a list like ``1,5, 2,5`` or ``10,000``, in which a comma may be part of a number."""
    is_spaced = re.search(r";|,\s+[^\s\]]", listed)
    for pair in re.finditer(r"(?<![\w.])(?=(\d++,(\d++))(?![\w.]))", listed):
        if is_spaced or re.match(r"0\d", pair[2]):
            raise CurriculumError(
                f"{pair[1]!r:.60} could be one number or two. If two, put a space after the "
                f"comma. {NUMBER_FIX}"
            )


def with_numbers(data: Any) -> Any:
    """A copy of plain data in which quoted numbers are numbers.

    >>> with_numbers({"rate": "3e-4", "layers": ["64", 64], "name": "relu"})
    {'rate': 0.0003, 'layers': [64, 64], 'name': 'relu'}
    """
    if isinstance(data, Mapping):
        return {key: with_numbers(value) for key, value in data.items()}
    if isinstance(data, list):
        return [with_numbers(value) for value in data]
    number = as_number(data) if isinstance(data, str) else None
    return data if number is None else number
