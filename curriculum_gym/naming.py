"""Find the class or function that plain data names, and check the arguments given for it."""

import importlib.util
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib.machinery import PathFinder
from typing import Any

from curriculum_gym.errors import CurriculumError, unknown


def is_dotted(name: str) -> bool:
    """Whether ``name`` says which module it is in, as ``module.Name`` and ``module:Name`` do."""
    return "." in name or ":" in name


def dotted_texts(data: Any, key: Any = None) -> Iterator[tuple[Any, str]]:
    """Every text in ``data`` that could be a dotted name, with the key that it stands under."""
    if isinstance(data, bytes):
        data = data.decode(errors="replace")
    if isinstance(data, str):
        if is_dotted(data):
            yield key, data
    elif isinstance(data, Mapping):
        # A key with dots names a parameter, unless it is an env id or leads into Python itself.
        yield from dotted_texts([name for name in data if re.search(r":|\b__", str(name))])
        for name, item in data.items():
            yield from dotted_texts(item, name)
    elif isinstance(data, Collection):
        for item in data:
            yield from dotted_texts(item, key)


def top_module(dotted: str) -> str:
    """The part of a name before its first dot or colon."""
    return re.split("[.:]", dotted)[0].strip()


def is_installed(dotted: str) -> bool:
    """Whether Python finds the name's top-level module. None of its code runs."""
    module = top_module(dotted)
    return module in sys.modules or bool(module and importlib.util.find_spec(module))


def is_local(dotted: str) -> bool:
    """Whether the name's top-level module is in the current folder, and nowhere on the path."""
    module = top_module(dotted)
    return not is_installed(dotted) and bool(module and PathFinder.find_spec(module, [os.getcwd()]))


def find_local_modules(data: Any) -> None:
    """Put the current folder on the path if ``data`` names a module in it.

    It is not put there otherwise, as a library's optional import would then run a stranger's file.
    """
    if any(is_local(text) for _, text in dotted_texts(data)):
        sys.path.append(os.getcwd())


def import_name(dotted: str) -> Any:
    """Import ``package.module.Name`` or ``package.module:Name``. This runs the module's code."""
    if not is_dotted(dotted):
        raise CurriculumError(f"{dotted!r} names no module. Write it like my_module.{dotted}.")
    try:
        return pkgutil.resolve_name(dotted)
    except (ImportError, AttributeError, ValueError) as error:
        raise CurriculumError(
            f"Cannot import {dotted!r}: {error}. Check the spelling, and that its module is "
            "installed or on PYTHONPATH."
        ) from None


def check_arguments(
    function: Callable[..., Any], arguments: Collection[str], given: int = 0
) -> None:
    """Refuse keyword arguments that ``function`` does not take, and name one that it lacks.

    Its first ``given`` parameters are supplied by the caller.
    """
    parameters = list(inspect.signature(function).parameters.values())[given:]
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    names = [parameter.name for parameter in named if not parameter.name.startswith("_")]
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        for name in arguments:
            if name not in names:
                raise unknown(f"setting of {function.__name__}:", name, names)
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in arguments:
            raise CurriculumError(f"{function.__name__} needs {parameter.name!r}. Add it.")


def split_type(spec: Any) -> tuple[str, dict[str, Any]]:
    """Split ``Name`` or ``{type: Name, ...}`` into the name and its arguments."""
    if isinstance(spec, str):
        return spec, {}
    if not isinstance(spec, Mapping) or not isinstance(spec.get("type"), str):
        raise CurriculumError(
            f"Give a name, or settings with a 'type' among them, not {spec!r:.60}."
        )
    return spec["type"], {str(key): value for key, value in spec.items() if key != "type"}
