"""Read YAML as plain data, within limits."""

import re
from collections.abc import Iterator
from os import PathLike
from typing import Any

import yaml

from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.files.numerals import NUMBER, NUMBER_FIX, as_number, check_commas
from curriculum_gym.files.text import BACKSLASH_FIX, check_decoded, read_text

MAX_DEPTH = 32
MAX_VALUES = 50_000

_TAG = "tag:yaml.org,2002:"
_SPECIAL_FLOAT = re.compile(r"([-+]?\.inf|\.nan)\Z", re.IGNORECASE)


class _Loader(yaml.SafeLoader):
    """The safe loader with YAML 1.2's numbers and no dates, which refuses what it would misread.

    Inside ``{...}`` and ``[...]`` a comma always ends a value, and a colon ends a key only if a
    space follows.
    """

    def __init__(self, text: str, source: str) -> None:
        super().__init__(text)
        self._text, self._source = text, source

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            where = _where(self._source, key)
            if key.value in lines:
                raise CurriculumError(
                    f"{where}: the key {key.value!r} already stands on line {lines[key.value]}. "
                    "Keep one of the two."
                )
            lines[key.value] = key.start_mark.line + 1
            start, end = value.start_mark.index, value.end_mark.index
            is_empty = start == end >= key.end_mark.index
            if node.flow_style and is_empty and ":" not in self._text[key.end_mark.index : start]:
                raise CurriculumError(
                    f"{where}: {key.value!r:.60} stands alone inside {{...}}, where a comma ends a "
                    f"value and a colon needs a space after it. Quote such text. {NUMBER_FIX}"
                )
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        if node.flow_style and all(item.tag == "!number" for item in node.value):
            listed = self._text[node.start_mark.index : node.end_mark.index]
            with located(_where(self._source, node)):
                check_commas(re.sub(r"#.*", "", listed))
        return super().construct_sequence(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        number = as_number(node.value)
        return node.value if number is None else number

    def construct_float(self, node: yaml.ScalarNode) -> int | float | str:
        is_special = _SPECIAL_FLOAT.match(node.value)
        return self.construct_yaml_float(node) if is_special else self.construct_number(node)


_REPLACED_TAGS = {_TAG + kind for kind in ("int", "float", "timestamp", "value")}
_Loader.yaml_implicit_resolvers = {
    start: [(tag, pattern) for tag, pattern in resolvers if tag not in _REPLACED_TAGS]
    for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("!number", NUMBER, list("-+.0123456789"))
_Loader.add_implicit_resolver(f"{_TAG}float", _SPECIAL_FLOAT, list("-+."))
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_float)
_Loader.add_constructor(f"{_TAG}int", _Loader.construct_number)
_Loader.add_constructor("!number", _Loader.construct_number)


def read_yaml(path: str | PathLike[str]) -> Any:
    """Read one YAML document of plain data from a file that must not be empty."""
    data = parse_yaml(read_text(path), str(path))
    if data is None:
        raise CurriculumError(f"{path} is empty. Write its settings as 'key: value' lines.")
    return data


def parse_yaml(text: str, source: str) -> Any:
    """Parse one YAML document of plain data. ``source`` names it in errors."""
    # Text pasted from a web page or a word processor is indented with no-break spaces.
    text = "\n".join(line.rstrip(" \t") for line in text.replace("\xa0", " ").split("\n"))
    try:
        _check_events(text, source)
        return _Loader(text, source).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = "Check the indentation, colons, quotes and brackets there."
        if "\\t" in str(error.problem):
            fix = "Use spaces: YAML does not allow a tab there."
        elif "double-quoted" in str(error.context):
            fix = BACKSLASH_FIX
        raise CurriculumError(f"{source}, line {line}: {error.problem}. {fix}") from None
    except yaml.YAMLError as error:
        problem = str(error).splitlines()[0]
        raise CurriculumError(f"{source}: {problem}. Remove that character.") from None


def _check_events(text: str, source: str) -> None:
    """Refuse tags, deep nesting and runaway aliases before anything is built from them."""
    total = 0
    sizes: dict[str | None, tuple[int, int]] = {}  # anchor: its values and its depth
    open_nodes: list[list[Any]] = []  # anchor, total at its start, deepest level inside
    for event in _events(_Loader(text, source)):
        where, depth = _where(source, event), len(open_nodes)
        if getattr(event, "tag", None) and not _is_plainly_tagged(event):
            raise CurriculumError(
                f"{where}: YAML tags are not allowed, but for !!float, !!int and !!str. Write "
                "plain values, and name a class by its dotted name."
            )
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, *_ in open_nodes):
                raise CurriculumError(f"{where}: *{event.anchor} contains itself. Remove it.")
            values, levels = sizes.get(event.anchor, (1, 0))
            total, depth = total + values, depth + levels
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, deepest = open_nodes.pop()
            sizes[anchor] = (total - start, deepest - len(open_nodes))
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append([event.anchor, total, 0])
            total, depth = total + 1, depth + 1
        elif isinstance(event, yaml.ScalarEvent):
            check_decoded(where, event.value)
            # A long text counts as many values, or aliases could multiply it unnoticed.
            sizes[event.anchor] = (1 + len(event.value) // 100, 0)
            total += sizes[event.anchor][0]
        for node in open_nodes:
            node[2] = max(node[2], depth)
        if depth > MAX_DEPTH:
            raise CurriculumError(f"{where}: nested over {MAX_DEPTH} levels deep. Flatten it.")
        if total > MAX_VALUES:
            raise CurriculumError(
                f"{where}: over {MAX_VALUES:,} values once aliases are expanded. Shorten it."
            )


def _where(source: str, part: Any) -> str:
    return f"{source}, line {part.start_mark.line + 1}"


def _events(loader: _Loader) -> Iterator[yaml.Event]:
    try:
        while loader.check_event():
            yield loader.get_event()
    except (ValueError, OverflowError):
        problem, mark = "an escape names no character", loader.get_mark()
        raise yaml.MarkedYAMLError("double-quoted", None, problem, mark) from None


def _is_plainly_tagged(event: yaml.Event) -> bool:
    """RL Zoo's files write ``!!float 3e-4``."""
    tags = [_TAG + kind for kind in ("float", "int", "str")]
    return isinstance(event, yaml.ScalarEvent) and event.tag in tags
