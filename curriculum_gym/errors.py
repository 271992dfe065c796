"""The package's one error, its one warning, and the checks that raise them."""

import copy
import difflib
import math
import numbers
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Thing = TypeVar("Thing")


class CurriculumError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix."""


class CurriculumWarning(UserWarning):
    """Training goes on, but probably not as the user meant."""


def unknown(what: str, name: object, known: Iterable[object]) -> CurriculumError:
    """Build the error for a name that is not among ``known``, suggesting the nearest.

    >>> print(unknown("parameter", "forwrd", ["forward", "ctrl"]))
    Unknown parameter 'forwrd'. Did you mean 'forward'? Choose from: forward, ctrl.
    """
    by_lower_case = {str(option).lower(): str(option) for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    options = ", ".join(by_lower_case.values())
    choices = f" Choose from: {options}." if options else " There are none to choose from."
    return CurriculumError(f"Unknown {what} {name!r}.{hint}{choices}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put ``place`` (a file, a key) in front of any `CurriculumError` raised inside."""
    try:
        yield
    except CurriculumError as error:
        raise CurriculumError(f"{place}: {error}") from None


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return ``value`` as a float, if it is a finite number in [low, high]."""
    if type(value) is float and low <= value <= high and math.isfinite(value):
        return value
    if getattr(value, "shape", None) == ():
        value = value.item()  # type: ignore[attr-defined]
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise CurriculumError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if not low <= number <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise CurriculumError(f"{name} = {number:g} is out of bounds. It must be {allowed}.")
    return number


def check_positive(name: str, value: object) -> float:
    """Return ``value`` as a float, if it is finite and above zero."""
    number = check_number(name, value)
    if number <= 0:
        raise CurriculumError(f"{name} must be above 0, not {number:g}.")
    return number


def check_count(name: str, value: object, low: int = 1, most: float = math.inf) -> int:
    """Return ``value`` as an int, if it is a whole number (``1e6`` is) from ``low`` to ``most``."""
    number = check_number(name, value, low)
    if number > most:
        raise CurriculumError(f"{name} = {number:,.0f} is over the limit of {most:,}. Lower it.")
    if not number.is_integer():
        raise CurriculumError(f"{name} must be a whole number, not {number:g}.")
    return value if isinstance(value, int) and not isinstance(value, bool) else int(number)


def check_format(what: object, found: object, readable: int) -> None:
    """Refuse stored data whose format is none of those from 1 to ``readable``."""
    if found not in range(1, readable + 1):
        raise CurriculumError(
            f"{what} has format {found!r}, and this release reads format {readable}. "
            "Upgrade curriculum-gym."
        )


def own_copy(what: str, thing: Thing) -> Thing:
    """A deep copy of a user's object, so that no two owners share it."""
    try:
        return copy.deepcopy(thing)
    except Exception as error:
        raise CurriculumError(
            f"{what} is copied for each place that uses it, and this {type(thing).__name__} cannot "
            f"be ({error}). Make its locks, files and connections when it is first used, or give "
            "it a __deepcopy__."
        ) from None
