"""Cut ``name=value`` pairs out of a flag's text. Every flag that takes them is read here."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import as_number

# One value, a range, or a list of choices.
Values = float | str | tuple[float, float] | list[float | str]

_NUMBER = r"[-+\u2212.\d][-+\u2212.\w]*+"
_WHOLE_VALUE = re.compile(
    rf"""\s*(
        {_NUMBER}(?:\s*[:,]\s*{_NUMBER})*
        | '[^']*' | "[^"]*" | \[[^=]*\] | \{{[^=]*\}} | true | false | null
    )(?:[,;\s]*+\Z | [,;\s]++(?=[^=,;]++=))""",
    re.VERBOSE,
)
_NEXT_NAME = re.compile(r"(?<![,;\s])[,;\s]++(?=[\w.-]++\s*+=)")


def split_pairs(
    flag: str, text: str, example: str, free_text: Collection[str] = ()
) -> list[tuple[str, str]]:
    """Each name in ``text``, with the text of its value.

    A comma, a semicolon or a space starts another pair where it follows numbers, a quoted text or
    brackets. Any other value runs to the end, as do those of the names in ``free_text``.

    >>> split_pairs("--set", "a = 1, b=0:2,3; c=[1, 2] wind speed=x, y=1", "a=1")
    [('a', '1'), ('b', '0:2,3'), ('c', '[1, 2]'), ('wind speed', 'x, y=1')]
    """
    pairs: list[tuple[str, str]] = []
    rest = text.lstrip("\ufeff,; \t")
    while rest or not pairs:
        name, _, rest = (part.strip() for part in rest.partition("="))
        whole = None if name in free_text else _WHOLE_VALUE.match(rest)
        if whole and sum(map(whole[1].count, "[{")) != sum(map(whole[1].count, "]}")):
            whole = None
        value, rest = (whole[1], rest[whole.end() :]) if whole else (rest, "")
        if not value or not all(name.split(".")):
            raise CurriculumError(f"{flag} takes key=value, like {example}, not {text!r}.")
        pairs.append((name, value))
    return pairs


def parse_values(flag: str, texts: Iterable[str]) -> dict[str, Values]:
    """Read pairs whose values may be names, ranges or lists.

    >>> parse_values("--knob", ["g=1:2.5 ground=flat, rough,ice=true", "n=5,7"])
    {'g': (1, 2.5), 'ground': ['flat', 'rough'], 'ice': True, 'n': [5, 7]}
    """
    found: dict[str, Values] = {}
    pieces = (piece for text in texts for piece in _NEXT_NAME.split(text.strip("\ufeff,; ")))
    for name, text in (pair for piece in pieces for pair in split_pairs(flag, piece, "g=1:12")):
        if name in found:
            raise CurriculumError(f"{flag} gives {name} twice. Keep one.")
        text = text.strip("'\"")
        ends = [as_number(end) for end in text.split(":")]
        items = [_item(item) for item in text.split(",")]
        if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            found[name] = ends[0], ends[1]
        elif len(ends) > 1 or "" in items or any(map(text.__contains__, "[]()")):
            raise CurriculumError(
                f"{flag} {name}={text}: Write a range as low:high, like 0.5:2, with decimal "
                "points, and choices like a,b,c."
            )
        else:
            found[name] = items if len(items) > 1 else items[0]
    return found


def parse_task(flag: str, text: str, names: bool = False) -> dict[str, Any]:
    """Read a task. With ``names``, a value may be the name of a choice.

    >>> parse_task("--start", "a = 1, b=-2e-1")
    {'a': 1.0, 'b': -0.2}
    """
    task = parse_values(flag, [text])
    for name, value in task.items():
        if type(value) not in (int, float) and not (names and isinstance(value, str)):
            raise CurriculumError(
                f"{flag} {name}: {spell_values(value)!r} is not a number. Give name=value,"
                "name=value, with decimal points."
            )
    return {name: float(one) if isinstance(one, int) else one for name, one in task.items()}


def parse_pairs(flag: str, text: str, form: str) -> dict[str, Any]:
    """Read ``a=0:1,b=2:3``, where ``form`` is like ``low:high``."""
    pairs = parse_values(flag, [text])
    if not all(isinstance(pair, tuple) for pair in pairs.values()):
        raise CurriculumError(f"{flag} takes name={form},name={form}, not {text!r}.")
    return pairs


def spell_values(values: Values) -> str:
    """The text that `parse_values` reads as these values."""
    if isinstance(values, tuple | list):
        return (":" if isinstance(values, tuple) else ",").join(map(spell_values, values))
    return str(values).lower() if isinstance(values, bool) else str(values)


def _item(text: str) -> float | str:
    word, number = text.strip().strip("'\""), as_number(text)
    return {"true": True, "false": False}.get(word.lower(), word) if number is None else number
