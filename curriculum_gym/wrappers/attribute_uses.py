"""Which attributes an env's constructor may build on, from its methods' instructions.

Building a second env can be slow or open a connection, so it is tried only on this sign.
"""

import dis
import functools
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_IDLE = ("RESUME", "NOP", "EXTENDED_ARG", "MAKE_CELL", "COPY_FREE_VARS", "SWAP")


class Uses(NamedTuple):
    """How a class and its bases treat attributes. Code elsewhere is not seen.

    Attributes:
        built_on: Those that ``__init__``, or a method that it calls, does more with than store.
        arguments: For those that ``__init__`` only copies from a variable, its name.
        read_later: The names that any other method mentions.
        set_later: Those that any other method assigns.
    """

    built_on: set[str]
    arguments: dict[str, str]
    read_later: set[str]
    set_later: set[str]


@functools.cache
def uses(kind: type) -> Uses:
    """The uses of attributes in ``kind``."""
    found, methods = Uses(set(), {}, set(), set()), _methods(kind)
    for name in methods.keys() - {"__init__"}:
        for code in methods[name]:
            found.read_later.update(_mentions(code))
            steps = dis.get_instructions(code)
            found.set_later.update(step.argval for step in steps if step.opname == "STORE_ATTR")
    # What a reset works out, it works out again for every episode.
    due, seen = {"__init__"}, {"reset", "step"}
    while due:
        seen.add(name := due.pop())
        for code in methods.get(name, ()):
            _read_constructor(code, found)
        due |= (found.built_on & methods.keys()) - seen
    return found


def _read_constructor(code: CodeType, found: Uses) -> None:
    copies: dict[str, str] = {}
    loads: Counter[str] = Counter()
    variables: list[str] = []
    is_copy, is_for_pickling = True, False
    for step in dis.get_instructions(code):
        if step.opname.startswith("LOAD_FAST") or step.opname == "LOAD_DEREF":
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            variables += [name for name in names if (name,) != code.co_varnames[:1]]
        elif step.opname == "STORE_ATTR" and is_copy and variables:
            copies[step.argval] = source = variables.pop(0)  # There may be several, as a tuple.
            loads[source] += 1
        elif step.opname.startswith(("STORE_", "POP_", "RETURN_")):
            if step.opname == "STORE_ATTR" and step.argval.lstrip("_") in code.co_varnames:
                copies[step.argval] = step.argval.lstrip("_")
            loads.update(() if is_for_pickling else set(variables))
            variables, is_copy, is_for_pickling = [], True, False
        elif step.opname not in _IDLE:
            is_copy = False
            is_for_pickling |= step.argval == "EzPickle"
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                found.built_on.add(step.argval)
    found.arguments.update(copies)
    found.built_on.update(
        name for name, source in copies.items() if loads[source] > 1 or source in code.co_cellvars
    )


def _mentions(code: CodeType) -> list[str]:
    return [*code.co_names, *(one for one in code.co_consts if type(one) is str)]


def _methods(kind: type) -> dict[str, list[CodeType]]:
    methods = defaultdict(list)
    for base in kind.__mro__[::-1]:
        for name, member in vars(base).items():
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            if inspect.isfunction(function):
                methods[name] += _nested(inspect.unwrap(function).__code__)
    return methods


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
