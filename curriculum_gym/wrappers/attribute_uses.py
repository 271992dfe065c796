"""Which attributes an env's constructor may build on, from its methods' instructions.

Building a second env can be slow or open a connection, so it is tried only on this sign.
"""

import dis
import functools
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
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
    methods = _methods(kind)
    later = [code for name in methods.keys() - {"__init__"} for code in methods[name]]
    mentioned = {name for code in later for name in _mentions(code)}
    found = Uses(set(), {}, mentioned, _assigned(later))
    # What a reset works out, it works out again for every episode.
    renewed = _assigned(_called_by("reset", methods))
    while True:
        for code in _called_by("__init__", methods):
            _read_constructor(code, found, renewed)
        if renewed.isdisjoint(found.built_on):
            return found
        renewed -= found.built_on  # The constructor goes on to build on their first values.


def _read_constructor(code: CodeType, found: Uses, renewed: set[str]) -> None:
    copies: dict[str, str] = {}
    loads: Counter[str] = Counter()
    variables: list[str] = []
    attributes: set[str] = set()
    is_copy = True
    for step in _instructions(code):
        if step.opname.startswith("LOAD_FAST") or step.opname == "LOAD_DEREF":
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            variables += [name for name in names if (name,) != code.co_varnames[:1]]
        elif step.opname == "STORE_ATTR" and is_copy and variables:
            copies[step.argval] = source = variables.pop(0)  # There may be several, as a tuple.
            loads[source] += 1
        elif step.opname.startswith(("STORE_", "POP_", "RETURN_")):
            stored = step.argval if step.opname == "STORE_ATTR" else ""
            if stored.lstrip("_") in code.co_varnames:
                copies[stored] = stored.lstrip("_")
            if "EzPickle" not in attributes and (stored not in renewed or stored in copies):
                loads.update(set(variables))
                found.built_on.update(attributes)
            variables, attributes, is_copy = [], set(), True
        elif step.opname not in _IDLE:
            is_copy = False
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD") or step.argval == "EzPickle":
                attributes.add(step.argval)
    found.arguments.update(copies)
    found.built_on.update(
        name for name, source in copies.items() if loads[source] > 1 or source in code.co_cellvars
    )


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """The instructions outside ``assert`` and ``raise`` statements, which build nothing."""
    steps = [(one, one.positions or dis.Positions()) for one in dis.get_instructions(code)]
    raises = [at for step, at in steps if step.opname == "RAISE_VARARGS"]
    lines = {line for at in raises for line in range(at.lineno or 0, (at.end_lineno or 0) + 1)}
    return [step for step, at in steps if at.lineno not in lines]


def _called_by(first: str, methods: Mapping[str, list[CodeType]]) -> list[CodeType]:
    """A method's code, and that of those it mentions, short of running an episode."""
    due, seen, found = {first}, {"__init__", "reset", "step"}, []
    while due:
        seen.add(name := due.pop())
        for code in methods.get(name, ()):
            found.append(code)
            due |= (methods.keys() & code.co_names) - seen
    return found


def _assigned(codes: list[CodeType]) -> set[str]:
    steps = (step for code in codes for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def _mentions(code: CodeType) -> list[str]:
    return [*code.co_names, *(one for one in code.co_consts if type(one) is str)]


def _methods(kind: type) -> dict[str, list[CodeType]]:
    methods: dict[str, list[CodeType]] = defaultdict(list)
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
